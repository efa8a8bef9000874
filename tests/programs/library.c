/* A library with one exported function, called NAME, and one that only .symtab names. */
#ifndef NAME
#define NAME exported
#endif
static volatile unsigned sink;

#ifdef BALLAST
const char ballast[3 << 20] = {1};
#endif

void NAME(void);

/* It follows NAME in the file, so that a careless lookup would give it that name. */
static void hidden(void);

__attribute__((noipa, no_reorder)) void NAME(void) {
    hidden();
    for (unsigned i = 0; i < 100000; i++)
        sink += i;
}

__attribute__((noipa, no_reorder)) static void hidden(void) {
    for (unsigned i = 0; i < 100000; i++)
        sink ^= i;
}

void nothing(void) {}
