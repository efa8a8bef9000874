//! Completion scripts, made from the commands' own tables of flags.

use std::io::{self, Write};

use anyhow::Result;
use argh::ArgsInfo;

use crate::command::{Command, Entry, Setting, summaries};
use crate::flags::command;
use crate::usage::usage;

command! {
    /// Print the completion script for bash, zsh or fish.
    #[argh(example = "source <(droidperf completions bash)")]
    Completions: {
        #[argh(positional)]
        pub shell: String,
    }
}

fn flags_of(command: &str, host_commands: &[Entry]) -> Vec<&'static str> {
    let info = match command {
        "stat" => dp_args::Stat::get_args_info(),
        "record" => dp_args::Record::get_args_info(),
        "top" => dp_args::Top::get_args_info(),
        "probe" => dp_args::Probe::get_args_info(),
        "list" => dp_args::List::get_args_info(),
        _ => match host_commands.iter().find(|entry| entry.name == command) {
            Some(entry) => (entry.flags)(),
            None => return vec!["--help"],
        },
    };
    info.flags.iter().filter(|flag| !flag.hidden).map(|flag| flag.long).collect()
}

fn bash(host_commands: &[Entry]) -> String {
    let names = summaries(host_commands).map(|(name, _)| name).collect::<Vec<_>>().join(" ");
    let case =
        |(name, _)| format!("        {name}) choices=\"{}\"; break ;;\n", flags_of(name, host_commands).join(" "));
    let cases: String = summaries(host_commands).map(case).collect();
    format!(
        r#"_droidperf() {{
    local word current=${{COMP_WORDS[COMP_CWORD]}} choices="{names} --local --device-binary --version --help"
    for word in "${{COMP_WORDS[@]:1:$COMP_CWORD-1}}"; do
        case $word in
{cases}        esac
    done
    COMPREPLY=()
    if [[ $current == -* || $choices != -* ]]; then
        COMPREPLY=($(compgen -W "$choices" -- "$current"))
    fi
}}
complete -o default -F _droidperf droidperf
"#
    )
}

fn fish(host_commands: &[Entry]) -> String {
    let command = |(name, summary): (&str, &str)| {
        let flags: String = flags_of(name, host_commands).iter().map(|flag| format!(" -l {}", &flag[2..])).collect();
        format!(
            "complete -c droidperf -n __fish_use_subcommand -f -a {name} -d \"{summary}\"\n\
             complete -c droidperf -n '__fish_seen_subcommand_from {name}'{flags}\n"
        )
    };
    summaries(host_commands).map(command).collect()
}

impl Command for Completions {
    const NAME: &str = "completions";
    const SUMMARY: &str = "print a shell's completion script";

    fn run(&self, setting: &Setting<'_>) -> Result<()> {
        let script = match self.shell.trim().to_lowercase().as_str() {
            "bash" => bash(setting.host_commands),
            "zsh" => format!("autoload -U +X bashcompinit && bashcompinit\n{}", bash(setting.host_commands)),
            "fish" => fish(setting.host_commands),
            _ => return Err(usage("the shells are bash, zsh and fish")),
        };
        Ok(io::stdout().write_all(script.as_bytes())?)
    }
}
