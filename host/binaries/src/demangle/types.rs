//! Types.

use std::rc::Rc;

use super::parser::Parser;
use super::tree::{Node, Tree, text};
use super::vocabulary::{BUILT_IN_TYPES, MODIFIERS};

impl Parser<'_> {
    pub(super) fn any_type(&mut self) -> Option<Tree> {
        if let Some(name) = self.eat_word(&BUILT_IN_TYPES) {
            return Some(text(name));
        }
        if self.is_at(&["S"]) && !self.is_at(&["St"]) {
            let known = self.substitution()?;
            if !self.is_at(&["I"]) {
                return Some(known);
            }
            let instance = self.with_arguments(known)?;
            return Some(self.remember(instance));
        }
        let new = self.nested(Self::new_type)?;
        Some(self.remember(new))
    }

    fn new_type(&mut self) -> Option<Tree> {
        let qualifiers = self.qualifiers();
        if self.is_at(&["F", "Do"]) {
            return self.function_type(qualifiers.concat());
        }
        if !qualifiers.is_empty() {
            return Some(
                qualifiers.into_iter().fold(self.any_type()?, |inner, word| Rc::new(Node::Modified(inner, word))),
            );
        }
        Some(if let Some(modifier) = self.eat_word(&MODIFIERS) {
            Rc::new(Node::Modified(self.any_type()?, modifier))
        } else if self.eat("A") || self.eat("Dv") {
            let length =
                if self.is_at_digit() || self.is_at(&["_"]) { text(self.digits()) } else { self.shown_expression()? };
            self.expect("_")?;
            Rc::new(Node::Array { element: self.any_type()?, length })
        } else if self.eat("M") {
            Rc::new(Node::MemberPointer { class: self.any_type()?, member: self.any_type()? })
        } else if self.eat("Dp") {
            Rc::new(Node::Expansion(self.any_type()?))
        } else if self.eat("Dk") || self.eat("DK") {
            Rc::new(Node::Sequence(vec![self.name()?.tree, text(" auto")]))
        } else if self.is_at(&["Dt", "DT"]) {
            self.decltype()?
        } else if self.eat("u") {
            let name = text(self.identifier()?);
            self.with_arguments(name)?
        } else if self.is_at(&["T"]) {
            let parameter = self.template_parameter()?;
            if self.is_at(&["I"]) {
                self.remember(parameter.clone());
            }
            self.with_arguments(parameter)?
        } else {
            self.name()?.tree
        })
    }

    fn function_type(&mut self, mut qualifiers: String) -> Option<Tree> {
        let never_throws = self.eat("Do");
        self.expect("F")?;
        let _is_extern_c = self.eat("Y");
        let result = self.any_type()?;
        let parameters = self.parameters()?;
        qualifiers += self.eat_word(&[("R", " &"), ("O", " &&")]).unwrap_or("");
        qualifiers += if never_throws { " noexcept" } else { "" };
        self.expect("E").map(|()| Rc::new(Node::FunctionType { result, parameters, qualifiers }))
    }

    pub(super) fn decltype(&mut self) -> Option<Tree> {
        self.rest = &self.rest[2..];
        self.expression()?;
        self.expect("E").map(|()| text("decltype(...)"))
    }
}
