/* Calls library.c for a while. With an argument, it calls an empty function, so that the PLT is hot. */
#include <time.h>

void exported(void), nothing(void);
volatile double quotient, divisor = 1.1;

int main(int argc, char **argv) {
    (void)argv;
    for (clock_t end = clock() + CLOCKS_PER_SEC; clock() < end;) {
        if (argc == 1)
            exported();
        for (int i = 0; argc > 1 && i < 20000; i++) {
            /* QEMU takes an interrupt only after a jump, so the time spent here is sampled in the PLT. */
            quotient = 7 / (3 / (5 / (11 / (13 / (17 / divisor)))));
            nothing();
        }
    }
}
