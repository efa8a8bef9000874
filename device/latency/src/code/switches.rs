//! Works out which table a `switch` jumps through, from the instructions on the way to its jump.

use dp_symbols::ElfAddress;

use super::step::{Effect, Flow, Indexed, PC, Step};

/// An array of the places that one jump can lead to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Table {
    pub start: ElfAddress,
    /// Of an entry, in bytes.
    pub width: u8,
    pub entries: Entries,
    /// How many entries the check before the jump lets through. Compilers leave that out where no other value can come.
    pub count: Option<u64>,
}

/// What the entries of a table are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Entries {
    Addresses,
    Distances {
        from: ElfAddress,
        is_signed: bool,
        shift: u8,
    },
    /// Each is itself the instruction to go on with.
    Branches,
}

impl Table {
    /// Where entry number `index` leads. `bytes` are those at the table's start.
    pub fn target(&self, index: u64, bytes: &[u8]) -> Option<ElfAddress> {
        let width = usize::from(self.width);
        let mut entry = [0; 8];
        entry[..width].copy_from_slice(bytes.get(usize::try_from(index).ok()? * width..)?.get(..width)?);
        let entry = u64::from_le_bytes(entry);
        Some(match self.entries {
            Entries::Addresses => ElfAddress(entry),
            Entries::Branches => self.start.plus(index * width as u64),
            Entries::Distances { from, is_signed, shift } => {
                let unused_bits = 64 - 8 * width;
                let signed = ((entry << unused_bits) as i64 >> unused_bits) as u64;
                from.plus(if is_signed || width == 4 { signed } else { entry } << (shift & 63))
            }
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Value {
    Unknown,
    Address(ElfAddress),
    EntryOf(Table),
}

/// What is known of the registers on one path through a function. Not every write to a register is decoded, so
/// a table that comes of it is only a claim, whose entries must still be checked.
#[derive(Clone, Debug)]
pub(super) struct Registers {
    values: [Value; PC as usize + 1],
    /// Position-independent 32-bit x86 code counts from this address, which it may keep in any register.
    implied_base: Option<ElfAddress>,
    compared: Option<u64>,
    count: Option<u64>,
}

impl Registers {
    pub fn new(implied_base: Option<ElfAddress>) -> Self {
        Self { values: [Value::Unknown; _], implied_base, compared: None, count: None }
    }

    fn get(&self, register: u8) -> Value {
        self.values[usize::from(register)]
    }

    fn set(&mut self, register: u8, value: Value) {
        self.values[usize::from(register)] = value;
    }

    fn address_in(&self, value: Value) -> Option<ElfAddress> {
        match value {
            Value::Address(address) => Some(address),
            Value::Unknown => self.implied_base,
            Value::EntryOf(_) => None,
        }
    }

    fn load(&self, entry: Indexed) -> Value {
        let base = match entry.registers {
            [None, None] => Some(ElfAddress(0)),
            registers => registers.into_iter().flatten().find_map(|register| self.address_in(self.get(register))),
        };
        let Some(base) = base else { return Value::Unknown };
        let start = base.plus(entry.displacement as u64);
        Value::EntryOf(Table { start, width: entry.width, entries: Entries::Addresses, count: self.count })
    }

    fn add(&self, left: Value, right: Value, is_signed: bool, shift: u8) -> Value {
        let (table, base) = match (left, right) {
            (base, Value::EntryOf(table)) | (Value::EntryOf(table), base) => (table, self.address_in(base)),
            _ => return Value::Unknown,
        };
        match base {
            Some(from) => Value::EntryOf(Table { entries: Entries::Distances { from, is_signed, shift }, ..table }),
            None => Value::Unknown,
        }
    }

    pub fn apply(&mut self, step: &Step) {
        self.set(PC, Value::Unknown);
        // ARM can make the jump itself depend on the comparison.
        if step.is_conditional && step.flow == Flow::Indirect {
            self.count = self.compared.map(|limit| limit + 1);
        } else if step.is_conditional && step.flow != Flow::Next || matches!(step.flow, Flow::Call(_)) {
            self.count = None;
        }
        match step.effect {
            Effect::None => {}
            Effect::Overwrite(register) => self.set(register, Value::Unknown),
            Effect::Address { to, address } => self.set(to, Value::Address(address)),
            Effect::Move { to, from, plus } => match self.get(from) {
                Value::Address(address) => self.set(to, Value::Address(address.plus(plus as u64))),
                value => self.set(to, if plus == 0 { value } else { Value::Unknown }),
            },
            Effect::Load { to, entry } => self.set(to, self.load(entry)),
            Effect::Add { to, left, right, is_signed, shift } => {
                self.set(to, self.add(self.get(left), self.get(right), is_signed, shift));
            }
            Effect::AddEntry { to, entry } => self.set(to, self.add(self.get(to), self.load(entry), true, 0)),
            Effect::Compare(limit) => self.compared = Some(limit),
            Effect::RangeCheck(more) => self.count = self.compared.map(|limit| limit + more),
            Effect::Branches(start) => {
                self.set(PC, Value::EntryOf(Table { start, width: 4, entries: Entries::Branches, count: self.count }));
            }
        }
        // Any other instruction may be a comparison of two registers.
        if !matches!(step.effect, Effect::Compare(_) | Effect::Move { .. } | Effect::Address { .. }) {
            self.compared = None;
        }
    }

    /// The table that the latest instruction has jumped through.
    pub fn table(&self) -> Option<Table> {
        if let Value::EntryOf(table) = self.get(PC) { Some(table) } else { None }
    }
}
