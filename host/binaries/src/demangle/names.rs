//! The names of functions, types and variables.

use std::rc::Rc;

use super::parser::{MAX_DEPTH, Parser};
use super::tree::{Node, Tree, last_part, text};
use super::vocabulary::{NAMES_IN_STD, OPERATORS};

/// The name of a function, type or variable.
pub(super) struct Name {
    pub tree: Tree,
    /// Of a member function, such as ` const`.
    qualifiers: String,
    /// It is a constructor, a destructor or a conversion.
    has_no_result: bool,
}

impl Name {
    fn plain(tree: Tree) -> Self {
        Self { tree, qualifiers: String::new(), has_no_result: false }
    }
}

impl Parser<'_> {
    pub(super) fn encoding(&mut self) -> Option<Tree> {
        if self.eat("Thn") {
            self.index(10)?;
            return Some(Rc::new(Node::Sequence(vec![text("non-virtual thunk to "), self.nested(Self::encoding)?])));
        }
        let name = self.nested(Self::name)?;
        if self.rest.is_empty() || self.is_at(&["E", ".", "@", "$"]) {
            return Some(name.tree);
        }
        if name.tree.template_arguments().is_some() && !name.has_no_result {
            self.any_type()?;
        }
        let parameters = self.parameters()?;
        Some(Rc::new(Node::Function { name: name.tree, parameters, qualifiers: name.qualifiers }))
    }

    /// With any `requires` clause after them.
    pub(super) fn parameters(&mut self) -> Option<Vec<Tree>> {
        let mut parameters = Vec::new();
        self.eat("v");
        while !self.rest.is_empty() && !self.is_at(&["E", "RE", "OE", "Q", ".", "@", "$"]) {
            parameters.push(self.any_type()?);
        }
        self.constraint()?;
        Some(parameters)
    }

    pub(super) fn constraint(&mut self) -> Option<()> {
        if self.eat("Q") { self.expression() } else { Some(()) }
    }

    pub(super) fn name(&mut self) -> Option<Name> {
        if self.eat("N") {
            return self.qualified_name();
        }
        if self.eat("Z") {
            return self.local_name();
        }
        let mut name = if self.eat("St") {
            Name::plain(Rc::new(Node::Scoped(text("std"), self.unqualified_name(None)?.tree)))
        } else if self.is_at(&["S"]) {
            let template = self.substitution()?;
            return self.with_arguments(template).map(Name::plain);
        } else {
            self.unqualified_name(None)?
        };
        if self.is_at(&["I"]) {
            let template = self.remember(name.tree);
            name.tree = self.with_arguments(template)?;
        }
        Some(name)
    }

    fn local_name(&mut self) -> Option<Name> {
        let function = self.nested(Self::encoding)?;
        self.expect("E")?;
        // Within a default argument.
        if self.eat("d") {
            self.index(10)?;
        }
        let inner = self.nested(Self::name)?;
        // A number tells apart two things of one name in a function.
        if self.eat("__") {
            self.index(10)?;
        } else if let [b'_', b'0'..=b'9', ..] = self.rest.as_bytes() {
            self.rest = &self.rest[2..];
        }
        Some(Name { tree: Rc::new(Node::Scoped(function, inner.tree)), ..inner })
    }

    fn qualified_name(&mut self) -> Option<Name> {
        let _has_explicit_this = self.eat("H");
        let qualifiers = self.qualifiers().concat() + self.eat_word(&[("R", " &"), ("O", " &&")]).unwrap_or("");
        let mut so_far: Option<Tree> = None;
        let mut has_no_result = false;
        for _ in 0..MAX_DEPTH {
            // `M` follows a variable in whose initial value a lambda stands.
            self.eat("M");
            let tree = if self.eat("St") {
                so_far = Some(text("std"));
                continue;
            } else if self.is_at(&["S"]) {
                so_far = Some(self.substitution()?);
                continue;
            } else if self.is_at(&["I"]) {
                self.with_arguments(so_far?)?
            } else if self.is_at(&["T"]) {
                self.template_parameter()?
            } else if self.is_at(&["Dt", "DT"]) {
                self.decltype()?
            } else {
                let part = self.unqualified_name(so_far.as_ref())?;
                has_no_result = part.has_no_result;
                match so_far {
                    Some(scope) => Rc::new(Node::Scoped(scope, part.tree)),
                    None => part.tree,
                }
            };
            if self.eat("E") {
                return Some(Name { tree, qualifiers, has_no_result });
            }
            so_far = Some(self.remember(tree));
        }
        None
    }

    fn unqualified_name(&mut self, scope: Option<&Tree>) -> Option<Name> {
        // The module that it belongs to.
        while self.eat("W") {
            self.eat("P");
            let module = text(self.identifier()?);
            self.remember(module);
        }
        let _is_friend_or_static = self.eat("F") | self.eat("L");
        let has_no_result = self.is_at(&["C", "D", "cv"]);
        let tree = if self.is_at_digit() {
            text(self.identifier()?)
        } else if self.eat("C") {
            self.rest = self.rest.strip_prefix(['1', '2', '3', '4', '5'])?;
            last_part(scope?).clone()
        } else if self.eat("D") {
            self.rest = self.rest.strip_prefix(['0', '1', '2', '4', '5'])?;
            Rc::new(Node::Sequence(vec![text("~"), last_part(scope?).clone()]))
        } else if self.eat("Ut") {
            text(format!("{{unnamed type#{}}}", self.index(10)? + 1))
        } else if self.eat("Ul") {
            self.parameter_declarations()?;
            self.constraint()?;
            let parameters = self.parameters()?;
            self.expect("E")?;
            Rc::new(Node::Lambda { parameters, number: self.index(10)? + 1 })
        } else {
            self.operator_name()?
        };
        while self.eat("B") {
            // Such tags are many and long in libc++, and say nothing of what a function does.
            self.identifier()?;
        }
        Some(Name { has_no_result, ..Name::plain(tree) })
    }

    pub(super) fn operator_name(&mut self) -> Option<Tree> {
        if self.eat("cv") {
            // The arguments that follow a bare parameter are the operator's own.
            let target = if self.is_at(&["T"]) {
                let parameter = self.template_parameter()?;
                self.remember(parameter)
            } else {
                self.any_type()?
            };
            return Some(Rc::new(Node::Sequence(vec![text("operator "), target])));
        }
        if self.eat("li") {
            return Some(text(format!("operator\"\" {}", self.identifier()?)));
        }
        let (_, name, _) = OPERATORS.iter().find(|(code, ..)| self.eat(code))?;
        Some(text(format!("operator{name}")))
    }

    pub(super) fn substitution(&mut self) -> Option<Tree> {
        if let Some(name) = self.eat_word(&NAMES_IN_STD) {
            return Some(Rc::new(Node::Scoped(text("std"), text(name))));
        }
        self.expect("S")?;
        let index = self.index(36)?;
        self.substitutions.get(index).cloned()
    }
}
