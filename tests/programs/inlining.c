/* All the time goes to `inner_step`, inlined by way of `middle_step`, and to `leaf`, called by `inlined_caller`. */
volatile unsigned long sink;

static inline __attribute__((always_inline)) void inner_step(unsigned long count) {
    for (unsigned long i = 0; i < count; i++) sink += i * i; /* the hot line */
}

static inline __attribute__((always_inline)) void middle_step(unsigned long count) {
    inner_step(count);
    sink++;
}

__attribute__((noinline)) void outer(unsigned long count) {
    sink = 0x1234567; /* not inlined */
    middle_step(count);
}

__attribute__((noinline)) void leaf(unsigned long count) {
    for (unsigned long i = 0; i < count; i++) sink ^= i;
}

static inline __attribute__((always_inline)) void inlined_caller(unsigned long count) { leaf(count); }

int main(int argc, char **argv) {
    outer(argc * 80000000ul);
    inlined_caller(argc * 20000000ul);
    return 0;
}
