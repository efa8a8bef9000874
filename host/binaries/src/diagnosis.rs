//! Why a module lacks its file, names or source lines, each with the remedy.

use dp_symbols::{BinaryKind, PROBE_TRAMPOLINE, SymbolTable, is_jit_cache, perf_map};

use super::files::Outcome;
use super::module::Module;

const UNMAPPED: &str =
    "no known mapping holds these addresses, as during an exec; if records were lost, record with a larger -m";

impl Module {
    fn remedy(&self, wanted: &str) -> String {
        match self.identity.filter(|id| !id.bytes().starts_with(b"no-id")) {
            Some(id) => format!("pass --symfs with {wanted}, build id {id}"),
            None => format!("pass --symfs with {wanted}"),
        }
    }

    fn remedy_for_stripping(&self) -> String {
        match self.files.wanted_debug_file() {
            Some(name) => self.remedy(&format!("an unstripped copy or its debug file {name}")),
            None => self.remedy("an unstripped copy"),
        }
    }

    /// Why there is no file, and the remedy.
    pub fn why_missing(&self) -> String {
        let was_refused =
            self.files.attempts.iter().any(|it| it.was_offered && matches!(it.outcome, Outcome::Refused(_)));
        match self.kind {
            BinaryKind::Kernel if self.files.all().next().is_some() && self.slide.is_none() => {
                "the recording does not say where the kernel was loaded, so vmlinux cannot be used; record as root"
                    .into()
            }
            BinaryKind::Kernel => {
                "the recording holds no kernel code; pass --vmlinux, or record as root on a kernel with /proc/kcore"
                    .into()
            }
            BinaryKind::Unmapped { .. } => UNMAPPED.into(),
            BinaryKind::Jit => {
                "the recording holds no copy of this JIT code: it was freed first, or another recorder made the file"
                    .into()
            }
            BinaryKind::Anonymous { .. } => "the code was generated at run time, and is in no file".into(),
            _ if self.is_java => "it is Java bytecode, and the recording has no lines for it".into(),
            _ if was_refused => format!("the file found is not the one that ran; {}", self.remedy("the right one")),
            _ if self.files.debug.is_some() => {
                format!("only its debug file was found; {}", self.remedy("the file itself"))
            }
            _ if !self.problem.is_empty() => format!("{}; {}", self.problem, self.remedy("a copy")),
            _ => format!("the file was not found; {}", self.remedy("a copy")),
        }
    }

    /// Why some addresses have no name, and the remedy.
    pub fn why_unnamed(&self) -> String {
        let has_symtab = self.files.all().map(|elf| elf.has_symtab()).chain(self.had_symtab).reduce(|a, b| a || b);
        match self.kind {
            _ if self.in_kernel() && !self.problem.is_empty() => self.problem.clone(),
            _ if self.in_kernel() && self.symbol_tables().all(SymbolTable::is_empty) => {
                "the recording has no kernel symbols; pass --vmlinux or --kallsyms".into()
            }
            _ if self.in_kernel() => {
                "no kernel symbol covers these addresses, as with BPF programs and trampolines".into()
            }
            BinaryKind::Unmapped { .. } => UNMAPPED.into(),
            _ if self.name == PROBE_TRAMPOLINE => "the kernel runs probed instructions there; it is their cost".into(),
            BinaryKind::Anonymous { .. } if is_jit_cache(&self.name) => {
                "ART's description of this JIT code was not read; record with droidperf, as root or with --app".into()
            }
            BinaryKind::Anonymous { pid } => {
                format!("code generated at run time; have its JIT write {}", perf_map::file_name(pid))
            }
            BinaryKind::Vdso { .. } if has_symtab.is_some() => "the vdso names only its entry points".into(),
            _ if self.is_java => "the recorder stored no Java method for these addresses".into(),
            _ if self.name.ends_with(".odex") && has_symtab != Some(true) => {
                "it was compiled without debug information; run `setprop debug.generate-debug-info true`, then \
                 `cmd package compile -f -m speed PACKAGE`, and record again"
                    .into()
            }
            _ if !self.problem.is_empty() && self.files.all().next().is_none() => self.why_missing(),
            _ if has_symtab == Some(true) => "its symbols do not cover these addresses".into(),
            _ if !self.problem.is_empty() => {
                format!("{}, and the copy that was found has few names; {}", self.problem, self.remedy_for_stripping())
            }
            _ if has_symtab == Some(false) || !self.stored_names.is_empty() => {
                format!("stripped; {}", self.remedy_for_stripping())
            }
            _ => self.why_missing(),
        }
    }

    /// Why a binary that names a separate debug file has no source lines, and the remedy.
    pub fn why_no_lines(&self) -> Option<String> {
        let name = self.files.wanted_debug_file()?;
        Some(format!("its debug file {name} was not found; {}", self.remedy("it")))
    }
}
