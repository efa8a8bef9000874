#[cfg(all(target_env = "musl", panic = "abort"))]
mod no_backtrace;

use std::process::ExitCode;

/// musl's allocator gives memory back at once, so each round of a recording would map and fault it in again. Each
/// unmapping also interrupts the other CPUs.
#[cfg(target_env = "musl")]
#[global_allocator]
static ALLOCATOR: dlmalloc::GlobalDlmalloc = dlmalloc::GlobalDlmalloc;

#[cfg(target_os = "linux")]
fn main() -> ExitCode {
    let words = std::env::args_os().skip(1).map(|word| word.into_string()).collect::<Result<Vec<_>, _>>();
    ExitCode::from(words.map(|words| droidperf_device::main(&words)).unwrap_or_else(|word| {
        dp_args::note!("error: the argument {word:?} is not UTF-8");
        2
    }))
}

#[cfg(not(target_os = "linux"))]
fn main() -> ExitCode {
    dp_args::note!("error: this is droidperf's device binary, which runs only on Android and Linux");
    ExitCode::FAILURE
}
