/* Stacks of up to 200 KiB: deep MODE. A stack's leaf says which route it was reached by.
 *
 *   sweep    one route, 30 ms at each depth
 *   steady   one route, always 40 KiB deep
 *   turns    two routes, always 200 KiB deep, which take turns of 50 ms
 *   flicker  the same, with turns of 0.2 and 0.7 ms
 *   naps     as `steady`, but it sleeps */
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#define KEEP __attribute__((noipa, optimize("no-optimize-sibling-calls")))

enum { FRAME_SIZE = 1024, DEEPEST = 200 };
volatile unsigned sink;
static long microseconds = 5000;

#define WORK(name) \
    KEEP void name(void) { \
        for (clock_t end = clock() + microseconds; clock() < end;) \
            for (unsigned i = 0; i < 10000; i++) sink += i; \
    }
WORK(work_for_left)
WORK(work_for_right)

KEEP void nap(void) { usleep(microseconds); }

KEEP void descend(int depth, void (*work)(void)) {
    volatile char filler[FRAME_SIZE];
    filler[0] = 1;
    if (depth) descend(depth - 1, work); else work();
    sink += filler[0];
}

/* Their frames are of one size, and those below them have the same bytes, so nothing there tells the routes apart. */
KEEP void left(int depth, void (*work)(void)) { descend(depth, work); }
KEEP void right(int depth, void (*work)(void)) { descend(depth, work); }

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
    int is_quick = !strcmp(mode, "flicker");
    if (is_quick || !strcmp(mode, "turns")) {
        for (int turn = 0; turn < (is_quick ? 1500 : 15); turn++) {
            microseconds = is_quick ? 700 : 50000;
            left(DEEPEST, work_for_left);
            microseconds = is_quick ? 200 : 50000;
            right(DEEPEST, work_for_right);
        }
        return 0;
    }
    /* Stacks stay cut until the recorder's next round after the first deep one, which may be 300 ms later. So the sweep
       lasts twenty times that. The loop calls nothing but `left`, as any other call would be a second route. */
    int is_sweep = !strcmp(mode, "sweep");
    void (*work)(void) = !strcmp(mode, "naps") ? nap : work_for_left;
    if (is_sweep) microseconds = 30000;
    for (int step = 0; step < DEEPEST; step++)
        left(is_sweep ? step : 40, work);
    return 0;
}
