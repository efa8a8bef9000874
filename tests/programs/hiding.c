/* Runs the function `spin` of a library that no plain path leads to: hiding MODE LIBRARY [ARG...] */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <time.h>
#include <unistd.h>

static void (*spin)(void);

/* Goes on until the file `enough` exists, and for at least half a second of CPU time. */
static void *repeat(void *unused) {
    for (clock_t end = clock() + CLOCKS_PER_SEC / 2; clock() < end || access("enough", F_OK);)
        spin();
    return unused;
}

/* As Android's linker does with a library that is aligned for smaller pages than the kernel's. */
static char *copy_into_anonymous_memory(const char *path) {
    int file = open(path, O_RDONLY), size = 1 << 20;
    char *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), *base = start + 8192;
    ElfW(Ehdr) header;
    ElfW(Phdr) segment;
    pread(file, &header, sizeof header, 0);
    for (int i = 0; i < header.e_phnum; i++) {
        pread(file, &segment, sizeof segment, header.e_phoff + i * sizeof segment);
        if (segment.p_type == PT_LOAD)
            pread(file, base + segment.p_vaddr, segment.p_filesz, segment.p_offset);
    }
    close(file);
    __builtin___clear_cache(start, start + size);
    mprotect(start, size, PROT_READ | PROT_EXEC);
    return base;
}

int main(int argc, char **argv) {
    const char *mode = argv[1], *path = argv[2];
    char in_memory[40];
    if (!strcmp(mode, "memfd")) {
        int file = memfd_create("libx.so", 0);
        sendfile(file, open(path, O_RDONLY), NULL, 1 << 24);
        sprintf(in_memory, "/proc/self/fd/%d", file);
        path = in_memory;
    }
    if (!strcmp(mode, "copied")) {
        /* ADDRESS_OF_SPIN APK. An app has its APK mapped, and paths too long to name the memory after. */
        mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, open(argv[4], O_RDONLY), 0);
        spin = (void (*)(void))(copy_into_anonymous_memory(path) + strtol(argv[3], NULL, 16));
    } else {
        spin = dlsym(dlopen(path, RTLD_NOW), "spin");
    }
    if (!strcmp(mode, "deleted")) {
        open(path, O_RDONLY);
        unlink(path);
    } else if (!strcmp(mode, "orphan")) {
        pthread_t thread;
        pthread_create(&thread, NULL, repeat, NULL);
        pthread_exit(NULL);
    }
    repeat(NULL);
}
