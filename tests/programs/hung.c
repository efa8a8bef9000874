/* Three idle threads, twenty quick requests, and then one that waits on a condition for good. */
#include <pthread.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;

__attribute__((noipa)) void await_signal(void) {
    pthread_mutex_lock(&lock);
    pthread_cond_wait(&never, &lock);
    pthread_mutex_unlock(&lock);
}

__attribute__((noipa)) int request(int hangs) {
    if (hangs)
        await_signal();
    return hangs;
}

static void *idle(void *unused) {
    await_signal();
    return unused;
}

int main(void) {
    pthread_t thread;
    for (int i = 0; i < 3; i++)
        pthread_create(&thread, NULL, idle, NULL);
    for (int i = 0; i <= 20; i++)
        request(i == 20);
}
