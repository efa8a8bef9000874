/* x86-64 loops whose slow instruction is known: stalls NAME. Each is marked by a label, NAME_culprit. */
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* A loop of %rsi rounds over the memory at %rdi, with cheap work on both sides of the culprit. */
#define LOOP(name, before, culprit, after)                                                     \
    void *name(void *, long);                                                                  \
    __asm__(".text; .globl " #name "; .type " #name ", @function; .p2align 6\n" #name ":\n"    \
            "mov $3, %ecx; cvtsi2sd %rsi, %xmm0; xor %r10d, %r10d\n"                           \
            "1: add $1, %r8;" before "\n" #name "_culprit: " culprit "\n" after "\n"           \
            "add $1, %r9; sub $1, %rsi; jne 1b; mov %rdi, %rax; ret\n"                         \
            ".size " #name ", . - " #name);

LOOP(chase, "", "mov (%rdi), %rdi", "")
LOOP(store, "add $0x9e3779c0, %r10d; mov %r10d, %eax; and $0xfffffc0, %eax", "mov %r8, 8(%rdi,%rax)", "")
LOOP(divide, "or $-1, %rax; and $1, %edx", "div %rcx", "")
LOOP(root, "", "sqrtsd %xmm0, %xmm0", "")
LOOP(atomic, "", "lock addq $1, 8(%rdi)", "")
LOOP(join, "test $3, %r8b; je 2f", "mov (%rdi), %rdi", "2:")

enum { LINES = 1 << 22 };

int main(int argc, char **argv) {
    struct { const char *name; void *(*run)(void *, long); } loops[] = {
        {"chase", chase}, {"store", store}, {"divide", divide}, {"root", root}, {"atomic", atomic}, {"join", join}};
    /* 256 MiB of cache lines, linked in one cycle whose order no prefetcher guesses. */
    struct line { void *next; char rest[56]; } *lines = malloc(LINES * sizeof *lines);
    for (unsigned long i = 0; i < LINES; i++)
        lines[i].next = &lines[(i * 1664525 + 1013904223) % LINES];
    for (unsigned i = 0; argc > 1 && i < sizeof loops / sizeof *loops; i++) {
        void *at = lines;
        for (clock_t end = clock() + CLOCKS_PER_SEC; !strcmp(argv[1], loops[i].name) && clock() < end;)
            at = loops[i].run(at, 1 << 20);
    }
}
