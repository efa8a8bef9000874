/* A long-running service. Given a number, it calls getppid that often and exits, as if it had crashed. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

unsigned checksum(unsigned rounds);

int main(int argc, char **argv) {
    if (argc > 1) {
        usleep(500000);
        for (int i = atoi(argv[1]); i > 0; i--)
            syscall(SYS_getppid);
        return 1;
    }
    for (;;) {
        checksum(500000);
        usleep(2000);
    }
}
