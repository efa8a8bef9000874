// client METHOD COUNT [GAP_MS [MS]]: calls METHOD COUNT times. `interrupted` is `hang`, with a signal every 30 ms.
// `forward` is `relay`, with the sleeper of another process, which `client host 1` serves.
//
// For each call it prints `PID METHOD START END`, in nanoseconds on CLOCK_MONOTONIC. START is when it entered the driver.
#include <binder/IPCThreadState.h>
#include <binder/IServiceManager.h>
#include <demo/BnSleeper.h>
#include <demo/IStore.h>
#include <demo/IWork.h>
#include <dlfcn.h>
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>
#include <utils/Timers.h>

#include <string>
using namespace android;
using binder::Status;

static sp<demo::IWork> work;
static sp<demo::IStore> store;

static thread_local nsecs_t start;

// libbinder calls this in place of the C library's. On a busy guest, a client can wait long for a CPU before it gets here.
// It ends in a tail call, so stacks stay as they are.
int timed_ioctl(int file, unsigned long request, void* argument) asm("ioctl");
int timed_ioctl(int file, unsigned long request, void* argument) {
    static auto real = reinterpret_cast<decltype(&timed_ioctl)>(dlsym(RTLD_NEXT, "ioctl"));
    if (!start) start = systemTime();
    return real(file, request, argument);
}

struct Sleeper : demo::BnSleeper {
    Status nap(int ms) override { return Status::fromStatusT(usleep(ms * 1000)); }
};

__attribute__((noinline)) bool ask(const std::string& method, int ms) {
    int small;
    int64_t large;
    String16 text;
    std::vector<uint8_t> bytes;
    if (method == "cheap") return work->cheap(1, &small).isOk();
    if (method == "burn") return work->burn(ms, &large).isOk();
    if (method == "locked") return work->locked().isOk();
    if (method == "notify") return work->notify(ms).isOk();
    if (method == "hang" || method == "interrupted") return work->hang(ms).isOk();
    if (method == "release") return work->release().isOk();
    if (method == "relay") return work->relay(sp<Sleeper>::make(), ms).isOk();
    if (method == "forward") return work->relay(waitForService<demo::ISleeper>(String16("sleeper")), ms).isOk();
    if (method == "host" && defaultServiceManager()->addService(String16("sleeper"), sp<Sleeper>::make()) == OK)
        IPCThreadState::self()->joinThreadPool();
    // The client's buffer has 1 MiB.
    if (method == "fetch") return work->fetch(ms, 2 << 20, &bytes).isOk();
    if (method == "die") return work->die().isOk();
    if (method == "get") return store->get(String16("secret-key"), &text).isOk();
    if (method == "put") return store->put(String16("secret-key"), String16("value")).isOk();
    if (method == "ping") return IInterface::asBinder(store)->pingBinder() == OK;
    return false;
}

int main(int argc, char** argv) {
    if (argc < 3) return 2;
    int count = atoi(argv[2]), gap = argc > 3 ? atoi(argv[3]) : 0, ms = argc > 4 ? atoi(argv[4]) : 20;
    if (getService(String16("work"), &work) || getService(String16("store"), &store)) return 1;
    if (argv[1] == std::string("interrupted")) {
        struct sigaction interrupting = {};
        interrupting.sa_handler = [](int) {};
        sigaction(SIGALRM, &interrupting, nullptr);
        itimerval often = {{0, 30000}, {0, 30000}};
        setitimer(ITIMER_REAL, &often, nullptr);
    }
    for (int i = 0; i < count; i++) {
        start = 0;
        bool is_ok = ask(argv[1], ms);
        printf("%d %s %ld %ld\n", getpid(), argv[1], start, systemTime());
        if (!is_ok) return 1;
        if (gap) usleep(gap * 1000);
    }
}
