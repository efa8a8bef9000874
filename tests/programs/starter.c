/* Starts COUNT processes in turn, as zygote does: starter NAME COUNT MODE. Prints how many of them failed.
   Each takes NAME, and calls `first_work` at once. With the MODE `poll` it then waits in epoll_wait, with `vfork` it
   waits where no signal reaches it, and with `heir` it leaves a child that calls getppid 7 times once `wake` exists. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

volatile int sink;

__attribute__((noipa)) void first_work(void) { sink++; }

static int live(const char *mode) {
    first_work();
    if (!strcmp(mode, "poll")) {
        struct epoll_event event;
        return epoll_wait(epoll_create1(0), &event, 1, 300) < 0;
    } else if (!strcmp(mode, "vfork") && !vfork()) {
        sleep(600);
        _exit(0);
    } else if (!strcmp(mode, "heir")) {
        while (access("counted", F_OK))
            usleep(10000);
        if (!fork()) {
            /* It has no CPU time at all until the pipe is opened. */
            FILE *pipe = fopen("wake", "r");
            for (int i = 0; i < 7; i++)
                getppid();
            return !pipe;
        }
    }
    return 0;
}

int main(int argc, char **argv) {
    int failed = 0, status;
    for (int i = 0; argc == 4 && i < atoi(argv[2]); i++) {
        if (!fork()) {
            strncpy(argv[0], argv[1], strlen(argv[0]));
            prctl(PR_SET_NAME, argv[1]);
            _exit(live(argv[3]));
        }
        wait(&status);
        failed += status != 0;
    }
    printf("%d failed\n", failed);
}
