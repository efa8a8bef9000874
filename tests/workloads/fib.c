/* The naive Fibonacci, kept naive: the optimiser may not turn its calls into loops. */
#include <stdio.h>
#include <stdlib.h>

__attribute__((noinline, noclone, optimize("no-optimize-sibling-calls")))
long fib(int n) {
    if (n < 2)
        return n;
    return fib(n - 1) + fib(n - 2);
}

int main(int argc, char **argv) {
    int n = argc > 1 ? atoi(argv[1]) : 35;
    printf("fib(%d) = %ld\n", n, fib(n));
    return 0;
}
