//! Finds the offset of a function to probe.

use std::sync::Arc;

use dp_args::note;
use dp_args::spelling::suggestion;
use dp_symbols::elf::Function;
use dp_symbols::{
    Arch, Bytes, Elf, ElfAddress, FileOffset, Variant, apk, demangle, kallsyms, original_name, without_parameters,
};

use super::syntax::Definition;
use crate::system::kernel_arch;
use crate::{Error, Kind, Result, fail};

/// One place to put a probe.
#[derive(Clone, Debug)]
pub struct Site {
    /// The file and the offset in it; `None` in the kernel.
    pub in_file: Option<(String, FileOffset)>,
    pub arch: Arch,
}

/// A program or library that probes can go into.
#[derive(Debug)]
pub struct ProbedFile {
    pub path: String,
    pub elf: Arc<Elf>,
    /// Where it starts in its APK, if it lies in one.
    start: FileOffset,
}

impl ProbedFile {
    pub fn open(path: &str) -> Result<Self> {
        let (bytes, start) = apk::open(path).map_err(|error| Error::cannot(&format!("read {path}"), error))?;
        let elf = Elf::parse(bytes).map_err(|reason| Error::new(Kind::Other, format!("{path} is {reason}")))?;
        Ok(Self { path: path.to_owned(), elf: elf.into(), start })
    }

    /// The file that the kernel knows: for a library in an APK, that is the APK.
    fn holder(&self) -> &str {
        match self.path.split_once(apk::SEPARATOR) {
            Some((archive, _)) if self.start.0 != 0 => archive,
            _ => &self.path,
        }
    }

    /// Whether a probe that tracefs lists as `PATH:0xOFFSET ...` is in this file.
    pub fn holds(&self, listed: &str) -> bool {
        let Some(rest) = listed.strip_prefix(self.holder()).and_then(|rest| rest.strip_prefix(":0x")) else {
            return false;
        };
        let digits = rest.split(|it: char| !it.is_ascii_hexdigit()).next().unwrap_or_default();
        let offset = u64::from_str_radix(digits, 16).ok().and_then(|offset| offset.checked_sub(self.start.0));
        offset.is_some_and(|inside| self.start.0 == 0 || inside < self.elf.bytes().len() as u64)
    }

    /// Fails unless this kernel runs such code.
    pub fn arch(&self) -> Result<Arch> {
        let kernel = probing_kernel()?;
        match self.elf.arch {
            Some(arch) if arch == kernel || arch == kernel.narrowed() => Ok(arch),
            _ => fail!(Other, "{} is for another architecture than this kernel", self.path),
        }
    }

    /// The kernel looks at a probed instruction only once a process has a private mapping of it, and where that
    /// comes later, it leaves out in silence what it cannot probe. While this lives, it refuses such a probe at once.
    pub fn offer_for_checking(&self) -> Option<Bytes> {
        // It decodes the instruction for the word size of that process.
        let has_our_word_size = self.elf.arch?.word_size() == size_of::<usize>() as u8;
        has_our_word_size.then(|| Bytes::map_privately(self.holder().as_ref()).ok()).flatten()
    }

    /// Fails unless the kernel can put `probe` in `function`.
    pub fn check(&self, probe: &Definition, function: &Function<'_>) -> Result<()> {
        check(probe, function, &self.path, self.arch()?, probing_kernel()?)
    }

    /// The functions that `probe` names, if the kernel can probe them all: C++ overloads, static functions and a
    /// compiler's copies may be several.
    pub fn functions_for(&self, probe: &Definition) -> Result<Vec<Function<'_>>> {
        self.arch()?;
        let mut found = self.elf.functions_called(&probe.function);
        // With control-flow integrity the plain name is only a jump to this one, which calls within the file skip.
        if found.iter().any(|function| function.name.ends_with(b".cfi")) {
            found.retain(|function| function.name.ends_with(b".cfi"));
        }
        // A clone may take other arguments, and has other instructions. A part is reached after the entry.
        let takes_clones = probe.arguments.is_empty() && probe.offset == 0;
        found.retain(|function| {
            let stored = String::from_utf8_lossy(function.name);
            let variant = original_name(&stored).1;
            let is_taken =
                stored == probe.function || variant <= Variant::Renamed || variant == Variant::Clone && takes_clones;
            if !is_taken {
                note!("warning: some calls of {} may go straight to {stored}; probe that by its name", probe.function);
            }
            is_taken
        });
        if found.is_empty() {
            return Err(no_such_function(&probe.function, Some(&self.path)));
        }
        found.iter().try_for_each(|function| self.check(probe, function))?;
        Ok(found)
    }

    pub fn site(&self, address: ElfAddress) -> Result<Site> {
        match self.elf.layout.offset_of(address) {
            Some(offset) if self.elf.has_code() => {
                let offset = FileOffset(self.start.0.wrapping_add(offset.0));
                Ok(Site { in_file: Some((self.holder().to_owned(), offset)), arch: self.arch()? })
            }
            _ => fail!(Other, "{} does not hold the code; name the file that the process runs", self.path),
        }
    }
}

fn probing_kernel() -> Result<Arch> {
    kernel_arch().ok_or_else(|| Error::new(Kind::Unsupported, "droidperf cannot probe on this architecture"))
}

/// The functions of a file, demangled, or else of the kernel. Sorted.
pub fn function_names(file: Option<&str>) -> Result<Vec<String>> {
    let mut names = Vec::new();
    if let Some(path) = file {
        ProbedFile::open(path)?.elf.for_each_function(|function| {
            names.push(demangle(&String::from_utf8_lossy(function.name)).into_owned());
        });
    } else {
        let text = std::fs::read("/proc/kallsyms").map_err(|error| Error::cannot("read /proc/kallsyms", error))?;
        let lines =
            text.split(|&byte| byte == b'\n').filter_map(kallsyms::Line::parse).filter(kallsyms::Line::is_function);
        names.extend(lines.map(|line| String::from_utf8_lossy(line.name).into_owned()));
    }
    names.sort_unstable();
    names.dedup();
    Ok(names)
}

pub fn no_such_function(function: &str, file: Option<&str>) -> Error {
    let names = function_names(file).unwrap_or_default();
    let near = suggestion(function, names.iter().map(|name| without_parameters(name)));
    Error::new(Kind::Other, format!("{} has no function '{function}'{near}", file.unwrap_or("the kernel")))
}

/// One site for each function of that name in `file`, or the one in the kernel.
pub fn sites(probe: &Definition, file: Option<&str>) -> Result<Vec<Site>> {
    let Some(path) = file else { return Ok(vec![Site { in_file: None, arch: probing_kernel()? }]) };
    let file = ProbedFile::open(path)?;
    file.functions_for(probe)?.iter().map(|function| file.site(function.address.plus(probe.offset))).collect()
}

fn check(probe: &Definition, function: &Function<'_>, path: &str, arch: Arch, kernel: Arch) -> Result<()> {
    let name = &probe.function;
    if function.is_indirect {
        let names = function_names(Some(path))?;
        let variants: Vec<_> =
            names.iter().filter(|other| other.starts_with(&format!("__{name}_"))).map(String::as_str).take(8).collect();
        let remedy = if variants.is_empty() {
            "`record` shows which runs, given the file's symbols".into()
        } else {
            variants.join(", ")
        };
        fail!(
            Unsupported,
            "{name} is an IFUNC: it runs once, at load time, to choose an implementation. Probe that one: {remedy}"
        );
    } else if function.is_thumb {
        fail!(
            Unsupported,
            "{name} is Thumb code, which the kernel cannot probe; build it with -marm, or sample it with `record`"
        );
    } else if arch == Arch::Arm && kernel == Arch::Arm64 {
        fail!(Unsupported, "an arm64 kernel cannot probe 32-bit code such as {path}; sample it with `record`");
    } else if arch == Arch::Arm && probe.is_return {
        fail!(
            Unsupported,
            "a return probe on 32-bit ARM kills the process if the caller is Thumb code; probe the entry, or the \
             return instruction with {name}+OFFSET"
        );
    } else if probe.offset != 0 && probe.offset >= function.size {
        fail!(Usage, "{name}+{} lies outside the function, which has {} bytes", probe.offset, function.size);
    } else if !probe.offset.is_multiple_of(4) && matches!(arch, Arch::Arm | Arch::Arm64) {
        fail!(Usage, "{name}+{} is not the start of an instruction; offsets are multiples of 4", probe.offset);
    }
    Ok(())
}
