//! What a command line asks for: one of the user's commands, or an errand for the host.

use std::io::Write;

use dp_args::spelling::suggestion;
use dp_args::{COMMANDS, Command, Exit, Recorder, Selection};
use dp_events::tracefs::Tracefs;
use dp_events::{Error, Kind, Result};
use dp_symbols::{apk, fingerprint};

use crate::context::Context;
use crate::output::print;
use crate::{doctor, list, probe, record, simpleperf, stat, top};

/// A user's command, or an errand for the host.
#[derive(Debug)]
pub enum Job {
    User(Box<Command>),
    /// Prints a file, or a library inside an APK. The app is the one that may own it.
    Read {
        path: String,
        app: Option<String>,
    },
    /// Prints the features that an unfinished recording lacks.
    Describe(String),
    Fingerprint,
}

fn help() -> String {
    let commands: String = COMMANDS.iter().map(|(name, purpose)| format!("  {name:<8}{purpose}\n")).collect();
    format!(
        "Usage: droidperf COMMAND [FLAGS]\n\nperf for Android. On the device:\n{commands}\n\
         `droidperf COMMAND --help` has the flags and examples. To read a recording, run\n\
         `droidperf pull FILE` and `droidperf report` on the host."
    )
}

/// `None` if the words only asked for help, which has been printed.
pub fn parse(words: &[String]) -> Result<Option<Job>> {
    match Job::parse(words) {
        Ok(job) => {
            if matches!(job.command(), Some(Command::Record(flags, _)) if flags.quiet) {
                dp_args::message::keep_quiet();
            }
            Ok(Some(job))
        }
        Err(Exit::Help(text)) => print(&format!("{}\n", text.trim_end())).map(|()| None),
        Err(Exit::Usage(message)) => Err(Error::new(Kind::Usage, message)),
    }
}

impl Job {
    pub fn parse(words: &[String]) -> std::result::Result<Self, Exit> {
        let Some((name, rest)) = words.split_first() else {
            return Err(Exit::Usage("give a command; `droidperf --help` lists them".into()));
        };
        match (name.as_str(), rest) {
            ("help", [command]) => Self::parse(&[command.clone(), "--help".into()]),
            ("-h" | "--help" | "help", _) => Err(Exit::Help(help())),
            ("-V" | "--version" | "version", _) => Err(Exit::Help(format!("droidperf {}", env!("CARGO_PKG_VERSION")))),
            ("read", [path, app @ ..]) => Ok(Self::Read { path: path.clone(), app: app.first().cloned() }),
            ("describe", [path]) => Ok(Self::Describe(path.clone())),
            ("fingerprint", []) => Ok(Self::Fingerprint),
            ("report" | "annotate" | "script" | "diff" | "export" | "archive" | "pull" | "deploy", _) => {
                Err(Exit::Usage(format!("{name} runs on the host; fetch a recording there with `droidperf pull FILE`")))
            }
            _ => match Command::parse(name, rest) {
                Some(Ok(Command::Record(flags, _))) if flags.repeat.is_some() => {
                    Err(Exit::Usage("record -r runs on the host; here, record each run into a file of its own".into()))
                }
                Some(command) => command.map(|command| Self::User(command.into())),
                None => {
                    let nearest = suggestion(name, COMMANDS.map(|(known, _)| known));
                    Err(Exit::Usage(format!("unknown command '{name}'{nearest}")))
                }
            },
        }
    }

    pub fn command(&self) -> Option<&Command> {
        if let Self::User(command) = self { Some(command) } else { None }
    }

    pub fn app(&self) -> Option<&str> {
        match self {
            Self::Read { app, .. } => app.as_deref(),
            _ => self.command()?.selection()?.app.as_deref(),
        }
    }

    pub fn recorder(&self) -> Option<Recorder> {
        let Command::Record(flags, _) = self.command()? else { return None };
        flags.recorder
    }

    pub fn output(&self) -> Option<&str> {
        match self.command()? {
            Command::Record(record, _) => Some(record.output()),
            Command::Stat(stat, _) => stat.output.as_deref(),
            _ => None,
        }
    }

    /// Whether a user with more rights would get further. It changes nothing that lasts.
    pub fn is_denied(&self) -> bool {
        let trial = match self {
            Self::User(command) => match &**command {
                Command::Stat(flags, selection) => stat::check(flags, selection),
                Command::Record(flags, Selection { app: Some(app), .. })
                    if flags.recorder == Some(Recorder::Simpleperf) =>
                {
                    simpleperf::check_app(flags, app)
                }
                Command::Record(flags, selection) => record::check(selection, flags.into()),
                Command::Top(flags, selection) => record::check(selection, flags.into()),
                Command::Probe(flags) => probe::check(flags),
                Command::List(_) => Tracefs::find().map(drop),
                Command::Doctor => return !dp_events::system::is_root(),
            },
            Self::Read { path, .. } => apk::open(path).map(drop).map_err(|error| Error::cannot("read", error)),
            Self::Describe(_) => return !dp_events::system::is_root(),
            Self::Fingerprint => Ok(()),
        };
        // What an app misses in its copy of tracefs may well be in the real one.
        trial.is_err_and(|error| error.kind == Kind::Denied || Tracefs::is_copy())
    }

    pub fn run(&self, words: &[String], context: Context) -> Result<u8> {
        let send = |bytes: &[u8]| {
            let mut out = std::io::stdout();
            out.write_all(bytes).and_then(|()| out.flush()).map_err(|error| Error::cannot("send", error))
        };
        let open = |path: &str| apk::open(path).map_err(|error| Error::cannot(&format!("read {path}"), error));
        let done = match self {
            Self::User(command) => match &**command {
                Command::Stat(flags, selection) => return stat::run(flags, selection, context),
                Command::Record(flags, selection) if flags.recorder == Some(Recorder::Simpleperf) => {
                    return simpleperf::run(flags, selection, context);
                }
                Command::Record(flags, selection) => return record::run(flags, selection, words, context),
                Command::Top(flags, selection) => top::run(flags, selection, context),
                Command::Probe(flags) => probe::run(flags),
                Command::List(flags) => list::run(flags),
                Command::Doctor => doctor::run(),
            },
            Self::Read { path, .. } => send(&open(path)?.0),
            Self::Describe(path) => send(&dp_recorder::describe_unfinished(&open(path)?.0)?),
            Self::Fingerprint => print(&format!("{:016x}\n", fingerprint(&open("/proc/self/exe")?.0))),
        };
        done.map(|()| 0)
    }
}
