//! What the probes add to each timed call, found by timing a call of our own in the same way.

use dp_events::probe::syntax::Definition;
use dp_events::probe::{ProbedFile, Transient, sites, slowdown};
use dp_events::procfs;
use dp_latency::Role;
use dp_latency::code::{Code, Exits};
use dp_symbols::FileOffset;

use super::shape::Shape;

#[cfg(not(target_arch = "arm"))]
#[inline(never)]
extern "C" fn droidperf_specimen(number: u32) -> u32 {
    // Odd enough that the linker folds no other function into it.
    number.wrapping_mul(0x51ed_270b)
}

/// The rest of this binary may be Thumb code, which the kernel cannot probe.
#[cfg(target_arch = "arm")]
#[allow(unsafe_code)]
mod in_arm_mode {
    std::arch::global_asm!(
        ".pushsection .text.droidperf_specimen, \"ax\"",
        ".arm",
        ".p2align 2",
        ".global droidperf_specimen",
        ".type droidperf_specimen, %function",
        "droidperf_specimen:",
        "push {{r4, lr}}",
        "pop {{r4, pc}}",
        ".popsection",
    );

    // SAFETY: the function above returns its argument, and touches nothing else.
    unsafe extern "C" {
        pub safe fn droidperf_specimen(number: u32) -> u32;
    }
}
#[cfg(target_arch = "arm")]
use in_arm_mode::droidperf_specimen;

/// In nanoseconds, for a function of a program or library.
pub(super) fn in_user_space(probes: &mut Transient) -> Option<u64> {
    let specimen: extern "C" fn(u32) -> u32 = std::hint::black_box(droidperf_specimen);
    let address = specimen as usize as u64;
    let maps = procfs::code_maps(std::process::id() as i32);
    let map = maps.iter().find(|map| address.wrapping_sub(map.start) < map.length)?;
    let file = ProbedFile::open("/proc/self/exe").ok()?;
    let entry = file.elf.layout.address_of(FileOffset(address - map.start + map.offset))?;
    let arch = file.arch().ok()?;
    let exit = Exits::find(&Code::new(file.elf.clone(), arch), entry, &[]).returns.first()?.address;
    let sites = [file.site(entry).ok()?, file.site(exit).ok()?];
    let specs = probes.add_at(&Shape::plain(Role::Entry).definition(arch), &sites).ok()?;
    slowdown(&specs, &|| _ = std::hint::black_box(specimen(1)))
}

/// In nanoseconds, for a function of the kernel.
pub(super) fn in_kernel(probes: &mut Transient) -> Option<u64> {
    let mut specs = Vec::new();
    for is_return in [false, true] {
        // `getppid` calls it once.
        let probe = Definition { function: "__task_pid_nr_ns".into(), is_return, ..Definition::default() };
        specs.extend(probes.add_at(&probe, &sites(&probe, None).ok()?).ok()?);
    }
    slowdown(&specs, &|| _ = nix::unistd::getppid())
}
