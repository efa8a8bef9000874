//! The rules that have been looked up so far.

use std::sync::Arc;

use dp_symbols::{Location, PackedLocation};
use rustc_hash::{FxHashMap, FxHashSet};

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
    by_place: FxHashMap<(PackedLocation, bool), Arc<Rule>>,
    /// Most places have one of a few rules, and those then stay in the CPU's cache.
    distinct: FxHashSet<Arc<Rule>>,
    context: Box<Context>,
}

fn look_up(location: Location, is_return: bool, code: &Code<'_>, context: &mut Context) -> Rule {
    let tables = match code.modules.tables(location.binary) {
        Ok(tables) => tables,
        Err(End::NoRule) => return Rule::Bare,
        // The binary may well have tables and no frame pointer, so a guess would skip frames.
        Err(end) => return Rule::Stop(end),
    };
    match tables.layout.locate(location.position) {
        Some(address) => tables.rule(code.arch, address, address.plus(is_return.into()), context),
        None => Rule::Bare,
    }
}

impl Rules {
    pub fn clear(&mut self) {
        self.by_place.clear();
        self.distinct.clear();
    }

    #[inline]
    pub fn at(&mut self, location: Location, kind: FrameKind, code: &Code<'_>) -> &Rule {
        if self.by_place.len() > MAX_RULES {
            self.clear();
        }
        let is_return = kind == FrameKind::Return;
        self.by_place.entry((PackedLocation::new(location), is_return)).or_insert_with(|| {
            let rule = look_up(location, is_return, code, &mut self.context);
            if let Some(known) = self.distinct.get(&rule) {
                return known.clone();
            }
            let rule = Arc::new(rule);
            self.distinct.insert(rule.clone());
            rule
        })
    }
}
