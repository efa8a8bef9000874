/* A zygote and its app, on the stand-in runtime: app VERSION plain|damaged OFFSET OFFSET OFFSET

   In round N the app compiles Main.compiledN over the code of the round before. The stack is then
   main, Zygote.main, run_app, Main.compiledN, Main.interpretedM, nativeN; where M is N modulo 3, and the
   OFFSETs say where in classes.dex each of those has its bytecode. They come from base.vdex, from base.apk
   and from memory. */
#define _GNU_SOURCE
#include "runtime.h"
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static volatile unsigned sink;
static int round_number, naps, version;
static const char *bytecode[3];

#define NATIVE(n) \
    void native##n(void) { \
        for (unsigned i = 0; i < 100000; i++) sink += i + n; \
        if (naps) usleep(50000); \
    }
NATIVE(0) NATIVE(1) NATIVE(2) NATIVE(3) NATIVE(4) NATIVE(5)
static const Callee natives[] = {native0, native1, native2, native3, native4, native5};

void bridge(void) { nterp_op_invoke_static(natives[round_number], bytecode[round_number % 3]); }

static void run(const Method *method) {
    for (clock_t end = clock() + CLOCKS_PER_SEC / 6; clock() < end;)
        for (int i = 0; i < 4; i++) method->entry_point(bridge, 100000);
}

/* Under an emulator a recorder can take longer to start up than a round lasts. */
static void wait_for_profiler(void) {
    char wanted[32];
    sprintf(wanted, "/proc/%d/mem", getpid());
    for (int is_open = 0; !is_open; usleep(20000)) {
        glob_t found = {0};
        glob("/proc/[0-9]*/fd/*", GLOB_NOSORT, NULL, &found);
        for (size_t i = 0; i < found.gl_pathc; i++) {
            char target[32] = "";
            is_open |= readlink(found.gl_pathv[i], target, sizeof target - 1) > 0 && !strcmp(target, wanted);
        }
        globfree(&found);
    }
}

void run_app(void) {
    for (round_number = 0; round_number < 6; round_number++) {
        char name[32];
        sprintf(name, "com.example.Main.compiled%d", round_number);
        Method methods[] = {art_compile(name, 0, 8 * (round_number % 2), round_number),
                            art_compile("com.example.Main.neverRuns", 0, 256, 0)};
        Entry *entry = art_list_methods(methods, 1, 0);
        run(methods);
        if (version == 2) {
            Entry *packed = art_list_methods(methods, 2, round_number % 2);
            art_unlist(entry);
            entry = packed;
        }
        run(methods);
        naps = 1;
        methods->entry_point(bridge, 1);
        naps = 0;
        art_unlist(entry);
    }
}

static const char *load_dex(const char *path, int stays_in_file) {
    int file = open(path, O_RDONLY);
    size_t size = lseek(file, 0, SEEK_END);
    char *mapped = mmap(0, size, PROT_READ, MAP_PRIVATE, file, 0);
    if (!stays_in_file) mapped = memcpy(malloc(size), mapped, size);
    const char *dex = memmem(mapped, size, "dex\n035", 8);
    art_list_dex(dex, *(uint32_t *)(dex + 32));
    return dex;
}

int main(int argc, char **argv) {
    if (argc != 6) return 2;
    art_start(version = atoi(argv[1]));
    Method zygote = art_compile("com.android.Zygote.main", 1, 0, 1);
    art_list_methods(&zygote, 1, version == 2);
    art_prepare_to_fork();
    int status;
    if (fork()) return wait(&status) < 0 || status != 0;

    const char *paths[] = {"base.vdex", "base.apk", "classes.dex"};
    for (int i = 0; i < 3; i++) bytecode[i] = load_dex(paths[i], i < 2) + atoi(argv[3 + i]);
    if (!strcmp(argv[2], "damaged")) art_damage_list();
    wait_for_profiler();
    zygote.entry_point(run_app, 1);
    return 0;
}
