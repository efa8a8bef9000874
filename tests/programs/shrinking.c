/* A program that cuts its library short between two of that library's functions. -DLIBRARY builds the library. */
#include <time.h>
#include <unistd.h>

#ifdef LIBRARY
void before(void) {
    for (volatile int i = 0; i < 100000; i++)
        ;
}

void after(void) {
    for (volatile int i = 0; i < 200000; i++)
        ;
}
#else
void before(void), after(void);

static void repeat(void (*function)(void), int milliseconds) {
    for (clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000); clock() < end;)
        function();
}

int main(void) {
    repeat(before, 1500);
    /* The headers and the code have a page each, and stay. The unwind tables and the data go. */
    if (truncate("libshrinking.so", 2 * sysconf(_SC_PAGESIZE)))
        return 1;
    repeat(after, 300);
    _exit(0);
}
#endif
