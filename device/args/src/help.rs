//! A command's `--help`: examples first, then its flags in groups.

use argh::{CommandInfoWithArgs, FlagInfo, FlagInfoKind, Optionality};

use crate::flags::{Spelling, is_listed};

const WIDTH: usize = 110;
const DESCRIPTION_COLUMN: usize = 32;

/// Adds `text` to the line that `page` ends in, continuing on lines indented by `indent`.
fn add_wrapped(page: &mut String, text: &str, indent: usize) {
    for word in text.split(' ').filter(|word| !word.is_empty()) {
        let column = page.len() - page.rfind('\n').map_or(0, |at| at + 1);
        if column > indent && column + word.len() >= WIDTH {
            page.push('\n');
            page.push_str(&" ".repeat(indent));
        } else if column < indent {
            page.push_str(&" ".repeat(indent - column));
        } else if column > 0 {
            page.push(' ');
        }
        page.push_str(word);
    }
    page.push('\n');
}

/// The letter that leads to `flag`, which an alias may have changed.
fn letter_of(flag: &FlagInfo<'_>, flags: &[FlagInfo<'_>], spelling: &Spelling) -> Option<char> {
    let leads_here =
        |letter: &char| spelling.named(flags, &format!("-{letter}")).is_some_and(|it| it.long == flag.long);
    flag.short.into_iter().chain('a'..='z').chain('A'..='Z').find(leads_here)
}

fn add_flag(page: &mut String, flag: &FlagInfo<'_>, letter: Option<char>) {
    match letter {
        Some(short) => page.push_str(&format!("  -{short}, {}", flag.long)),
        None => page.push_str(&format!("      {}", flag.long)),
    }
    if let FlagInfoKind::Option { arg_name } = flag.kind {
        page.push(' ');
        page.push_str(&arg_name.to_ascii_uppercase());
    }
    add_wrapped(page, flag.description, DESCRIPTION_COLUMN);
}

fn add_group(
    page: &mut String,
    heading: &str,
    flags: &[(&FlagInfo<'_>, Option<char>)],
    belongs: &dyn Fn(&str) -> bool,
) {
    for (index, (flag, letter)) in flags.iter().filter(|(flag, _)| belongs(flag.long)).enumerate() {
        if index == 0 {
            page.push_str(&format!("\n{heading}:\n"));
        }
        add_flag(page, flag, *letter);
    }
}

/// The whole help also describes the rare flags, and lists the refused ones.
pub fn help(command: &str, info: &CommandInfoWithArgs, spelling: &Spelling, is_whole: bool) -> String {
    let mut page = format!("Usage: droidperf {command} [OPTIONS]");
    for positional in info.positionals {
        let name = positional.name.to_ascii_uppercase();
        page.push_str(&match positional.optionality {
            Optionality::Required => format!(" {name}"),
            Optionality::Optional => format!(" [{name}]"),
            _ => format!(" [{name}...]"),
        });
    }
    page.push_str("\n\n");
    add_wrapped(&mut page, info.description, 0);
    page.push_str("\nExamples:\n");
    for example in info.examples {
        page.push_str(&format!("  {example}\n"));
    }
    for positional in info.positionals.iter().filter(|positional| !positional.description.is_empty()) {
        page.push_str(&format!("\n  {}", positional.name.to_ascii_uppercase()));
        add_wrapped(&mut page, positional.description, DESCRIPTION_COLUMN);
    }

    let mut described = Vec::new();
    let mut named = String::new();
    for flag in info.flags.iter().filter(|flag| !flag.hidden && flag.long != "--help") {
        if is_whole || !spelling.parts().any(|part| is_listed(part.rare, flag.long)) {
            described.push((flag, letter_of(flag, info.flags, spelling)));
        } else {
            named.push_str(&format!(" {}", flag.long));
        }
    }
    let groups: Vec<_> = spelling.parts().flat_map(|part| part.groups).collect();
    let heading_of = |flag: &str| groups.iter().find(|(_, list)| is_listed(list, flag)).map_or("Options", |it| it.0);
    let mut headings = vec!["Options"];
    headings.extend(groups.iter().map(|(heading, _)| heading));
    headings.dedup();
    for heading in headings {
        add_group(&mut page, heading, &described, &|flag| heading_of(flag) == heading);
    }
    if !named.is_empty() {
        page.push_str("\nMore, which --help-all describes:\n");
        add_wrapped(&mut page, &named, 2);
    }
    if is_whole && !spelling.refused.is_empty() {
        page.push_str("\nFlags of perf and simpleperf that are not supported:\n");
        for (list, reason) in spelling.refused {
            page.push(' ');
            add_wrapped(&mut page, &format!("{list}: {reason}"), 2);
        }
    }
    page
}
