/* Two threads hand a byte back and forth on one CPU: switches ROUNDS [PER_SECOND].
 * Each round is two context switches. Prints the nanoseconds that all of them took. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define STEP __attribute__((noinline, noclone))

static int there[2], back[2];
volatile unsigned sink;

static long long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

STEP void pass(int to, int from) {
    char byte = 0;
    if (write(to, &byte, 1) != 1 || read(from, &byte, 1) != 1)
        exit(1);
}

/* Gives the stacks the depth of a real program's. */
STEP void descend(int depth, int to, int from) {
    if (depth == 0)
        pass(to, from);
    else
        descend(depth - 1, to, from);
    sink++;
}

static void *echo(void *unused) {
    char byte;
    sink += read(there[0], &byte, 1);
    for (;;)
        descend(12, back[1], there[0]);
    return unused;
}

int main(int argc, char **argv) {
    if (argc < 2 || pipe(there) || pipe(back))
        return 2;
    long long rounds = atoll(argv[1]), round_time = argc > 2 ? 2000000000 / atoll(argv[2]) : 0;
    cpu_set_t here;
    CPU_ZERO(&here);
    CPU_SET(sched_getcpu(), &here);
    sched_setaffinity(0, sizeof here, &here);
    pthread_t other;
    pthread_create(&other, NULL, echo, NULL);
    long long start = now();
    for (long long round = 0; round < rounds; round++) {
        while (now() < start + round * round_time)
            continue;
        descend(12, there[1], back[0]);
    }
    printf("%lld\n", now() - start);
    return 0;
}
