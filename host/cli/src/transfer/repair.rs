//! Completes the copy of a recording whose recorder died, with names from the device.

use std::fs::File;
use std::io::{Seek, SeekFrom};

use anyhow::Result;
use dp_adb::Device;
use dp_args::note;
use dp_perfdata::features::Sections;
use dp_perfdata::stream::{self, Frame};
use dp_perfdata::{Damage, PerfFile, Records, Writer};
use dp_symbols::Bytes;

pub fn finish_if_unfinished(device: &Device, path: &str, file: &mut File) -> Result<()> {
    let (data_offset, whole, prologue) = {
        let bytes = Bytes::map(file, "a temporary file".as_ref())?;
        let parsed = PerfFile::parse(&bytes)?;
        if parsed.damage != Some(Damage::Unfinished) || !parsed.header.conventions().can_be_finished {
            return Ok(());
        }
        let mut records = Records::new(parsed.data, false);
        records.by_ref().for_each(drop);
        (parsed.data_offset, (parsed.data.len() - records.rest().len()) as u64, parsed.prologue.clone())
    };
    note!("warning: the recorder did not finish {path}; keeping every whole record, and looking up their names");
    let mut frames = Vec::new();
    let mut late = Sections::new();
    if let Err(error) = device.errand(&["describe", path], &mut frames) {
        note!("warning: the names could not be looked up: {error:#}");
        return Ok(());
    }
    let mut rest = &frames[..];
    while let Some((Frame::Feature(feature, section), after)) = stream::first(rest) {
        late.entry(feature).or_default().extend(section);
        rest = after;
    }
    file.set_len(data_offset + whole)?;
    file.seek(SeekFrom::End(0))?;
    Writer::resume(file, data_offset, prologue)?.finish(late)?;
    Ok(())
}
