/* Threads that each take a known number of page faults, and end: `crew-N` takes N thousand. The thread
 * `=1+1` starts one more, which keeps that name and takes 500. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static void *take_faults(void *count) {
    size_t page = sysconf(_SC_PAGESIZE), size = (uintptr_t)count * page;
    volatile char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)memory, size, MADV_NOHUGEPAGE);
    for (size_t offset = 0; offset < size; offset += page)
        memory[offset] = 1;
    return NULL;
}

static void *member(void *number) {
    char name[16];
    snprintf(name, sizeof name, "crew-%d", (int)(uintptr_t)number);
    pthread_setname_np(pthread_self(), name);
    return take_faults((void *)((uintptr_t)number * 1000));
}

static void *parent(void *unused) {
    pthread_t child;
    pthread_setname_np(pthread_self(), "=1+1");
    pthread_create(&child, NULL, take_faults, (void *)500);
    pthread_join(child, NULL);
    pthread_setname_np(pthread_self(), "renamed");
    return unused;
}

int main(void) {
    pthread_t threads[4];
    for (uintptr_t i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, i ? member : parent, (void *)i);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
