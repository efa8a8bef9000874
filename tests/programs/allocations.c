// Asks for known numbers of bytes from two places.
#include <stdlib.h>

static void *volatile kept;

__attribute__((noipa)) void *take(size_t size) { return malloc(size); }
__attribute__((noipa)) void many_small(void) {
    for (int i = 0; i < 100; i++) free(kept = take(16));
}
__attribute__((noipa)) void few_large(void) {
    for (int i = 0; i < 3; i++) free(kept = take(50000));
}

int main(void) {
    many_small();
    few_large();
    return kept == NULL;
}
