/* relay CHAINS LENGTH REQUESTS [PER_SECOND]: each request is a trace section, which is passed down a chain of threads.
 * Each thread waits for the next, and the chains take turns. Every tenth request is slow at the end of its chain.
 * Prints the nanoseconds that all of them took. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

struct link {
    sem_t asked, answered;
    struct link *next;
};

static _Atomic long delay;

static long long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

__attribute__((noipa)) void ask(struct link *link) {
    sem_post(&link->asked);
    sem_wait(&link->answered);
    asm volatile("");
}

static void *serve(void *argument) {
    struct link *link = argument;
    while (sem_wait(&link->asked) == 0) {
        if (link->next)
            ask(link->next);
        else if (delay)
            usleep(delay);
        sem_post(&link->answered);
    }
    return NULL;
}

int main(int argc, char **argv) {
    int marker = open("/sys/kernel/tracing/trace_marker", O_WRONLY);
    if (argc < 4 || marker < 0)
        return 2;
    long chains = atol(argv[1]), length = atol(argv[2]), requests = atol(argv[3]);
    long long interval = argc > 4 ? 1000000000 / atol(argv[4]) : 0;
    struct link *links = calloc(chains * length + 1, sizeof *links);
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 17);
    for (long i = 0; i < chains * length; i++) {
        sem_init(&links[i].asked, 0, 0);
        sem_init(&links[i].answered, 0, 0);
        links[i].next = (i + 1) % length ? &links[i + 1] : NULL;
        pthread_t thread;
        if (pthread_create(&thread, &small, serve, &links[i]))
            return 1;
    }
    int pid = getpid();
    long long start = now();
    for (long request = 0; request < requests; request++) {
        while (now() < start + request * interval)
            continue;
        delay = request % 10 == 9 ? 200 * length : 0;
        dprintf(marker, "B|%d|request", pid);
        if (length)
            ask(&links[request % chains * length]);
        dprintf(marker, "E|%d", pid);
    }
    printf("%lld\n", now() - start);
    return 0;
}
