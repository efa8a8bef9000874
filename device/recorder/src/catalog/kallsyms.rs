//! The running kernel's addresses and names, from /proc.

use std::fs::File;
use std::io::{BufRead, BufReader};

use dp_events::android::root_remedy;
use dp_events::system::{is_root, with_kernel_addresses};
use dp_events::{Error, Kind, Result};
use dp_perfdata::record::{Mmap, PROT_EXEC};
use dp_symbols::kallsyms::{self, Line};
use dp_symbols::{ElfAddress, KERNEL, RuntimeAddress, SymbolTable};

const KALLSYMS: &str = "/proc/kallsyms";

fn hidden() -> Error {
    let remedy = if is_root() { "set kernel.kptr_restrict to 1" } else { root_remedy() };
    Error::new(Kind::Denied, format!("the kernel hides its symbols' addresses; {remedy}"))
}

/// The address of `_stext`, which is among the first symbols.
pub fn text_start() -> Result<RuntimeAddress> {
    let find = || {
        let mut lines = BufReader::new(File::open(KALLSYMS).ok()?).split(b'\n').map_while(|line| line.ok());
        let line = lines.find(|line| line.ends_with(b" _stext"))?;
        Line::parse(&line).map(|line| line.address).filter(|address| address.0 != 0)
    };
    with_kernel_addresses(find).ok_or_else(hidden)
}

fn kernel_map(path: String, start: u64, length: u64, offset: u64) -> Mmap<'static> {
    Mmap { pid: -1, start, length, offset, prot: PROT_EXEC, path: path.into(), ..Mmap::default() }
}

/// From a line of /proc/modules.
fn module_map(line: &str) -> Option<Mmap<'static>> {
    let [name, size, _, _, _, address, ..] = line.split(' ').collect::<Vec<_>>()[..] else { return None };
    let start = u64::from_str_radix(address.strip_prefix("0x")?, 16).ok().filter(|&start| start != 0)?;
    Some(kernel_map(format!("[{name}]"), start, size.parse().ok()?, 0))
}

/// The maps of the kernel and of its modules.
pub fn maps() -> Vec<Mmap<'static>> {
    let Ok(RuntimeAddress(start)) = text_start() else { return vec![kernel_map(KERNEL.into(), 0, u64::MAX, 0)] };
    let listing = with_kernel_addresses(|| std::fs::read_to_string("/proc/modules")).unwrap_or_default();
    let mut maps = vec![kernel_map(format!("{KERNEL}_stext"), start, u64::MAX - start, start)];
    for module in listing.lines().filter_map(module_map) {
        // From Linux 6.4 a module's size includes data that lies elsewhere, so its map may reach into the
        // next one. In address order, the next one takes its part back.
        let place = 1 + maps[1..].partition_point(|earlier| earlier.start < module.start);
        maps.insert(place, module);
    }
    maps
}

fn table_of(text: &[u8]) -> Result<SymbolTable> {
    match kallsyms::lines(text).next() {
        Some(_) => Ok(kallsyms::table(kallsyms::lines(text))),
        None => Err(hidden()),
    }
}

pub fn whole_table() -> Result<SymbolTable> {
    table_of(&with_kernel_addresses(|| std::fs::read(KALLSYMS)).unwrap_or_default())
}

/// A table that names `addresses` and little else, in far less memory than the whole.
pub fn table_for(addresses: &[ElfAddress]) -> Result<SymbolTable> {
    let mut addresses = addresses.to_vec();
    addresses.sort_unstable();
    let read = || File::open(KALLSYMS).map(|file| kallsyms::excerpt(file, &addresses));
    table_of(&with_kernel_addresses(read).unwrap_or_default())
}
