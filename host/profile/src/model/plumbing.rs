//! Code that only gets a program from one of its own functions to the next: binder's, a Looper's, and ART's.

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

/// The starts of the standard libraries' names. A Java, C++ or Rust thread waits in them as a C one does in libc.
const STANDARD_LIBRARIES: [&str; 13] = [
    "java.",
    "sun.",
    "jdk.",
    "std::",
    "core::",
    "android::Condition::",
    "android::Mutex::",
    // The C library has these linked or inlined into other programs.
    "_start",
    "__gthread",
    "__libc_",
    "__GI_",
    "__futex_",
    "pthread_",
];
/// Of a static program's own copy of the C library: the calls in which threads wait, and those that start them.
const C_LIBRARY_CALLS: &str = "syscall read write pread64 pwrite64 fsync fdatasync ioctl poll ppoll select epoll_wait \
    epoll_pwait accept accept4 recv recvfrom recvmsg sleep usleep nanosleep clock_nanosleep sem_wait sem_timedwait \
    sem_post wait4 waitpid futex_wait do_futex_wait lll_mutex_lock_optimized start_thread thread_start clone clone3";

/// `name` is demangled. C reserves the names that start with two underscores for its library.
pub(super) fn is_standard(name: &str, is_in_static_program: bool) -> bool {
    let unversioned = name.split('@').next().unwrap_or(name);
    let is_of_c_library = || name.starts_with("__") || C_LIBRARY_CALLS.split(' ').any(|call| call == unversioned);
    STANDARD_LIBRARIES.iter().any(|start| name.starts_with(start)) || is_in_static_program && is_of_c_library()
}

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

/// What a function of ART does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArtRole {
    /// It runs a method's bytecode.
    Interpreter,
    /// It gets from one method to another.
    Glue,
    /// It goes on with an interpreted method in that method's compiled code.
    Replacement,
    /// Monitors, allocation, the collector, class loading, compilation, and the native methods that ART has itself.
    Work,
    /// It has no name.
    Unknown,
}

const OF_INTERPRETER: [&str; 7] =
    ["nterp_", "Nterp", "Mterp", "mterp", "ExecuteSwitchImpl", "_ZN3art11interpreter", "art::interpreter::"];
const OF_GLUE: [&str; 12] = [
    "rampoline",
    "art_quick_invoke",
    "art_quick_to_interpreter",
    "artQuickToInterpreter",
    "artQuickGenericJni",
    "ArtMethod6Invoke",
    "ArtMethod::Invoke",
    "InvokeVirtual",
    "InvokeWith",
    "InvokeMethod",
    "art_quick_imt_conflict",
    "art_quick_proxy_invoke",
];
const OF_REPLACEMENT: [&str; 2] = ["OnStackReplacement", "art_quick_osr_stub"];

impl ArtRole {
    /// `name` may be mangled.
    pub(super) fn of(name: &str) -> Self {
        let has_any = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
        if has_any(&OF_REPLACEMENT) {
            Self::Replacement
        } else if has_any(&OF_INTERPRETER) {
            Self::Interpreter
        } else if has_any(&OF_GLUE) {
            Self::Glue
        } else {
            Self::Work
        }
    }

    /// Its time belongs to the method that it runs.
    pub fn is_plumbing(self) -> bool {
        matches!(self, Self::Interpreter | Self::Glue | Self::Replacement)
    }
}
