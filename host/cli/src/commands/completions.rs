//! Completion scripts, made from the commands' own tables of flags.

use std::io::{self, Write};

use anyhow::Result;
use argh::ArgsInfo;

use crate::all_commands;
use crate::flags::{self, Completions, usage};

fn flags_of(command: &str) -> Vec<&'static str> {
    let info = match command {
        "stat" => dp_args::Stat::get_args_info(),
        "record" => dp_args::Record::get_args_info(),
        "top" => dp_args::Top::get_args_info(),
        "probe" => dp_args::Probe::get_args_info(),
        "list" => dp_args::List::get_args_info(),
        "pull" => flags::Pull::get_args_info(),
        "report" => flags::Report::get_args_info(),
        "annotate" => flags::Annotate::get_args_info(),
        "script" => flags::Script::get_args_info(),
        "diff" => flags::Diff::get_args_info(),
        "export" => flags::Export::get_args_info(),
        "archive" => flags::Archive::get_args_info(),
        _ => return vec!["--help"],
    };
    info.flags.iter().filter(|flag| !flag.hidden).map(|flag| flag.long).collect()
}

fn bash() -> String {
    let names = all_commands().map(|(name, _)| name).collect::<Vec<_>>().join(" ");
    let case = |(name, _)| format!("        {name}) choices=\"{}\"; break ;;\n", flags_of(name).join(" "));
    let cases: String = all_commands().map(case).collect();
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

fn fish() -> String {
    let command = |(name, summary): (&str, &str)| {
        let flags: String = flags_of(name).iter().map(|flag| format!(" -l {}", &flag[2..])).collect();
        format!(
            "complete -c droidperf -n __fish_use_subcommand -f -a {name} -d \"{summary}\"\n\
             complete -c droidperf -n '__fish_seen_subcommand_from {name}'{flags}\n"
        )
    };
    all_commands().map(command).collect()
}

pub fn run(flags: &Completions) -> Result<()> {
    let script = match flags.shell.trim().to_lowercase().as_str() {
        "bash" => bash(),
        "zsh" => format!("autoload -U +X bashcompinit && bashcompinit\n{}", bash()),
        "fish" => fish(),
        _ => return Err(usage("the shells are bash, zsh and fish")),
    };
    Ok(io::stdout().write_all(script.as_bytes())?)
}
