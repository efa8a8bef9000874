/* Two threads have one tid in turn. `first` sleeps for 0.3 s. The other sleeps for 0.6 s as `spare`, and then for
   0.2 s as `second`. The main thread takes a name too, which is not that of the process. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

static int first_tid;

static void nap_as(const char *name, int milliseconds) {
    prctl(PR_SET_NAME, name);
    usleep(1000 * milliseconds);
}

static void *first(void *unused) {
    first_tid = gettid();
    nap_as("first", 300);
    return unused;
}

static void *second(void *unused) {
    nap_as("spare", 600);
    nap_as("second", 200);
    return unused;
}

int main(void) {
    pthread_t thread;
    pthread_create(&thread, 0, first, 0);
    pthread_join(thread, 0);
    nap_as("main-loop", 300);
    /* In place of a wrap at pid_max. */
    FILE *last = fopen("/proc/sys/kernel/ns_last_pid", "w");
    fprintf(last, "%d", first_tid - 1);
    fclose(last);
    pthread_create(&thread, 0, second, 0);
    pthread_join(thread, 0);
}
