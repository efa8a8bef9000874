//! Records that no recorder at hand writes any more, or not on demand.

use dp_perfdata::attr::{CONTEXT_SWITCHES, field, flag, kind};
use dp_perfdata::features::{FileKind, FileSymbols, StoredSymbol, meta};
use dp_perfdata::record::{self, Comm, Direction, Mmap, Switch, Trailer, encode_lost, misc};
use dp_perfdata::{Attr, Event, Events, Header, Put, Records, Sample};

use super::Reader;
use crate::binaries::Search;
use crate::context::State;
use crate::detail::Detail;
use crate::select::filter::Filter;
use crate::select::selection::Selection;

const FIELDS: u64 = field::IDENTIFIER | field::IP | field::TID | field::TIME | field::CPU | field::PERIOD;

fn header_of(attrs: &[Attr], fact: &str, value: &str) -> Header {
    let mut header = Header::default();
    header.events = Events::with_stored_ids(attrs.iter().map(|&attr| Event { name: "event".into(), attr }).collect());
    header.meta.insert(fact.into(), value.into());
    header
}

fn absorb(reader: &mut Reader, records: &[u8]) {
    Records::new(records, false).for_each(|raw| reader.absorb(raw, &mut |_, _, _| Ok(())).unwrap());
}

/// CPU 0 loses a return and the next entry, and says so only after that next call has returned on CPU 1.
#[test]
fn two_calls_do_not_become_one_through_a_loss_that_is_reported_late() {
    let attr = Attr { sample_type: FIELDS, flags: flag::SAMPLE_ID_ALL, ..Attr::new(kind::TRACEPOINT, 1) };
    let header = header_of(&[attr, attr], dp_latency::FACT, "function 0 f\nentry 0 0 0\nreturn 1 0 0\n");
    let hit = |event, cpu, time, records: &mut Vec<u8>| {
        Sample { id: Events::stored_id(event), tid: 7, cpu: Some(cpu), time, ..Sample::default() }
            .encode(&attr, records);
    };
    let mut records = Vec::new();
    hit(0, 0, 10, &mut records);
    hit(1, 1, 100, &mut records);
    encode_lost(2, Trailer { time: 110, id: Events::stored_id(0) }, &mut records);
    hit(0, 1, 200, &mut records);
    hit(1, 0, 205, &mut records);

    let mut reader = Reader::new(header, Search::default(), Detail::FLAT);
    absorb(&mut reader, &records);
    let calls = reader.timed_functions.unwrap().finish().remove(0);
    assert_eq!((Vec::from_iter(calls.timed.iter().map(|call| call.duration)), calls.unpaired[0].count), (vec![5], 1));
}

/// Thread 1 waits in a new place each time, and thread 2 never wakes.
#[test]
fn a_live_profile_of_waits_keeps_only_the_stacks_that_threads_are_in() {
    let flags = flag::SAMPLE_ID_ALL | flag::CONTEXT_SWITCH;
    let attr = Attr { sample_type: FIELDS, flags, sample_period: 1, ..Attr::new(kind::SOFTWARE, CONTEXT_SWITCHES) };
    let mut reader = Reader::new(header_of(&[attr], meta::WALL, "true"), Search::default(), Detail::FLAT);
    let id = Events::stored_id(0);
    let sleep = |tid, ip, time, records: &mut Vec<u8>| {
        Sample { misc: misc::USER, id, ip, pid: 1, tid, time, period: 1, ..Sample::default() }.encode(&attr, records);
        Switch { pid: 1, tid, time, direction: Direction::Out }.encode(id, records);
    };
    let mut records = Vec::new();
    sleep(1, 0x1111, 1, &mut records);
    sleep(2, 0x2222, 1, &mut records);
    for round in 1..100 {
        Switch { pid: 1, tid: 1, time: 10 * round, direction: Direction::In }.encode(id, &mut records);
        sleep(1, 0x3000 + round, 10 * round + 1, &mut records);
        reader.decay(0.0);
        absorb(&mut reader, &std::mem::take(&mut records));
        reader.settle(&mut |_, _, _| Ok(())).unwrap();
        reader.profile.name_frames();
    }

    let profile = &reader.profile;
    assert!(profile.tally.stacks.locations().len() < 10);
    let mut waits = profile.weights_of(profile.wall_event.unwrap());
    let (hung, weight) = waits.find(|(origin, _)| profile.thread(origin.thread).tid == 2).unwrap();
    assert_eq!(profile.leaf(hung.stack).address().unwrap().0, 0x2222);
    assert_eq!((profile.context(hung.context).state, weight.period), (Some(State::Sleeping), 10));
}

/// Each process runs for a round, in code that no mapping holds, and then exits.
#[test]
fn a_live_profile_keeps_nothing_for_processes_that_are_long_gone() {
    let flags = flag::SAMPLE_ID_ALL | flag::CONTEXT_SWITCH;
    let attr = Attr { sample_type: FIELDS, flags, sample_period: 1, ..Attr::new(kind::SOFTWARE, CONTEXT_SWITCHES) };
    let mut reader = Reader::new(header_of(&[attr], meta::WALL, "true"), Search::default(), Detail::FLAT);
    let filter = Filter { comms: vec!["odd".into()], ..Filter::default() };
    reader.profile.select(&Selection { filter, ..Selection::default() }).unwrap();
    let id = Events::stored_id(0);
    for round in 0..50 {
        let pids = 1 + 200 * round..=200 * (round + 1);
        let mut records = Vec::new();
        for pid in pids.clone() {
            let time = 10 * pid as u64;
            let name = if pid % 2 == 1 { "odd" } else { "even" };
            Comm { pid, tid: pid, name: name.into(), is_exec: true }.encode(Trailer { time, id }, &mut records);
            Sample { misc: misc::USER, id, ip: 0x1111, pid, tid: pid, time, period: 1, ..Sample::default() }
                .encode(&attr, &mut records);
            Switch { pid, tid: pid, time, direction: Direction::Out }.encode(id, &mut records);
            let task = u64::from(pid as u32) * 0x1_0000_0001;
            let words = [task, task, time + 5, task, time + 5, 0, id];
            record::encode(&mut records, record::kind::EXIT, 0, |out| out.put_words(&words));
        }
        reader.decay(0.0);
        absorb(&mut reader, &records);
        reader.profile.name_frames();

        let profile = &reader.profile;
        let waits = profile.weights_of(profile.wall_event.unwrap());
        let mut waits: Vec<_> =
            waits.map(|(origin, weight)| (profile.thread(origin.thread).pid, weight.period)).collect();
        waits.sort_unstable();
        assert_eq!(waits, Vec::from_iter(pids.step_by(2).map(|pid| (pid, 5))));
    }
    // The last 1,024 threads to exit are remembered.
    assert!(reader.profile.threads.len() < 1500);
    assert!(reader.profile.library.binary_count() < 5);
}

/// simpleperf's rule for such a file is `ip - map_start + min_vaddr`.
#[test]
fn symbols_with_no_stored_offset_count_from_the_start_of_each_mapping() {
    const PATH: &str = "/system/framework/boot-framework.oat";
    let sample_type = field::IDENTIFIER | field::IP | field::TID | field::TIME | field::CPU;
    let attr = Attr { sample_type, flags: flag::SAMPLE_ID_ALL, ..Attr::new(1, 0) };
    let symbols = vec![StoredSymbol { address: 0x5100, size: 0x10, name: "draw".into() }];
    let mut header = Header::default();
    header.events = Events::with_stored_ids(vec![Event { name: "cpu-clock".into(), attr }]);
    header.files.push(FileSymbols {
        path: PATH.into(),
        kind: FileKind::Elf,
        min_address: 0x5000,
        symbols,
        ..Default::default()
    });

    let id = Events::stored_id(0);
    let mut records = Vec::new();
    for (start, offset) in [(0x7000_0000, 0), (0x7000_5000, 0x5000)] {
        let map = Mmap { pid: 1, tid: 1, start, length: 0x5000, offset, path: PATH.into(), ..Mmap::default() };
        map.encode(Trailer { time: 0, id }, &mut records);
    }
    Sample { misc: misc::USER, id, ip: 0x7000_5108, pid: 1, tid: 1, ..Sample::default() }.encode(&attr, &mut records);

    let mut reader = Reader::new(header, Search::default(), Detail::FLAT);
    absorb(&mut reader, &records);
    let mut profile = reader.profile;
    profile.name_frames();
    let names: Vec<_> =
        profile.weights().map(|(it, _)| profile.function(profile.leaf(it.stack).function).name()).collect();
    assert_eq!(names, ["draw"]);
}
