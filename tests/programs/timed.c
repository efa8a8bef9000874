/* Calls of known lengths, which end in every way that a call can: timed MODE [COUNT]
   The mode `lengths` prints how long each call took, in nanoseconds, as seen from inside and from outside. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noipa))

#ifndef HOLD_MICROSECONDS
#define HOLD_MICROSECONDS 150000
#endif

static volatile long sink;

static long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec % 1000000 * 1000000000LL + time.tv_nsec;
}

/* Returns how long it took, by its own first and last look at the clock. */
KEEP long spin(long nanoseconds) {
    unsigned long start = now(), elapsed;
    do {
        for (int i = 0; i < 300; i++)
            sink += i;
        elapsed = now() - start;
    } while (elapsed < nanoseconds);
    return elapsed;
}

KEEP long handle(long nanoseconds) {
    long elapsed = spin(nanoseconds);
    sink++;
    return elapsed;
}

KEEP int recurse(int depth) {
    if (depth > 1)
        sink += recurse(depth - 1);
    return depth;
}

KEEP long tail(long nanoseconds) { return spin(nanoseconds + 1); }

KEEP int tail_into_libc(int microseconds) { return usleep(microseconds + 1); }

KEEP void *tail_into_ifunc(void *to, int size) { return memset(to, 1, size + 1); }

KEEP long tail_by_pointer(long (*function)(long), long nanoseconds) { return function(nanoseconds + 1); }

KEEP long choose(int choice) {
    switch (choice) {
    case 0: return spin(10) + 1;
    case 1: return sink * 3;
    case 2: sink = 9; return 5;
    case 3: return getpid() + 2;
    case 4: sink ^= 4; return 6;
    case 5: return spin(20) * 7;
    default: return 0;
    }
}

static jmp_buf escape;

KEEP void jumpy(int jumps) {
    if (jumps)
        longjmp(escape, 1);
    sink++;
}

KEEP void *dying(void *dies) {
    if (dies)
        syscall(SYS_exit, 0);
    return NULL;
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t wanted, taken, awaited;

static void *hold(void *unused) {
    for (;;) {
        sem_wait(&wanted);
        pthread_mutex_lock(&lock);
        sem_post(&taken);
        sem_wait(&awaited);
        usleep(HOLD_MICROSECONDS);
        pthread_mutex_unlock(&lock);
    }
    return unused;
}

KEEP void take_lock(void) {
    if (pthread_mutex_trylock(&lock)) {
        sem_post(&awaited);
        pthread_mutex_lock(&lock);
    }
    sink++;
}

/* In the mode `lock`, one call in a hundred waits for the lock. */
KEEP void request(void) {
    spin(2000000);
    take_lock();
    pthread_mutex_unlock(&lock);
}

static void end_in_every_way(int count) {
    static char bytes[64];
    for (volatile int i = 0; i < count; i++) {
        pthread_t thread;
        recurse(3);
        tail(1000000);
        spin(1);
        tail_into_libc(1000);
        usleep(1);
        tail_into_ifunc(bytes, i % 32);
        tail_by_pointer(spin, 1000000);
        choose(i % 7);
        if (!setjmp(escape))
            jumpy(i % 4 == 0);
        pthread_create(&thread, NULL, dying, i % 5 == 0 ? &thread : NULL);
        pthread_join(thread, NULL);
    }
}

static void move_to(int cpu) {
    cpu_set_t set = {0};
    CPU_SET(cpu, &set);
    sched_setaffinity(0, sizeof set, &set);
}

/* The first call fills the ring of CPU 0 while the recorder is stopped. The second ends on CPU 1. */
KEEP void stay(int is_first) {
    for (int i = 0; i < 200 * is_first; i++)
        recurse(1);
    move_to(!is_first);
    sink++;
}

int main(int argc, char **argv) {
    int count = argc > 2 ? atoi(argv[2]) : 20;
    if (!strcmp(argv[1], "lengths")) {
        setvbuf(stdout, NULL, _IOFBF, 1 << 16);
        for (int i = 0; i < count; i++) {
            unsigned long start = now();
            long inside = handle(i % 50 == 49 ? 20000000 : 2000000);
            printf("%ld %lu\n", inside, now() - start);
        }
    } else if (!strcmp(argv[1], "lock")) {
        pthread_t holder;
        pthread_create(&holder, NULL, hold, NULL);
        for (int i = 0; i < count; i++) {
            if (i % 100 == 99) {
                sem_post(&wanted);
                sem_wait(&taken);
            }
            request();
        }
    } else if (!strcmp(argv[1], "churn")) {
        while (count--)
            recurse(3);
    } else if (!strcmp(argv[1], "overflow")) {
        move_to(0);
        kill(getppid(), SIGSTOP);
        usleep(500000);
        stay(1);
        usleep(1500000);
        stay(0);
        kill(getppid(), SIGCONT);
    } else if (!strcmp(argv[1], "hitch")) {
        for (int i = 0;; i++)
            handle(i == count ? 1500000000 : 1000000);
    } else {
        end_in_every_way(count);
    }
}
