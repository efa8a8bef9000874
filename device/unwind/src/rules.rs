//! The rules that have been looked up so far.

use dp_symbols::Location;
use rustc_hash::FxHashMap;

use crate::cfi::Context;
use crate::code::Code;
use crate::end::End;
use crate::frame::FrameKind;
use crate::tables::Rule;

/// Bounds the recorder's memory; a full cache starts again.
const MAX_RULES: usize = 1 << 16;

/// A cache of rules, by place in a binary, so that all processes share it.
#[derive(Default)]
pub(crate) struct Rules {
    /// The flag tells a return address from a running instruction.
    known: FxHashMap<(Location, bool), Rule>,
    context: Box<Context>,
}

impl Rules {
    pub fn clear(&mut self) {
        self.known.clear();
    }

    #[inline]
    pub fn at(&mut self, location: Location, kind: FrameKind, code: &Code<'_>) -> &Rule {
        if self.known.len() > MAX_RULES {
            self.clear();
        }
        let is_return = kind == FrameKind::Return;
        self.known.entry((location, is_return)).or_insert_with(|| {
            let tables = match code.modules.tables(location.binary) {
                Ok(tables) => tables,
                Err(End::NoRule) => return Rule::Bare,
                // The binary may well have tables and no frame pointer, so a guess would skip frames.
                Err(end) => return Rule::Stop(end),
            };
            match tables.layout.locate(location.position) {
                Some(address) => tables.rule(code.arch, address, address.plus(is_return.into()), &mut self.context),
                None => Rule::Bare,
            }
        })
    }
}
