//! The functions that frames resolve to, each stored once and demangled only when shown.

use std::sync::{Arc, OnceLock};

use dp_art::{DEDUPED, method_name};
use dp_binaries::{Module, ProguardMapping, demangle};
use dp_perfdata::Header;
use dp_perfdata::features::meta;
use dp_symbols::pattern::glob_matches;
use dp_symbols::{
    BinaryId, BinaryKind, BuildId, ElfAddress, Symbol, file_name, has_spelling, is_c_library, is_same_name,
    without_parameters,
};
use dp_unwind::End;
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::detail::Detail;
use super::plumbing::{ArtRole, is_plumbing, is_standard};

/// A stack that holds one of these reaches the start of its thread.
const ENTRY_POINTS: [&str; 20] = [
    "_start",
    "_start_main",
    "main",
    "__libc_init",
    "__libc_start_main",
    "__libc_start_call_main",
    "start_thread",
    "__start_thread",
    "_ZL15__pthread_startPv",
    "__pthread_start(void*)",
    "thread_start",
    "clone",
    "clone3",
    "__clone",
    "__clone3",
    "__bionic_clone",
    "_dl_start",
    "_dl_start_user",
    "__dl__start",
    "runtime.goexit.abi0",
];

/// An index into a profile's functions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FunctionId(pub u32);

impl FunctionId {
    /// The marker that stands for the callers of a stack that ends in this way. `None` for a stack that is whole.
    pub fn of_cut(end: End) -> Option<Self> {
        let mut cuts = End::MARKED.into_iter().filter(|end| !end.is_whole());
        cuts.position(|cut| cut == end).map(|index| Self(index as u32))
    }
}

/// What a name in a stack stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum FunctionKind {
    #[default]
    Symbol,
    Inlined,
    /// All the addresses of one binary that have no name.
    Unnamed,
    /// Stands where the callers of a cut stack would be.
    Cut(End),
    /// Stands for no code, but says something about wall-clock time, such as `[records lost]`.
    Marker,
}

/// How ART ran a Java method.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Tier {
    Interpreted,
    Jit,
    #[strum(to_string = "aot")]
    AheadOfTime,
}

impl Tier {
    /// `None` for code that is not a Java method's.
    fn of(kind: FunctionKind, name: &str, module: &Module) -> Option<Self> {
        let is_compiled_file = module.name.ends_with(".oat") || module.name.ends_with(".odex");
        match kind {
            FunctionKind::Symbol if module.kind == BinaryKind::Jit => Some(Self::Jit),
            FunctionKind::Symbol if module.is_java => Some(Self::Interpreted),
            // Such a file also holds ART's trampolines, which are in no class.
            FunctionKind::Symbol if is_compiled_file && name.contains('.') => Some(Self::AheadOfTime),
            _ => None,
        }
    }
}

/// Code that has one name in reports.
#[derive(Debug, Default)]
pub struct Function {
    pub kind: FunctionKind,
    /// As stored, so perhaps mangled.
    pub raw_name: Arc<str>,
    /// The whole path on the device.
    pub dso: Arc<str>,
    pub binary: BinaryId,
    pub start: ElfAddress,
    pub size: u64,
    pub in_kernel: bool,
    pub in_c_library: bool,
    /// Interpreted or JIT-compiled.
    pub is_java: bool,
    pub tier: Option<Tier>,
    /// `None` for a function that is not ART's.
    pub art: Option<ArtRole>,
    pub(crate) is_entry_point: bool,
    is_in_static_program: bool,
    /// The same number for every function of one dso.
    pub dso_number: u32,
    demangles: bool,
    name: OnceLock<Option<String>>,
    label: OnceLock<Box<str>>,
    is_own: OnceLock<bool>,
}

impl Function {
    pub fn name(&self) -> &str {
        if !self.demangles {
            return &self.raw_name;
        }
        let demangled = self.name.get_or_init(|| {
            let name = demangle(&self.raw_name);
            (*name != *self.raw_name).then(|| name.into())
        });
        demangled.as_deref().unwrap_or(&self.raw_name)
    }

    /// `None` where it is unknown.
    pub fn symbol(&self) -> Option<&str> {
        (self.kind != FunctionKind::Unnamed).then(|| self.name())
    }

    /// A name that says enough where no dso stands beside it.
    pub fn label(&self) -> &str {
        let of_dso = || match &*self.dso {
            dso if dso.starts_with('[') => dso.into(),
            dso => format!("[{}]", file_name(dso)).into(),
        };
        if self.kind == FunctionKind::Unnamed { self.label.get_or_init(of_dso) } else { self.name() }
    }

    /// Its role in ART, given whether its caller is an interpreted method. That frame is made from the interpreter's
    /// own, so it shows the interpreter even where libart is stripped.
    pub fn art_role(&self, follows_bytecode: bool) -> Option<ArtRole> {
        if follows_bytecode && self.art == Some(ArtRole::Unknown) { Some(ArtRole::Interpreter) } else { self.art }
    }

    /// Whether it only carries a binder call or a Looper's message between the kernel and the program's own code.
    pub fn is_plumbing(&self) -> bool {
        is_plumbing(file_name(&self.dso), &self.raw_name)
    }

    /// Whether the program's author wrote it, or a library's that is no part of the system.
    pub fn is_own(&self) -> bool {
        *self.is_own.get_or_init(|| {
            let is_of_system = self.in_kernel || self.in_c_library || self.art.is_some() || self.is_plumbing();
            !is_of_system
                && !matches!(self.kind, FunctionKind::Cut(_) | FunctionKind::Marker)
                && !is_standard(self.name(), self.is_in_static_program)
        })
    }

    /// `pattern` may be mangled or not, with or without parameters, and may hold wildcards.
    pub fn is_called(&self, pattern: &str) -> bool {
        Self::matcher(pattern)(&self.raw_name)
    }

    /// Tells whether a name, as stored, is one that `pattern` stands for.
    pub fn matcher(pattern: &str) -> impl Fn(&str) -> bool {
        // Demangling is slow, and a mangled name holds its last identifier as it is, unless that has a
        // code, like operators and a few in `std`.
        let is_plain = |word: &&str| word.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
        let last = without_parameters(pattern).rsplit("::").next().filter(is_plain);
        let hint = last.filter(|&word| word != "operator" && !pattern.starts_with("std::")).unwrap_or_default();
        let is_spelt = move |name: &str| is_same_name(name, pattern) || glob_matches(pattern, name);
        move |stored| {
            stored == pattern
                || method_name(stored) == pattern
                || stored.contains(hint) && has_spelling(&demangle(stored), is_spelt)
        }
    }

    /// `pattern` is a whole path or a file name, and may hold wildcards.
    pub fn dso_matches(dso: &str, pattern: &str) -> bool {
        [dso, file_name(dso)]
            .iter()
            .any(|name| *name == pattern || !name.starts_with('[') && glob_matches(pattern, name))
    }
}

/// What a binary's name says of all its functions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum DsoRole {
    CLibrary,
    Art,
    Other,
}

impl DsoRole {
    fn of(path: &str) -> Self {
        match file_name(path) {
            "libart.so" | "libartd.so" => Self::Art,
            _ if is_c_library(path) => Self::CLibrary,
            _ => Self::Other,
        }
    }
}

/// What is true of all the functions of one binary.
#[derive(Clone, Copy, Debug)]
struct Dso {
    role: DsoRole,
    /// It is a program with its own copy of the C library. One whose file is missing may be.
    is_static: bool,
}

impl Dso {
    fn of(module: &Module) -> Self {
        let has_loader = module.files.code.as_ref().is_some_and(|elf| elf.section(".interp").is_some());
        let is_static = module.kind == BinaryKind::File && !module.name.contains(".so") && !has_loader;
        Self { role: DsoRole::of(&module.name), is_static }
    }
}

/// What makes two functions the same.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Identity {
    kind: FunctionKind,
    dso_number: u32,
    build_id: Option<BuildId>,
    start: ElfAddress,
    raw_name: Arc<str>,
}

/// Every function of a profile. The first are the markers of cut stacks.
#[derive(Debug, Default)]
pub(crate) struct Functions {
    pub list: Vec<Function>,
    pub has_java: bool,
    ids: FxHashMap<Identity, FunctionId>,
    dsos: IndexMap<Arc<str>, Dso, FxBuildHasher>,
    demangles: bool,
    proguard: Option<Arc<ProguardMapping>>,
    /// The recording's [`meta::SHARED_CODE`].
    shared_code: String,
}

impl Functions {
    pub fn new(detail: &Detail, header: &Header) -> Self {
        let cut = |end| Function {
            kind: FunctionKind::Cut(end),
            raw_name: end.label().into(),
            dso_number: u32::MAX,
            ..Function::default()
        };
        let list = End::MARKED.into_iter().filter(|end| !end.is_whole()).map(cut).collect();
        Self {
            list,
            demangles: detail.demangles,
            proguard: detail.proguard.clone(),
            shared_code: header.meta.get(meta::SHARED_CODE).cloned().unwrap_or_default(),
            ..Self::default()
        }
    }

    /// A Java symbol's name from before R8, or the names of the methods that share it. `None` if it has no other.
    fn better_name(&self, symbol: &str, module: &Module) -> Option<String> {
        let restore = |name: &str| self.proguard.as_ref()?.restore(name);
        if !symbol.contains(DEDUPED) {
            return restore(method_name(symbol));
        }
        let start = format!("{}\t{symbol}\t", module.name);
        let sharers = self.shared_code.lines().find_map(|line| line.strip_prefix(&start))?;
        let names: Vec<_> = sharers.split(" | ").map(|name| restore(name).unwrap_or_else(|| name.into())).collect();
        Some(format!("{DEDUPED} {}", names.join(" | ")))
    }

    pub fn intern(&mut self, kind: FunctionKind, symbol: &Symbol<'_>, binary: BinaryId, module: &Module) -> FunctionId {
        let dso_number = match self.dsos.get_index_of(module.name.as_str()) {
            Some(number) => number,
            None => self.dsos.insert_full(module.name.as_str().into(), Dso::of(module)).0,
        };
        // A JIT compiles one function many times, to many places.
        let moves = module.kind.is_fileless();
        let tier = Tier::of(kind, &symbol.name, module);
        self.has_java |= module.is_java || tier.is_some();
        let restored = tier.and_then(|_| self.better_name(&symbol.name, module));
        let raw_name = Arc::<str>::from(restored.as_deref().unwrap_or(&symbol.name));
        let identity = Identity {
            kind,
            dso_number: dso_number as u32,
            build_id: module.identity,
            start: if moves { ElfAddress(0) } else { symbol.address },
            raw_name: raw_name.clone(),
        };
        *self.ids.entry(identity).or_insert_with(|| {
            let (dso, Dso { role, is_static }) = self.dsos.get_index(dso_number).expect("it was just looked up");
            let entry = module.files.code.as_ref().and_then(|elf| elf.entry);
            let starts_thread = ENTRY_POINTS.contains(&&*raw_name) || entry == Some(symbol.address);
            self.list.push(Function {
                kind,
                binary,
                start: symbol.address,
                size: symbol.size,
                in_kernel: module.in_kernel(),
                in_c_library: *role == DsoRole::CLibrary,
                is_java: module.is_java,
                tier,
                art: match role {
                    DsoRole::Art if kind == FunctionKind::Unnamed => Some(ArtRole::Unknown),
                    DsoRole::Art => Some(ArtRole::of(&raw_name)),
                    _ => raw_name.ends_with("jni_trampoline").then_some(ArtRole::Glue),
                },
                is_entry_point: starts_thread && !module.in_kernel(),
                is_in_static_program: *is_static,
                dso: dso.clone(),
                dso_number: dso_number as u32,
                demangles: self.demangles,
                raw_name,
                ..Function::default()
            });
            FunctionId(self.list.len() as u32 - 1)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_function_answers_to_each_spelling_of_its_name() {
        for (stored, patterns) in [
            ("_ZN3FooclEv", ["Foo::operator()", "Foo::operator()()", "Foo::op*"]),
            ("_ZN3Foo3barEi", ["Foo::bar", "Foo::bar(int)", "_ZN3Foo3barEi"]),
            ("_ZN3Foo3addB5cxx11Eii", ["Foo::add", "Foo::add(int,int)", "Foo::add[abi:cxx11](int, int)"]),
            ("long a.W.leaf(int, long)", ["a.W.leaf", "long a.W.leaf(int, long)", "*.leaf"]),
        ] {
            assert!(patterns.iter().all(|pattern| Function::matcher(pattern)(stored)), "{stored}");
            assert!(!Function::matcher("Foo::baz")(stored));
        }
    }
}
