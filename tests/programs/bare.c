/* The part of unwinding.c that is built with no unwind tables, and with no frame pointer unless it asks for one. */
extern volatile unsigned sink;

void bare_leaf(void) {
    for (unsigned i = 0; i < 300000; i++) sink += i;
}

void bare_leaf_with_locals(void) {
    volatile unsigned locals[200];
    for (unsigned i = 0; i < 300000; i++) locals[i % 128] = sink;
}

__attribute__((optimize("no-omit-frame-pointer"))) void bare_framed(void (*callee)(void)) {
    callee();
    for (unsigned i = 0; i < 300000; i++) sink += i;
}
