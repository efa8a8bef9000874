/* Starts threads in a burst; each spins, then sleeps: threads COUNT SPIN_MS SLEEP_MS */
#include <pthread.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

static int spin_ms, sleep_ms;
volatile unsigned sink;

__attribute__((noinline, noclone)) void *worker(void *unused) {
    struct timespec used = {0};
    prctl(PR_SET_NAME, "worker");
    while (used.tv_sec * 1000 + used.tv_nsec / 1000000 < spin_ms) {
        for (unsigned i = 0; i < 100000; i++)
            sink += i;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    }
    usleep(sleep_ms * 1000);
    return unused;
}

int main(int argc, char **argv) {
    if (argc != 4)
        return 2;
    int count = atoi(argv[1]);
    spin_ms = atoi(argv[2]), sleep_ms = atoi(argv[3]);
    pthread_t threads[count];
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 * 1024);
    for (int i = 0; i < count; i++)
        if (pthread_create(&threads[i], &small, worker, NULL))
            return 1;
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
