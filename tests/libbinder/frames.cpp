// frames COUNT [MODE]: draws frames, with sections from Android's libcutils. Every 50th is late, in `decode_image`.
//
// For each section it prints `NAME SHORTEST LONGEST`: the nanoseconds between the calls that mark it, and around them.
// With `rough`, it also writes every other form of marker, and some that are wrong. With `locked`, a late frame waits
// for a lock that the thread `uploader` holds. With `app`, the sections are an app's own.
#include <cutils/trace.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>
#include <utils/Timers.h>

#include <mutex>
#include <string>
#include <thread>

static uint64_t tag = ATRACE_TAG_GRAPHICS;
static std::string results;
static std::mutex textures;
static sem_t wanted, held;

struct Section {
    const char* kind;
    nsecs_t before = systemTime(), after;
    Section(const char* kind, const std::string& number = "") : kind(kind) {
        atrace_begin(tag, (kind + number).c_str());
        after = systemTime();
    }
    ~Section() {
        nsecs_t shortest = systemTime() - after;
        atrace_end(tag);
        results += std::string(kind) + " " + std::to_string(shortest) + " " + std::to_string(systemTime() - before) + "\n";
    }
};

__attribute__((noinline)) void draw_text() {
    usleep(2000);
    asm volatile("");
}

__attribute__((noinline)) void decode_image() {
    usleep(300000);
    asm volatile("");
}

__attribute__((noinline)) void await_textures() {
    sem_post(&wanted);
    sem_wait(&held);
    std::lock_guard hold(textures);
}

__attribute__((noinline)) void upload() {
    pthread_setname_np(pthread_self(), "uploader");
    while (sem_wait(&wanted) == 0) {
        std::lock_guard hold(textures);
        sem_post(&held);
        usleep(300000);
    }
}

static void write_rough_markers() {
    int marker = open("/sys/kernel/tracing/trace_marker", O_WRONLY);
    atrace_end(tag);
    atrace_async_begin(tag, "launch", 7);
    atrace_async_for_track_begin(tag, "loads", "load", 8);
    Section outer("outer");
    for (std::string text : {"hello", "B|x|y", "S|1|no cookie"}) write(marker, text.data(), text.size());
    std::thread([] {
        usleep(50000);
        atrace_async_end(tag, "launch", 7);
        atrace_async_for_track_end(tag, "loads", 8);
        atrace_begin(tag, "doomed");
    }).join();
    atrace_instant(tag, "vsync \x1b[31m<b>");
    atrace_int(tag, "queued", 3);
}

int main(int argc, char** argv) {
    std::string mode = argc > 2 ? argv[2] : "";
    if (mode == "app") tag = ATRACE_TAG_APP;
    if (mode == "rough") write_rough_markers();
    if (mode == "locked") std::thread(upload).detach();
    for (int number = 1; number <= atoi(argv[1]); number++) {
        Section frame("frame#", std::to_string(number));
        Section draw("draw");
        if (number % 50 != 0) draw_text();
        else if (mode == "locked") await_textures();
        else decode_image();
    }
    fputs(results.c_str(), stdout);
    fflush(stdout);
    _exit(0);
}
