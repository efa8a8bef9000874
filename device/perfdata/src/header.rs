//! Everything a recording says about itself, whether in feature sections or in records.

use std::collections::BTreeMap;

use crate::attr::{self, flag};
use crate::conventions::Dialect;
use crate::features::{self, BinaryNote, CodeImage, FileSymbols, meta};
use crate::record::kind;
use crate::tracing::{self, Format};
use crate::{Attr, ChainStyle, Conventions, Cursor, Error, Events, Raw, Records, Words};

/// What is known of a recording before its samples are read.
#[derive(Clone, Debug, Default)]
pub struct Header {
    pub(crate) dialect: Dialect,
    pub events: Events,
    pub hostname: String,
    pub os_release: String,
    pub version: String,
    /// As `uname -m` spells it.
    pub arch: String,
    pub online_cpus: Option<u32>,
    pub cmdline: Vec<String>,
    pub meta: BTreeMap<String, String>,
    pub build_ids: BTreeMap<String, Vec<u8>>,
    pub files: Vec<FileSymbols>,
    pub binaries: Vec<BinaryNote>,
    pub images: Vec<CodeImage>,
    pub formats: Vec<Format>,
    /// The text of /proc/kallsyms, which old simpleperf files hold.
    pub kallsyms: Vec<u8>,
    pub has_hardware_trace: bool,
    event_names: Vec<String>,
}

fn entries(section: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut c = Cursor(section);
    std::iter::from_fn(move || c.counted()).filter(|entry| !entry.is_empty())
}

impl Header {
    /// An empty header, for the features of a live stream.
    pub fn of_stream() -> Self {
        Self { dialect: Dialect::Droidperf, ..Self::default() }
    }

    pub fn conventions(&self) -> &'static Conventions {
        self.dialect.conventions()
    }

    /// The indexes of the events that were taken from the kernel's trace buffer.
    pub fn traced_events(&self) -> Vec<usize> {
        let words = self.meta.get(features::meta::TRACED_EVENTS).into_iter().flat_map(|text| text.split(' '));
        words.filter_map(|word| word.parse().ok()).collect()
    }

    pub fn chain_style(&self) -> ChainStyle {
        if self.meta.contains_key(meta::UNWOUND) {
            return ChainStyle::UNWOUND;
        }
        let points_into_calls = self.conventions().points_into_calls;
        ChainStyle { points_into_calls, may_start_with_skid: !points_into_calls, ..ChainStyle::of_kernel(&self.arch) }
    }

    /// Takes in one feature section. What is malformed in it is left out.
    pub fn absorb_feature(&mut self, feature: u8, section: &[u8]) {
        let mut c = Cursor(section);
        match feature {
            features::TRACING_DATA => self.formats.extend(tracing::parse(section)),
            features::BUILD_ID => {
                self.build_ids.extend(Records::new(section, false).filter_map(features::parse_build_id));
            }
            features::HOSTNAME => self.hostname = c.counted_text().unwrap_or_default(),
            features::OS_RELEASE => self.os_release = c.counted_text().unwrap_or_default(),
            features::VERSION => self.version = c.counted_text().unwrap_or_default(),
            features::ARCH => self.arch = c.counted_text().unwrap_or_default(),
            features::CPU_COUNT => self.online_cpus = c.u32().and_then(|_| c.u32()),
            features::CMDLINE => self.cmdline = features::parse_cmdline(c).unwrap_or_default(),
            features::EVENT_DESC => {
                let described = features::parse_event_desc(c).unwrap_or_default();
                self.event_names = described.iter().map(|event| event.name.clone()).collect();
                if self.dialect == Dialect::Droidperf && self.events.list.is_empty() {
                    self.events = Events::with_stored_ids(described);
                }
            }
            features::AUXTRACE | features::ETM_BRANCH_LIST => self.has_hardware_trace = true,
            features::FILE => self.files.extend(entries(section).filter_map(FileSymbols::parse_file)),
            features::FILE2 => self.files.extend(entries(section).map(FileSymbols::parse_file2)),
            features::META_INFO => {
                while !c.is_empty() {
                    self.meta.insert(c.text().into_owned(), c.text().into_owned());
                }
            }
            features::BINARIES => self.binaries.extend(entries(section).filter_map(BinaryNote::parse)),
            features::IMAGES => self.images.extend(entries(section).filter_map(CodeImage::parse)),
            _ => {}
        }
    }

    /// Takes in a record that describes the recording, as pipe mode and simpleperf have them.
    pub(crate) fn absorb_record(&mut self, raw: Raw<'_>) -> Result<(), Error> {
        let mut c = Cursor(raw.body());
        match raw.kind {
            kind::ATTR => {
                let size = Cursor(c.0.get(4..).unwrap_or_default()).u32().unwrap_or(0).max(64);
                let attr = c.take(size.into()).and_then(Attr::parse).ok_or(Error::Malformed("list of events"))?;
                self.events.add(attr, Words(c.0))?;
            }
            kind::FEATURE => {
                if let Some(feature) = c.u64().and_then(|feature| u8::try_from(feature).ok()) {
                    self.absorb_feature(feature, c.0);
                }
            }
            kind::BUILD_ID => self.build_ids.extend(features::parse_build_id(raw)),
            kind::TRACING_DATA | kind::SIMPLEPERF_TRACING_DATA => {
                // perf pads the length to a word; simpleperf does not.
                let blob = [4, 8].into_iter().filter_map(|at| c.0.get(at..)).find(|blob| tracing::is_blob(blob));
                self.formats.extend(tracing::parse(blob.unwrap_or_default()));
            }
            kind::EVENT_UPDATE => {
                const NAME: u64 = 2;
                if let (Some(NAME), Some(index)) = (c.u64(), c.u64().and_then(|id| self.events.index_of(id))) {
                    self.events.list[index].name = c.text().into_owned();
                }
            }
            kind::EVENT_ID => {
                c.u64();
                while let (Some(index), Some(id)) = (c.u64(), c.u64()) {
                    self.events.add_id(id, index as usize);
                }
            }
            kind::KERNEL_SYMBOL => self.kallsyms = c.counted().unwrap_or_default().to_vec(),
            kind::AUXTRACE => self.has_hardware_trace = true,
            _ => {}
        }
        Ok(())
    }

    pub(crate) fn name_events(&mut self) {
        for index in 0..self.events.list.len() {
            let attr = self.events.list[index].attr;
            if let Some(name) = self.event_names.get(index).filter(|name| !name.is_empty()) {
                self.events.list[index].name = name.clone();
            } else if self.events.list[index].name.is_empty() {
                let modifier = match (attr.has(flag::EXCLUDE_USER), attr.has(flag::EXCLUDE_KERNEL)) {
                    (false, true) => ":u",
                    (true, false) => ":k",
                    _ => "",
                };
                let from_format = || self.format_of(&attr).map(|format| format!("{}:{}", format.system, format.name));
                let name = self.simpleperf_name(&attr).or_else(from_format).unwrap_or_else(|| attr.generic_name());
                self.events.list[index].name = name + modifier;
            }
        }
    }

    fn simpleperf_name(&self, attr: &Attr) -> Option<String> {
        let suffix = format!(",{},{}", attr.kind, attr.config);
        self.meta.get(meta::EVENT_TYPES)?.lines().find_map(|line| line.strip_suffix(&suffix)).map(str::to_owned)
    }

    pub fn format_of(&self, attr: &Attr) -> Option<&Format> {
        self.formats.iter().find(|format| attr.kind == attr::kind::TRACEPOINT && format.id == attr.config)
    }
}
