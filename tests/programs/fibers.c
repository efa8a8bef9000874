/* A small coroutine library that switches stacks with its own assembly, and a program that uses it.
   Each of FIBERS fibers makes ROUNDS calls of `dispatch`, and is suspended inside every one. Prints a checksum. */
#include <stdio.h>
#define KEEP __attribute__((noipa))

enum { FIBERS = 3, ROUNDS = 10, STACK_WORDS = 8192 };

void swap_stacks(void **from, void *to);
#ifdef __aarch64__
enum { SAVED_WORDS = 12, RESUME_AT = 11 };
__asm__(".text\n.type swap_stacks,%function\nswap_stacks: hint 34\n sub sp,sp,96\n stp x19,x20,[sp]\n"
        " stp x21,x22,[sp,16]\n stp x23,x24,[sp,32]\n stp x25,x26,[sp,48]\n stp x27,x28,[sp,64]\n stp x29,x30,[sp,80]\n"
        " mov x2,sp\n str x2,[x0]\n mov sp,x1\n ldp x19,x20,[sp]\n ldp x21,x22,[sp,16]\n ldp x23,x24,[sp,32]\n"
        " ldp x25,x26,[sp,48]\n ldp x27,x28,[sp,64]\n ldp x29,x30,[sp,80]\n add sp,sp,96\n ret\n"
        ".size swap_stacks,.-swap_stacks");
#else
enum { SAVED_WORDS = 8, RESUME_AT = 6 };
__asm__(".text\n.type swap_stacks,@function\nswap_stacks: push %rbp\n push %rbx\n push %r12\n push %r13\n push %r14\n"
        " push %r15\n mov %rsp,(%rdi)\n mov %rsi,%rsp\n pop %r15\n pop %r14\n pop %r13\n pop %r12\n pop %rbx\n pop %rbp\n"
        " ret\n.size swap_stacks,.-swap_stacks");
#endif

static void *scheduler, *suspended[FIBERS], *stacks[FIBERS][STACK_WORDS] __attribute__((aligned(16)));
static int current;
static unsigned sum;

KEEP int handler(int value) {
    swap_stacks(&suspended[current], scheduler);
    return value + 1;
}

KEEP int dispatch(int (*function)(int), int value) { return function(value); }

#define FIBER(name, weight)                        \
    KEEP void name(void) {                         \
        for (int i = 0; i < ROUNDS; i++) {         \
            int result = dispatch(handler, i);     \
            sum = sum * 31 + weight * result;      \
        }                                          \
        swap_stacks(&suspended[current], scheduler); \
    }
FIBER(first, 1)
FIBER(second, 100)
FIBER(third, 10000)

int main(void) {
    void (*bodies[FIBERS])(void) = {first, second, third};
    for (int i = 0; i < FIBERS; i++) {
        void **saved = &stacks[i][STACK_WORDS - SAVED_WORDS];
        saved[RESUME_AT] = bodies[i];
        suspended[i] = saved;
    }
    for (int turn = 0; turn < FIBERS * (ROUNDS + 1); turn++) {
        current = turn % FIBERS;
        swap_stacks(&scheduler, suspended[current]);
    }
    printf("sum %u\n", sum);
}
