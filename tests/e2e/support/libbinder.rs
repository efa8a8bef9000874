//! The programs of tests/libbinder, in the phone-like guest.

use super::{Guest, wait_until};

const CLIENTS: &str = "ui gallery backup store_user locker notifier";

/// A guest in which servicemanager runs. `aidl` is `traced` or `plain`. Each client is a copy of one program.
pub fn guest_with_programs(aidl: &str) -> Guest {
    let guest = Guest::phone();
    guest.push("$($ROOT/scripts/libbinder)/*");
    guest.there(&format!("mv {aidl}_service demo_service; for name in {CLIENTS}; do ln {aidl}_client $name; done"));
    guest.daemon("./servicemanager");
    guest
}

/// Returns its pid.
pub fn start_service(guest: &Guest, arguments: &str) -> String {
    let pid = guest.daemon(&format!("sh -c 'exec ./demo_service {arguments} >served'"));
    wait_until("the service answers", || guest.start_there("./ui put 1").wait().status == 0);
    pid
}

/// The start and end of each call of a method that a log has, in order. With `pid`, only of those from that process.
pub fn logged(log: &str, method: &str, pid: Option<&str>) -> Vec<[f64; 2]> {
    let lines = log.lines().map(|line| line.split(' ').collect::<Vec<_>>());
    let wanted = lines.filter(|words| words[1] == method && pid.is_none_or(|pid| words[0] == pid));
    wanted.map(|words| [words[2].parse().unwrap(), words[3].parse().unwrap()]).collect()
}
