// Throws through functions that are being timed: a quarter of 20 calls of each. Prints how many it caught.
#include <cstdio>

static volatile int sink;

namespace app {

__attribute__((noipa)) int fail(int number) {
    if (number % 4 == 0)
        throw number;
    return number;
}

__attribute__((noipa)) int passes(int number) { return fail(number) + sink; }

__attribute__((noipa)) int catches(int number) {
    try {
        return fail(number) + sink;
    } catch (int) {
        return -1;
    }
}

__attribute__((noipa)) int jumps(int (*function)(int), int number) { return function(number + 4); }

} // namespace app

int main() {
    int caught = 0;
    for (int i = 0; i < 20; i++) {
        try {
            app::catches(i);
            app::passes(i);
            app::jumps(app::fail, i);
        } catch (int) {
            caught++;
        }
    }
    printf("caught %d\n", caught);
}
