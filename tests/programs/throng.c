/* throng THREADS PER_SECOND SECONDS: threads that nap, between them so many times a second. Prints how many naps
 * they took in all. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static long pause_us;
static atomic_long naps;

__attribute__((noipa)) void nap(int depth) {
    volatile char frame[48] = {0};
    if (depth == 0)
        usleep(pause_us);
    else
        nap(depth - 1);
    naps += depth == 0 && frame[0] == 0;
}

static void *napper(void *number) {
    usleep((long)number * 7919 % pause_us);
    for (;;) nap(8 + (long)number % 8);
    return NULL;
}

int main(int argc, char **argv) {
    if (argc != 4) return 2;
    long threads = atol(argv[1]);
    pause_us = threads * 1000000 / atol(argv[2]);
    for (long number = 0; number < threads; number++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, napper, (void *)number)) return 1;
    }
    sleep(atoi(argv[3]));
    printf("%ld\n", naps);
    return 0;
}
