// Two C++ functions of one name, for probes and annotation.
#include <time.h>

namespace shapes {
volatile long sink;
__attribute__((noipa)) void area(int side) { for (int i = 0; i < 100000; i++) sink = side * i; }
__attribute__((noipa)) void area(long side) { for (int i = 0; i < 100000; i++) sink = side + i; }
__attribute__((noipa)) void once(int) {}
}

int main() {
    shapes::once(1);
    for (clock_t end = clock() + CLOCKS_PER_SEC / 3; clock() < end;)
        shapes::area(2), shapes::area(3L);
}
