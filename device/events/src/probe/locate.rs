//! Finds the file and the offset of a function to probe.

use std::collections::BTreeSet;
use std::path::Path;

use dp_args::spelling::suggestion;
use dp_symbols::elf::Function;
use dp_symbols::{Arch, Elf, FileOffset, apk, demangle, file_name, kallsyms, without_parameters};

use super::syntax::Definition;
use crate::android::LIBRARY_FOLDERS;
use crate::system::{kernel_arch, names_in};
use crate::{Error, Kind, Result, fail, procfs};

/// One place to put a probe.
#[derive(Clone, Debug)]
pub struct Site {
    /// The file and the offset in it; `None` in the kernel.
    pub in_file: Option<(String, FileOffset)>,
    pub arch: Arch,
}

/// A name without a slash is looked for in the maps of `pids`, then in the system's folders.
pub fn find_file(name: &str, pids: &[i32]) -> Result<String> {
    if name.contains('/') {
        return Ok(
            std::path::absolute(name).map_or_else(|_| name.to_owned(), |path| path.to_string_lossy().into_owned())
        );
    }
    // `libc` and `libc.so` both stand for `libc.so.6`.
    let answers = |path: &String| {
        file_name(path).strip_prefix(name).is_some_and(|rest| {
            rest.is_empty() || rest.starts_with(".so") || name.ends_with(".so") && rest.starts_with('.')
        })
    };
    let mapped = |pid: i32| procfs::code_maps(pid).into_iter().map(|map| map.path.into_owned());
    let multiarch = format!("/lib/{}-linux-gnu", crate::system::identity().machine);
    let folders =
        LIBRARY_FOLDERS.into_iter().chain([".", &multiarch, "/lib/arm-linux-gnueabihf", "/usr/lib64", "/usr/lib"]);
    let installed = folders.flat_map(|folder| names_in(folder).into_iter().map(move |file| format!("{folder}/{file}")));
    let is_elf = |path: &String| apk::open(path).is_ok_and(|(bytes, _)| bytes.starts_with(b"\x7fELF"));
    match pids.iter().flat_map(|&pid| mapped(pid)).chain(installed).filter(answers).find(is_elf) {
        Some(path) => find_file(&path, &[]),
        None => fail!(
            Other,
            "'{name}' is neither in the target's maps nor in the system's library folders; give its whole path"
        ),
    }
}

fn open(path: &str) -> Result<(Elf, FileOffset)> {
    let (bytes, start) = apk::open(path).map_err(|error| Error::cannot(&format!("read {path}"), error))?;
    Ok((Elf::parse(bytes).map_err(|reason| Error::new(Kind::Other, format!("{path} is {reason}")))?, start))
}

/// The functions of a file, demangled, or else of the kernel.
pub fn function_names(file: Option<&str>) -> Result<BTreeSet<String>> {
    let mut names = BTreeSet::new();
    if let Some(path) = file {
        open(path)?.0.for_each_function(|function| {
            _ = names.insert(demangle(&String::from_utf8_lossy(function.name)).into_owned())
        });
    } else {
        let text = std::fs::read("/proc/kallsyms").map_err(|error| Error::cannot("read /proc/kallsyms", error))?;
        let lines =
            text.split(|&byte| byte == b'\n').filter_map(kallsyms::Line::parse).filter(kallsyms::Line::is_function);
        names.extend(lines.map(|line| String::from_utf8_lossy(line.name).into_owned()));
    }
    Ok(names)
}

pub(super) fn no_such_function(function: &str, file: Option<&str>) -> Error {
    let names = function_names(file).unwrap_or_default();
    let near = suggestion(function, names.iter().map(|name| without_parameters(name)));
    Error::new(Kind::Other, format!("{} has no function '{function}'{near}", file.unwrap_or("the kernel")))
}

/// One site for each function of that name: C++ overloads and static functions may be several.
pub fn sites(probe: &Definition, file: Option<&str>) -> Result<Vec<Site>> {
    let Some(kernel) = kernel_arch() else { fail!(Unsupported, "droidperf cannot probe on this architecture") };
    let Some(path) = file else { return Ok(vec![Site { in_file: None, arch: kernel }]) };
    let (elf, start) = open(path)?;
    let Some(arch) = elf.arch.filter(|&arch| arch == kernel || arch == kernel.narrowed()) else {
        fail!(Other, "{path} is for another architecture than this kernel");
    };
    let squeezed = |name: &str| name.replace(' ', "");
    let (wanted, mut found) = (squeezed(&probe.function), Vec::<Function<'_>>::new());
    elf.for_each_function(|function| {
        let stored = String::from_utf8_lossy(function.name);
        let shown = demangle(&stored);
        if stored == probe.function || squeezed(&shown) == wanted || squeezed(without_parameters(&shown)) == wanted {
            found.push(function);
        }
    });
    if found.iter().any(|function| !function.is_superseded) {
        found.retain(|function| !function.is_superseded);
    }
    found.sort_by_key(|function| (function.address, !function.is_indirect));
    found.dedup_by_key(|function| function.address);
    if found.is_empty() {
        return Err(no_such_function(&probe.function, file));
    }
    let holder = path.split(apk::SEPARATOR).next().filter(|holder| Path::new(holder).is_file()).unwrap_or(path);
    let site = |function: &Function<'_>| {
        check(probe, function, path, arch, kernel)?;
        let Some(offset) = elf.layout.offset_of(function.address.plus(probe.offset)).filter(|_| elf.has_code()) else {
            fail!(Other, "{path} does not hold the code of {}; name the file that the process runs", probe.function);
        };
        Ok(Site { in_file: Some((holder.to_owned(), FileOffset(start.0.wrapping_add(offset.0)))), arch })
    };
    found.iter().map(site).collect()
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
