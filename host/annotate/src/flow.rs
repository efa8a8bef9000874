//! The control-flow graph of one function.

use dp_symbols::ElfAddress;

use crate::instruction::{Flow, Instruction};

/// With more indirect jumps than this, as in an interpreter, nothing says which one led where.
const MAX_INDIRECT_SOURCES: usize = 2;

#[derive(Debug)]
pub(crate) struct Graph {
    /// By instruction: those that can run just before it.
    pub predecessors: Vec<Vec<usize>>,
    /// By instruction: the first of its basic block.
    pub block: Vec<usize>,
}

pub(crate) fn index_at(instructions: &[Instruction], address: ElfAddress) -> Option<usize> {
    let index = instructions.partition_point(|it| it.address <= address).checked_sub(1)?;
    (address < instructions[index].end()).then_some(index)
}

impl Graph {
    pub fn new(instructions: &[Instruction]) -> Self {
        let mut predecessors = vec![Vec::new(); instructions.len()];
        let mut indirect = Vec::new();
        for (index, instruction) in instructions.iter().enumerate() {
            if instruction.falls_through() && instructions.get(index + 1).is_some_and(|next| next.flow != Flow::Data) {
                predecessors[index + 1].push(index);
            }
            match instruction.target {
                _ if instruction.flow != Flow::Jump => {}
                Some(target) => index_at(instructions, target).into_iter().for_each(|to| predecessors[to].push(index)),
                None => indirect.push(index),
            }
        }
        // What nothing else leads to is a case of a jump table, unless it is padding.
        for (sources, instruction) in predecessors.iter_mut().zip(instructions).skip(1) {
            let is_case = instruction.flow != Flow::Data && !instruction.mnemonic.starts_with("nop");
            if sources.is_empty() && is_case && indirect.len() <= MAX_INDIRECT_SOURCES {
                sources.clone_from(&indirect);
            }
        }
        let mut block = Vec::with_capacity(instructions.len());
        for (index, sources) in predecessors.iter().enumerate() {
            let continues = index > 0
                && sources[..] == [index - 1]
                && matches!(instructions[index - 1].flow, Flow::Next | Flow::Call);
            block.push(if continues { block[index - 1] } else { index });
        }
        Self { predecessors, block }
    }
}
