//! Which frames of a wait's stack get the two lines that it has.

use dp_profile::{Function, FunctionKind};

/// The innermost function that the program's author wrote. Failing that, the nearest to it.
pub(super) fn own<'a>(functions: &[&'a Function]) -> Option<&'a Function> {
    let beyond_libc = || functions.iter().filter(|it| !it.in_kernel && !it.in_c_library && it.art.is_none());
    let outermost_plumbing =
        || beyond_libc().take_while(|it| it.is_plumbing()).find(|it| it.raw_name.contains("joinThreadPool"));
    outermost_plumbing()
        .or_else(|| beyond_libc().find(|it| it.is_own()))
        .or_else(|| beyond_libc().next())
        .or(functions.first())
        .copied()
}

/// Of the C library's frames, and of each run of binder's or a Looper's, only the one that the program called means
/// something to its author.
fn trim<'a>(mut functions: &[&'a Function]) -> Vec<&'a Function> {
    let starts_thread = |it: &Function| it.in_c_library || &*it.raw_name == "_start";
    while let [rest @ .., last] = functions
        && !rest.is_empty()
        && starts_thread(last)
    {
        functions = rest;
    }
    let in_library = functions.iter().take_while(|function| function.in_c_library).count();
    let called = functions[..in_library].iter().rposition(|function| function.kind != FunctionKind::Inlined);
    let mut kept = Vec::new();
    let is_glue = |it: &Function| it.is_plumbing() || it.raw_name.ends_with("jni_trampoline");
    for run in functions[called.unwrap_or(0)..].chunk_by(|a, b| is_glue(a) && is_glue(b)) {
        let is_of_pool = |it: &&&Function| it.raw_name.contains("joinThreadPool");
        let outermost = run.iter().rfind(|it| run.len() == 1 || it.kind != FunctionKind::Inlined).or(run.last());
        kept.extend(run.iter().find(is_of_pool).or(outermost));
    }
    kept
}

/// Innermost first, like `functions`. Of the kernel's part, a wait keeps the function that it sleeps in, and a waker
/// nothing. Under `--follow-binder` and `--critical-path`, each thread's part is trimmed by itself.
pub(super) fn telling<'a>(functions: &[&'a Function], is_of_waker: bool) -> Vec<&'a Function> {
    if functions.iter().all(|function| function.in_kernel) {
        return functions.to_vec();
    }
    let mut kept = Vec::from_iter(functions.first().copied().filter(|function| function.in_kernel && !is_of_waker));
    let in_user_space: Vec<_> = functions.iter().copied().filter(|function| !function.in_kernel).collect();
    for (index, part) in in_user_space.split_inclusive(|it| it.kind == FunctionKind::Marker).enumerate() {
        let marker = part.last().copied().filter(|last| last.kind == FunctionKind::Marker);
        let mut frames = trim(&part[..part.len() - usize::from(marker.is_some())]);
        // The marker says as much as the plumbing on either side of it.
        if index != 0 {
            let client = frames.iter().position(|it| !it.in_c_library && !it.is_plumbing());
            frames.drain(..client.unwrap_or(0));
        }
        if marker.is_some() && frames.len() > 1 {
            frames.pop_if(|it| it.is_plumbing());
        }
        kept.extend(frames.into_iter().chain(marker));
    }
    kept
}
