/* Known amounts of CPU time in known functions: phases STEP...
 *
 *   first=MS, second=MS   spin in that function for so much of the thread's CPU time
 *   until=FILE            spin in `second` until FILE exists
 *   touch=FILE            create FILE
 *   clock=ID              print that clock's time in seconds
 *   faults=N              touch N new pages in `faulting`
 *   deep=MS               spin 60 KiB down the stack
 *   crowd=N               N threads spin for 5 ms each, all at once
 *   switches=N            two threads hand a byte back and forth N times
 *   nice                  print the nice value
 *
 * -DFIRST=name gives `first` another name. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#ifndef FIRST
#define FIRST first
#endif

static double seconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

#define SPIN(name)                                                          \
    __attribute__((noipa)) void name(long milliseconds) {                   \
        double end = seconds(CLOCK_THREAD_CPUTIME_ID) + milliseconds / 1e3; \
        do                                                                  \
            for (volatile int i = 0; i < 50000; i++)                        \
                ;                                                           \
        while (seconds(CLOCK_THREAD_CPUTIME_ID) < end);                     \
    }
SPIN(FIRST)
SPIN(second)

__attribute__((noipa)) void faulting(long pages) {
    long size = sysconf(_SC_PAGESIZE);
    volatile char *memory = mmap(NULL, pages * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)memory, pages * size, MADV_NOHUGEPAGE);
    for (long page = 0; page < pages; page++)
        memory[page * size] = 1;
}

__attribute__((noipa)) int descend(int depth, long milliseconds) {
    volatile char frame[480] = {0};
    depth ? descend(depth - 1, milliseconds) : (second(milliseconds), 0);
    return frame[0];
}

static pthread_barrier_t start;

static void *member(void *unused) {
    pthread_barrier_wait(&start);
    second(5);
    return unused;
}

static void crowd(int count) {
    pthread_t threads[count];
    pthread_barrier_init(&start, NULL, count);
    for (int i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, member, NULL);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static int there[2], back[2];

static void *echo(void *unused) {
    for (char byte; read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1;)
        ;
    return unused;
}

static void switches(long count) {
    pthread_t other;
    if (pipe(there) || pipe(back) || pthread_create(&other, NULL, echo, NULL))
        exit(1);
    for (char byte = 0; count-- && write(there[1], &byte, 1) == 1 && read(back[0], &byte, 1) == 1;)
        ;
    close(there[1]);
    pthread_join(other, NULL);
}

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++) {
        char *value = argv[i], *step = strsep(&value, "=");
        if (!strcmp(step, "first"))
            FIRST(atol(value));
        else if (!strcmp(step, "second"))
            second(atol(value));
        else if (!strcmp(step, "until"))
            while (access(value, F_OK))
                second(10);
        else if (!strcmp(step, "touch"))
            close(creat(value, 0644));
        else if (!strcmp(step, "clock"))
            printf("%.6f\n", seconds(atoi(value)));
        else if (!strcmp(step, "faults"))
            faulting(atol(value));
        else if (!strcmp(step, "deep"))
            descend(120, atol(value));
        else if (!strcmp(step, "crowd"))
            crowd(atoi(value));
        else if (!strcmp(step, "switches"))
            switches(atol(value));
        else if (!strcmp(step, "nice"))
            printf("nice %d\n", nice(0));
        else
            return 2;
    }
}
