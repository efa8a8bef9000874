//! What depends on a terminal: colour, the browser, progress bars and Ctrl-C.

use std::io::{self, BufWriter, IsTerminal, StdoutLock, Write};
use std::sync::Once;
use std::sync::atomic::{AtomicUsize, Ordering};

use dp_analysis::Selection;
use dp_args::message::printable;
use dp_views::text::Printer;
use dp_views::tui::{Browser, Pause, Session, Status};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::pager::Paged;

fn is_capable() -> bool {
    io::stdout().is_terminal()
        && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
        && dp_views::terminal_takes_escapes()
}

pub fn is_interactive() -> bool {
    is_capable() && io::stdin().is_terminal()
}

/// `None` if the output does not go to a terminal.
pub fn width() -> Option<usize> {
    io::stdout().is_terminal().then(dp_views::terminal_width).flatten()
}

pub fn has_colour() -> bool {
    is_capable() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

pub fn stdout() -> BufWriter<StdoutLock<'static>> {
    BufWriter::with_capacity(1 << 16, io::stdout().lock())
}

/// For text that a person may read: on a terminal it has colour, fits the width, and is paged.
pub fn printer() -> Printer<BufWriter<Paged>> {
    let height = if is_interactive() { dp_views::terminal_height() } else { None };
    // Ctrl-C reaches the pager too, which then stays; so must this program, or the shell would fight it for the keys.
    let paged = Paged::new(height, || _ = stops());
    Printer { out: BufWriter::with_capacity(1 << 16, paged), has_colour: has_colour(), width: width() }
}

/// Opens the browser on a recording, until the user quits.
pub fn browse(browser: Browser, selection: &Selection<'_>) -> anyhow::Result<()> {
    let poll = || (stops() != 0).then_some(Pause::Quit);
    Session::open(browser, selection)?.show(selection, &Status::default(), poll).map(drop)
}

pub fn print_json(value: &serde_json::Value) -> io::Result<()> {
    let mut out = stdout();
    serde_json::to_writer(&mut out, value)?;
    writeln!(out).and_then(|()| out.flush())
}

/// Drawn on stderr, and only if that is a terminal.
pub fn progress_bar(label: &str, bytes: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes}").expect("the template is valid");
    let bar = ProgressBar::new(bytes).with_style(style).with_finish(ProgressFinish::AndClear);
    bar.with_message(printable(label).to_string())
}

/// How often the user has asked to stop. From the first call on, such a signal no longer ends the program.
pub fn stops() -> usize {
    static STOPS: AtomicUsize = AtomicUsize::new(0);
    static HANDLER: Once = Once::new();
    HANDLER.call_once(|| _ = ctrlc::set_handler(|| _ = STOPS.fetch_add(1, Ordering::Relaxed)));
    STOPS.load(Ordering::Relaxed)
}
