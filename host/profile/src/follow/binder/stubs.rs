//! Reads a binder method from a stack: from the proxy that a client called, or from what a server's stub called.

use dp_binaries::demangle;
use dp_schedule::StackId;
use dp_symbols::without_parameters;

use crate::model::{Function, FunctionKind, Profile};

/// The classes that a stub uses for its own work, by the start of their names.
const HELPERS: [&str; 13] = [
    "Parcel",
    "BBinder",
    "Binder",
    "Status",
    "String",
    "RefBase",
    "IPCThreadState",
    "ScopedTrace",
    "IInterface",
    "Vector",
    "SharedBuffer",
    "Trace",
    "TextUtils",
];
/// The same for methods, in any class.
const HELPER_METHODS: [&str; 7] = [
    "onTransact",
    "readFromParcel",
    "writeToParcel",
    "createFromParcel",
    "asInterface",
    "asBinder",
    "getInterfaceDescriptor",
];

/// What a stack says of the call that it is part of.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Testimony {
    pub interface: String,
    pub method: String,
}

/// A function's name, cut at its last separator.
struct Member {
    class: String,
    name: String,
}

impl Member {
    /// With dots for `::`.
    fn of(raw_name: &str) -> Option<Self> {
        let whole = without_parameters(&demangle(raw_name)).replace("::", ".");
        let (class, name) = whole.rsplit_once('.')?;
        let is_plain = |it: char| it.is_ascii_alphanumeric() || "_.$".contains(it);
        whole.chars().all(is_plain).then(|| Self { class: class.into(), name: name.into() })
    }

    /// The interface of a generated class, such as `demo.BpWork` with the prefix `Bp`, or `demo.IWork$Stub` with the
    /// suffix `$Stub`.
    fn interface(&self, prefix: &str, suffix: &str) -> Option<String> {
        if let Some(interface) = self.class.strip_suffix(suffix) {
            return Some(interface.replace('$', "."));
        }
        // The NDK's back end puts its classes into one more namespace.
        let (package, class) = self.class.trim_start_matches("aidl.").rsplit_once('.')?;
        let name = class.strip_prefix(prefix).filter(|name| name.starts_with(|it: char| it.is_ascii_uppercase()))?;
        let is_hidl =
            package.rsplit_once(".V").is_some_and(|(_, version)| version.starts_with(|it: char| it.is_ascii_digit()));
        Some(format!("{package}.I{}", if is_hidl { name.trim_start_matches("Hw") } else { name }))
    }

    fn is_helper(&self) -> bool {
        let class = self.class.rsplit('.').next().unwrap_or_default();
        let is_androids = self.class.starts_with("android.");
        self.name == class
            || self.class.starts_with("std.")
            || self.class.starts_with("java.")
            || is_androids && HELPERS.iter().any(|start| class.starts_with(start))
            || HELPER_METHODS.contains(&self.name.as_str())
    }
}

fn functions(profile: &Profile, stack: StackId) -> impl Iterator<Item = &Function> {
    profile.functions_of(stack).filter(|it| !it.in_kernel && it.art.is_none())
}

/// The proxy must come straight after binder's own frames. One further out is that of another call.
pub(super) fn of_client(profile: &Profile, stack: StackId) -> Option<Testimony> {
    let proxy = functions(profile, stack).find(|it| !it.in_c_library && !it.is_plumbing())?;
    let member = Member::of(&proxy.raw_name)?;
    let method = member.name.trim_start_matches("_hidl_").to_owned();
    Some(Testimony { interface: member.interface("Bp", "$Stub$Proxy")?, method })
}

/// The innermost stub is that of the call which is being served.
pub(super) fn of_server(profile: &Profile, stack: StackId) -> Option<Testimony> {
    let mut callee: Option<&Function> = None;
    for function in functions(profile, stack) {
        if function.raw_name.contains("onTransact") && !function.is_plumbing() {
            let stub = Member::of(&function.raw_name)?;
            let interface = stub.interface("Bn", "$Stub")?;
            // Java's stubs of large interfaces have a method of their own for each case.
            if let Some(outlined) = stub.name.strip_prefix("onTransact$") {
                return Some(Testimony { interface, method: outlined.trim_end_matches('$').into() });
            }
            let callee = callee.filter(|it| it.kind == FunctionKind::Symbol && !it.is_plumbing())?;
            let member =
                Member::of(&callee.raw_name).filter(|member| !member.is_helper() && member.class != stub.class)?;
            return Some(Testimony { interface, method: member.name });
        }
        callee = Some(function);
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_proxies_of_each_back_end_name_their_interface() {
        for name in ["_ZN4demo6BpWork5cheapEiPi", "aidl::demo::BpWork::cheap(int, int*)", "demo.IWork$Stub$Proxy.cheap"]
        {
            let member = Member::of(name).unwrap();
            assert_eq!(
                (member.interface("Bp", "$Stub$Proxy").unwrap(), member.name),
                ("demo.IWork".into(), "cheap".into())
            );
        }
        assert_eq!(Member::of("demo::Bpm::count()").unwrap().interface("Bp", "$Stub$Proxy"), None);
    }

    #[test]
    fn what_a_stub_calls_for_itself_is_no_method() {
        let is_helper = |name| Member::of(name).is_none_or(|member| member.is_helper());
        for name in
            ["android::Parcel::readInt32(int*) const", "demo::Key::Key()", "demo.Key$1.createFromParcel", "free"]
        {
            assert!(is_helper(name), "{name}");
        }
        assert!(!is_helper("Work::burn(int, long*)"));
    }
}
