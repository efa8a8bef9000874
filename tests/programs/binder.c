/* A binder service and its clients, on the bare driver.
 *
 *   binder serve                      the service, with two threads; each call names its work and its length
 *   binder call CODE COUNT MS         makes COUNT calls, and prints the nanoseconds that they took
 *   binder post CODE COUNT MS         the same, one-way
 *   binder relay COUNT MS             calls with an object of its own, which the service calls back
 *   binder interrupt PID TID          ends the sleep of one of the service's threads
 *
 * The service prints the CPU time of each call as `CLIENT_PID CODE NANOSECONDS`. */
#include <fcntl.h>
#include <linux/android/binder.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define STEP __attribute__((noinline, noclone))

enum { COMPUTE = 1, SLEEP = 2, CALL_BACK = 3 };

struct request {
    struct flat_binder_object object;
    long long milliseconds;
};

static int driver;
volatile unsigned sink;

static long long now(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static void command(uint32_t code, const void *argument, size_t size) {
    char bytes[4 + sizeof(struct binder_transaction_data)];
    memcpy(bytes, &code, 4);
    memcpy(bytes + 4, argument, size);
    struct binder_write_read io = {.write_size = 4 + size, .write_buffer = (uintptr_t)bytes};
    if (ioctl(driver, BINDER_WRITE_READ, &io))
        exit(1);
}

/* While the host holds an emulated CPU up, its CPU time goes on, but its timer fires only once. So a step counts for
   one period of the tests' sampling at most, and the samples here are in proportion to `milliseconds`. */
STEP void server_computes(long long milliseconds) {
    const long long period = 2000000;
    for (long long done = 0, last = now(CLOCK_THREAD_CPUTIME_ID); done < milliseconds * 1000000;) {
        for (unsigned i = 0; i < 20000; i++)
            sink += i;
        long long step = now(CLOCK_THREAD_CPUTIME_ID) - last;
        last += step;
        done += step < period ? step : period;
    }
}

STEP void server_sleeps(long long milliseconds) {
    usleep(milliseconds * 1000);
    sink++;
}

static void transact(uint32_t handle, uint32_t code, uint32_t flags, long long milliseconds);

STEP void serve(const struct binder_transaction_data *call) {
    long long start = now(CLOCK_THREAD_CPUTIME_ID);
    const struct request *request = (void *)(uintptr_t)call->data.ptr.buffer;
    if (call->code == COMPUTE)
        server_computes(request->milliseconds);
    else if (call->code == SLEEP)
        server_sleeps(request->milliseconds);
    else
        transact(request->object.handle, SLEEP, 0, request->milliseconds);
    if (call->target.ptr == 0)
        dprintf(1, "%d %u %lld\n", call->sender_pid, call->code, now(CLOCK_THREAD_CPUTIME_ID) - start);
    command(BC_FREE_BUFFER, &call->data.ptr.buffer, sizeof(binder_uintptr_t));
    if (!(call->flags & TF_ONE_WAY))
        command(BC_REPLY, &(struct binder_transaction_data){0}, sizeof *call);
}

/* Serves the calls that come, until the driver gives the answer `last`. */
STEP void listen_until(uint32_t last) {
    for (int is_done = 0; !is_done;) {
        char bytes[256];
        struct binder_write_read io = {.read_size = sizeof bytes, .read_buffer = (uintptr_t)bytes};
        ioctl(driver, BINDER_WRITE_READ, &io);
        for (size_t at = 0; at < io.read_consumed;) {
            uint32_t answer;
            struct binder_transaction_data data;
            memcpy(&answer, bytes + at, 4);
            memcpy(&data, bytes + at + 4, _IOC_SIZE(answer) <= sizeof data ? _IOC_SIZE(answer) : 0);
            at += 4 + _IOC_SIZE(answer);
            if (answer == BR_TRANSACTION)
                serve(&data);
            if (answer == BR_REPLY)
                command(BC_FREE_BUFFER, &data.data.ptr.buffer, sizeof(binder_uintptr_t));
            if (last && (answer == BR_DEAD_REPLY || answer == BR_FAILED_REPLY))
                exit(1);
            is_done |= answer == last;
        }
    }
}

STEP static void transact(uint32_t handle, uint32_t code, uint32_t flags, long long milliseconds) {
    struct request request = {{.hdr.type = BINDER_TYPE_BINDER, .binder = 1}, milliseconds};
    binder_size_t object_at = 0;
    struct binder_transaction_data call = {.target.handle = handle, .code = code, .flags = flags};
    call.data_size = sizeof request;
    call.data.ptr.buffer = (uintptr_t)&request;
    call.offsets_size = code == CALL_BACK ? sizeof object_at : 0;
    call.data.ptr.offsets = (uintptr_t)&object_at;
    command(BC_TRANSACTION, &call, sizeof call);
    listen_until(flags & TF_ONE_WAY ? BR_TRANSACTION_COMPLETE : BR_REPLY);
    sink++;
}

static void *looper(void *unused) {
    command(BC_ENTER_LOOPER, "", 0);
    listen_until(0);
    return unused;
}

STEP void client_asks(uint32_t code, uint32_t flags, int count, int milliseconds) {
    long long start = now(CLOCK_MONOTONIC);
    for (int i = 0; i < count; i++)
        transact(0, code, flags, milliseconds);
    printf("%d %lld\n", getpid(), now(CLOCK_MONOTONIC) - start);
}

static void ignore(int number) {
    (void)number;
}

int main(int argc, char **argv) {
    if (argc == 4 && strcmp(argv[1], "interrupt") == 0)
        return syscall(SYS_tgkill, atoi(argv[2]), atoi(argv[3]), SIGUSR1);
    signal(SIGUSR1, ignore);
    driver = open("/dev/binder", O_RDWR);
    if (argc < 2 || driver < 0 || mmap(NULL, 1 << 20, PROT_READ, MAP_PRIVATE, driver, 0) == MAP_FAILED)
        return 2;
    if (strcmp(argv[1], "serve") == 0) {
        pthread_t second;
        if (ioctl(driver, BINDER_SET_CONTEXT_MGR, 0) || pthread_create(&second, NULL, looper, NULL))
            return 1;
        looper(NULL);
    } else if (strcmp(argv[1], "relay") == 0 && argc == 4) {
        client_asks(CALL_BACK, 0, atoi(argv[2]), atoi(argv[3]));
    } else if (argc == 5) {
        client_asks(atoi(argv[2]), strcmp(argv[1], "post") == 0 ? TF_ONE_WAY : 0, atoi(argv[3]), atoi(argv[4]));
    } else {
        return 2;
    }
    return 0;
}
