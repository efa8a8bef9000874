/* A service that stalls once: janitor HOLD_MS
 *
 * `worker` handles a request every 10 ms, for four seconds in all. `janitor` sleeps in stretches of 700 ms, and
 * after the third holds the worker's lock for HOLD_MS. The worker prints the nanoseconds that `handle` took in all. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define FUNCTION __attribute__((noipa, optimize("no-optimize-sibling-calls")))

static pthread_mutex_t cache = PTHREAD_MUTEX_INITIALIZER;

static double nanoseconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1e9 + now.tv_nsec;
}

FUNCTION void parse(void) {
    double end = nanoseconds(CLOCK_THREAD_CPUTIME_ID) + 1e6;
    while (nanoseconds(CLOCK_THREAD_CPUTIME_ID) < end)
        for (volatile int i = 0; i < 10000; i++)
            ;
}

FUNCTION void look_up(void) {
    pthread_mutex_lock(&cache);
    pthread_mutex_unlock(&cache);
}

FUNCTION void handle(void) {
    parse();
    look_up();
}

FUNCTION void flush(long milliseconds) {
    pthread_mutex_lock(&cache);
    usleep(milliseconds * 1000);
    pthread_mutex_unlock(&cache);
}

FUNCTION void *janitor(void *hold) {
    pthread_setname_np(pthread_self(), "janitor");
    for (int round = 1;; round++) {
        usleep(700000);
        if (round == 3)
            flush(atol(hold));
    }
}

int main(int argc, char **argv) {
    pthread_t other;
    if (argc != 2 || pthread_create(&other, NULL, janitor, argv[1]))
        return 2;
    pthread_setname_np(pthread_self(), "worker");
    double handling = 0;
    for (int request = 0; request < 400; request++) {
        double start = nanoseconds(CLOCK_MONOTONIC);
        handle();
        handling += nanoseconds(CLOCK_MONOTONIC) - start;
        usleep(9000);
    }
    printf("%.0f\n", handling);
}
