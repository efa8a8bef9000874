//! The flags of `stat`, `record`, `top`, `probe`, `list` and `doctor`.

use argh::{ArgsInfo, FromArgs};

use crate::{ByteSize, CallGraph, CpuList, Exit, Frequency, Recorder, RingSize, Seconds, Spelling, normalize, parse};

pub const COMMANDS: [(&str, &str); 6] = [
    ("stat", "count events"),
    ("record", "sample into perf.data"),
    ("top", "show the hottest functions, live"),
    ("probe", "define kernel and user probes"),
    ("list", "list the events that this device can open"),
    ("doctor", "say what this device allows, and how to get the rest"),
];

/// What to measure, and in which tasks.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Each `-e`, with the `--filter` that follows it.
    pub events: Vec<(String, Option<String>)>,
    pub processes: Vec<String>,
    pub threads: Vec<String>,
    pub services: Vec<String>,
    pub app: Option<String>,
    pub all_cpus: bool,
    pub cpus: Option<CpuList>,
    pub inherit: bool,
    pub duration: Option<Seconds>,
    pub workload: Vec<String>,
}

impl Selection {
    pub fn names_tasks(&self) -> bool {
        !(self.processes.is_empty() && self.threads.is_empty() && self.services.is_empty() && self.app.is_none())
    }
}

fn split_commas(lists: &[String]) -> Vec<String> {
    lists
        .iter()
        .flat_map(|list| list.split(','))
        .map(str::trim)
        .filter(|item| !item.is_empty())
        .map(str::to_owned)
        .collect()
}

/// Declares a command with the flags of a [`Selection`] before its own; argh cannot share fields.
macro_rules! measuring_command {
    ($(#[$($meta:tt)*])* $name:ident { $($fields:tt)* }) => {
        #[derive(FromArgs, ArgsInfo, Debug)]
        #[argh(help_triggers("-h", "--help"))]
        $(#[$($meta)*])*
        pub struct $name {
            /// events, comma-separated; see `droidperf list`
            #[argh(option, short = 'e')]
            event: Vec<String>,
            /// a filter for the tracepoints of the -e before it
            #[argh(option)]
            filter: Vec<String>,
            /// running processes, by id or name, comma-separated
            #[argh(option, short = 'p')]
            pid: Vec<String>,
            /// running threads, by id, comma-separated
            #[argh(option, short = 't')]
            tid: Vec<String>,
            /// an init service or process name: wait for it, and follow its restarts
            #[argh(option)]
            service: Vec<String>,
            /// every process of an app: wait for it, and follow its restarts
            #[argh(option, arg_name = "package")]
            app: Option<String>,
            /// everything, on all CPUs
            #[argh(switch, short = 'a')]
            all_cpus: bool,
            /// only these CPUs, such as 0,2-3
            #[argh(option, short = 'C')]
            cpu: Option<CpuList>,
            /// leave out new threads and child processes
            #[argh(switch, short = 'i')]
            no_inherit: bool,
            /// stop after this many seconds
            #[argh(option, arg_name = "seconds")]
            duration: Option<Seconds>,
            $($fields)*
            #[argh(positional, greedy)]
            workload: Vec<String>,
        }

        impl $name {
            fn selection(&self, words: &[String]) -> Result<Selection, Exit> {
                let mut events: Vec<(String, Option<String>)> = Vec::new();
                let (mut names, mut filters) = (self.event.iter().cloned(), self.filter.iter().cloned());
                for (flag, _) in normalize::<Self>(words, SPELLING).map_err(Exit::Usage)? {
                    match (flag, events.last_mut()) {
                        ("--event", _) => events.extend(names.next().map(|name| (name, None))),
                        ("--filter", Some((_, filter @ None))) => *filter = filters.next(),
                        ("--filter", _) => return Err(Exit::Usage("each --filter must follow its own -e".into())),
                        _ => {}
                    }
                }
                let selection = Selection {
                    events,
                    processes: split_commas(&self.pid),
                    threads: split_commas(&self.tid),
                    services: split_commas(&self.service),
                    app: self.app.as_deref().map(|app| app.trim().to_owned()),
                    all_cpus: self.all_cpus,
                    cpus: self.cpu.clone(),
                    inherit: !self.no_inherit,
                    duration: self.duration,
                    workload: self.workload.clone(),
                };
                let is_blank = |lists: &[String]| lists.iter().any(|list| split_commas(std::slice::from_ref(list)).is_empty());
                refuse([
                    (is_blank(&self.pid) || is_blank(&self.tid) || is_blank(&self.service) || is_blank(self.app.as_slice()),
                     "-p, -t, --service or --app has an empty value; if it came from pidof, the process is not running"),
                    (selection.all_cpus && selection.names_tasks(), "-a measures everything; leave out -p, -t, --service and --app"),
                ])?;
                Ok(selection)
            }
        }
    };
}

measuring_command! {
    /// Count events in a workload, in running tasks or on whole CPUs.
    #[argh(
        example = "droidperf stat /data/local/tmp/fib 35",
        example = "droidperf stat -e 'kmem:*' -a sleep 20",
        example = "droidperf stat --service surfaceflinger -I 1000"
    )]
    Stat {
        /// one row for each CPU
        #[argh(switch, short = 'A')]
        pub no_aggr: bool,
        /// one row for each thread
        #[argh(switch)]
        pub per_thread: bool,
        /// one row for each cluster of CPUs, and a total
        #[argh(switch)]
        pub per_cluster: bool,
        /// print the counts of each interval of this many milliseconds
        #[argh(option, short = 'I', arg_name = "ms")]
        pub interval_print: Option<u32>,
        /// run the workload this many times, and print the mean and its spread
        #[argh(option, short = 'r', default = "1", arg_name = "n")]
        pub repeat: u32,
        /// start counting after this many milliseconds
        #[argh(option, short = 'D', default = "0", arg_name = "ms")]
        pub delay: u32,
        /// print perf's CSV columns, with this separator
        #[argh(option, short = 'x', arg_name = "separator")]
        pub field_separator: Option<String>,
        /// print one JSON object a line, with perf's keys
        #[argh(switch, short = 'j')]
        pub json: bool,
        /// write the counts to this file instead of stderr
        #[argh(option, short = 'o', arg_name = "file")]
        pub output: Option<String>,
    }
}

measuring_command! {
    /// Sample a workload, running tasks or whole CPUs into perf.data.
    #[argh(
        example = "droidperf record /data/local/tmp/fib 35",
        example = "droidperf record -g --service surfaceflinger --duration 10",
        example = "droidperf record -e sched:sched_switch -aR sleep 1"
    )]
    Record {
        /// samples a second, or max (default: 4000)
        #[argh(option, short = 'F')]
        pub freq: Option<Frequency>,
        /// sample once in this many events
        #[argh(option, short = 'c')]
        pub count: Option<u64>,
        /// the ring buffer of each CPU: pages, or a size such as 4M
        #[argh(option, short = 'm', arg_name = "pages")]
        pub mmap_pages: Option<RingSize>,
        /// the file to write (default: perf.data); an existing one is kept as FILE.old
        #[argh(option, short = 'o', arg_name = "file")]
        pub output: Option<String>,
        /// record call graphs: the same as --call-graph dwarf
        #[argh(switch, short = 'g')]
        pub callers: bool,
        /// fp, dwarf or dwarf,SIZE (default size: 16384 bytes of stack)
        #[argh(option, arg_name = "method")]
        pub call_graph: Option<CallGraph>,
        /// store raw stacks, and leave the unwinding to the host
        #[argh(switch)]
        pub no_unwind: bool,
        /// store each sample's raw data; tracepoints and probes have it by default
        #[argh(switch, short = 'R')]
        pub raw_samples: bool,
        /// stop when the samples reach this size, such as 100M
        #[argh(option, arg_name = "size")]
        pub size_limit: Option<ByteSize>,
        /// droidperf, or simpleperf to drive the system's own, which can name Java frames
        #[argh(option)]
        pub recorder: Option<Recorder>,
    }
}

measuring_command! {
    /// Show the hottest kernel and user functions, live. With no target, of the whole system.
    #[argh(example = "droidperf top", example = "droidperf top --service surfaceflinger -b -n 3")]
    Top {
        /// samples a second, or max (default: 4000)
        #[argh(option, short = 'F')]
        pub freq: Option<Frequency>,
        /// sample once in this many events
        #[argh(option, short = 'c')]
        pub count: Option<u64>,
        /// seconds between refreshes (default: 2)
        #[argh(option, short = 'd', arg_name = "seconds")]
        pub delay: Option<Seconds>,
        /// print one table after another, without clearing the screen
        #[argh(switch, short = 'b')]
        pub batch: bool,
        /// stop after this many tables
        #[argh(option, short = 'n', arg_name = "n")]
        pub iterations: Option<u32>,
        /// show this many functions
        #[argh(option, short = 'E', arg_name = "n")]
        pub entries: Option<usize>,
        /// forget old samples at each refresh, instead of letting them decay
        #[argh(switch, short = 'z')]
        pub zero: bool,
        /// on the host, print the plain table instead of opening the browser
        #[argh(switch)]
        pub stdio: bool,
        /// on the host, also look for binaries in this folder
        #[argh(option, arg_name = "dir")]
        pub symfs: Vec<String>,
        /// send the samples to the host
        #[argh(switch, hidden_help)]
        pub stream: bool,
    }
}

/// Define probes, which then work as events. A probe is [NAME=]FUNC[+OFFSET][%return] [[NAME=]ARG[:TYPE] ...],
/// where ARG is $argN, $retval or %REGISTER, and TYPE is string, or u, s or x and a number of bits.
#[derive(FromArgs, ArgsInfo, Debug)]
#[argh(
    help_triggers("-h", "--help"),
    example = "droidperf probe -a schedule",
    example = "droidperf probe -x /system/lib64/libc.so 'malloc size=$arg1:u64'",
    example = "droidperf probe -d 'probe_libc:*'"
)]
pub struct Probe {
    /// add a probe
    #[argh(option, short = 'a', arg_name = "probe")]
    pub add: Vec<String>,
    /// delete the probes that match [GROUP:]NAME, with * and ?
    #[argh(option, short = 'd', arg_name = "pattern")]
    pub del: Vec<String>,
    /// list the probes, or those that match a pattern
    #[argh(switch, short = 'l')]
    pub list: bool,
    /// list the functions that can be probed, or those that match a pattern
    #[argh(switch, short = 'F')]
    pub funcs: bool,
    /// probe this program or library instead of the kernel
    #[argh(option, short = 'x', arg_name = "file")]
    pub exec: Option<String>,
    #[argh(positional, arg_name = "probe")]
    pub words: Vec<String>,
}

/// List the events that this device can really open.
#[derive(FromArgs, ArgsInfo, Debug)]
#[argh(help_triggers("-h", "--help"), example = "droidperf list", example = "droidperf list 'sched:*'")]
pub struct List {
    /// hw, sw, cache, pmu, tracepoint, part of a name, or a pattern with * and ?
    #[argh(positional)]
    pub pattern: Vec<String>,
}

/// Say what this device allows, and how to get the rest.
#[derive(FromArgs, ArgsInfo, Debug)]
#[argh(help_triggers("-h", "--help"), example = "droidperf doctor")]
pub struct Doctor {}

const SPELLING: Spelling = Spelling {
    aliases: &[("-f", "--freq"), ("--max-size", "--size-limit"), ("--json-output", "--json")],
    optional_value: None,
};

fn refuse<const N: usize>(rules: [(bool, &str); N]) -> Result<(), Exit> {
    rules.into_iter().find(|&(is_broken, _)| is_broken).map_or(Ok(()), |(_, message)| Err(Exit::Usage(message.into())))
}

impl Stat {
    fn check(&self, selection: &Selection) -> Result<(), Exit> {
        let modes = [self.no_aggr, self.per_thread, self.per_cluster];
        refuse([
            (
                modes.into_iter().filter(|&is_set| is_set).count() > 1,
                "choose one of -A, --per-thread and --per-cluster",
            ),
            (
                self.per_thread && !selection.names_tasks(),
                "--per-thread needs running tasks: -p, -t, --service or --app",
            ),
            (self.json && self.field_separator.is_some(), "choose one of -x and --json"),
            (self.field_separator.as_deref() == Some(""), "-x needs a separator"),
            (self.repeat == 0 || self.interval_print == Some(0), "-r and -I must be at least 1"),
            (self.repeat > 1 && self.interval_print.is_some(), "choose one of -r and -I"),
            (
                self.repeat > 1 && selection.workload.is_empty() && selection.duration.is_none(),
                "-r needs a workload or --duration",
            ),
        ])
    }
}

impl Record {
    pub fn method(&self) -> Option<CallGraph> {
        self.call_graph.or(self.callers.then_some(CallGraph::DEFAULT))
    }

    pub fn output(&self) -> &str {
        self.output.as_deref().unwrap_or("perf.data")
    }

    fn check(&self) -> Result<(), Exit> {
        check_rate(self.freq, self.count)?;
        refuse([
            (
                self.no_unwind && !matches!(self.method(), Some(CallGraph::Dwarf { .. })),
                "--no-unwind needs -g or --call-graph dwarf",
            ),
            (matches!(self.output(), "-" | ""), "-o needs the name of a file; record cannot write to a pipe"),
        ])
    }
}

fn check_rate(freq: Option<Frequency>, count: Option<u64>) -> Result<(), Exit> {
    refuse([
        (freq.is_some() && count.is_some(), "choose one of -F and -c"),
        (count == Some(0), "-c must be at least 1"),
    ])
}

impl Probe {
    fn check(&self) -> Result<(), Exit> {
        let changes = !self.add.is_empty() || !self.del.is_empty();
        refuse([
            (
                !changes && !self.list && !self.funcs && self.words.is_empty(),
                "nothing to do; give a probe to add, or -d, -l or -F",
            ),
            (u8::from(changes) + u8::from(self.list) + u8::from(self.funcs) > 1, "-l and -F each stand alone"),
        ])
    }
}

#[derive(Debug)]
pub enum Command {
    Stat(Stat, Selection),
    Record(Record, Selection),
    Top(Top, Selection),
    Probe(Probe),
    List(List),
    Doctor,
}

impl Command {
    /// `None` if `name` is none of these commands.
    pub fn parse(name: &str, words: &[String]) -> Option<Result<Self, Exit>> {
        let parse_named = || {
            Ok(match name {
                "stat" => {
                    let stat: Stat = parse(name, words, SPELLING)?;
                    let selection = stat.selection(words)?;
                    stat.check(&selection)?;
                    Self::Stat(stat, selection)
                }
                "record" => {
                    let record: Record = parse(name, words, SPELLING)?;
                    let selection = record.check().and(record.selection(words))?;
                    Self::Record(record, selection)
                }
                "top" => {
                    let top: Top = parse(name, words, SPELLING)?;
                    refuse([(top.iterations == Some(0), "-n must be at least 1")])?;
                    let selection = check_rate(top.freq, top.count).and(top.selection(words))?;
                    Self::Top(top, selection)
                }
                "probe" => parse::<Probe>(name, words, SPELLING)
                    .and_then(|probe| probe.check().map(|()| Self::Probe(probe)))?,
                "list" => Self::List(parse(name, words, SPELLING)?),
                _ => parse::<Doctor>(name, words, SPELLING).map(|_| Self::Doctor)?,
            })
        };
        COMMANDS.iter().any(|(known, _)| *known == name).then(parse_named)
    }

    pub fn selection(&self) -> Option<&Selection> {
        match self {
            Self::Stat(_, selection) | Self::Record(_, selection) | Self::Top(_, selection) => Some(selection),
            _ => None,
        }
    }

    /// The command line that `words` parsed to, with one option left out and others put first.
    pub fn rewrite(&self, words: &[String], dropped: &str, added: &[&str]) -> Vec<String> {
        let (name, normalized) = match self {
            Self::Stat(..) => ("stat", normalize::<Stat>(words, SPELLING)),
            Self::Record(..) => ("record", normalize::<Record>(words, SPELLING)),
            Self::Top(..) => ("top", normalize::<Top>(words, SPELLING)),
            Self::Probe(_) => ("probe", normalize::<Probe>(words, SPELLING)),
            Self::List(_) => ("list", normalize::<List>(words, SPELLING)),
            Self::Doctor => ("doctor", Ok(Vec::new())),
        };
        let kept = crate::without_option(&normalized.unwrap_or_default(), dropped);
        [name].iter().chain(added).map(|&word| word.to_owned()).chain(kept).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn command(line: &str) -> Result<Command, Exit> {
        let words: Vec<String> = line.split(' ').map(str::to_owned).collect();
        Command::parse(&words[0], &words[1..]).unwrap()
    }

    #[test]
    fn flags_are_read_in_every_form_that_perf_takes() {
        let line = "record -aRgF99 -f 7 --event=a --filter x>1 -eb --dur 1.5 -o -x ls -l --help -- $(x)";
        let Ok(Command::Record(record, selection)) = command(line) else { panic!() };
        assert!(selection.all_cpus && record.raw_samples && record.callers);
        assert_eq!((record.freq, record.output()), (Some(Frequency::Hertz(7)), "-x"));
        assert_eq!(selection.events, [("a".into(), Some("x>1".into())), ("b".into(), None)]);
        assert_eq!(selection.duration.unwrap().0.as_millis(), 1500);
        assert_eq!(selection.workload, ["ls", "-l", "--help", "--", "$(x)"]);
        let Ok(Command::Stat(stat, selection)) = command("stat -x, -C0,2-3 -- help") else { panic!() };
        assert_eq!((stat.field_separator.as_deref(), selection.cpus.unwrap().to_string()), (Some(","), "0,2-3".into()));
    }

    #[test]
    fn a_wrong_call_names_its_fault() {
        for (line, message) in [
            ("record --frq 1", "did you mean --freq"),
            ("record -F", "-F needs a value"),
            ("record -F 1 -c 1", "choose one"),
            ("record -p ,", "empty value"),
            ("stat --per x", "could mean"),
            ("stat --filter x", "follow its own -e"),
            ("stat --duration nan", "positive number"),
        ] {
            assert!(matches!(command(line), Err(Exit::Usage(text)) if text.contains(message)), "{line}");
        }
    }
}
