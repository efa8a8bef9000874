//! The ways to run this binary again, as shell or as someone with more rights.

use std::process::{Command, Stdio};

use dp_args::shell::shell_line;
use dp_events::android::output_of;
use dp_events::system::own_path;

use super::app::App;

/// As whom this binary is run again.
pub enum Route {
    Plain,
    /// AOSP's `su 0 WORDS`.
    SuUser,
    /// `su -c LINE`, as root managers have it.
    SuLine,
    App(App),
}

impl Route {
    /// `None` if neither kind of `su` gives root.
    pub fn root() -> Option<Self> {
        let gives_root = |words: &[&str]| output_of(words).is_some_and(|id| id == "0");
        if gives_root(&["su", "0", "id", "-u"]) {
            return Some(Self::SuUser);
        }
        gives_root(&["su", "-c", "id -u"]).then_some(Self::SuLine)
    }

    /// `flags` are those of the supervisor, and `words` the user's.
    pub fn command(&self, flags: &[String], words: &[String]) -> Command {
        let with = |start: Vec<String>| [&start, flags, words].concat();
        let line = match self {
            Self::Plain => with(vec![own_path()]),
            Self::SuUser => with(vec!["su".into(), "0".into(), own_path()]),
            Self::SuLine => vec!["su".into(), "-c".into(), format!("exec {}", shell_line(&with(vec![own_path()])))],
            Self::App(app) => with(app.own_copy()),
        };
        let mut command = Command::new(&line[0]);
        command.args(&line[1..]);
        command
    }

    pub fn allows(&self, words: &[String]) -> bool {
        let mut check = self.command(&["--check".into()], words);
        let status = check.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).status();
        status.is_ok_and(|status| status.success())
    }

    pub fn description(&self) -> &'static str {
        match self {
            Self::Plain => "as shell",
            Self::SuUser => "as root, through `su 0`",
            Self::SuLine => "as root, through `su -c`",
            Self::App(_) => "as the app, through run-as",
        }
    }
}
