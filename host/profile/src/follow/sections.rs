//! Turns trace markers into operations.

use dp_schedule::{Seen, ThreadId};
use dp_sections::{AidlSection, Contention, Ending as SectionEnding, Marker, Pairing};

use crate::builder::Builder;
use crate::model::{Ending, Kind, KindId, Operation, Subject};

/// The sections of a recording, as far as the records have come.
#[derive(Debug, Default)]
pub(super) struct Sections {
    pub pairing: Pairing<ThreadId>,
    /// By the number of each kind among the pairing's names.
    kinds: Vec<KindId>,
}

impl Sections {
    /// Returns the section of AIDL's that the marker begins, if it does.
    pub fn take<'a>(&mut self, text: &'a str, seen: Seen, builder: &mut Builder) -> Option<AidlSection<'a>> {
        let marker = Marker::parse(text);
        self.pairing.take(marker, seen.pid, seen.tid, seen.runner.thread, seen.time);
        self.pass_on(builder);
        if let Some(Marker::Begin(name)) = marker { AidlSection::parse(name) } else { None }
    }

    /// The section of AIDL's that the thread is in, with none inside it.
    pub fn aidl_around(&self, tid: i32) -> Option<AidlSection<'_>> {
        AidlSection::parse(&self.pairing.around(tid).last()?.name)
    }

    /// The name of ART's contention section around the thread. Where there are two, the outer says more.
    pub fn contention_around(&self, tid: i32) -> Option<&str> {
        let names = self.pairing.around(tid).iter().rev().map(|section| &*section.name);
        names.take_while(|name| Contention::parse(name).is_some()).last()
    }

    pub fn pass_on(&mut self, builder: &mut Builder) {
        let names = &self.pairing.names;
        for number in self.kinds.len()..names.count() {
            self.kinds.push(builder.add_kind(Kind::new(String::new(), Subject::Section(names.form(number)))));
        }
        for section in self.pairing.ended.drain(..) {
            let kind = self.kinds[section.kind];
            let ending = match section.ending {
                SectionEnding::Marked => Ending::Returned,
                SectionEnding::StillOpen => Ending::Unended,
                SectionEnding::ThreadExited => Ending::ThreadExited,
                SectionEnding::Lost => {
                    builder.profile.kinds[kind.0 as usize].add_unpaired(1, section.ending.reason());
                    continue;
                }
            };
            let label = Some(builder.intern_text(&section.name));
            let operation = Operation::new(kind, section.thread, section.start..section.end, ending);
            builder.add_operation(Operation { label, ..operation });
        }
    }

    /// Only now is it known which numbers in each name vary.
    pub fn finish(mut self, end: u64, builder: &mut Builder) {
        self.pairing.end_all(end, SectionEnding::StillOpen);
        self.pass_on(builder);
        for (number, id) in self.kinds.iter().enumerate() {
            let kind = &mut builder.profile.kinds[id.0 as usize];
            kind.name = self.pairing.names.name(number);
            kind.notes.extend(self.pairing.names.note(number));
        }
        builder.profile.stray_markers = self.pairing.strays;
    }
}
