/* causes SCENARIO [cured]: serves 15 requests, each a trace section. Every fifth is slow: it sleeps for 100 ms in
 * `settle`, and meets the scenario's cause, unless that is cured. The thread `decoy` is busy all the while, on another CPU.
 *
 * It prints `TOTAL PLANTED`: the nanoseconds of the slow requests, and of the cause within them, by its own clock.
 * `causes hog` is no scenario, but the other process of `starved`. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noipa))
#define LENGTH 400000000L
/* The disk takes 20 ms over each. */
#define REQUESTS 20
#define DISK "/dev/nullb0"

static pthread_mutex_t table = PTHREAD_MUTEX_INITIALIZER, queue = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t rebuilt = PTHREAD_COND_INITIALIZER;
static sem_t wanted, held, work, latecomer_due;
static int is_rebuilt, pipe_ends[2], replies[2];
static _Atomic long planted;

static long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000L + time.tv_nsec;
}

#define PLANT(...) \
    do { \
        long start = now(); \
        __VA_ARGS__; \
        planted += now() - start; \
    } while (0)
#define SPIN(length) \
    for (long end = now() + (length); now() < end;) \
        for (volatile int i = 0; i < 20000; i++)

static void pin(int cpu) {
    cpu_set_t only = {0};
    CPU_SET(cpu, &only);
    sched_setaffinity(0, sizeof only, &only);
}

static void make_urgent(void) { sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){10}); }

APART void rebuild(void) { PLANT(SPIN(LENGTH)); }
APART void nap(void) { PLANT(usleep(LENGTH / 1000)); }
APART void settle(void) {
    usleep(100000);
    asm volatile("");
}

APART void *decoy(void *unused) {
    pin(1);
    for (;;) SPIN(LENGTH);
}

APART void *worker(void *unused) {
    while (sem_wait(&work) == 0) {
        rebuild();
        pthread_mutex_lock(&queue);
        is_rebuilt = 1;
        pthread_cond_signal(&rebuilt);
        pthread_mutex_unlock(&queue);
    }
    return NULL;
}

APART void refresh(void) {
    pthread_mutex_lock(&queue);
    sem_post(&work);
    for (is_rebuilt = 0; !is_rebuilt;) pthread_cond_wait(&rebuilt, &queue);
    pthread_mutex_unlock(&queue);
}

/* The latecomer is the last to hold the lock before the request gets it, since a futex wakes by priority. */
APART void hoard(void) {
    sem_post(&latecomer_due);
    rebuild();
}

APART void *latecomer(void *unused) {
    make_urgent();
    while (sem_wait(&latecomer_due) == 0) {
        usleep(LENGTH / 1000 * 3 / 4);
        pthread_mutex_lock(&table);
        SPIN(1000000);
        pthread_mutex_unlock(&table);
    }
    return NULL;
}

APART void *holder(void *job) {
    while (sem_wait(&wanted) == 0) {
        pthread_mutex_lock(&table);
        sem_post(&held);
        ((void (*)(void))job)();
        pthread_mutex_unlock(&table);
    }
    return NULL;
}

APART void take_lock(void) {
    sem_post(&wanted);
    sem_wait(&held);
    pthread_mutex_lock(&table);
    pthread_mutex_unlock(&table);
    asm volatile("");
}

APART void *answer(void *unused) {
    while (sem_wait(&work) == 0) {
        rebuild();
        write(pipe_ends[1], "", 1);
    }
    return NULL;
}

APART void ask(void) {
    char byte;
    sem_post(&work);
    read(pipe_ends[0], &byte, 1);
}

/* It has nothing to do with any request. */
APART void *chatter(void *unused) {
    while (usleep(130000) == 0) write(pipe_ends[1], "c", 1);
    return NULL;
}

APART void *slow_answer(void *unused) {
    while (sem_wait(&work) == 0) {
        nap();
        write(pipe_ends[1], "a", 1);
    }
    return NULL;
}

/* An event loop, which is also woken by its time-out and by the chatter. It is urgent, so that it is asleep whenever
 * the answer is written: one that finds it awake makes no wake-up, and nothing then shows who sent it. */
APART void *looper(void *unused) {
    make_urgent();
    for (char message;;)
        if (poll(&(struct pollfd){pipe_ends[0], POLLIN}, 1, 80) == 1 && read(pipe_ends[0], &message, 1) && message == 'a')
            write(replies[1], "", 1);
}

APART void ask_looper(void) {
    char byte;
    sem_post(&work);
    read(replies[0], &byte, 1);
}

APART void *idle(void *unused) { return NULL; }

APART void spawn(void) {
    for (int i = 0; i < 100; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, idle, NULL);
        pthread_join(thread, NULL);
    }
}

APART void wake_hog(void) {
    int hog = open("hog.fifo", O_WRONLY);
    PLANT(write(hog, "", 1); SPIN(1000000));
    close(hog);
}

/* Its descriptor is another file's a moment later. */
APART void load_tuning(void) {
    static char block[16384] __attribute__((aligned(16384)));
    int disk = open(DISK, O_RDONLY | O_DIRECT);
    PLANT(for (int i = 0; i < REQUESTS; i++) read(disk, block, sizeof block));
    close(disk);
    open("/proc/version", O_RDONLY);
}

APART void save(void) {
    int disk = open(DISK, O_WRONLY);
    PLANT(for (int i = 0; i < REQUESTS; i++) write(disk, "x", 1), fsync(disk));
    close(disk);
}

APART void touch(volatile char *memory) { PLANT(for (int i = 0; i < REQUESTS; i++) memory[i << 20]); }

APART void touch_file(void) {
    static long offset;
    int disk = open(DISK, O_RDONLY);
    char *memory = mmap(NULL, REQUESTS << 20, PROT_READ, MAP_SHARED, disk, offset += REQUESTS << 20);
    madvise(memory, REQUESTS << 20, MADV_RANDOM);
    touch(memory);
    munmap(memory, REQUESTS << 20);
    close(disk);
}

static char *cache;
static void touch_cache(void) { touch(cache); }

/* Its cgroup has far less room. */
APART void grow(void) {
    char *memory = mmap(NULL, 6 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    PLANT(for (int i = 0; i < 6 << 20; i += 16384) memory[i] = 1; munmap(memory, 6 << 20));
}

APART void *cross(void *unused) {
    pthread_mutex_lock(&queue);
    sem_post(&held);
    pthread_mutex_lock(&table);
    return NULL;
}

static pthread_t start(const char *name, void *(*run)(void *), void *argument) {
    pthread_t thread;
    pthread_create(&thread, NULL, run, argument);
    pthread_setname_np(thread, name);
    return thread;
}

APART void deadlock(void) {
    pthread_mutex_lock(&table);
    start("crosser", cross, NULL);
    sem_wait(&held);
    pthread_mutex_lock(&queue);
    asm volatile("");
}

APART void *watchdog(void *unused) {
    while (pthread_mutex_trylock(&queue) == 0) pthread_mutex_unlock(&queue), usleep(100000);
    sleep(2);
    abort();
}

APART void join_deadlock(void) {
    pthread_mutex_lock(&table);
    pthread_join(start("crosser", cross, NULL), NULL);
    asm volatile("");
}

APART void request(int marker, void (*cause)(void), int is_slow) {
    dprintf(marker, "B|%d|request", getpid());
    SPIN(1000000);
    if (is_slow) settle();
    if (is_slow && cause) cause();
    dprintf(marker, "E|%d", getpid());
}

static void be_hog(void) {
    char byte;
    make_urgent();
    for (int fifo = open("hog.fifo", O_RDWR); read(fifo, &byte, 1) == 1;) SPIN(LENGTH);
}

int main(int argc, char **argv) {
    const char *scenario = argv[1];
    void (*cause)(void) = take_lock;
    pin(0);
    if (!strcmp(scenario, "hog")) be_hog();
    start("decoy", decoy, NULL);
    if (!strcmp(scenario, "chain")) start("worker", worker, NULL), start("refresher", holder, refresh);
    if (!strcmp(scenario, "convoy")) start("latecomer", latecomer, NULL), start("hoarder", holder, hoard);
    if (!strcmp(scenario, "sleeper")) start("sleeper", holder, nap);
    if (!strcmp(scenario, "pipe")) pipe(pipe_ends), start("answerer", answer, NULL), cause = ask;
    if (!strcmp(scenario, "looper")) {
        pipe(pipe_ends), pipe(replies), cause = ask_looper;
        start("looper", looper, NULL), start("chatter", chatter, NULL), start("answerer", slow_answer, NULL);
    }
    if (!strcmp(scenario, "spawn")) cause = spawn;
    if (!strcmp(scenario, "watched")) start("watchdog", watchdog, NULL), cause = deadlock;
    if (!strcmp(scenario, "join")) cause = join_deadlock;
    if (!strcmp(scenario, "starved")) cause = wake_hog;
    if (!strcmp(scenario, "read")) cause = load_tuning;
    if (!strcmp(scenario, "fsync")) cause = save;
    if (!strcmp(scenario, "fault")) cause = touch_file;
    if (!strcmp(scenario, "swap")) cause = touch_cache;
    if (!strcmp(scenario, "pressure")) cause = grow;
    if (!strcmp(scenario, "deadlock")) cause = deadlock;

    int marker = open("/sys/kernel/tracing/trace_marker", O_WRONLY);
    long total = 0;
    for (int number = 1; number <= 15; number++) {
        int is_slow = number % 5 == 0;
        if (is_slow && cause == touch_cache) {
            cache = mmap(NULL, REQUESTS << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            for (int i = 0; i < REQUESTS; i++) cache[i << 20] = 1;
            /* As when other programs need the memory. The first time only starts the writes. */
            int reclaim = open("cgroups/test/memory.reclaim", O_WRONLY);
            for (int i = 0; i < 2; i++) dprintf(reclaim, "8M"), usleep(100000);
        }
        long start = now();
        request(marker, argc > 2 ? NULL : cause, is_slow);
        total += is_slow ? now() - start : 0;
    }
    printf("%ld %ld\n", total, planted);
}
