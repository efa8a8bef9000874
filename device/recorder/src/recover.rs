//! Names for a recording whose recorder died before it could store them.

use dp_events::system::boot_id;
use dp_events::{Error, Kind, Result};
use dp_perfdata::attr::field;
use dp_perfdata::features::{self, meta};
use dp_perfdata::{PerfFile, Record, Records, stream};

use crate::catalog::{Catalog, WallTime};
use crate::output::compression;

/// The features that the file lacks, as frames of a stream.
pub fn describe_unfinished(bytes: &[u8]) -> Result<Vec<u8>> {
    let file = PerfFile::parse(bytes).map_err(|error| Error::new(Kind::Other, error.to_string()))?;
    let header = &file.header;
    let start = header.meta.get(meta::TIMESTAMP).and_then(|seconds| seconds.parse::<u32>().ok()).unwrap_or(0);
    // The start is stored in whole seconds. A file that has changed since may not be the one that ran.
    let start = WallTime((u64::from(start) + 1) * 1_000_000_000);
    let mut catalog = Catalog::new(start, header.chain_style());
    if header.meta.get(meta::BOOT_ID) != Some(&boot_id()) {
        catalog.disown_kernel("the recorder died, and the device has restarted since; record again");
    }
    compression::unpack(file.data, &mut |records| {
        for record in Records::new(records, false).filter_map(|raw| header.events.parse(raw)) {
            match record {
                Record::Sample(_, sample) => _ = catalog.note_hits(&sample),
                Record::Mmap(mut map) => {
                    catalog.refine_map(&mut map, start);
                    catalog.apply(&Record::Mmap(map));
                }
                other => catalog.apply(&other),
            }
        }
    });
    if header.events.list.iter().any(|event| event.attr.samples(field::STACK_USER)) {
        catalog.include_every_file();
    }
    let mut sections = catalog.take_news();
    sections.entry(features::META_INFO).or_default().extend(features::encode_meta([(meta::RECOVERED, "true")]));
    let mut out = Vec::new();
    stream::encode_features(&sections, &mut out);
    Ok(out)
}
