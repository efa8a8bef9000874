//! What `report` makes of perf's and simpleperf's other flags, and how its help is grouped.

use dp_args::Spelling;

use crate::flags::{CODE, FILTER, PLACES, STACKS};

pub const SPELLING: Spelling = Spelling {
    includes: &[&FILTER, &STACKS, &PLACES, &CODE],
    aliases: &[
        ("--stdio2", "--stdio"),
        ("--include-pid", "--pid"),
        ("--include-tid", "--tid"),
        ("--csv-separator", "--field-separator"),
        ("--print-event-count", "--show-total-period"),
        ("--raw-period", "--show-total-period"),
        ("-I", "--header"),
        ("--show-info", "--header"),
        ("--demangle-kernel", "--demangle"),
    ],
    optional_values: &[("--call-graph", |word| !word.starts_with('-'))],
    refused: &[
        (
            "-b --branch-stack --branch-history --total-cycles --stitch-lbr --itrace --mem-mode",
            "branch records, instruction traces and memory samples are not read; open the file with perf or simpleperf",
        ),
        (
            "-D --dump-raw-trace --mmaps --disable-order",
            "records are not dumped; `droidperf script` prints the samples",
        ),
        ("--stats", "records are not counted; --header and the verdict say what was recorded and lost"),
        ("--tasks -T --threads", "use --sort tid -n"),
        ("--group --group-sort-idx", "each event has a table of its own; --csv puts them in one"),
        ("-p --parent -x --exclude-other", "use -S FUNCTION -g callee for its callers, or z in the browser"),
        ("--ignore-callees", "use --children, whose rows hold all that a function calls"),
        ("--symbol-filter", "use -S '*PART*'"),
        ("--show-cpu-utilization", "use --sort dso, where the kernel has a row"),
        ("-w --column-widths --pretty", "columns fit their content; for a fixed form use -t or --csv"),
        (
            "-m --modules --ignore-vmlinux",
            "kernel names come from the recording, unless you give --vmlinux or --kallsyms",
        ),
        ("--no-source --asm-raw --percent-type", "give it to `droidperf annotate`, or press h in an annotation"),
        ("--objdump --addr2line", "droidperf disassembles and reads line tables itself; leave it out"),
        ("--prefix --prefix-strip", "use --prefix-map OLD=NEW"),
        ("--full-source-path", "`droidperf annotate --json` has whole paths"),
        ("--gtk", "use `droidperf export -o profile.html`"),
        ("--stdio-color", "there is colour on a terminal only, and NO_COLOR turns it off"),
        ("--ns --samples", "use `droidperf script --ns` for single samples"),
        ("--raw-trace", "use --sort FIELD for the values of a tracepoint's field"),
        ("--switch-on --switch-off --show-on-off-events --filter-file", "select with --time or --slower-than"),
        ("--socket-filter", "use --cpu"),
        (
            "--skip-empty --show-ref-call-graph",
            "events with no samples are always left out, and each has its own graphs",
        ),
        ("--no-show-ip", "code with no name is always summed by binary; --sort dso,vaddr_in_file shows addresses"),
        (
            "--exclude-pid --exclude-tid --exclude-process-name --exclude-thread-name --include-process-name \
             --include-thread-name",
            "name what to keep with --pid, --tid or --comms, which takes * and ?",
        ),
    ],
    groups: &[(
        "Output",
        "--summary --full --all-threads --hierarchy --stdio --tui --json --csv --field-separator --output --quiet",
    )],
    rare: "--fields --time-quantum --show-total-period --percentage --inverted --full-callgraph \
           --children --expand-recursion --show-art-frames --tui --field-separator --quiet --header-only --vmlinux \
           --tid --cpu --weight",
};
