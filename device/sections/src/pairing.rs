//! Pairs the markers that begin and end each section.

use rustc_hash::FxHashMap;

use crate::marker::{Marker, Tie};
use crate::names::{Form, Names};

/// A program that never ends its sections must not use up our memory.
const DEEPEST: usize = 512;
const MOST_OPEN_ASYNC: usize = 1 << 16;

/// How a section came to its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Marked,
    /// The recording ended first.
    StillOpen,
    ThreadExited,
    /// Markers were lost while it was open, so its length is unknown.
    Lost,
}

impl Ending {
    /// The rest of a sentence that starts with "they".
    pub fn reason(self) -> &'static str {
        match self {
            Self::Marked => "ended",
            Self::StillOpen => "had not ended when the recording did",
            Self::ThreadExited => "were still open when their thread exited",
            Self::Lost => "were open while the trace buffer overflowed; turn on fewer categories",
        }
    }
}

/// One span of time that the target has named.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Section<T> {
    /// Its number among the [`Names`].
    pub kind: usize,
    /// With its numbers.
    pub name: Box<str>,
    /// The thread that ended it or, if none did, that began it.
    pub thread: T,
    pub start: u64,
    pub end: u64,
    pub ending: Ending,
}

/// The markers that belong to no section.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Strays {
    pub malformed: u64,
    /// Ends whose beginning was before the recording, was lost, or was never written.
    pub unbegun: u64,
    /// Beginnings that came while too many sections were open.
    pub excess: u64,
}

impl Strays {
    /// A sentence for each sort that there is.
    pub fn findings(self) -> Vec<String> {
        let sorts = [
            (self.unbegun, "ended a section whose beginning was not recorded"),
            (self.malformed, "had text that is not in atrace's form"),
            (self.excess, "began a section while too many were open"),
        ];
        let found = sorts.into_iter().filter(|&(count, _)| count != 0);
        found.map(|(count, what)| format!("{count} of the trace markers {what}, and were left out")).collect()
    }
}

/// The sections that one thread is inside.
#[derive(Debug)]
struct Nest<T> {
    /// The innermost last.
    open: Vec<Section<T>>,
    /// How many more there are beyond [`DEEPEST`].
    beyond: usize,
}

/// The sections that are open. `T` is whatever the caller knows a thread by.
#[derive(Debug)]
pub struct Pairing<T> {
    pub names: Names,
    pub strays: Strays,
    /// For the caller to take.
    pub ended: Vec<Section<T>>,
    /// By tid.
    nests: FxHashMap<i32, Nest<T>>,
    /// By pid and tie. Of several with one tie, the oldest ends first.
    asyncs: FxHashMap<(i32, String), Vec<Section<T>>>,
    open_async: usize,
}

impl<T> Default for Pairing<T> {
    fn default() -> Self {
        Self {
            names: Names::default(),
            strays: Strays::default(),
            ended: Vec::new(),
            nests: FxHashMap::default(),
            asyncs: FxHashMap::default(),
            open_async: 0,
        }
    }
}

fn key(pid: i32, tie: Tie<'_>) -> (i32, String) {
    (pid, [tie.scope, tie.cookie].join("|"))
}

impl<T: Copy> Pairing<T> {
    /// Takes in what a thread has written. `None` stands for text that is no marker.
    pub fn take(&mut self, marker: Option<Marker<'_>>, pid: i32, tid: i32, thread: T, time: u64) {
        let mut begin = |name: &str, form| {
            let kind = self.names.add(name, form);
            Section { kind, name: name.into(), thread, start: time, end: time, ending: Ending::Marked }
        };
        let begun = match marker {
            None => return self.strays.malformed += 1,
            Some(Marker::Counter) => return,
            Some(Marker::Instant(name)) => Some(begin(name, Form::Instant)),
            Some(Marker::Begin(name)) => {
                let nest = self.nests.entry(tid).or_insert_with(|| Nest { open: Vec::new(), beyond: 0 });
                if nest.open.len() < DEEPEST {
                    return nest.open.push(begin(name, Form::Nested));
                }
                nest.beyond += 1;
                return self.strays.excess += 1;
            }
            Some(Marker::End) => match self.nests.get_mut(&tid) {
                Some(nest) if nest.beyond != 0 => return nest.beyond -= 1,
                nest => nest.and_then(|nest| nest.open.pop()),
            },
            Some(Marker::BeginAsync(..)) if self.open_async == MOST_OPEN_ASYNC => return self.strays.excess += 1,
            Some(Marker::BeginAsync(name, tie)) => {
                self.open_async += 1;
                return self.asyncs.entry(key(pid, tie)).or_default().push(begin(name, Form::Async));
            }
            Some(Marker::EndAsync(tie)) => self.take_async(key(pid, tie)),
        };
        match begun {
            Some(section) => self.ended.push(Section { thread, end: time.max(section.start), ..section }),
            None => self.strays.unbegun += 1,
        }
    }

    fn take_async(&mut self, key: (i32, String)) -> Option<Section<T>> {
        let mut tied = self.asyncs.remove(&key)?;
        let oldest = tied.remove(0);
        if !tied.is_empty() {
            self.asyncs.insert(key, tied);
        }
        self.open_async -= 1;
        Some(oldest)
    }

    fn cut_off(&mut self, sections: Vec<Section<T>>, time: u64, ending: Ending) {
        self.ended.extend(sections.into_iter().map(|it| Section { end: time.max(it.start), ending, ..it }));
    }

    /// The thread has exited, or has started another program. With the main thread go its process's asynchronous ones.
    pub fn leave(&mut self, tid: i32, time: u64) {
        let mut open = self.nests.remove(&tid).map(|nest| nest.open).unwrap_or_default();
        for (_, tied) in self.asyncs.extract_if(|&(pid, _), _| pid == tid) {
            self.open_async -= tied.len();
            open.extend(tied);
        }
        self.cut_off(open, time, Ending::ThreadExited);
    }

    /// For a loss, in which any thread may have had a part, and for the end of the recording.
    pub fn end_all(&mut self, time: u64, ending: Ending) {
        let nested = self.nests.drain().flat_map(|(_, nest)| nest.open);
        let open = nested.chain(self.asyncs.drain().flat_map(|(_, tied)| tied)).collect();
        self.open_async = 0;
        self.cut_off(open, time, ending);
    }

    /// The sections that the thread is inside, the innermost last.
    pub fn around(&self, tid: i32) -> &[Section<T>] {
        self.nests.get(&tid).map_or(&[], |nest| &nest.open)
    }

    pub fn open(&self) -> impl Iterator<Item = &Section<T>> {
        self.nests.values().flat_map(|nest| &nest.open).chain(self.asyncs.values().flatten())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each marker is `TID TEXT`, of process 1, and comes at the time of its position.
    fn paired(markers: &[&str]) -> (Vec<String>, Strays) {
        let mut pairing = Pairing::default();
        for (line, time) in markers.iter().zip(0..) {
            let (tid, text) = line.split_once(' ').unwrap();
            let tid = tid.parse().unwrap();
            match text {
                "exit" => pairing.leave(tid, time),
                "lost" => pairing.end_all(time, Ending::Lost),
                _ => pairing.take(Marker::parse(text), 1, tid, tid, time),
            }
        }
        pairing.end_all(99, Ending::StillOpen);
        let tell = |it: &Section<i32>| format!("{} {} {}-{} {:?}", it.name, it.thread, it.start, it.end, it.ending);
        (pairing.ended.iter().map(tell).collect(), pairing.strays)
    }

    #[test]
    fn sections_nest_on_each_thread_and_asynchronous_ones_cross_threads() {
        let markers = ["1 B|1|a", "2 B|1|b", "1 B|1|c", "1 S|1|d|5", "1 E", "2 F|1|d|5", "2 I|1|e", "1 E"];
        let sections = ["c 1 2-4 Marked", "d 2 3-5 Marked", "e 2 6-6 Marked", "a 1 0-7 Marked", "b 2 1-99 StillOpen"];
        assert_eq!(paired(&markers), (sections.map(String::from).to_vec(), Strays::default()));
    }

    #[test]
    fn a_stray_an_exit_and_a_loss_cost_only_what_they_touch() {
        let markers = ["1 E", "1 B|1|a", "1 junk", "2 B|1|b", "2 exit", "1 E", "1 B|1|c", "1 lost", "1 E", "1 F|1|d|5"];
        let (sections, strays) = paired(&markers);
        assert_eq!(sections, ["b 2 3-4 ThreadExited", "a 1 1-5 Marked", "c 1 6-7 Lost"]);
        assert_eq!(strays, Strays { malformed: 1, unbegun: 3, excess: 0 });
    }

    #[test]
    fn ends_beyond_the_deepest_nesting_close_no_outer_section() {
        let markers = [vec!["1 B|1|a"; DEEPEST + 3], vec!["1 E"; DEEPEST + 3]].concat();
        let (sections, strays) = paired(&markers);
        assert_eq!((sections.len(), strays.excess, strays.unbegun), (DEEPEST, 3, 0));
        assert_eq!(sections[DEEPEST - 1], format!("a 1 0-{} Marked", markers.len() - 1));
    }
}
