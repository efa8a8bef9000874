/* `request` is left by longjmp, and the program then idles. `twin` and `other_twin` compile alike, and are called 3 and 4 times. */
#include <fcntl.h>
#include <setjmp.h>
#include <unistd.h>

static jmp_buf back;
static volatile int escapes = 1;

__attribute__((noipa)) void request(void) {
    usleep(1000);
    if (escapes) longjmp(back, 1);
}

__attribute__((noipa)) int twin(void) { return usleep(1) + 1; }
__attribute__((noipa)) int other_twin(void) { return usleep(1) + 1; }

int main(void) {
    for (int i = 0; i < 7; i++) i < 3 ? twin() : other_twin();
    if (!setjmp(back)) request();
    usleep(1000);
    creat("/tmp/test/idle", 0600);
    pause();
}
