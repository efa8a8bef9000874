//! Asks the kernel which function holds an address. To print all of /proc/kallsyms takes it more CPU than the
//! rest of a short recording does.

use dp_events::bpf::{Code, Memory, Program};
use dp_events::system::is_root;
use dp_symbols::{ElfAddress, SymbolTable, TableBuilder, kallsyms};

const FORMAT: &[u8; 4] = b"%pS\0";
const SNPRINTF: u32 = 165;
const ADDRESS_SIZE: usize = 8;
/// The longest name of a symbol, with its offset, size and module.
const TEXT_SIZE: usize = 640;
/// An address, and then the text that the kernel prints for it.
const EXCHANGE_SIZE: usize = ADDRESS_SIZE + TEXT_SIZE;

/// A function, as the kernel prints one of its addresses: `name+0x1f/0x40 [module]`.
#[derive(Debug, PartialEq, Eq)]
struct Answer<'a> {
    name: &'a str,
    offset: u64,
    size: u64,
}

impl<'a> Answer<'a> {
    /// `None` where the kernel knows no function, and for a mark of a section, which may hide one.
    fn parse(text: &'a [u8]) -> Option<Self> {
        let word = str::from_utf8(text.split(|&byte| byte == 0 || byte == b' ').next()?).ok()?;
        let (name, extent) = word.rsplit_once("+0x")?;
        let (offset, size) = extent.split_once("/0x")?;
        let offset = u64::from_str_radix(offset, 16).ok()?;
        let size = u64::from_str_radix(size, 16).ok()?.min(kallsyms::MAX_FUNCTION_SIZE);
        (offset < size && !kallsyms::is_section_mark(name.as_bytes())).then_some(Self { name, offset, size })
    }
}

/// A BPF program that has the kernel print one address.
#[derive(Debug)]
pub struct KernelLookup {
    program: Program,
    exchange: Memory<EXCHANGE_SIZE>,
}

impl KernelLookup {
    /// `None` before Linux 5.13, and where BPF is denied.
    pub fn load() -> Option<Self> {
        // An app's filter of system calls may kill it for trying. And what /proc hides is left hidden.
        if !is_root() || super::kallsyms::text_start().is_err() {
            return None;
        }
        let format = Memory::constant(FORMAT).ok()?;
        let exchange = Memory::new().ok()?;
        let mut code = Code::default();
        code.point_into(1, &exchange, ADDRESS_SIZE as u32);
        code.set(2, TEXT_SIZE as u32);
        code.point_into(3, &format, 0);
        code.point_into(4, &exchange, 0);
        code.set(5, ADDRESS_SIZE as u32);
        code.call_and_exit(SNPRINTF);
        Some(Self { program: Program::load(&code).ok()?, exchange })
    }

    fn ask<'a>(&self, address: ElfAddress, bytes: &'a mut [u8; EXCHANGE_SIZE]) -> Option<Answer<'a>> {
        bytes[..ADDRESS_SIZE].copy_from_slice(&address.0.to_le_bytes());
        self.exchange.write(bytes).ok()?;
        self.program.run().ok()?;
        self.exchange.read(bytes).ok()?;
        Answer::parse(&bytes[ADDRESS_SIZE..])
    }

    /// The functions that hold any of `addresses`.
    pub fn table_for(&self, addresses: &[ElfAddress]) -> SymbolTable {
        let mut addresses = addresses.to_vec();
        addresses.sort_unstable();
        let mut builder = TableBuilder::default();
        let mut known_until = ElfAddress(0);
        for address in addresses {
            if address >= known_until
                && let Some(answer) = self.ask(address, &mut [0; EXCHANGE_SIZE])
            {
                let start = address.plus(answer.offset.wrapping_neg());
                builder.add(start, answer.size, answer.name.as_bytes(), 0, false);
                known_until = start.plus(answer.size);
            }
        }
        builder.finish(|address| address)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_address_in_a_function_has_an_answer() {
        let expected = Answer { name: "vring_map.isra.0", offset: 0x1f, size: 0x40 };
        assert_eq!(Answer::parse(b"vring_map.isra.0+0x1f/0x40 [virtio_ring]\0"), Some(expected));
        for text in ["", "0xffffffffc0001000\0", "_stext+0x8/0x40\0", "_etext+0x0/0x100\0", "last+0x50000/0x60000\0"] {
            assert_eq!(Answer::parse(text.as_bytes()), None, "{text}");
        }
    }
}
