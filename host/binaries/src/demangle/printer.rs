//! Writes a parsed name out, in the style of cpp_demangle.

use super::tree::{Node, Tree};

const MAX_DEPTH: usize = 150;
/// Substitutions let a short name expand without bound. This limits the bytes written, parts included.
const MAX_WORK: usize = 4 << 20;

pub(super) fn print(tree: &Node) -> Option<String> {
    Printer { arguments: None, pack: None, depth: 0, work: 0 }.plain(tree)
}

/// How far the expansion of a pack has come.
#[derive(Clone, Copy)]
struct PackPosition {
    index: usize,
    /// Known once the pack has been met.
    length: Option<usize>,
}

struct Printer<'a> {
    /// What parameters stand for. In a lambda's signature they stand for `auto`.
    arguments: Option<&'a [Tree]>,
    pack: Option<PackPosition>,
    depth: usize,
    work: usize,
}

impl<'a> Printer<'a> {
    fn plain(&mut self, node: &'a Node) -> Option<String> {
        self.declare(node, "")
    }

    /// Writes a type around a declarator, such as `*`, which goes in the middle of `void (*)(int)`.
    fn declare(&mut self, node: &'a Node, declarator: &str) -> Option<String> {
        self.depth += 1;
        let written = if self.depth < MAX_DEPTH && self.work < MAX_WORK { self.write(node, declarator) } else { None };
        self.depth -= 1;
        self.work += 1 + written.as_ref()?.len();
        written
    }

    fn write(&mut self, node: &'a Node, declarator: &str) -> Option<String> {
        let enclosed = || if declarator.is_empty() { String::new() } else { format!("({})", declarator.trim_start()) };
        let name = match node {
            Node::Parameter(index) => return self.parameter(*index, declarator),
            Node::Modified(inner, modifier) => {
                // A reference to a reference is one reference, and an lvalue one if either is.
                let collapsed = match (*modifier, declarator.strip_prefix("&&").or(declarator.strip_prefix('&'))) {
                    ("&", Some(rest)) => format!("&{rest}"),
                    ("&&", Some(_)) => declarator.to_owned(),
                    _ => format!("{modifier}{declarator}"),
                };
                return self.declare(inner, &collapsed);
            }
            Node::MemberPointer { class, member } => {
                let declarator = format!(" {}::*{declarator}", self.plain(class)?);
                return self.declare(member, &declarator);
            }
            Node::Array { element, length } => {
                return Some(format!("{} {}[{}]", self.plain(element)?, enclosed(), self.plain(length)?));
            }
            Node::FunctionType { result, parameters, qualifiers } => {
                return Some(format!("{} {}({}){qualifiers}", self.plain(result)?, enclosed(), self.list(parameters)?));
            }
            Node::Text(text) => text.clone(),
            Node::Sequence(parts) => parts.iter().map(|part| self.plain(part)).collect::<Option<_>>()?,
            Node::Scoped(scope, name) => format!("{}::{}", self.plain(scope)?, self.plain(name)?),
            Node::Template(name, arguments) => self.template(name, arguments)?,
            Node::Pack(members) => self.list(members)?,
            Node::Expansion(pattern) => self.expand(pattern)?,
            Node::Function { name, parameters, qualifiers } => {
                let written_name = self.function_name(name)?;
                let parameters = self.within(name.template_arguments(), |printer| printer.list(parameters))?;
                format!("{written_name}({parameters}){qualifiers}")
            }
            Node::Lambda { parameters, number } => {
                format!("{{lambda({})#{number}}}", self.within(None, |printer| printer.list(parameters))?)
            }
        };
        Some(name + declarator)
    }

    /// A conversion's name mentions its own arguments.
    fn function_name(&mut self, name: &'a Node) -> Option<String> {
        self.within(name.template_arguments(), |printer| printer.plain(name))
    }

    fn within(
        &mut self,
        arguments: Option<&'a [Tree]>,
        write: impl FnOnce(&mut Self) -> Option<String>,
    ) -> Option<String> {
        let outer_arguments = std::mem::replace(&mut self.arguments, arguments);
        let outer_pack = self.pack.take();
        let written = write(self);
        self.arguments = outer_arguments;
        self.pack = outer_pack;
        written
    }

    fn parameter(&mut self, index: usize, declarator: &str) -> Option<String> {
        let Some(arguments) = self.arguments else { return Some(format!("auto:{}{declarator}", index + 1)) };
        let argument = &**arguments.get(index)?;
        if let (Node::Pack(members), Some(position)) = (argument, &mut self.pack) {
            position.length = Some(members.len());
            let Some(member) = members.get(position.index) else { return Some(String::new()) };
            return self.declare(member, declarator);
        }
        self.declare(argument, declarator)
    }

    fn expand(&mut self, pattern: &'a Node) -> Option<String> {
        let outer = self.pack;
        let mut parts = Vec::new();
        loop {
            self.pack = Some(PackPosition { index: parts.len(), length: None });
            let part = self.plain(pattern)?;
            match self.pack?.length {
                Some(length) if parts.len() < length => parts.push(part),
                Some(_) => break,
                None => {
                    parts.push(part + "...");
                    break;
                }
            }
        }
        self.pack = outer;
        Some(parts.join(", "))
    }

    fn template(&mut self, name: &'a Node, arguments: &'a [Tree]) -> Option<String> {
        let name = self.plain(name)?;
        let arguments = self.list(arguments)?;
        let before = if name.ends_with('<') { " " } else { "" };
        let after = if arguments.ends_with('>') { " " } else { "" };
        Some(format!("{name}{before}<{arguments}{after}>"))
    }

    fn list(&mut self, members: &'a [Tree]) -> Option<String> {
        let mut parts = members.iter().map(|member| self.plain(member)).collect::<Option<Vec<_>>>()?;
        parts.retain(|part| !part.is_empty());
        Some(parts.join(", "))
    }
}
