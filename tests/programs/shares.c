/* Two functions with the same loop: shares ROUNDS_OF_CHANGED. `steady` always runs 100 rounds. */
#include <stdlib.h>

#define LOOP(name)                                                 \
    __attribute__((noipa, aligned(64))) void name(long rounds) {   \
        unsigned long state = 1;                                   \
        for (long i = 0; i < rounds * 20000; i++) {                \
            state = state * state + 1;                             \
            __asm__ volatile("" : "+r"(state));                    \
        }                                                          \
    }
LOOP(steady)
LOOP(changed)

int main(int argc, char **argv) {
    for (int i = 0; argc > 1 && i < 300; i++)
        steady(100), changed(atol(argv[1]));
}
