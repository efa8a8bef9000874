//! Every instruction by which a call of a function can end. That includes the returns of the functions that it jumps
//! to in a tail call, and of its cold part.

use dp_symbols::ElfAddress;

use super::a64::moves_stack_pointer_unseen;
use super::file::Code;
use super::step::{Flow, Saved, Step};
use super::walk::{Obstacle, Obstruction, Reached};

/// A return instruction or, where the kernel cannot probe that, the one before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Return {
    pub address: ElfAddress,
    /// How far the stack pointer there is below its value at the entry.
    pub pops: u32,
    pub return_address: Saved,
    /// In the function itself. The others also end calls that are not being timed.
    pub is_own: bool,
}

/// A tail call through the PLT.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Import {
    pub jump: ElfAddress,
    pub name: String,
}

/// A jump or a call to the entry of another copy of the function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transfer {
    pub address: ElfAddress,
    pub copy: ElfAddress,
    pub is_call: bool,
}

/// The ways out of one function, as far as they lie in its file.
#[derive(Clone, Debug, Default)]
pub struct Exits {
    pub returns: Vec<Return>,
    pub imports: Vec<Import>,
    pub transfers: Vec<Transfer>,
    /// The jumps back to the first instruction, which make it the head of a loop.
    pub jumps_to_entry: Vec<ElfAddress>,
    /// What hides some other way out, if anything does.
    pub obstruction: Option<Obstruction>,
}

impl Exits {
    /// `copies` are the entries of the function's clones and parts, each of which has exits of its own.
    pub fn find(code: &Code, entry: ElfAddress, copies: &[ElfAddress]) -> Self {
        let is_other_copy = |target: ElfAddress| target != entry && copies.contains(&target);
        let reached = Reached::from(code, entry, &|target| is_other_copy(target) || code.import_at(target).is_some());
        let own = code.function_at(entry);
        let mut exits = Self { obstruction: reached.obstruction, ..Self::default() };
        for (address, step) in reached.iter() {
            let is_own = own.as_ref().is_some_and(|own| own.contains(&address));
            match step.flow {
                Flow::Next | Flow::Indirect | Flow::Stop | Flow::Call(None) => {}
                _ if reached.probeable(address).is_none() => exits.obstruct(Obstacle::Undecodable, address),
                Flow::Return => exits.add_return(address, step, is_own),
                Flow::SignedReturn => exits.add_signed_return(address, &reached, is_own),
                Flow::Jump(target) if target == entry => exits.jumps_to_entry.push(address),
                Flow::Jump(copy) | Flow::Call(Some(copy)) if is_other_copy(copy) => {
                    exits.transfers.push(Transfer { address, copy, is_call: matches!(step.flow, Flow::Call(_)) });
                }
                Flow::Jump(target) => {
                    exits.imports.extend(code.import_at(target).map(|name| Import { jump: address, name }))
                }
                Flow::Call(_) => {}
            }
        }
        exits
    }

    fn obstruct(&mut self, obstacle: Obstacle, address: ElfAddress) {
        self.obstruction.get_or_insert(Obstruction { obstacle, address });
    }

    fn add_return(&mut self, address: ElfAddress, step: &Step, is_own: bool) {
        let return_address = step.epilogue.return_address;
        self.returns.push(Return { address, pops: step.epilogue.pops, return_address, is_own });
    }

    /// The instruction before stands in for it, as far as all ways to the return lead through that.
    fn add_signed_return(&mut self, address: ElfAddress, reached: &Reached, is_own: bool) {
        let before = ElfAddress(address.0.wrapping_sub(4));
        let stand_in =
            reached.probeable(before).filter(|step| step.flow == Flow::Next && !moves_stack_pointer_unseen(step));
        if let Some(step) = stand_in {
            self.add_return(before, step, is_own);
        }
        if stand_in.is_none() || reached.is_join(address) {
            self.obstruct(Obstacle::SignedReturn, address);
        }
    }
}
