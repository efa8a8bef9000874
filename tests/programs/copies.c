/* Functions that GCC clones, splits and inlines at -O3, and others that are awkward to probe. */
#include <stdio.h>
#include <unistd.h>
#define KEEP __attribute__((noipa))

volatile int sink;

/* 10 calls of 20 ms go to a clone, and 3 to the function itself. */
__attribute__((noinline)) int cloned(int milliseconds, int mode) {
    if (mode == 1)
        return usleep(milliseconds * 1000), 1;
    for (int i = 0; i < mode; i++)
        sink += printf("%d %d\n", i, milliseconds), usleep(1000);
    return mode;
}

/* 6 calls get past the test, 2 of them through the function itself. */
#define REPORT(n) sink += fprintf(stderr, "%.0d", sink * n * 0), usleep(100 + n);
int split(int is_needed) {
    if (__builtin_expect(!is_needed, 1))
        return 0;
    REPORT(1) REPORT(2) REPORT(3) REPORT(4) REPORT(5) REPORT(6) REPORT(7) REPORT(8) REPORT(9)
    return sink;
}

/* 4 calls through a pointer; the others are inlined. */
int small(int value) { return value + sink; }
static inline __attribute__((always_inline)) void vanished(void) { sink += 3; }

/* Its first instruction heads the loop. 5 calls of 1000 turns, and 2 through a pointer. */
KEEP void count_down(volatile int *left) {
    while (--*left > 0) {
    }
}

KEEP void empty(void) {}

KEEP int listener(char *text) { return usleep(2000) + !text; }

/* 40 calls, of which 20 take 2 ms. The jump follows an addition, as that of a switch does. */
KEEP int notify(char *base, long offset, int (*function)(char *)) { return function ? function(base + offset) : 0; }

KEEP int unnamed(int (*function)(char *)) { return function(""); }

KEEP static void hidden(void) { usleep(1000), sink++; }

int (*volatile to_cloned)(int, int) = cloned;
int (*volatile to_split)(int) = split, (*volatile to_small)(int) = small;
void (*volatile to_count_down)(volatile int *) = count_down;
int (*volatile listeners[2])(char *) = {0, listener};
int (*volatile to_unnamed)(int (*)(char *)) = unnamed;
volatile int yes = 1;

KEEP void work(char *text) {
    for (int i = 0; i < 10; i++)
        sink += cloned(20, 1);
    for (int i = 0; i < 3; i++)
        to_cloned(1, 0);
    sink += split(yes) + split(yes) + split(yes) + split(yes) + to_split(yes) + to_split(yes);
    for (int i = 0; i < 4; i++)
        sink += small(i) + to_small(i), vanished();
    for (int i = 0; i < 7; i++) {
        volatile int left = 1000;
        i < 5 ? count_down(&left) : to_count_down(&left);
        empty(), hidden();
    }
    for (int i = 0; i < 40; i++)
        sink += notify(text, sink & 1, listeners[i & 1]);
    to_unnamed(listener);
}

int main(int argc, char **argv) { work(argv[argc - 1]); }
