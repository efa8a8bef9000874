// service [poll]: IWork as "work" and IStore as "store", on a pool of two threads, or on one that polls. A Looper
// thread holds a lock for 30 ms in every 100 ms.
//
// For each call it prints `CLIENT_PID METHOD ENTRY EXIT`, in nanoseconds on CLOCK_MONOTONIC.
#define ATRACE_TAG ATRACE_TAG_AIDL
#include <binder/IPCThreadState.h>
#include <binder/IServiceManager.h>
#include <binder/ProcessState.h>
#include <demo/BnStore.h>
#include <demo/BnWork.h>
#include <poll.h>
#include <semaphore.h>
#include <unistd.h>
#include <utils/Looper.h>
#include <utils/Trace.h>

#include <mutex>
#include <thread>
using namespace android;
using binder::Status;

static std::mutex table_lock;
static sem_t released;

// While the host holds an emulated CPU up, its CPU time goes on, but its timer fires only once. So a step counts for one
// period of the tests' sampling at most, and the samples here are in proportion to `ms`.
__attribute__((noinline)) int64_t spin(int ms) {
    volatile int64_t sum = 0;
    for (nsecs_t done = 0, last = systemTime(SYSTEM_TIME_THREAD); done < ms2ns(ms);) {
        for (int i = 0; i < 20000; i++) sum = sum + i;
        nsecs_t step = systemTime(SYSTEM_TIME_THREAD) - last;
        last += step;
        done += std::min(step, ms2ns(2));
    }
    return sum;
}

__attribute__((noinline)) void await_release(int ms) {
    nsecs_t end = systemTime() + ms2ns(ms);
    timespec deadline = {end / 1000000000, end % 1000000000};
    while (sem_clockwait(&released, CLOCK_MONOTONIC, &deadline) != 0 && errno == EINTR) {}
}

struct Logged {
    const char* method;
    nsecs_t entry = systemTime();
    ~Logged() { dprintf(1, "%d %s %ld %ld\n", IPCThreadState::self()->getCallingPid(), method, entry, systemTime()); }
};

struct Work : demo::BnWork {
    Status cheap(int x, int* out) override {
        Logged logged{"cheap"};
        *out = x + 1;
        return Status::ok();
    }
    Status burn(int ms, int64_t* out) override {
        Logged logged{"burn"};
        *out = spin(ms);
        return Status::ok();
    }
    Status locked() override {
        Logged logged{"locked"};
        std::lock_guard hold(table_lock);
        return Status::ok();
    }
    Status notify(int ms) override {
        Logged logged{"notify"};
        spin(ms);
        return Status::ok();
    }
    Status hang(int ms) override {
        Logged logged{"hang"};
        await_release(ms);
        return Status::ok();
    }
    Status release() override { return Status::fromStatusT(sem_post(&released)); }
    Status relay(const sp<demo::ISleeper>& sleeper, int ms) override { return sleeper->nap(ms); }
    Status fetch(int ms, int size, std::vector<uint8_t>* out) override {
        usleep(ms * 1000);
        out->resize(size);
        return Status::ok();
    }
    Status die() override { _exit(0); }
};

struct Store : demo::BnStore {
    Status get(const String16& key, String16* out) override {
        Logged logged{"get"};
        spin(5);
        *out = key;
        return Status::ok();
    }
    Status put(const String16&, const String16&) override {
        Logged logged{"put"};
        return Status::ok();
    }
};

struct Refresh : MessageHandler {
    void handleMessage(const Message& message) override {
        {
            ATRACE_NAME("refresh");
            std::lock_guard hold(table_lock);
            usleep(30000);
        }
        Looper::getForThread()->sendMessageDelayed(ms2ns(70), sp<Refresh>::fromExisting(this), message);
    }
};

// As servicemanager and some HALs do.
static void serve_by_polling() {
    pollfd driver = {.events = POLLIN};
    IPCThreadState::self()->setupPolling(&driver.fd);
    IPCThreadState::self()->flushCommands();
    while (poll(&driver, 1, -1) > 0) IPCThreadState::self()->handlePolledCommands();
}

int main(int argc, char**) {
    bool polls = argc > 1;
    sem_init(&released, 0, 0);
    auto process = ProcessState::self();
    // This counts only the threads that the driver may ask for. startThreadPool() adds one of its own.
    process->setThreadPoolMaxThreadCount(polls ? 0 : 1);
    auto manager = defaultServiceManager();
    if (manager->addService(String16("work"), sp<Work>::make()) ||
        manager->addService(String16("store"), sp<Store>::make()))
        return 1;
    if (polls) serve_by_polling();
    process->startThreadPool();
    process->giveThreadPoolName();
    std::thread([] {
        pthread_setname_np(pthread_self(), "DemoLooper");
        auto looper = Looper::prepare(0);
        looper->sendMessage(sp<Refresh>::make(), Message());
        for (;;) looper->pollOnce(-1);
    }).join();
}
