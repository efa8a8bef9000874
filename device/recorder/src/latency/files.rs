//! The files in which a timed function, its callers and the functions that it jumps to may lie. Each is read once.

use std::rc::Rc;

use dp_events::probe::{ProbedFile, find_file, mapped_files};
use dp_events::{Result, Targets};
use dp_latency::code::Code;
use dp_symbols::{Bytes, file_name};

/// A program or library, with its instructions.
pub(super) struct CodeFile {
    pub file: ProbedFile,
    pub code: Code,
    _checked_mapping: Option<Bytes>,
}

/// Those that have been needed so far.
pub(super) struct Files {
    /// The running targets, whose maps say which libraries they use.
    pids: Vec<i32>,
    workload: Option<String>,
    opened: Vec<Rc<CodeFile>>,
}

impl CodeFile {
    pub fn new(file: ProbedFile) -> Result<Self> {
        Ok(Self { code: Code::new(file.elf.clone(), file.arch()?), _checked_mapping: file.offer_for_checking(), file })
    }
}

impl Files {
    pub fn new(targets: &Targets) -> Self {
        Self { pids: targets.pids(), workload: targets.workload.first().cloned(), opened: Vec::new() }
    }

    fn open(&mut self, path: &str) -> Result<Rc<CodeFile>> {
        if let Some(known) = self.opened.iter().find(|known| known.file.path == path) {
            return Ok(known.clone());
        }
        let file = Rc::new(CodeFile::new(ProbedFile::open(path)?)?);
        self.opened.push(file.clone());
        Ok(file)
    }

    /// A bare name may also be the workload's, which is not running yet.
    pub fn called(&mut self, name: &str) -> Result<Rc<CodeFile>> {
        let workload = self.workload.as_deref().filter(|program| file_name(program) == name);
        self.open(&find_file(workload.unwrap_or(name), &self.pids)?)
    }

    /// The library that the dynamic linker would load as `name` for `user`.
    pub fn needed_by(&mut self, user: &CodeFile, name: &str) -> Option<Rc<CodeFile>> {
        let folder = user.file.path.rsplit_once('/').map_or("", |(folder, _)| folder);
        let fits = |library: &Rc<CodeFile>| library.code.arch == user.code.arch;
        let beside = self.open(&format!("{folder}/{name}")).ok().filter(fits);
        beside.or_else(|| self.open(&find_file(name, &self.pids).ok()?).ok().filter(fits))
    }

    /// Those of the targets' files whose dynamic symbols have `name`.
    pub fn linking(&mut self, name: &str) -> Vec<Rc<CodeFile>> {
        let workload = self.workload.as_deref().and_then(|program| find_file(program, &[]).ok());
        let mut paths = Vec::from_iter(workload);
        for path in self.pids.iter().flat_map(|&pid| mapped_files(pid)) {
            if !paths.contains(&path) {
                paths.push(path);
            }
        }
        let has_name = |path: &String| {
            let Ok(ProbedFile { elf, .. }) = ProbedFile::open(path) else { return false };
            let names = elf.section(".dynstr").and_then(|section| elf.section_bytes(section)).unwrap_or_default();
            // A name may be stored as the end of a longer one.
            names.split(|&byte| byte == 0).any(|stored| stored.ends_with(name.as_bytes()))
        };
        paths.retain(has_name);
        paths.iter().filter_map(|path| self.open(path).ok()).collect()
    }
}
