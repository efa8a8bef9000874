/* "asker" waits on a loopback TCP socket for "replier": a thread, or with an argument another process. */
#include <arpa/inet.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

static int near, far;

__attribute__((noipa)) void *reply(void *unused) {
    prctl(PR_SET_NAME, "replier");
    for (char byte; read(far, &byte, 1) == 1 && !usleep(40000) && write(far, &byte, 1) == 1;)
        ;
    return unused;
}

int main(int argc, char **argv) {
    struct sockaddr_in place = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof place;
    int door = socket(AF_INET, SOCK_STREAM, 0);
    near = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(door, (void *)&place, size) || listen(door, 1) || getsockname(door, (void *)&place, &size) ||
        connect(near, (void *)&place, size))
        return 1;
    far = accept(door, NULL, NULL);
    pthread_t thread;
    if (argc == 1)
        pthread_create(&thread, NULL, reply, NULL);
    else if (!fork())
        return close(near), reply(argv), 0;
    prctl(PR_SET_NAME, "asker");
    for (int i = 0; i < (argc == 1 ? 20 : 10000); i++) {
        char byte = 1;
        if (write(near, &byte, 1) != 1 || read(near, &byte, 1) != 1)
            return 1;
    }
}
