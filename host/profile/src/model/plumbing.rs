//! The code that carries binder calls and a Looper's messages.

const BINDER_LIBRARIES: [&str; 4] = ["libbinder.so", "libbinder_ndk.so", "libhwbinder.so", "libhidlbase.so"];
/// Parts of the names of the interfaces that those libraries hold themselves.
const BUILT_IN_INTERFACES: [&str; 2] = ["ServiceManager", "PermissionController"];
/// Parts of names in libutils.
const OF_UTILS: [&str; 4] = ["Looper", "_threadLoop", "thread_data_t", "libutil_thread_trampoline"];
const OF_JNI: [&str; 5] = [
    "android_os_BinderProxy_transact",
    "JavaBBinder",
    "android_os_MessageQueue_native",
    "NativeMessageQueue",
    "javaThreadShell",
];
const JAVA_PREFIXES: [&str; 6] = [
    "android.os.BinderProxy.transact",
    "android.os.Binder.execTransact",
    "android.os.MessageQueue.",
    "android.os.Looper.loop",
    "android.os.Handler.dispatchMessage",
    "android.os.Handler.handleCallback",
];

/// `name` may be mangled.
pub(super) fn is_plumbing(file: &str, name: &str) -> bool {
    let has_any = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    match file {
        "libutils.so" => has_any(&OF_UTILS),
        "libandroid_runtime.so" => has_any(&OF_JNI),
        _ if BINDER_LIBRARIES.contains(&file) => !has_any(&BUILT_IN_INTERFACES),
        _ => JAVA_PREFIXES.iter().any(|prefix| name.starts_with(prefix)),
    }
}
