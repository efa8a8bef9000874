/* Naps for a millisecond at a time, at a priority at which it never takes the CPU from another thread. */
#define _GNU_SOURCE
#include <sched.h>
#include <unistd.h>

int main(void) {
    if (sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0}))
        return 1;
    for (;;)
        usleep(1000);
}
