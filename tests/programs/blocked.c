/* Sleeps, then waits uninterruptibly, as the parent of a vfork does. Prints the nanoseconds of the latter. */
#include <stdio.h>
#include <time.h>
#include <unistd.h>

volatile unsigned sink;

static long long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

__attribute__((noinline)) void doze(void) {
    usleep(300000);
    sink++;
}

__attribute__((noinline)) void wait_uninterruptibly(void) {
    if (vfork() == 0) {
        usleep(1000000);
        _exit(0);
    }
    sink++;
}

int main(void) {
    doze();
    long long start = now();
    wait_uninterruptibly();
    printf("%lld\n", now() - start);
    return 0;
}
