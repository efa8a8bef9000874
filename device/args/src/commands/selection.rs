//! The flags that `stat`, `record` and `top` share: which events, in which tasks.

use crate::parse::Exit;
use crate::values::{CpuList, Seconds};

/// What to measure, and in which tasks.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Each `-e`, with the `--filter` that follows it.
    pub events: Vec<(String, Option<String>)>,
    pub processes: Vec<String>,
    pub threads: Vec<String>,
    pub services: Vec<String>,
    pub app: Option<String>,
    /// Names or ids of users, whose running processes are all measured.
    pub users: Vec<String>,
    pub all_cpus: bool,
    pub cpus: Option<CpuList>,
    pub inherit: bool,
    pub duration: Option<Seconds>,
    pub workload: Vec<String>,
    /// The long name of every flag that the command was given.
    pub flags: Vec<&'static str>,
}

impl Selection {
    pub fn names_tasks(&self) -> bool {
        let lists = [&self.processes, &self.threads, &self.services, &self.users];
        self.app.is_some() || lists.iter().any(|list| !list.is_empty())
    }
}

pub fn split_commas(lists: &[String]) -> Vec<String> {
    lists
        .iter()
        .flat_map(|list| list.split(','))
        .map(str::trim)
        .filter(|item| !item.is_empty())
        .map(str::to_owned)
        .collect()
}

/// Whether any value of these options holds nothing but commas and spaces.
pub fn has_blank(options: &[&[String]]) -> bool {
    let mut values = options.iter().copied().flatten();
    values.any(|value| split_commas(std::slice::from_ref(value)).is_empty())
}

/// Gives each `-e` and `--group` the `--filter` that follows it. Only `flags` knows their order.
pub fn pair_filters(
    flags: &[(&str, Vec<String>)],
    names: &[String],
    groups: &[String],
    filters: &[String],
) -> Result<Vec<(String, Option<String>)>, Exit> {
    let mut events: Vec<(String, Option<String>)> = Vec::new();
    let mut names = names.iter().cloned();
    let mut groups = groups.iter();
    let mut filters = filters.iter().cloned();
    for (flag, _) in flags {
        match (*flag, events.last_mut()) {
            ("--event", _) => events.extend(names.next().map(|name| (name, None))),
            ("--group", _) => events.extend(groups.next().map(|members| (format!("{{{members}}}"), None))),
            ("--filter", Some((_, filter @ None))) => *filter = filters.next(),
            ("--filter", _) => return Err(Exit::Usage("each --filter must follow its own -e".into())),
            _ => {}
        }
    }
    Ok(events)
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
            /// events, comma-separated, that are to be counted at the same times
            #[argh(option, arg_name = "events")]
            group: Vec<String>,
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
            /// every running process of these users, by name or id
            #[argh(option, short = 'u', arg_name = "user")]
            uid: Vec<String>,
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
                use $crate::commands::rules::refuse;
                use $crate::commands::selection::{has_blank, pair_filters, split_commas};

                let flags = $crate::parse::normalize::<Self>(words, Self::SPELLING).map_err(Exit::Usage)?;
                let selection = Selection {
                    events: pair_filters(&flags, &self.event, &self.group, &self.filter)?,
                    processes: split_commas(&self.pid),
                    threads: split_commas(&self.tid),
                    services: split_commas(&self.service),
                    app: self.app.as_deref().map(|app| app.trim().to_owned()),
                    users: split_commas(&self.uid),
                    all_cpus: self.all_cpus,
                    cpus: self.cpu.clone(),
                    inherit: !self.no_inherit,
                    duration: self.duration,
                    workload: self.workload.clone(),
                    flags: flags.iter().map(|&(flag, _)| flag).collect(),
                };
                refuse([
                    (
                        has_blank(&[&self.pid, &self.tid, &self.uid, &self.service, self.app.as_slice()]),
                        "-p, -t, -u, --service or --app has an empty value; if it came from pidof, the process is not running",
                    ),
                    (
                        selection.all_cpus && selection.names_tasks(),
                        "-a measures everything; leave out -p, -t, -u, --service and --app",
                    ),
                ])?;
                Ok(selection)
            }
        }
    };
}
pub(super) use measuring_command;
