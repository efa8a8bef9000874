// hitch SECONDS [BURST_MS]: a frame loop that works for 2 ms in every 10. Halfway, it bursts once, and
// prints when that started and ended, in seconds on the monotonic clock.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static volatile unsigned long sink;

static double now(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

// By CPU time, so that a busy machine changes when the samples fall and not how many there are.
static inline __attribute__((always_inline)) void work(double seconds) {
    double end = now(CLOCK_THREAD_CPUTIME_ID) + seconds;
    while (now(CLOCK_THREAD_CPUTIME_ID) < end)
        for (int i = 0; i < 30000; i++) sink += i;
}

__attribute__((noipa)) void draw_frame(void) { work(0.002); }
__attribute__((noipa)) void compile_shader(double seconds) { work(seconds); }

int main(int argc, char **argv) {
    int frames = atof(argv[1]) * 100;
    for (int frame = 0; frame < frames; frame++) {
        draw_frame();
        usleep(8000);
        if (argc > 2 && frame == frames / 2) {
            double start = now(CLOCK_MONOTONIC);
            compile_shader(atof(argv[2]) / 1000);
            printf("%.6f %.6f\n", start, now(CLOCK_MONOTONIC));
        }
    }
    return 0;
}
