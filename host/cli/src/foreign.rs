//! The commands of perf and simpleperf that droidperf does not have, and what to use instead.

/// (the commands, with spaces between them; the advice)
const ADVICE: [(&str, &str); 13] = [
    ("sched timechart", "use `droidperf record --wall`, then `report` or `timeline`"),
    ("lock", "use `droidperf record --wall`, then `report --sort waker,symbol`"),
    ("trace ftrace", "record tracepoints or probes with -e and print them with `droidperf script`"),
    ("kmem", "use `droidperf record -g -e kmem:kmalloc`, then `report --weight bytes_alloc`"),
    ("mem c2c", "samples hold no data addresses; record a cache event, and `droidperf annotate` the hot function"),
    ("report-sample report_sample data convert", "use `droidperf export`, or `script` for text"),
    ("dump", "use `droidperf report --header-only`, `evlist -v`, `buildid-list` and `script`"),
    ("buildid-cache", "`record` and `pull` fill the cache; give other binaries with --symfs"),
    ("inject merge", "recordings are never rewritten; perf or simpleperf can do that to the same file"),
    ("--no-pager", "set PAGER to nothing, or pipe the output"),
    ("monitor", "use `droidperf top`"),
    ("debug-unwind", "`droidperf report` says why each stack was cut"),
    ("api-prepare api-collect", "use `droidperf record --app`"),
];

pub fn advice_for(command: &str) -> Option<&'static str> {
    ADVICE.iter().find(|(names, _)| names.split(' ').any(|name| name == command)).map(|&(_, advice)| advice)
}
