//! What /proc says about a thread, without disturbing it.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;

use dp_events::procfs;

/// As much as a sample's largest stack copy.
const STACK_BYTES: u64 = 64 << 10;

/// What a thread is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    /// On a CPU, or waiting for one.
    Running,
    Sleeping,
    Blocked,
}

/// Where a thread entered the kernel.
#[derive(Debug, PartialEq, Eq)]
pub struct UserState {
    pub pc: u64,
    pub stack_pointer: u64,
    pub stack: Vec<u8>,
}

/// A place in the kernel, by name.
#[derive(Debug, PartialEq, Eq)]
pub struct KernelFrame {
    pub function: String,
    pub offset: u64,
}

/// One thread at one moment.
#[derive(Debug)]
pub struct Snapshot {
    pub tid: i32,
    pub activity: Activity,
    /// It takes the right to trace the thread.
    pub user: Option<UserState>,
    /// Innermost first.
    pub kernel: Vec<KernelFrame>,
}

/// A process's memory, for reading its stacks.
pub struct StackMemory {
    file: File,
    /// Of its mappings, in order. The file reads on through a guard page, and into the next thread's stack.
    ends: Vec<u64>,
}

impl StackMemory {
    pub fn open(pid: i32) -> Option<Self> {
        let file = File::open(format!("/proc/{pid}/mem")).ok()?;
        Some(Self { file, ends: procfs::all_maps(pid).iter().map(|map| map.start + map.length).collect() })
    }

    pub fn stack_at(&self, stack_pointer: u64) -> Vec<u8> {
        let end = self.ends.get(self.ends.partition_point(|&end| end <= stack_pointer));
        let mut stack = vec![0; end.map_or(STACK_BYTES, |end| STACK_BYTES.min(end - stack_pointer)) as usize];
        let length = self.file.read_at(&mut stack, stack_pointer).unwrap_or(0);
        stack.truncate(length);
        stack
    }
}

fn hex(text: &str) -> Option<u64> {
    u64::from_str_radix(text.strip_prefix("0x")?, 16).ok()
}

/// `None` for a thread that has exited.
fn activity(stat: &str) -> Option<Activity> {
    match stat.rsplit_once(") ")?.1.as_bytes().first()? {
        b'R' => Some(Activity::Running),
        b'D' => Some(Activity::Blocked),
        b'Z' | b'X' => None,
        _ => Some(Activity::Sleeping),
    }
}

/// The file ends with the stack pointer and the pc, or says `running`.
fn user_state(syscall: &str) -> Option<UserState> {
    let mut words = syscall.split_whitespace().rev();
    let pc = hex(words.next()?)?;
    let stack_pointer = hex(words.next()?)?;
    (pc != 0).then_some(UserState { pc, stack_pointer, stack: Vec::new() })
}

/// From `[<0>] pipe_read+0x24c/0x3f0`, or from the bare name that `wchan` has.
fn kernel_frame(line: &str) -> Option<KernelFrame> {
    let place = line.split_whitespace().find(|word| !word.starts_with('['))?;
    let (function, extent) = place.split_once('+').unwrap_or((place, "0x1"));
    let offset = hex(extent.split('/').next()?)?;
    (!function.starts_with('0')).then(|| KernelFrame { function: function.to_owned(), offset })
}

impl Snapshot {
    pub fn take(pid: i32, tid: i32, memory: Option<&StackMemory>) -> Option<Self> {
        let read = |name: &str| {
            let bytes = fs::read(format!("/proc/{pid}/task/{tid}/{name}")).ok()?;
            Some(String::from_utf8_lossy(&bytes).into_owned())
        };
        let mut snapshot = Self { tid, activity: activity(&read("stat")?)?, user: None, kernel: Vec::new() };
        if snapshot.activity == Activity::Running {
            return Some(snapshot);
        }
        let syscall = read("syscall").unwrap_or_default();
        // It has been woken meanwhile, as its own records will show. Its kernel stack is no longer that of its wait.
        if syscall.starts_with("running") {
            return Some(snapshot);
        }
        snapshot.user = user_state(&syscall);
        if let Some(user) = &mut snapshot.user
            && let Some(memory) = memory
        {
            user.stack = memory.stack_at(user.stack_pointer);
        }
        // Turning names into addresses takes all of kallsyms, which is worth it only where the user's stack
        // does not say what the thread waits for.
        if snapshot.user.is_none() || snapshot.activity == Activity::Blocked {
            let text = read("stack").filter(|stack| !stack.is_empty()).or_else(|| read("wchan")).unwrap_or_default();
            snapshot.kernel = text.lines().filter_map(kernel_frame).collect();
        }
        Some(snapshot)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_file_is_read_in_all_its_forms() {
        assert_eq!(activity("12 (a) R b) D 1 12"), Some(Activity::Blocked));
        assert_eq!(activity("12 (gone) Z 1 12"), None);
        let in_call = user_state("98 0x7f0 0x80 0x2 0x0 0x0 0x0 0x7ffc10 0x41d2a4\n").unwrap();
        assert_eq!([in_call.stack_pointer, in_call.pc], [0x7f_fc10, 0x41_d2a4]);
        assert_eq!(user_state("-1 0x7ffc10 0x41d2a4\n").unwrap().pc, 0x41_d2a4);
        assert_eq!(user_state("running\n"), None);
        assert_eq!(user_state("0 0x0 0x0 0x0 0x0 0x0 0x0 0x0 0x0\n"), None);
        let frame = |function: &str, offset| Some(KernelFrame { function: function.into(), offset });
        assert_eq!(kernel_frame("[<0>] binder_ioctl+0x24c/0x3f0 [binder_linux]"), frame("binder_ioctl", 0x24c));
        assert_eq!(kernel_frame("pipe_read"), frame("pipe_read", 1));
        assert_eq!(kernel_frame("0"), None);
    }
}
