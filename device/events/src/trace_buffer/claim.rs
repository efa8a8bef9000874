//! Sets the trace buffer up for one recording, and reads its pages.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

use dp_args::{Clock, note};
use dp_perfdata::{Put, TracePage};
use nix::libc::O_NONBLOCK;

use super::contents::{MARKERS, long_size};
use super::journal::{Journal, TAGS, enable_file, setting, tags_text};
use super::users::is_in_use;
use crate::android::{is_android, property};
use crate::hotplug::present_cpus;
use crate::tracefs::{Tracefs, Tracepoint, forbidden};
use crate::{Error, Result, fail, free_memory, read_clock};

/// For each CPU. That holds over a second of 50,000 markers a second, and the buffer is read several times in one.
const LARGEST_SIZE_KB: u64 = 4000;
const SMALLEST_SIZE_KB: u64 = 500;
const LARGEST_PAGE: usize = 128 << 10;
/// The inode of the first pid namespace. See linux/proc_ns.h.
const FIRST_PID_NAMESPACE: u64 = 0xefff_fffc;
/// From Android 11, a process notices a change of tags by itself.
const FIRST_SDK_THAT_NOTICES: u32 = 30;

/// What a recording wants of the buffer.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub clock: Clock,
    pub tracepoints: Vec<Tracepoint>,
    /// The categories of atrace to turn on.
    pub tags: u64,
    /// The app whose own sections are to be turned on.
    pub app: Option<String>,
}

impl Request {
    fn trace_clock(&self) -> Result<&'static str> {
        Ok(match self.clock {
            Clock::Monotonic => "mono",
            Clock::MonotonicRaw => "mono_raw",
            Clock::Boottime => "boot",
            Clock::Realtime => fail!(Usage, "the kernel's trace buffer has no realtime clock; choose another with -k"),
        })
    }

    fn enable_files(&self) -> impl Iterator<Item = String> {
        let switchable = self.tracepoints.iter().filter(|(system, _)| system != MARKERS.0);
        switchable.map(|(system, name)| enable_file(system, name))
    }
}

/// The buffer, set up as a [`Request`] has it.
#[derive(Debug)]
pub(super) struct Claim {
    clock: Clock,
    /// Each with its CPU. Empty once someone else has taken the buffer over.
    pipes: Vec<(u32, File)>,
    page: Vec<u8>,
    journal: Journal,
}

fn turn_on_sections(request: &Request, root: &Path, journal: &mut Journal) -> Result<()> {
    if request.tags == 0 || !is_android() {
        return Ok(());
    }
    let old = |name| setting(root, name).unwrap_or_default();
    if let Some(app) = &request.app {
        let count: u32 = old("debug.atrace.app_number").parse().unwrap_or(0);
        journal.set(&format!("debug.atrace.app_{count}"), app)?;
        journal.set(&format!("debug.atrace.app_{}", count + 1), &format!("{app}:*"))?;
        journal.set("debug.atrace.app_number", &(count + 2).to_string())?;
    }
    let old_tags = old(TAGS);
    let old_tags = old_tags.strip_prefix("0x").map_or_else(|| old_tags.parse(), |hex| u64::from_str_radix(hex, 16));
    journal.set(TAGS, &tags_text(old_tags.unwrap_or(0) | request.tags))?;
    if property("ro.build.version.sdk")
        .and_then(|sdk| sdk.parse().ok())
        .is_some_and(|sdk: u32| sdk < FIRST_SDK_THAT_NOTICES)
    {
        note!("warning: before Android 11, only processes that start from now on write these sections");
    }
    Ok(())
}

impl Claim {
    pub fn check(request: &Request) -> Result<()> {
        request.trace_clock()?;
        let root = Tracefs::find()?.root;
        for file in request.enable_files().chain(["tracing_on".into()]) {
            let path = root.join(file);
            File::options().write(true).open(&path).map_err(|_| forbidden(&path.to_string_lossy()))?;
        }
        if fs::metadata("/proc/self/ns/pid").is_ok_and(|namespace| namespace.ino() != FIRST_PID_NAMESPACE) {
            fail!(Unsupported, "the kernel's trace buffer has the ids of threads as they are outside this container");
        }
        Journal::settle(&root)?;
        if is_in_use(&root) {
            fail!(
                Other,
                "Perfetto, atrace or another tracer is using the kernel's trace buffer; stop that or, if it has died, \
                 run `echo 0 >{0}/tracing_on; echo >{0}/trace`",
                root.display()
            );
        }
        Ok(())
    }

    pub fn take(request: &Request) -> Result<Self> {
        Self::check(request)?;
        let root = Tracefs::find()?.root;
        let cpus = present_cpus();
        let mut journal = Journal::begin(&root)?;
        let size = (free_memory() / 32 / 1024 / cpus.len().max(1) as u64).clamp(SMALLEST_SIZE_KB, LARGEST_SIZE_KB);
        journal.set("trace_clock", request.trace_clock()?)?;
        journal.set("buffer_size_kb", &size.to_string())?;
        // Without it, the kernel drops new events from a full buffer, and no page tells of that.
        journal.set("options/overwrite", "1")?;
        request.enable_files().try_for_each(|file| journal.set(&file, "1"))?;
        let mut pipes = Vec::new();
        for cpu in cpus {
            let path = root.join(format!("per_cpu/cpu{cpu}/trace_pipe_raw"));
            let pipe = File::options().read(true).custom_flags(O_NONBLOCK).open(&path);
            pipes.push((cpu, pipe.map_err(|error| Error::cannot(&format!("read {}", path.display()), error))?));
        }
        turn_on_sections(request, &root, &mut journal)?;
        // What an earlier trace has left may be on another clock.
        let _ = File::create(root.join("trace"));
        journal.set("tracing_on", "1")?;
        Ok(Self { clock: request.clock, pipes, page: vec![0; LARGEST_PAGE], journal })
    }

    /// Appends each page to `out`, after its CPU and its length.
    pub fn read(&mut self, out: &mut Vec<u8>) {
        if !self.pipes.is_empty() && !self.journal.is_current() {
            note!("warning: another tracer has taken the kernel's trace buffer, so nothing more is recorded from that");
            self.pipes.clear();
            // A page with no events, which says that some were lost.
            let page = [&u64::MAX.to_le_bytes()[..], &(1u64 << 31).to_le_bytes()].concat();
            out.put_u32(0);
            out.put_counted(&page);
        }
        let now = read_clock(self.clock);
        for (cpu, pipe) in &mut self.pipes {
            while let Ok(length) = pipe.read(&mut self.page)
                && let Some(page) = TracePage::parse(&self.page[..length], long_size())
            {
                out.put_u32(*cpu);
                out.put_counted(&self.page[..page.size]);
                // A busy CPU always has more.
                if page.time > now {
                    break;
                }
            }
        }
    }
}
