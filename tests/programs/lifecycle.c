/* Runs code in each of the ways that confuse a profiler's picture of a process: lifecycle MODE [ARG...] */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* It refers to nothing outside itself, so that a copy of its bytes runs anywhere. */
__attribute__((noipa)) void spin(void) {
    for (volatile int i = 0; i < 100000; i++)
        ;
}

static void repeat(void (*function)(void), int milliseconds) {
    for (clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000); clock() < end;)
        function();
}

static void load_and_run(const char *path, const char *name, int deletes, int milliseconds) {
    void *library = dlopen(path, RTLD_NOW), *function = dlsym(library, name);
    printf("%p\n", function);
    if (deletes)
        unlink(path);
    repeat(function, milliseconds);
    dlclose(library);
}

/* Runs a program as the given pid, or for 0 as any, and returns the pid that it had. */
static pid_t run_with_pid(pid_t pid, char **words) {
    struct clone_args request = {.exit_signal = SIGCHLD, .set_tid = pid ? (uintptr_t)&pid : 0, .set_tid_size = pid != 0};
    if (!syscall(SYS_clone3, &request, sizeof request))
        execv(words[0], words);
    return wait(NULL);
}

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
    int code = PROT_READ | PROT_EXEC;
    if (!strcmp(mode, "zygote")) {
        if (!fork()) {
            repeat(spin, 500);
            prctl(PR_SET_NAME, "renamed");
            repeat(spin, 500);
            execl("/data/local/tmp/stacks", "stacks", "chain", "800", NULL);
        }
        wait(NULL);
    } else if (!strcmp(mode, "reuse")) {
        pid_t first = run_with_pid(0, (char *[]){"/data/local/tmp/stacks", "chain", "500", NULL});
        printf("%d %d\n", first, run_with_pid(first, (char *[]){argv[0], "spin", NULL}));
    } else if (!strcmp(mode, "swap")) {
        load_and_run("/tmp/test/libone.so", "one", 0, 500);
        load_and_run("/tmp/test/libtwo.so", "two", 0, 500);
    } else if (!strcmp(mode, "deleted")) {
        load_and_run(argv[2], "exported", 1, 60000);
    } else if (!strcmp(mode, "apk")) {
        /* APK OFFSET_OF_LIBRARY OFFSET_OF_FUNCTION [MILLISECONDS] */
        char *start = mmap(NULL, 16384, code, MAP_PRIVATE, open(argv[2], O_RDONLY), atoi(argv[3]));
        repeat((void (*)(void))(start + strtol(argv[4], NULL, 16)), argc > 5 ? atoi(argv[5]) : 500);
    } else if (!strcmp(mode, "jit")) {
        char *page = mmap(NULL, 4096, code | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), path[40];
        memcpy(page, spin, 128);
        __builtin___clear_cache(page, page + 128);
        sprintf(path, "/tmp/perf-%d.map", getpid());
        FILE *map = fopen(path, "w");
        fprintf(map, "\r\n%lx 80 %s\r\n", (unsigned long)page, argv[2]);
        fclose(map);
        repeat((void (*)(void))page, 500);
    } else {
        repeat(spin, 500);
    }
}
