/* Spends its time at the end of a known call path, chosen by name: stacks MODE MILLISECONDS */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#define KEEP __attribute__((noinline, noclone, optimize("no-optimize-sibling-calls")))

volatile unsigned sink;

KEEP void hot(void) {
    for (unsigned i = 0; i < 200000; i++)
        sink = sink * 31 + i;
}

KEEP void inner(void) { hot(); }
KEEP void outer(void) { inner(); }

KEEP int compare(const void *a, const void *b) {
    hot();
    return *(const int *)a - *(const int *)b;
}

KEEP void sorter(void) {
    int values[] = {5, 3, 8, 1, 7, 2};
    qsort(values, 6, sizeof *values, compare);
}

KEEP void handler(int signal) { (void)signal, hot(); }
KEEP void raiser(void) { raise(SIGUSR1); }

KEEP void clock_reader(void) {
    struct timespec now;
    for (int i = 0; i < 2000; i++)
        clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
}

/* Each level takes `room` bytes of stack, so that a deep one outgrows any stack copy. */
KEEP void descend(int depth, int room) {
    volatile char filler[room];
    filler[0] = 1;
    if (depth)
        descend(depth - 1, room);
    else
        hot();
    sink += filler[0];
}

static inline __attribute__((always_inline)) void inlined(void) {
    hot();
    sink++;
}
KEEP void inliner(void) { inlined(); }

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "chain";
    /* Under an emulator, starting up can take longer than the time asked for. */
    clock_t end = clock() + (clock_t)(argc > 2 ? atoi(argv[2]) : 500) * (CLOCKS_PER_SEC / 1000);
    signal(SIGUSR1, handler);
    while (clock() < end) {
        if (!strcmp(mode, "chain")) outer();
        else if (!strcmp(mode, "qsort")) sorter();
        else if (!strcmp(mode, "signal")) raiser();
        else if (!strcmp(mode, "vdso")) clock_reader();
        else if (!strcmp(mode, "fifteen")) descend(10, 64);
        else if (!strcmp(mode, "deep")) descend(100, 2048);
        else if (!strcmp(mode, "inline")) inliner();
        else return 2;
    }
    return 0;
}
