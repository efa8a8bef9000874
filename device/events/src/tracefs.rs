//! tracefs: where it is, and the tracepoints in it.

use std::fs;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use dp_perfdata::tracing;
use dp_symbols::pattern::{glob_matches, is_glob};

use crate::android::root_remedy;
use crate::system::{kernel_arch, names_in, page_size};
use crate::{Error, Kind, Result, fail};

const PLACES: [&str; 2] = ["/sys/kernel/tracing", "/sys/kernel/debug/tracing"];

static COPY: OnceLock<PathBuf> = OnceLock::new();

/// A mounted tracefs that this user may list, or a copy of part of one.
#[derive(Clone, Debug)]
pub struct Tracefs {
    pub root: PathBuf,
}

/// (system, name)
pub type Tracepoint = (String, String);

pub(crate) fn forbidden(what: &str) -> Error {
    Error::new(Kind::Denied, format!("tracefs is mounted, but this user may not use {what}; {}", root_remedy()))
}

impl Tracefs {
    /// From now on, a folder that [`Self::copy_to`] has filled stands in for tracefs.
    pub fn use_copy(folder: &str) {
        let _ = COPY.set(folder.into());
    }

    pub fn is_copy() -> bool {
        COPY.get().is_some()
    }

    /// Copies what it takes to open and to decode some tracepoints, as far as we may read it.
    pub fn copy_to(&self, folder: &Path, tracepoints: &[Tracepoint]) {
        let mut files = vec!["header_page".to_owned(), "header_event".to_owned()];
        for (system, name) in tracepoints {
            files.extend(["id", "format"].map(|file| format!("{system}/{name}/{file}")));
        }
        for file in files {
            let copy = folder.join("events").join(&file);
            let text = if file.contains('/') {
                fs::read(self.root.join("events").join(&file))
            } else {
                Ok(self.header(&file))
            };
            let _ = fs::create_dir_all(copy.parent().unwrap_or(folder)).and_then(|()| fs::write(copy, text?));
        }
    }

    /// These files answer only the first read, and `fs::read` starts with a small one.
    fn header(&self, name: &str) -> Vec<u8> {
        let mut text = vec![0; 4096];
        let length = fs::File::open(self.root.join("events").join(name)).and_then(|mut it| it.read(&mut text));
        text.truncate(length.unwrap_or(0));
        text
    }

    pub fn find() -> Result<Self> {
        if let Some(copy) = COPY.get() {
            return Ok(Self { root: copy.clone() });
        }
        let attempts =
            PLACES.map(|place| (place, fs::read_dir(format!("{place}/events")).err().map(|error| error.kind())));
        if let Some((place, _)) = attempts.iter().find(|(_, error)| error.is_none()) {
            return Ok(Self { root: place.into() });
        }
        if let Some((place, _)) = attempts.iter().find(|(_, error)| *error == Some(ErrorKind::PermissionDenied)) {
            return Err(forbidden(place));
        }
        fail!(Unsupported, "tracefs is not mounted; as root, run `mount -t tracefs tracefs {}`", PLACES[0])
    }

    /// Letter case matters only where it tells two tracepoints apart.
    pub fn matching(&self, system: &str, name: &str) -> Vec<Tracepoint> {
        let events = self.root.join("events");
        let is_plain = |part: &str| !is_glob(part) && !part.is_empty() && !part.contains(['/', '.']);
        if is_plain(system) && is_plain(name) && events.join(system).join(name).is_dir() {
            return vec![(system.to_owned(), name.to_owned())];
        }
        let folders = |parent: PathBuf, pattern: &str| {
            let mut names = names_in(&parent);
            names.retain(|it| {
                glob_matches(&pattern.to_ascii_lowercase(), &it.to_ascii_lowercase()) && parent.join(it).is_dir()
            });
            names
        };
        // ftrace's own events are no tracepoints.
        let systems = folders(events.clone(), system).into_iter().filter(|system| system != "ftrace");
        systems
            .flat_map(|system| folders(events.join(&system), name).into_iter().map(move |name| (system.clone(), name)))
            .collect()
    }

    fn read(&self, (system, name): &Tracepoint, file: &str) -> Result<Vec<u8>> {
        let path = self.root.join(format!("events/{system}/{name}/{file}"));
        fs::read(&path).map_err(|error| match error.kind() {
            ErrorKind::PermissionDenied => forbidden(&path.to_string_lossy()),
            _ => Error::cannot(&format!("read {}", path.display()), error),
        })
    }

    pub fn id(&self, tracepoint: &Tracepoint) -> Result<u64> {
        let id = String::from_utf8_lossy(&self.read(tracepoint, "id")?).trim().parse();
        id.map_err(|_| Error::new(Kind::Other, format!("tracefs gives no id for {}:{}", tracepoint.0, tracepoint.1)))
    }

    /// The layout of a tracepoint's raw data.
    pub fn format(&self, tracepoint: &Tracepoint) -> Result<Option<tracing::Format>> {
        Ok(tracing::Format::parse(&tracepoint.0, &String::from_utf8_lossy(&self.read(tracepoint, "format")?)))
    }

    /// What a recording needs so that its tracepoints can be decoded elsewhere.
    pub fn tracing_data<'a>(&self, tracepoints: impl Iterator<Item = &'a Tracepoint>) -> Result<Vec<u8>> {
        Ok(tracing::encode(&tracing::Sources {
            long_size: kernel_arch().map_or(8, |arch| arch.word_size()),
            page_size: page_size() as u32,
            header_page: self.header("header_page"),
            header_event: self.header("header_event"),
            formats: tracepoints.map(|it| Ok((it.0.clone(), self.read(it, "format")?))).collect::<Result<_>>()?,
        }))
    }
}
