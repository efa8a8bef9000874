/* A service that is slow because it waits: waits ROUNDS IDLE_THREADS.
 *
 * In each round the thread "server" computes, sleeps, waits for a lock that "holder" has, and reads a pipe
 * that "feeder" fills. It then prints the nanoseconds that it spent on each, and two bounds of its
 * life: its time at work, and that from before it was started until it was joined.
 * With 0 rounds, the thread "stuck" waits for ever for a lock, and "reader" for a pipe. */
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define STEP __attribute__((noinline, noclone))

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER, queue_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_job = PTHREAD_COND_INITIALIZER;
static sem_t take_lock, lock_taken, send_byte;
static int rounds, channel[2];
static long long spent[4], at_work;
volatile unsigned sink;

static long long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

/* Each step ends by writing to `sink`, so that its last call is no jump. */
STEP void compute(void) {
    for (long long end = now() + 20000000; now() < end;)
        for (unsigned i = 0; i < 20000; i++)
            sink += i;
}

STEP void nap(void) {
    usleep(10000);
    sink++;
}

STEP void wait_for_lock(void) {
    pthread_mutex_lock(&lock);
    pthread_mutex_unlock(&lock);
    sink++;
}

STEP void wait_for_pipe(void) {
    char byte;
    sink += read(channel[0], &byte, 1);
}

STEP void release_lock(void) {
    pthread_mutex_unlock(&lock);
    sink++;
}

STEP void next_job(void) {
    pthread_mutex_lock(&queue_lock);
    while (sink || !sink)
        pthread_cond_wait(&has_job, &queue_lock);
}

static void timed(int index, void (*step)(void)) {
    long long start = now();
    step();
    spent[index] += now() - start;
}

STEP void *server(void *unused) {
    long long start = now();
    for (int i = 0; i < rounds; i++) {
        timed(0, compute);
        timed(1, nap);
        sem_post(&take_lock);
        sem_wait(&lock_taken);
        timed(2, wait_for_lock);
        sem_post(&send_byte);
        timed(3, wait_for_pipe);
    }
    at_work = now() - start;
    return unused;
}

STEP void *holder(void *unused) {
    while (sem_wait(&take_lock) == 0) {
        pthread_mutex_lock(&lock);
        sem_post(&lock_taken);
        usleep(30000);
        release_lock();
    }
    return unused;
}

STEP void *feeder(void *unused) {
    while (sem_wait(&send_byte) == 0) {
        usleep(40000);
        sink += write(channel[1], "x", 1);
    }
    return unused;
}

STEP void *pool(void *unused) {
    next_job();
    return unused;
}

STEP void *stuck(void *unused) {
    wait_for_lock();
    return unused;
}

STEP void *reader(void *unused) {
    wait_for_pipe();
    return unused;
}

/* A thread inherits its name, and so has it from its first moment. */
static pthread_t start(const char *name, void *(*function)(void *)) {
    pthread_t thread;
    prctl(PR_SET_NAME, name);
    if (pthread_create(&thread, NULL, function, NULL))
        exit(1);
    prctl(PR_SET_NAME, "waits");
    return thread;
}

int main(int argc, char **argv) {
    if (argc != 3 || pipe(channel))
        return 2;
    rounds = atoi(argv[1]);
    sem_init(&take_lock, 0, 0), sem_init(&lock_taken, 0, 0), sem_init(&send_byte, 0, 0);
    for (int i = 0; i < atoi(argv[2]); i++)
        start("pool", pool);
    if (rounds == 0) {
        pthread_mutex_lock(&lock);
        start("reader", reader);
        pthread_join(start("stuck", stuck), NULL);
    }
    start("holder", holder);
    start("feeder", feeder);
    long long born = now();
    pthread_join(start("server", server), NULL);
    printf("{\"compute\": %lld, \"nap\": %lld, \"wait_for_lock\": %lld, \"wait_for_pipe\": %lld,"
           " \"at_work\": %lld, \"lifetime\": %lld}\n",
           spent[0], spent[1], spent[2], spent[3], at_work, now() - born);
    return 0;
}
