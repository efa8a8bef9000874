//! A parsed C++ name. Its parts are shared, because a mangled name refers back to them.

use std::rc::Rc;

pub(super) type Tree = Rc<Node>;

/// A name, a type, or a part of either.
#[derive(Debug)]
pub(super) enum Node {
    Text(String),
    /// Parts that are written one after the other.
    Sequence(Vec<Tree>),
    /// `scope::name`
    Scoped(Tree, Tree),
    Template(Tree, Vec<Tree>),
    /// The argument at this index of the template function that it appears in.
    Parameter(usize),
    /// Several template arguments that stand for one parameter.
    Pack(Vec<Tree>),
    /// A type that is repeated for each member of the pack that it mentions.
    Expansion(Tree),
    /// A type with `*`, `&`, `&&` or a qualifier after it.
    Modified(Tree, &'static str),
    MemberPointer {
        class: Tree,
        member: Tree,
    },
    Array {
        element: Tree,
        length: Tree,
    },
    FunctionType {
        result: Tree,
        parameters: Vec<Tree>,
        qualifiers: String,
    },
    Function {
        name: Tree,
        parameters: Vec<Tree>,
        qualifiers: String,
    },
    Lambda {
        parameters: Vec<Tree>,
        number: usize,
    },
}

pub(super) fn text(text: impl Into<String>) -> Tree {
    Rc::new(Node::Text(text.into()))
}

impl Node {
    /// The arguments of the last part of a name, if that is a template.
    pub fn template_arguments(&self) -> Option<&[Tree]> {
        match self {
            Self::Template(_, arguments) => Some(arguments),
            Self::Scoped(_, name) => name.template_arguments(),
            _ => None,
        }
    }
}

/// The last part of a name without its arguments, which is also the name of a class's constructor.
pub(super) fn last_part(mut name: &Tree) -> &Tree {
    while let Node::Template(inner, _) | Node::Scoped(_, inner) = &**name {
        name = inner;
    }
    name
}
