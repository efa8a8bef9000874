/* The demo's service. It serves 100 requests, each a trace section, and most take 2 ms. Now and then `refresher` takes the
 * cache's lock, and holds it while `indexer` rebuilds the index. The next request has to wait for that. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#ifndef REQUESTS
#define REQUESTS 100
#define PAUSE 40000
#endif
#define APART __attribute__((noipa))
#define COMPUTE(milliseconds) \
    for (long long end = now() + (milliseconds)*1000000LL; now() < end;) \
        for (volatile int i = 0; i < 50000; i++)

static pthread_mutex_t cache = PTHREAD_MUTEX_INITIALIZER;
static sem_t is_stale, is_wanted, is_rebuilt;

static long long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

APART void rebuild_index(void) { COMPUTE(150); }

APART void *indexer(void *unused) {
    pthread_setname_np(pthread_self(), "indexer");
    while (sem_wait(&is_wanted) == 0) {
        rebuild_index();
        sem_post(&is_rebuilt);
    }
    return unused;
}

APART void refresh_cache(void) {
    pthread_mutex_lock(&cache);
    sem_post(&is_wanted);
    sem_wait(&is_rebuilt);
    usleep(PAUSE);
    pthread_mutex_unlock(&cache);
}

APART void *refresher(void *unused) {
    pthread_setname_np(pthread_self(), "refresher");
    while (sem_wait(&is_stale) == 0) refresh_cache();
    return unused;
}

APART void find_thumbnail(void) {
    pthread_mutex_lock(&cache);
    COMPUTE(2);
    pthread_mutex_unlock(&cache);
}

int main(void) {
    int marker = open("/sys/kernel/tracing/trace_marker", O_WRONLY);
    if (marker < 0) marker = open("/sys/kernel/debug/tracing/trace_marker", O_WRONLY);
    pthread_t thread;
    pthread_create(&thread, NULL, indexer, NULL);
    pthread_create(&thread, NULL, refresher, NULL);
    for (int number = 1; number <= REQUESTS; number++) {
        if (number % 20 == 0) sem_post(&is_stale);
        usleep(10000);
        dprintf(marker, "B|%d|request", getpid());
        find_thumbnail();
        dprintf(marker, "E|%d", getpid());
    }
    return 0;
}
