//! The PMUs that sysfs describes.

use std::path::{Path, PathBuf};

use dp_args::CpuList;
use dp_args::spelling::suggestion;
use dp_perfdata::Attr;

use crate::android::root_remedy;
use crate::syntax::parse_number;
use crate::system::{names_in, read_line};
use crate::{Result, fail};

pub const SYSFS: &str = "/sys";

/// A source of events, with its folder in sysfs.
#[derive(Clone, Debug)]
pub struct Pmu {
    pub name: String,
    folder: PathBuf,
}

pub fn all(sysfs: &Path) -> Vec<Pmu> {
    let folder = sysfs.join("bus/event_source/devices");
    names_in(&folder).into_iter().map(|name| Pmu { folder: folder.join(&name), name }).collect()
}

fn cpu_list(path: &Path) -> Option<Vec<u32>> {
    Some(read_line(path)?.replace(' ', ",").parse::<CpuList>().ok()?.0)
}

impl Pmu {
    /// Whether it belongs to a type of CPU core. This needs no right to read its files.
    pub fn is_core(&self) -> bool {
        self.name == "cpu" || names_in(&self.folder).iter().any(|name| name == "cpus")
    }

    /// Whether it counts for a whole chip, on the CPUs that [`Pmu::cpus`] gives.
    pub fn is_uncore(&self) -> bool {
        self.folder.join("cpumask").exists()
    }

    /// Arm's driver has had this folder since it has had names for all of the first 64 common events.
    pub fn has_capabilities(&self) -> bool {
        self.folder.join("caps").exists()
    }

    pub fn cpus(&self) -> Option<Vec<u32>> {
        cpu_list(&self.folder.join("cpus")).or_else(|| cpu_list(&self.folder.join("cpumask")))
    }

    pub fn events(&self) -> Vec<String> {
        names_in(self.folder.join("events")).into_iter().filter(|name| !name.contains('.')).collect()
    }

    /// The attr for terms such as `event=0x11,long` or `inst_retired`.
    pub fn encode(&self, terms: &str) -> Result<Attr> {
        let Some(kind) = read_line(self.folder.join("type")).and_then(|kind| kind.parse().ok()) else {
            let folder = self.folder.display();
            fail!(Denied, "this user may not read {folder}; name the event without its PMU, or {}", root_remedy());
        };
        let mut attr = Attr::new(kind, 0);
        for term in terms.split(',').map(str::trim).filter(|term| !term.is_empty()) {
            let named = self.events().into_iter().find(|name| name.eq_ignore_ascii_case(term));
            let expanded = named.and_then(|name| read_line(self.folder.join("events").join(name)));
            expanded.as_deref().unwrap_or(term).split(',').try_for_each(|term| self.set_term(&mut attr, term))?;
        }
        Ok(attr)
    }

    fn set_term(&self, attr: &mut Attr, term: &str) -> Result<()> {
        let (key, value) = term.split_once('=').unwrap_or((term, "1"));
        let (key, formats) = (key.trim().to_ascii_lowercase(), names_in(self.folder.join("format")));
        let format = match &*key {
            "config" | "config1" | "config2" => Some(format!("{key}:0-63")),
            _ => formats.contains(&key).then(|| read_line(self.folder.join("format").join(&key))).flatten(),
        };
        let Some((word, ranges)) = format.as_ref().and_then(|format| format.split_once(':')) else {
            let near = suggestion(&key, formats.into_iter().chain(self.events()));
            fail!(Other, "the PMU {} has no event or term '{key}'{near}", self.name);
        };
        let Some(mut rest) = parse_number(value) else { fail!(Usage, "in '{term}', the value is not a number") };
        let word = match word {
            "config" => &mut attr.config,
            "config1" => &mut attr.config1,
            "config2" => &mut attr.config2,
            _ => fail!(Unsupported, "the term '{key}' needs {word}, which droidperf cannot set"),
        };
        for bit in ranges.parse::<CpuList>().unwrap_or_default().0.into_iter().filter(|&bit| bit < 64) {
            (*word, rest) = (*word & !(1 << bit) | (rest & 1) << bit, rest >> 1);
        }
        if rest != 0 {
            fail!(Usage, "in '{term}', the value does not fit in bits {ranges}");
        }
        Ok(())
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    /// `PMU` and `CPU` in the paths stand for the folders of those.
    pub fn sysfs(files: &[(&str, &str)]) -> tempfile::TempDir {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in files {
            let path =
                root.path().join(path.replace("PMU", "bus/event_source/devices").replace("CPU", "devices/system/cpu"));
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, format!("{text}\n")).unwrap();
        }
        root
    }

    #[test]
    fn terms_land_in_the_bits_that_the_format_gives() {
        let root = sysfs(&[
            ("PMU/p/type", "8"),
            ("PMU/p/format/event", "config:0-7,32-35"),
            ("PMU/p/format/long", "config1:0"),
            ("PMU/p/events/retired", "event=0x108"),
        ]);
        let pmu = &all(root.path())[0];
        let attr = pmu.encode("Retired, long").unwrap();
        assert_eq!((attr.kind, attr.config, attr.config1), (8, 0x1_0000_0008, 1));
        assert!(pmu.encode("event=0x1000").unwrap_err().message.contains("does not fit"));
        assert!(pmu.encode("retird").unwrap_err().message.contains("did you mean retired"));
    }
}
