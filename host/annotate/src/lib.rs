//! One function's instructions, with their source lines, their samples, and the blame for those.

mod annotation;
mod blame;
mod cost;
mod decode;
mod flow;
mod heat;
mod instruction;
mod lines;
mod operands;
mod skid;
mod source;
mod subject;
mod x86;

pub use annotation::{Annotation, HotLine};
pub use heat::Heat;
pub use instruction::{Flow, Instruction, Syntax};
pub use lines::{Line, SourceLine};
pub use skid::Skid;
pub use source::Sources;
pub use subject::Subject;
