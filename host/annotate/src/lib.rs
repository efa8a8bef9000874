//! One function's instructions, with their source lines, their samples, and the blame for those.

mod annotation;
mod blame;
mod decode;
mod flow;
mod instruction;
mod operands;
mod source;
mod subject;

pub use annotation::{Annotation, Heat, Line, SourceLine};
pub use blame::Skid;
pub use decode::Syntax;
pub use instruction::{Flow, Instruction};
pub use source::Sources;
pub use subject::Subject;
