/* Stacks that are hard to unwind: unwinding MODE. Each mode works for half a second of CPU time. */
#define _GNU_SOURCE
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <ucontext.h>
#define KEEP __attribute__((noipa, optimize("no-optimize-sibling-calls")))

volatile unsigned sink;

KEEP void hot(void) {
    for (unsigned i = 0; i < 300000; i++) sink += i;
}

/* These are in bare.c. */
void bare_leaf(void), bare_leaf_with_locals(void), bare_framed(void (*)(void));
void (*volatile by_pointer)(void) = bare_leaf;

KEEP void calls_leaf(void) { bare_leaf(); }
KEEP void calls_by_pointer(void) { by_pointer(); }
KEEP void calls_leaf_with_locals(void) { bare_leaf_with_locals(); }
KEEP void calls_framed(void) { bare_framed(hot); }
KEEP void calls_hot(void) { hot(); }

KEEP void handler(int signal) { (void)signal, hot(); }

KEEP void on_alternate_stack(void) {
    static char room[1 << 17];
    sigaltstack(&(stack_t){.ss_sp = room, .ss_size = sizeof room}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
}

/* On x86-64, the return address lies just above the frame pointer. */
KEEP void hides_its_caller(void) {
    void *volatile *slot = (void **)__builtin_frame_address(0) + 1, *saved = *slot;
    *slot = NULL;
    hot();
    *slot = saved;
}

KEEP void leaves_pages_untouched(void) {
    volatile char unused[1 << 20];
    unused[0] = 1;
    hot();
}

KEEP void fiber(void) { calls_hot(); }

/* Android's allocator gives every pointer this tag on arm64. */
KEEP void on_tagged_stack(void) {
    static char room[1 << 16];
    static ucontext_t outside, inside;
    prctl(PR_SET_TAGGED_ADDR_CTRL, PR_TAGGED_ADDR_ENABLE, 0, 0, 0);
    getcontext(&inside);
    inside.uc_stack = (stack_t){.ss_sp = (void *)(uintptr_t)((uintptr_t)room | 0xb4ull << 56), .ss_size = sizeof room};
    inside.uc_link = &outside;
    makecontext(&inside, fiber, 0);
    swapcontext(&outside, &inside);
}

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
    for (clock_t end = clock() + CLOCKS_PER_SEC / 2; clock() < end;) {
        if (!strcmp(mode, "bare")) calls_leaf(), calls_by_pointer(), calls_leaf_with_locals(), calls_framed();
        else if (!strcmp(mode, "plain")) calls_hot();
        else if (!strcmp(mode, "signal")) on_alternate_stack();
        else if (!strcmp(mode, "null")) hides_its_caller();
        else if (!strcmp(mode, "untouched")) leaves_pages_untouched();
        else if (!strcmp(mode, "tagged")) on_tagged_stack();
        else return 2;
    }
    return 0;
}
