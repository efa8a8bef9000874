//! The report of a wall-clock recording: each thread's split by state, then where it waited and who woke it.

mod frames;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use dp_analysis::words::counted;
use dp_analysis::{PathId, Place, Stay, ThreadTimes, Waits, WokenBy, heaviest_first, saturating_sum};
use dp_args::duration::readable;
use dp_profile::{Function, Profile, State, ThreadId, percent};
use dp_symbols::without_parameters;
use indexmap::IndexMap;
use serde_json::{Value, json};

use crate::layout::{Extent, Styled, Tone, clipped, width_of};
use crate::why::contention_line;

/// Folding fewer would save no room.
const FEWEST_FOLDED: usize = 3;
const MOST_IDLE_PLACES: usize = 6;
const MOST_THREADS: usize = 20;
const MOST_SECTIONS: usize = 8;
const MOST_PLACES: usize = 5;
const MOST_WAKERS: usize = 2;
const MOST_STACK_LINES: usize = 2;
/// In percent of a thread's time, or for a waker of the wait's.
const LEAST_SHARE: f64 = 2.0;
const STACK_INDENT: usize = 10;

/// What a line is about.
#[derive(Clone, Debug, Default)]
pub(crate) struct Topic {
    pub threads: Vec<ThreadId>,
    /// The name of the thread that ended most of the wait.
    pub waker: Option<String>,
}

struct Page<'a> {
    profile: &'a Profile,
    waits: &'a Waits,
    style: Extent,
    lines: Vec<Styled>,
    /// By the line from which each holds.
    topics: BTreeMap<usize, Topic>,
}

/// The threads of one process that have one name.
#[derive(Default)]
struct Namesakes<'a>(Vec<&'a ThreadTimes>);

impl Namesakes<'_> {
    /// Longest first.
    fn stays(&self) -> Vec<(Place, Stay)> {
        let mut stays = self.0[0].stays.clone();
        for (place, stay) in self.0[1..].iter().flat_map(|times| &times.stays) {
            stays.entry(*place).or_default().add(stay);
        }
        let mut stays: Vec<_> = stays.into_iter().collect();
        stays.sort_by_key(|(_, stay)| Reverse(stay.weight.period));
        stays
    }
}

pub fn lines(profile: &Profile, waits: &Waits, style: Extent) -> Vec<Styled> {
    lines_and_topics(profile, waits, style).0
}

/// Each topic is under the line from which it holds.
pub(crate) fn lines_and_topics(
    profile: &Profile,
    waits: &Waits,
    style: Extent,
) -> (Vec<Styled>, BTreeMap<usize, Topic>) {
    let busy_count = waits.threads.iter().filter(|times| !times.is_idle).count();
    let is_folded = !style.shows_all && busy_count != 0 && waits.threads.len() - busy_count >= FEWEST_FOLDED;
    let (shown, folded) = waits.threads.split_at(if is_folded { busy_count } else { waits.threads.len() });
    let mut page = Page { profile, waits, style, lines: Vec::new(), topics: BTreeMap::new() };
    page.table(shown);
    page.folded(folded);
    page.sections(shown);
    (page.lines, page.topics)
}

impl<'a> Page<'a> {
    fn line(&mut self, tone: Tone, text: &str) {
        self.lines.push(Styled::new(tone, text));
    }

    /// The lines that follow are about these threads, and about `stay` if there is one.
    fn turn_to(&mut self, threads: &[&ThreadTimes], stay: Option<&Stay>) {
        let main_waker = stay.and_then(|stay| stay.wakers.iter().max_by_key(|&(_, time)| time));
        let waker = if let Some((WokenBy::Thread { comm, .. }, _)) = main_waker { Some(comm) } else { None };
        self.topics
            .insert(self.lines.len(), Topic { threads: threads.iter().map(|times| times.thread).collect(), waker });
    }

    fn limit(&self, usual: usize) -> usize {
        if self.style.shows_all { usize::MAX } else { usual }
    }

    fn table(&mut self, threads: &[ThreadTimes]) {
        let mut states = State::ALL.map(Some).to_vec();
        if threads.iter().any(|times| percent(times.in_state(None), times.total()) >= 0.05) {
            states.push(None);
        }
        let titles: String = states.iter().map(|&state| format!("{:>10}", State::name_or_unknown(state))).collect();
        self.line(Tone::Plain, "# Threads by state, in wall-clock time");
        self.line(Tone::Plain, &format!("#    total{titles}      tid  thread"));
        for times in threads.iter().take(self.limit(MOST_THREADS)) {
            self.turn_to(&[times], times.stays.values().find(|stay| stay.wakers.iter().next().is_some()));
            let total = times.total();
            let mut line = Styled::new(Tone::Plain, &format!("{:>10}", readable(total)));
            for &state in &states {
                let share = percent(times.in_state(state), total);
                line = line.with(if share < 0.05 { Tone::Faint } else { Tone::Plain }, &format!("{share:>9.1}%"));
            }
            let thread = self.profile.thread(times.thread);
            self.lines.push(line.with(Tone::Plain, &format!("{:>9}  {}", thread.tid, thread.comm)));
        }
        self.turn_to(&[], None);
        if threads.is_empty() {
            self.line(Tone::Plain, "  No time is selected");
        } else if threads.len() > self.limit(MOST_THREADS) {
            let count = threads.len() - MOST_THREADS;
            self.line(Tone::Faint, &format!("  and {count} more threads (--all-threads shows them)"));
        }
    }

    /// Names where they wait, so that a thread which hangs on a condition can still be told apart.
    fn folded(&mut self, threads: &[ThreadTimes]) {
        let name_of =
            |place: Place| frames::own(&self.functions(place.path)).map_or("", |it| without_parameters(it.label()));
        let places = heaviest_first(threads.iter().filter_map(ThreadTimes::main_place).map(|it| (name_of(it), 1)));
        let mut parts: Vec<_> =
            places.iter().take(MOST_IDLE_PLACES).map(|(name, count)| format!("{count} in {name}")).collect();
        let elsewhere: u64 = places.iter().skip(MOST_IDLE_PLACES).map(|&(_, count)| count).sum();
        if elsewhere != 0 {
            parts.push(format!("{elsewhere} elsewhere"));
        }
        if !threads.is_empty() {
            let text = format!("  {} idle threads: {} (--all-threads shows them)", threads.len(), parts.join(", "));
            self.line(Tone::Plain, &text);
        }
    }

    fn sections(&mut self, threads: &'a [ThreadTimes]) {
        let mut groups = IndexMap::<_, Namesakes<'_>>::new();
        for times in threads {
            let thread = self.profile.thread(times.thread);
            groups.entry((thread.pid, &thread.comm, times.is_idle)).or_default().0.push(times);
        }
        for group in groups.values().take(self.limit(MOST_SECTIONS)) {
            self.section(group);
        }
        if groups.len() > self.limit(MOST_SECTIONS) {
            let count = groups.len() - MOST_SECTIONS;
            self.line(Tone::Plain, "");
            self.line(Tone::Plain, &format!("# For the stacks of {count} more, use --tid TID or --all-threads"));
        }
    }

    fn section(&mut self, group: &Namesakes<'_>) {
        let thread = self.profile.thread(group.0[0].thread);
        let total = saturating_sum(group.0.iter().map(|times| times.total()));
        let who = if group.0.len() == 1 { format!("tid {}", thread.tid) } else { format!("{} threads", group.0.len()) };
        self.line(Tone::Plain, "");
        self.turn_to(&group.0, None);
        self.line(Tone::Plain, &format!("# {} ({who}), {}", thread.comm, readable(total)));
        let mut stays = group.stays();
        let is_large = |(_, stay): &&(Place, Stay)| percent(stay.weight.period, total) >= LEAST_SHARE;
        let shown = stays.iter().take(MOST_PLACES).take_while(is_large).count().max(1).min(stays.len());
        for (place, stay) in stays.drain(..shown) {
            self.turn_to(&group.0, Some(&stay));
            self.stay(place, &stay, percent(stay.weight.period, total));
        }
        self.turn_to(&group.0, None);
        let (running, waiting): (Vec<_>, Vec<_>) =
            stays.iter().partition(|(place, _)| place.state == Some(State::Running));
        let running = running.iter().map(|(place, stay)| (place.path, stay.weight.period)).collect();
        let left = self.branches(running, total);
        let rest = saturating_sum(waiting.iter().map(|(_, stay)| stay.weight.period).chain([left]));
        if percent(rest, total) >= LEAST_SHARE {
            self.line(Tone::Faint, &format!("{:>7.1}%  in other stacks", percent(rest, total)));
        }
    }

    /// Running is spread over many stacks, so it is shown by the calls that hold most of it. Returns the time left out.
    fn branches(&mut self, running: Vec<(PathId, u64)>, total: u64) -> u64 {
        let time = saturating_sum(running.iter().map(|&(_, time)| time));
        if percent(time, total) < LEAST_SHARE {
            return time;
        }
        for branch in self.waits.paths.branches(running) {
            let share = percent(branch.time, total);
            let place = match branch.path {
                PathId::EMPTY => "in many small stacks",
                _ if branch.is_rest => "elsewhere under",
                _ => "in and under",
            };
            let text = format!("  running, {}, {place}", readable(branch.time));
            self.lines.push(Styled::new(Tone::of(share), &format!("{share:>7.1}%")).with(Tone::Plain, &text));
            self.stack(branch.path, STACK_INDENT, Tone::Plain);
        }
        0
    }

    fn stay(&mut self, place: Place, stay: &Stay, share: f64) {
        let mut text = format!("  {}, {}", State::name_or_unknown(place.state), readable(stay.weight.period));
        if matches!(place.state, Some(State::Sleeping | State::Blocked)) {
            text += &format!(" in {}", counted(stay.weight.samples, "wait"));
        }
        self.lines.push(Styled::new(Tone::of(share), &format!("{share:>7.1}%")).with(Tone::Plain, &text));
        self.stack(place.path, STACK_INDENT, Tone::Plain);
        let describe = |(name, time)| Some((contention_line(self.profile.text(name))?, time));
        let sections = stay.contentions.iter().filter_map(describe);
        let files = stay.files.iter().map(|(file, time)| (format!("for {}", self.profile.text(file)), time));
        for (text, time) in heaviest_first(sections.chain(files)).into_iter().take(MOST_WAKERS) {
            self.line(Tone::Source, &format!("{:STACK_INDENT$}{text} ({:.0}%)", "", percent(time, stay.weight.period)));
        }
        for (waker, time) in heaviest_first(stay.wakers.iter()).into_iter().take(MOST_WAKERS) {
            let share = percent(time, stay.weight.period);
            if share < LEAST_SHARE {
                break;
            }
            let (name, path) = match &waker {
                WokenBy::Interrupt => ("[interrupt]", None),
                WokenBy::Thread { comm, path } => (comm.as_str(), *path),
            };
            self.line(Tone::Source, &format!("{:STACK_INDENT$}woken by {name} ({share:.0}%)", ""));
            if let Some(path) = path {
                self.stack(path, STACK_INDENT + 2, Tone::Source);
            }
        }
    }

    fn functions(&self, path: PathId) -> Vec<&'a Function> {
        self.waits.paths.steps(path).map(|step| self.profile.function(step.function)).collect()
    }

    fn stack(&mut self, path: PathId, indent: usize, tone: Tone) {
        let room = self.style.width.saturating_sub(indent).max(20);
        let mut lines: Vec<String> = Vec::new();
        for function in frames::telling(&self.functions(path), indent > STACK_INDENT) {
            let name = without_parameters(function.label());
            let is_last = lines.len() == MOST_STACK_LINES;
            match lines.last_mut() {
                None => lines.push(name.to_owned()),
                Some(line) if is_last || width_of(line) + 3 + width_of(name) <= room => *line += &format!(" < {name}"),
                Some(_) => lines.push(format!("< {name}")),
            }
        }
        for line in lines {
            self.line(tone, &format!("{:indent$}{}", "", clipped(&line, room)));
        }
    }
}

/// Every thread, idle or not, with its nanoseconds in each state.
pub fn json(profile: &Profile, waits: &Waits) -> Value {
    let describe = |times: &ThreadTimes| {
        let thread = profile.thread(times.thread);
        let mut row = json!({"pid": thread.pid, "tid": thread.tid, "comm": thread.comm, "idle": times.is_idle});
        row["total_ns"] = times.total().into();
        for state in State::ALL.map(Some).into_iter().chain([None]) {
            row[format!("{}_ns", State::name_or_unknown(state))] = times.in_state(state).into();
        }
        row
    };
    waits.threads.iter().map(describe).collect()
}
