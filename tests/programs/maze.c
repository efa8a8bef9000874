/* Walks down ROUNDS random paths of DEPTH calls, and takes one page fault at the end of each: maze ROUNDS DEPTH. */
#include <stdlib.h>
#include <sys/mman.h>

enum { PAGES = 256, PAGE_SIZE = 1 << 12 };

static void (*const turns[8])(int);
static volatile char *next_page;
static unsigned long seed = 1;

static inline __attribute__((always_inline)) void turn(int depth) {
    seed = seed * 6364136223846793005 + 1442695040888963407;
    if (depth == 0)
        *next_page = 1;
    else
        turns[seed >> 61](depth - 1);
    __asm__ volatile("");
}

#define TURN(name) \
    __attribute__((noipa)) static void name(int depth) { turn(depth); }
TURN(turn_a) TURN(turn_b) TURN(turn_c) TURN(turn_d) TURN(turn_e) TURN(turn_f) TURN(turn_g) TURN(turn_h)
static void (*const turns[8])(int) = {turn_a, turn_b, turn_c, turn_d, turn_e, turn_f, turn_g, turn_h};

int main(int argc, char **argv) {
    if (argc != 3)
        return 2;
    char *pages = mmap(0, PAGES * PAGE_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (long round = 0, rounds = atol(argv[1]); round < rounds; round++) {
        if (round % PAGES == 0)
            madvise(pages, PAGES * PAGE_SIZE, MADV_DONTNEED);
        next_page = pages + round % PAGES * PAGE_SIZE;
        turn_a(atoi(argv[2]));
    }
}
