//! pprof's profile.proto, gzipped. Names are final, so each function has one location and no address.

use std::io::{self, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use prost::Message;
use rustc_hash::FxHashMap;

use super::Export;

#[derive(Message)]
struct Profile {
    #[prost(message, repeated, tag = "1")]
    sample_types: Vec<ValueType>,
    #[prost(message, repeated, tag = "2")]
    samples: Vec<Sample>,
    #[prost(message, repeated, tag = "3")]
    mappings: Vec<Mapping>,
    #[prost(message, repeated, tag = "4")]
    locations: Vec<Location>,
    #[prost(message, repeated, tag = "5")]
    functions: Vec<Function>,
    #[prost(string, repeated, tag = "6")]
    strings: Vec<String>,
    #[prost(uint64, tag = "10")]
    duration_nanos: u64,
    #[prost(message, optional, tag = "11")]
    period_type: Option<ValueType>,
    #[prost(uint64, tag = "12")]
    period: u64,
}

/// Also the layout of a label: its key and its text.
#[derive(Clone, Copy, Message)]
struct ValueType {
    #[prost(uint64, tag = "1")]
    name: u64,
    #[prost(uint64, tag = "2")]
    unit: u64,
}

#[derive(Message)]
struct Sample {
    #[prost(uint64, repeated, tag = "1")]
    locations: Vec<u64>,
    #[prost(uint64, repeated, tag = "2")]
    values: Vec<u64>,
    #[prost(message, repeated, tag = "3")]
    labels: Vec<ValueType>,
}

#[derive(Message)]
struct Mapping {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "5")]
    file: u64,
    #[prost(bool, tag = "7")]
    has_functions: bool,
}

#[derive(Message)]
struct Location {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    mapping: u64,
    #[prost(message, repeated, tag = "4")]
    lines: Vec<Line>,
}

#[derive(Message)]
struct Line {
    #[prost(uint64, tag = "1")]
    function: u64,
}

#[derive(Message)]
struct Function {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    name: u64,
    #[prost(uint64, tag = "3")]
    system_name: u64,
}

impl Export<'_> {
    pub fn pprof(&self, out: &mut dyn Write) -> io::Result<()> {
        let (mut message, mut strings, mut indices) = (Profile::default(), Vec::new(), FxHashMap::default());
        let mut intern = |text: &str| {
            *indices.entry(text.to_owned()).or_insert_with_key(|text| {
                strings.push(text.clone());
                strings.len() as u64 - 1
            })
        };
        intern("");
        let (event, total) = (&self.profile.events()[self.event], self.profile.total(self.event));
        let (name, unit) = if event.attr.is_clock() { ("cpu", "nanoseconds") } else { (&event.name[..], "count") };
        let period_type = ValueType { name: intern(name), unit: intern(unit) };
        message.sample_types = vec![ValueType { name: intern("samples"), unit: intern("count") }, period_type];
        (message.period_type, message.period) = (Some(period_type), total.period / total.samples.max(1));
        message.duration_nanos = self.profile.span.map_or(0, |span| span.length());
        for (function, id) in self.profile.functions().iter().zip(1..) {
            let file = intern(&function.dso);
            // Ids start at 1, and any distinct number will do.
            if !message.mappings.iter().any(|mapping| mapping.file == file) {
                message.mappings.push(Mapping { id: file + 1, file, has_functions: true });
            }
            message.locations.push(Location { id, mapping: file + 1, lines: vec![Line { function: id }] });
            message.functions.push(Function {
                id,
                name: intern(function.name()),
                system_name: intern(&function.raw_name),
            });
        }
        for ((comm, functions), weight) in self.function_paths() {
            message.samples.push(Sample {
                locations: functions.iter().rev().map(|function| u64::from(function.0) + 1).collect(),
                values: vec![weight.samples, weight.period],
                labels: vec![ValueType { name: intern("thread"), unit: intern(comm) }],
            });
        }
        message.strings = strings;
        let mut gzip = GzEncoder::new(out, Compression::default());
        gzip.write_all(&message.encode_to_vec())?;
        gzip.finish().map(drop)
    }
}
