/* `simpleperf record`, with the options, event names and refusals of the real one (cmd_record_impl.h and
 * cmd_record.cpp). It prints its command line, and samples nothing: its recording has 100 samples of a
 * thread that is named after what the real one would have recorded. */
#include "standins.h"

#include <linux/perf_event.h>
#include <signal.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <sys/time.h>

#define SWITCHES " -a -b -g --exclude-perf --exit-with-parent --no-callchain-joiner --no-inherit --no-unwind --trace-offcpu -z "
#define NUMBERS " -c -f -m --cpu-percent --delay --start_profiling_fd "
#define TEXTS \
    " -e -j -o -p -t --add-counter --app --call-graph --clockid --cpu --duration --exclude-uid --group --include-uid" \
    " --kprobe --log --size-limit --symfs --tp-filter "
#define NOT_IN_AN_APP " -a --kprobe --no-unwind "
#define HARDWARE_EVENTS \
    " cpu-cycles instructions cache-references cache-misses branch-instructions branch-misses bus-cycles" \
    " stalled-cycles-frontend stalled-cycles-backend L1-dcache-loads L1-dcache-load-misses raw-cpu-cycles r11 "
#define OTHER_EVENTS \
    " cpu-clock task-clock page-faults context-switches cpu-migrations minor-faults major-faults sched:sched_switch "
#define CLOCKS " realtime monotonic monotonic_raw boottime perf "

static char **options;
static int option_count;
static int event_count;
static const char *last_event = "cpu-cycles";

static int is_among(const char *word, const char *list) {
    char padded[200];
    snprintf(padded, sizeof padded, " %s ", word);
    return strstr(list, padded) != NULL;
}

/* The word after an option, or null if it was not given. */
static const char *value_of(const char *option) {
    for (int i = 0; i < option_count; i++)
        if (is(options[i], option))
            return options[i + 1] ? options[i + 1] : "";
    return NULL;
}

static void check_event(char *event) {
    char *modifiers = strrchr(event, ':');
    if (modifiers && !modifiers[1 + strspn(modifiers + 1, "ukhGHp")])
        *modifiers = 0;
    struct perf_event_attr cycles = {.size = sizeof cycles, .exclude_kernel = 1};
    int is_hardware = is_among(event, HARDWARE_EVENTS);
    if (!is_hardware && !is_among(event, OTHER_EVENTS))
        refuse("simpleperf: Unknown event_type '%s'", event);
    if (is_hardware && syscall(SYS_perf_event_open, &cycles, 0, -1, -1, 0) < 0)
        refuse("simpleperf: Event type '%s' is not supported on the device", event);
    last_event = event;
    event_count++;
}

/* Returns the workload. */
static char **check_options(char **words) {
    options = words;
    for (; *words && **words == '-' && !is(*words, "--"); words++) {
        const char *option = *words;
        if (is_among(option, SWITCHES))
            continue;
        if (!is_among(option, NUMBERS TEXTS) || !*++words)
            refuse("simpleperf: Unknown option %s", option);
        if (is_among(option, NUMBERS) && (*words)[strspn(*words, "0123456789")])
            refuse("simpleperf: Invalid argument for option %s: %s", option, *words);
        if (is(option, "--clockid") && !is_among(*words, CLOCKS))
            refuse("simpleperf: unknown clockid: %s", *words);
        if (is(option, "--tp-filter") && !strchr(last_event, ':'))
            refuse("simpleperf: No tracepoint event before filter: %s", *words);
        if (is(option, "-e") || is(option, "--group"))
            for (char *event = strtok(strdup(*words), ","); event; event = strtok(NULL, ","))
                check_event(event);
    }
    option_count = words - options;
    if (!event_count)
        check_event(strdup(last_event));
    if (value_of("--trace-offcpu") && (event_count != 1 || !is_among(last_event, " cpu-clock task-clock ")))
        refuse("simpleperf: --trace-offcpu option only works with one of events cpu-clock task-clock");
    if (value_of("--add-counter") && !value_of("--no-inherit"))
        refuse("simpleperf: --no-inherit is needed when using --add-counter.");
    if (value_of("-a") && (value_of("-p") || value_of("-t")))
        refuse("simpleperf: Record system wide and existing processes/threads can't be used at the same time.");
    return words + is(*words, "--");
}

static void check_rights(char **workload) {
    const char *app = value_of("--app");
    if (!getuid())
        return;
    if (!app && (value_of("-a") || value_of("-p") || value_of("-t")))
        refuse("simpleperf: failed to open perf event file: Permission denied");
    if (app && is(app_type(app), "non_profileable"))
        refuse("simpleperf: Failed to run simpleperf in app context: %s isn't profileable", app);
    if (app && *workload)
        refuse("simpleperf_app_runner: arg isn't allowed: %s", *workload);
    for (int i = 0; app && i < option_count; i++)
        if (is_among(options[i], NOT_IN_AN_APP))
            refuse("simpleperf_app_runner: option isn't allowed: %s", options[i]);
}

static void write_recording(FILE *file, const char *target) {
    enum { SAMPLES = 100, HEADER = 104, ATTR = 112, ID_SECTION = 16 };
    struct {
        struct perf_event_header header;
        uint32_t pid, tid;
        char name[64];
    } comm = {{PERF_RECORD_COMM, 0, sizeof comm}, 1, 1};
    struct {
        struct perf_event_header header;
        uint64_t ip;
        uint32_t pid, tid;
    } sample = {{PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, sizeof sample}, 0x1000, 1, 1};
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE, .size = ATTR, .sample_period = 250000,
                                   .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID};
    uint64_t entry = ATTR + ID_SECTION, no_ids[2] = {0};
    uint64_t header[HEADER / 8] = {0, HEADER, entry, HEADER, entry, HEADER + entry, sizeof comm + SAMPLES * sizeof sample};
    memcpy(header, "PERFILE2", 8);
    snprintf(comm.name, sizeof comm.name, "%s", target);
    fwrite(header, sizeof header, 1, file);
    fwrite(&attr, ATTR, 1, file);
    fwrite(no_ids, sizeof no_ids, 1, file);
    fwrite(&comm, sizeof comm, 1, file);
    for (int i = 0; i < SAMPLES; i++)
        fwrite(&sample, sizeof sample, 1, file);
}

static void wait_for_the_end(char **workload) {
    sigset_t endings;
    int signal;
    if (value_of("--duration")) {
        long microseconds = atof(value_of("--duration")) * 1e6;
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {microseconds / 1000000, microseconds % 1000000}}, NULL);
    }
    sigfillset(&endings);
    sigdelset(&endings, SIGPIPE);
    sigprocmask(SIG_BLOCK, &endings, NULL);
    if (*workload && !fork()) {
        sigprocmask(SIG_UNBLOCK, &endings, NULL);
        execvp(*workload, workload);
        refuse("simpleperf: cannot run %s", *workload);
    }
    fputs("simpleperf: recording\n", stderr);
    if (value_of("--start_profiling_fd"))
        dprintf(atoi(value_of("--start_profiling_fd")), "STARTED");
    sigwait(&endings, &signal);
}

int simpleperf(char **words) {
    if (setuid(getuid()) || !is(words[0], "record"))
        refuse("simpleperf: the stand-in only records");
    fputs("simpleperf", stderr);
    for (char **word = words; *word; word++)
        fprintf(stderr, " %s", *word);
    fputc('\n', stderr);
    char **workload = check_options(words + 1);
    check_rights(workload);

    /* A workload comes before --app. */
    const char *targets[] = {value_of("-a") ? "all" : NULL, value_of("-p"), value_of("-t"), *workload, value_of("--app")};
    const char *target = NULL;
    for (int i = 0; i < 5 && !target; i++)
        target = targets[i];
    FILE *file = fopen(value_of("-o") ? value_of("-o") : "perf.data", "w");
    if (!target || !file)
        refuse("simpleperf: No threads to monitor, or no file to write");
    wait_for_the_end(workload);
    /* The real one now takes seconds over its symbols. Whoever does not wait for that gets no recording. */
    sleep(1);
    write_recording(file, target);
    return fclose(file) != 0;
}
