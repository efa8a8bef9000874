//! The flags of perf and simpleperf that `record` and `top` do not take, and what to use instead.

const BRANCHES: &str = "phones have no branch records; `annotate` shows where a function's time goes";
const CGROUPS: &str = "cgroups are not followed; name the processes with -p, --service or --app";

pub const RECORD: &[(&str, &str)] = &[
    ("-b --branch-any -j --branch-filter", BRANCHES),
    ("-G --cgroup --all-cgroups --namespaces", CGROUPS),
    (
        "-W --weight --phys-data --data-page-size --code-page-size",
        "samples hold no physical addresses or latencies; sample a cache event, and `annotate` the hot function",
    ),
    ("-I --intr-regs --user-regs", "registers are not stored; a probe records those that it names, as in 'f x=%x0'"),
    (
        "-S --snapshot --aux-sample --aux-buffer-size --addr-filter --decode-etm --binary",
        "hardware traces are not recorded; for snapshots of samples, use --last",
    ),
    ("--switch-events", "use --wall, which also turns the switches into waiting times"),
    ("--per-thread", "every sample has its thread; use -t, or `report --sort tid`"),
    ("--kernel-callchains --user-callchains", "stacks have both parts; for user space only, sample with --all-user"),
    ("--post-unwind", "stacks are unwound as they come; --no-unwind leaves that to the host"),
    (
        "--keep-failed-unwinding-result --keep-failed-unwinding-debug-info --no-cut-samples",
        "`report` says why each stack was cut, and --no-unwind keeps the raw stacks",
    ),
    (
        "-N --no-buildid-cache -B --no-buildid --buildid-all --buildid-mmap --no-dump-symbols --no-dump-kernel-symbols \
         --no-dump-build-id --kcore --vmlinux",
        "the build ids, names and kernel code that were hit are always stored, and no others",
    ),
    (
        "--realtime --user-buffer-size --aio --threads --affinity --mmap-flush --no-buffering",
        "the recorder sets its own priority and buffers; if samples are lost, raise -m",
    ),
    ("--strict-freq --cpu-percent", "a rate above the kernel's limit is lowered with a warning; choose it with -F"),
    ("--timestamp-filename --switch-max-files", "snapshots are FILE.1, FILE.2 and so on; to bound them, use --last"),
    ("--switch-output-event --tail-synthesize", "to end at a slow call, use --last with --latency and --stop-above"),
    (
        "--control --stop-signal-fd --start_profiling_fd --exit-with-parent --stdio-controls-profiling",
        "stop with SIGINT or --duration, and take a snapshot with SIGUSR2",
    ),
    (
        "--exclude-pid --exclude-tid --exclude-process-name --exclude-thread-name --exclude-uid --include-pid \
         --include-tid --include-process-name --include-thread-name --include-uid",
        "choose tasks with -p, -t or -u, or filter them in `report`",
    ),
    (
        "-v --verbose --dry-run --log",
        "every fallback is printed anyway; `droidperf doctor` says what the device allows",
    ),
];

pub const TOP: &[(&str, &str)] = &[
    ("--branch-any -j --branch-filter --branch-history", BRANCHES),
    ("-G --cgroup --all-cgroups --namespaces", CGROUPS),
    ("--comms --dsos --symbols", "choose tasks with -p, or `record` and filter in `report`"),
    ("--percent-limit --count-filter", "limit the rows with -E"),
    ("--show-nr-samples --show-total-period --fields --hierarchy --percentage", "`record`, and use `report` for that"),
    ("--sym-annotate --source --asm-raw", "on the host, press a on a function in the browser"),
    ("--tui", "on a host terminal the browser opens by itself"),
    ("-k --vmlinux --kallsyms", "kernel names come from the device; for debug information, use --symfs"),
    ("-r --realtime --overwrite", "the recorder sets its own priority and buffers; if samples are lost, raise -m"),
    ("-v --verbose", "every fallback is printed anyway; `droidperf doctor` says what the device allows"),
];
