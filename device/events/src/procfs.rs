//! Processes, threads and memory maps, from /proc.

use std::fs;
use std::io::ErrorKind;

use dp_perfdata::record::{Mmap, PROT_EXEC};
use dp_symbols::file_name;

use crate::system::read_line;

fn ids_in(folder: &str) -> Vec<i32> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

pub fn processes() -> Vec<i32> {
    ids_in("/proc")
}

pub fn threads(pid: i32) -> Vec<i32> {
    ids_in(&format!("/proc/{pid}/task"))
}

/// The first number after `key` in /proc/ID/status.
pub fn status_number(id: i32, key: &str) -> Option<i32> {
    let status = read_line(format!("/proc/{id}/status"))?;
    status.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':'))?.split_whitespace().next()?.parse().ok()
}

/// The letter that `ps` shows, such as `R` or `S`.
pub fn state(id: i32) -> Option<char> {
    read_line(format!("/proc/{id}/stat"))?.rsplit_once(") ")?.1.chars().next()
}

/// `family`, then its children and theirs.
pub fn with_descendants(mut family: Vec<i32>) -> Vec<i32> {
    // Without the kernel's own list of children, every process must be asked for its parent.
    let has_lists = fs::exists("/proc/thread-self/children").unwrap_or(false);
    let others = if has_lists { Vec::new() } else { processes() };
    let parents: Vec<_> = others.into_iter().map(|pid| (pid, status_number(pid, "PPid"))).collect();
    let mut next = 0;
    while let Some(&parent) = family.get(next) {
        let mut children: Vec<_> = parents.iter().filter(|(_, it)| *it == Some(parent)).map(|&(pid, _)| pid).collect();
        for list in
            threads(parent).into_iter().filter_map(|tid| read_line(format!("/proc/{parent}/task/{tid}/children")))
        {
            children.extend(list.split(' ').filter_map(|pid| pid.parse::<i32>().ok()));
        }
        children.retain(|child| !family.contains(child));
        family.extend(children);
        next += 1;
    }
    family
}

/// When a task started, which tells it from a later one with its id. `None` once it has exited.
pub fn start_time(id: i32) -> Option<u64> {
    let stat = read_line(format!("/proc/{id}/stat"))?;
    let fields: Vec<_> = stat.rsplit_once(')')?.1.split_whitespace().collect();
    // A main thread that exits before the others is a zombie while its process lives.
    let is_dead = matches!(*fields.first()?, "Z" | "X") && matches!(*fields.get(17)?, "0" | "1");
    fields.get(19).filter(|_| !is_dead)?.parse().ok()
}

/// The address at which a process's main thread started its stack.
pub fn stack_start(pid: i32) -> Option<u64> {
    let stat = read_line(format!("/proc/{pid}/stat"))?;
    stat.rsplit_once(')')?.1.split_whitespace().nth(25)?.parse().ok()
}

/// The kernel's name for a thread: at most 15 bytes.
pub fn comm(tid: i32) -> Option<String> {
    read_line(format!("/proc/{tid}/comm"))
}

/// The first word of the command line, which is an app's whole name. Kernel threads have none.
pub fn program(pid: i32) -> Option<String> {
    let line = fs::read(format!("/proc/{pid}/cmdline")).ok()?;
    Some(dp_perfdata::Cursor(&line).text().into_owned()).filter(|program| !program.is_empty())
}

/// The file that a process runs. An exec sets it before the name, and the command line only after.
pub fn executable(pid: i32) -> Option<String> {
    Some(fs::read_link(format!("/proc/{pid}/exe")).ok()?.to_string_lossy().into_owned())
}

/// The whole name of an app, if `comm` is the tail of it that zygote keeps.
pub fn long_name(pid: i32, comm: &str) -> Option<String> {
    (comm.len() >= 14).then(|| program(pid)).flatten().filter(|name| name.ends_with(comm) && !name.contains('/'))
}

/// Whether a process answers to `name`. `NAME:suffix` does too; a mere prefix does not.
pub fn is_called(pid: i32, name: &str) -> bool {
    let by_program = program(pid).is_some_and(|program| {
        program == name
            || file_name(&program).strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with(':'))
    });
    // Scripts and kernel threads have their name only in comm, which is whole only if it is short.
    by_program || name.len() < 15 && comm(pid).is_some_and(|comm| comm == name)
}

pub fn process_names() -> Vec<String> {
    let name = |pid| program(pid).map(|program| file_name(&program).to_owned()).or_else(|| comm(pid));
    processes().into_iter().filter_map(name).collect()
}

fn parse_map(pid: i32, line: &str) -> Option<Mmap<'static>> {
    let hex = |text: &str| u64::from_str_radix(text, 16).ok();
    let mut fields = line.splitn(6, ' ');
    let (start, end) = fields.next()?.split_once('-')?;
    // Some Android code is execute-only, so `r` says nothing.
    let prot = if fields.next()?.contains('x') { PROT_EXEC | 1 } else { 1 };
    let (start, offset, inode) = (hex(start)?, hex(fields.next()?)?, fields.nth(1)?.parse().ok()?);
    let path = fields.next().map(str::trim_start).filter(|path| !path.is_empty()).unwrap_or("//anon").to_owned().into();
    Some(Mmap { pid, tid: pid, start, length: hex(end)?.checked_sub(start)?, offset, inode, build_id: &[], prot, path })
}

/// The folder that has a process's memory and files. Once its main thread has exited, only the others' do.
pub fn folder_of(pid: i32) -> String {
    let is_gone = |id: i32| fs::read_link(format!("/proc/{id}/root")).is_err_and(|it| it.kind() == ErrorKind::NotFound);
    let live_thread = if is_gone(pid) { threads(pid).into_iter().find(|&tid| !is_gone(tid)) } else { None };
    format!("/proc/{}", live_thread.unwrap_or(pid))
}

pub fn code_maps(pid: i32) -> Vec<Mmap<'static>> {
    let mut maps = all_maps(pid);
    maps.retain(|map| map.prot & PROT_EXEC != 0);
    maps
}

pub fn all_maps(pid: i32) -> Vec<Mmap<'static>> {
    let text = fs::read(format!("{}/maps", folder_of(pid))).unwrap_or_default();
    String::from_utf8_lossy(&text).lines().filter_map(|line| parse_map(pid, line)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_map_keeps_its_whole_path_and_data_is_told_from_code() {
        let map = parse_map(1, "7000-9000 --xp 00056000 fd:01 42      /data/my app/lib.so (deleted)").unwrap();
        assert_eq!(
            (map.length, map.offset, map.inode, &*map.path),
            (0x2000, 0x56000, 42, "/data/my app/lib.so (deleted)")
        );
        assert_eq!(parse_map(1, "7000-9000 rwxp 00000000 00:00 0 ").unwrap().path, "//anon");
        assert_eq!(parse_map(1, "7000-9000 r--p 00000000 fd:01 42 /lib.so").unwrap().prot & PROT_EXEC, 0);
    }
}
