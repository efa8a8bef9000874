/* Stacks of up to 200 KiB: deep MODE. A stack's leaf says which route it was reached by. */
#include <stdlib.h>
#include <string.h>
#include <time.h>
#define KEEP __attribute__((noipa, optimize("no-optimize-sibling-calls")))

enum { FRAME_SIZE = 1024, DEEPEST = 200 };
volatile unsigned sink;

#define WORK(name) \
    KEEP void name(void) { \
        for (clock_t end = clock() + CLOCKS_PER_SEC / 200; clock() < end;) \
            for (unsigned i = 0; i < 50000; i++) sink += i; \
    }
WORK(work_for_left)
WORK(work_for_right)

KEEP void descend(int depth, void (*work)(void)) {
    volatile char filler[FRAME_SIZE];
    filler[0] = 1;
    if (depth) descend(depth - 1, work); else work();
    sink += filler[0];
}

/* Their frames are of one size, so below them nothing tells the two routes apart. */
KEEP void left(int depth) { descend(depth, work_for_left); }
KEEP void right(int depth) { descend(depth, work_for_right); }

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
    for (int depth = 0; depth < DEEPEST; depth++)
        left(!strcmp(mode, "steady") ? 40 : depth);
    /* The second route starts deep, and shows itself only at the very end. */
    for (int depth = DEEPEST - 4; depth >= 0 && !strcmp(mode, "routes"); depth -= 4)
        right(depth);
    return 0;
}
