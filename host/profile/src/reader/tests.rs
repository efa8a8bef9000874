//! Records that no recorder at hand writes any more.

use dp_perfdata::attr::{field, flag};
use dp_perfdata::features::{FileKind, FileSymbols, StoredSymbol};
use dp_perfdata::record::{Mmap, Trailer, misc};
use dp_perfdata::{Attr, Event, Events, Header, Records, Sample};

use super::Reader;
use crate::binaries::Search;
use crate::detail::Detail;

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
    Records::new(&records, false).for_each(|raw| reader.absorb(raw, &mut |_, _, _| Ok(())).unwrap());
    let mut profile = reader.profile;
    profile.name_frames();
    let names: Vec<_> =
        profile.weights().map(|(it, _)| profile.function(profile.leaf(it.stack).function).name()).collect();
    assert_eq!(names, ["draw"]);
}
