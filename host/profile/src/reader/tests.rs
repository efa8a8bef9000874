//! Records that no recorder at hand writes any more, or not on demand.

use dp_binaries::Search;
use dp_perfdata::attr::{CONTEXT_SWITCHES, field, flag, kind};
use dp_perfdata::features::{FileKind, FileSymbols, StoredSymbol, meta};
use dp_perfdata::record::{self, Comm, Direction, Mmap, Switch, Trailer, encode_lost, misc};
use dp_perfdata::{Attr, Event, Events, Header, Put, Records, Sample};
use dp_schedule::State;

use super::{LiveReader, Reader};
use crate::builder::Builder;
use crate::input::Recording;
use crate::model::{Detail, Origin, Profile};

const FIELDS: u64 = field::IDENTIFIER | field::IP | field::TID | field::TIME | field::CPU | field::PERIOD;

fn header_of(attrs: &[Attr], fact: &str, value: &str) -> Header {
    let mut header = Header::default();
    header.events = Events::with_stored_ids(attrs.iter().map(|&attr| Event { name: "event".into(), attr }).collect());
    header.meta.insert(fact.into(), value.into());
    header
}

fn read(header: Header, records: &[u8]) -> Profile {
    let mut reader = Reader::new(header, Search::default(), Detail::flat());
    Records::new(records, false).for_each(|raw| reader.absorb(raw, None).unwrap());
    reader.finish()
}

fn task_record(kind: u32, pid: i32, time: u64, records: &mut Vec<u8>) {
    let task = u64::from(pid as u32) * 0x1_0000_0001;
    let with_parent = u64::from(pid as u32) | 1 << 32;
    let words = [with_parent, with_parent, time, task, time, 0, Events::stored_id(0)];
    record::encode(records, kind, 0, |out| out.put_words(&words));
}

fn rename(pid: i32, name: &str, time: u64, records: &mut Vec<u8>) {
    Comm { pid, tid: pid, name: name.into(), is_exec: false }
        .encode(Trailer { time, id: Events::stored_id(0) }, records);
}

/// Each origin in words, with its weight.
fn contents(profile: &Profile) -> std::collections::BTreeMap<String, (u64, u64)> {
    let mut contents = std::collections::BTreeMap::<_, (u64, u64)>::new();
    for (origin, weight) in profile.samples.sums() {
        let place = |frame: crate::Frame<'_>| (&profile.module(frame.location.binary).name, frame.location.position);
        let frames: Vec<_> = profile.frames(origin.stack).map(place).collect();
        let thread = profile.thread(origin.thread);
        let (comm, end) = (profile.comm(origin.comm), profile.end(origin.stack));
        let key =
            format!("{:?} {} {} {comm} {:?} {end:?} {frames:?}", origin.metric, thread.tid, thread.comm, origin.cpu);
        let sum = contents.entry(key).or_default();
        *sum = (sum.0 + weight.samples, sum.1 + weight.period);
    }
    contents
}

/// An observer that notes what it is shown.
fn witness(seen: &mut Vec<String>) -> impl FnMut(&mut Builder, &Origin, &Sample<'_>) -> std::io::Result<()> {
    |builder, origin, sample| {
        let profile = builder.so_far();
        let places = Vec::from_iter(profile.frames(origin.stack).map(|frame| frame.location));
        let comm = profile.comm(origin.comm);
        seen.push(format!("{} {} {comm} {places:?} {:?}", sample.time, sample.period, sample.raw));
        Ok(())
    }
}

#[test]
fn reading_in_batches_and_in_order_give_the_same_profile() {
    let attr =
        Attr { sample_type: FIELDS | field::CALLCHAIN | field::RAW, flags: flag::SAMPLE_ID_ALL, ..Attr::new(1, 0) };
    for seed in 0..16 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut records = Vec::new();
        for time in 0..if seed < 2 { 40_000 } else { 1000 } {
            let (pid, id) = (random.i32(2..6), Events::stored_id(random.usize(..2)));
            let chain: Vec<_> = (0..random.usize(..4)).flat_map(|_| (random.u64(1..9) << 11).to_le_bytes()).collect();
            match random.u32(..if seed < 2 { 30_000 } else { 100 }) {
                0 => task_record(record::kind::FORK, pid, time, &mut records),
                1 => task_record(record::kind::EXIT, pid, time, &mut records),
                2 => rename(pid, ["a", "b", "c"][random.usize(..3)], time, &mut records),
                3 => {
                    let path = format!("/{}.so", random.u8(..3)).into();
                    let map =
                        Mmap { pid, tid: pid, start: random.u64(..4) << 12, length: 1 << 12, path, ..Mmap::default() };
                    map.encode(Trailer { time, id }, &mut records);
                }
                _ => {
                    let (ip, period, cpu) = (random.u64(1..9) << 11, random.u64(1..100), Some(random.u32(..2)));
                    let callchain = dp_perfdata::Words(&chain);
                    Sample {
                        misc: misc::USER,
                        id,
                        ip,
                        pid,
                        tid: pid,
                        time,
                        period,
                        cpu,
                        callchain,
                        raw: &[time as u8; 12][..4 + 8 * random.usize(..2)],
                        ..Sample::default()
                    }
                    .encode(&attr, &mut records);
                }
            }
        }
        let recording = Recording::of_records(header_of(&[attr, attr], "seed", ""), records);
        let usual = if seed % 2 == 0 { Detail::with_stacks() } else { Detail::flat() };
        let detail = Detail { cpus: seed & 2 != 0, times: seed & 4 != 0, ..usual };
        let reader = || Reader::new(recording.header.clone(), Search::default(), detail.clone());
        let in_batches = reader().read(&recording, &|_| {}, None).unwrap();
        let (mut seen_in_order, mut seen_in_batches) = (Vec::new(), Vec::new());
        let mut in_order = reader();
        in_order.read_in_order(&recording, &|_| {}, Some(&mut witness(&mut seen_in_order))).unwrap();
        let in_order = in_order.finish();
        let observed = reader().read(&recording, &|_| {}, Some(&mut witness(&mut seen_in_batches))).unwrap();
        assert!(seen_in_order.len() > 900 && seen_in_batches == seen_in_order, "seed {seed}");
        assert_eq!(contents(&observed), contents(&in_order), "seed {seed}");
        assert!(contents(&in_order).len() > 50);
        assert_eq!(contents(&in_batches), contents(&in_order), "seed {seed}");
        let times = |it: &Profile| Vec::from_iter(it.samples.moments().map(|(_, it)| (it.time, it.period)));
        assert_eq!((in_batches.span, times(&in_batches)), (in_order.span, times(&in_order)), "seed {seed}");
    }
}

#[test]
fn an_observer_that_fails_ends_the_reading() {
    let attr = Attr { sample_type: FIELDS, flags: flag::SAMPLE_ID_ALL, ..Attr::new(1, 0) };
    let mut records = Vec::new();
    for time in 0..40_000 {
        Sample { id: Events::stored_id(0), time, ..Sample::default() }.encode(&attr, &mut records);
    }
    let recording = Recording::of_records(header_of(&[attr], "", ""), records);
    for fails_at in [1, 20_000, 40_000] {
        let mut shown = 0;
        let mut observer = |_: &mut Builder, _: &Origin, _: &Sample<'_>| {
            shown += 1;
            if shown == fails_at { Err(std::io::ErrorKind::BrokenPipe.into()) } else { Ok(()) }
        };
        let reader = Reader::new(recording.header.clone(), Search::default(), Detail::flat());
        assert!(reader.read(&recording, &|_| {}, Some(&mut observer)).is_err());
        assert_eq!(shown, fails_at);
    }
}

#[test]
fn more_like_samples_than_one_entry_of_a_batch_can_count_are_all_counted() {
    let attr = Attr { sample_type: FIELDS, flags: flag::SAMPLE_ID_ALL, ..Attr::new(1, 0) };
    let mut record = Vec::new();
    Sample { id: Events::stored_id(0), period: 3, ..Sample::default() }.encode(&attr, &mut record);
    let recording = Recording::of_records(header_of(&[attr], "", ""), record.repeat(150_000));
    let reader = Reader::new(recording.header.clone(), Search::default(), Detail::with_stacks());
    let profile = reader.read(&recording, &|_| {}, None).unwrap();
    assert_eq!(Vec::from_iter(contents(&profile).into_values()), [(150_000, 450_000)]);
}

#[test]
fn a_thread_is_one_life_under_its_last_name() {
    let attr = Attr { sample_type: FIELDS, flags: flag::SAMPLE_ID_ALL, ..Attr::new(1, 0) };
    let mut records = Vec::new();
    for (time, name) in [(10, "spare"), (20, "first"), (30, "second")] {
        if name != "first" {
            task_record(record::kind::FORK, 7, time, &mut records);
        }
        rename(7, name, time, &mut records);
        Sample { id: Events::stored_id(0), pid: 7, tid: 7, time, ..Sample::default() }.encode(&attr, &mut records);
    }
    let profile = read(header_of(&[attr], "", ""), &records);
    let names = |origin: &Origin| [profile.comm(origin.comm), &profile.thread(origin.thread).comm];
    let found: Vec<_> = profile.samples.origins().iter().map(names).collect();
    assert_eq!(found, [["spare", "first"], ["first", "first"], ["second", "second"]]);
    assert_eq!([profile.threads.len(), profile.processes.len()], [2, 2]);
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

    let profile = read(header, &records);
    assert_eq!(Vec::from_iter(profile.operations.iter().map(|call| call.duration())), [5]);
    assert_eq!(profile.kinds[0].unpaired[0].count, 1);
}

/// Thread 1 waits in a new place each time, and thread 2 never wakes.
#[test]
fn a_live_profile_of_waits_keeps_only_the_stacks_that_threads_are_in() {
    let flags = flag::SAMPLE_ID_ALL | flag::CONTEXT_SWITCH;
    let attr = Attr { sample_type: FIELDS, flags, sample_period: 1, ..Attr::new(kind::SOFTWARE, CONTEXT_SWITCHES) };
    let mut reader = LiveReader::new(header_of(&[attr], meta::WALL, "true"), Search::default(), Detail::flat());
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
        reader.advance(0.0, &[&std::mem::take(&mut records)], &mut |_, _, _| Ok(())).unwrap();
    }

    let profile = reader.profile();
    assert!(profile.stacks.locations().len() < 10);
    let mut waits = profile.stretches.sums();
    let (hung, weight) = waits.find(|(origin, _)| profile.thread(origin.thread).tid == 2).unwrap();
    assert_eq!(profile.leaf(hung.stack).address().unwrap().0, 0x2222);
    assert_eq!((profile.context(hung.context).state, weight.period), (Some(State::Sleeping), 10));
}

/// Each process runs for a round, in code that no mapping holds, and then exits.
#[test]
fn a_live_profile_keeps_nothing_for_processes_that_are_long_gone() {
    let flags = flag::SAMPLE_ID_ALL | flag::CONTEXT_SWITCH;
    let attr = Attr { sample_type: FIELDS, flags, sample_period: 1, ..Attr::new(kind::SOFTWARE, CONTEXT_SWITCHES) };
    let mut reader = LiveReader::new(header_of(&[attr], meta::WALL, "true"), Search::default(), Detail::flat());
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
            task_record(record::kind::EXIT, pid, time + 5, &mut records);
        }
        reader.advance(0.0, &[&records], &mut |_, _, _| Ok(())).unwrap();

        let profile = reader.profile();
        let waits = profile.stretches.sums().filter(|(origin, _)| profile.comm(origin.comm) == "odd");
        let mut waits: Vec<_> =
            waits.map(|(origin, weight)| (profile.thread(origin.thread).pid, weight.period)).collect();
        waits.sort_unstable();
        assert_eq!(waits, Vec::from_iter(pids.step_by(2).map(|pid| (pid, 5))));
    }
    // The last 1,024 threads to exit are remembered.
    assert!(reader.profile().threads.len() < 1500);
    assert!(reader.profile().library.binary_count() < 5);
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

    let profile = read(header, &records);
    let names: Vec<_> =
        profile.samples.sums().map(|(it, _)| profile.function(profile.leaf(it.stack).function).name()).collect();
    assert_eq!(names, ["draw"]);
}
