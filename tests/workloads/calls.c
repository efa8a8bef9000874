/* Does one thing an exact number of times: calls malloc|getppid|greet COUNT */
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

void *volatile kept;

/* ARM state, as the kernel cannot probe Thumb code. */
#ifdef __arm__
__attribute__((target("arm")))
#endif
__attribute__((noipa)) int greet(const char *name, int number) { return name[0] + number; }

int main(int argc, char **argv) {
    if (argc != 3)
        return 2;
    for (int i = 0, count = atoi(argv[2]); i < count; i++) {
        if (!strcmp(argv[1], "malloc"))
            free(kept = malloc(24));
        else if (!strcmp(argv[1], "getppid"))
            syscall(SYS_getppid);
        else
            greet(argv[1], i);
    }
    return 0;
}
