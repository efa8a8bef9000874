//! Templates' parameters and arguments.

use std::rc::Rc;

use super::parser::Parser;
use super::tree::{Node, Tree, text};
use super::vocabulary::NUMBER_SUFFIXES;

impl Parser<'_> {
    pub(super) fn with_arguments(&mut self, template: Tree) -> Option<Tree> {
        if !self.eat("I") {
            return Some(template);
        }
        Some(Rc::new(Node::Template(template, self.list_until("E", Self::argument)?)))
    }

    pub(super) fn argument(&mut self) -> Option<Tree> {
        self.parameter_declarations()?;
        let argument = if self.eat("J") {
            Rc::new(Node::Pack(self.list_until("E", Self::argument)?))
        } else if self.eat("X") {
            let value = self.shown_expression()?;
            self.expect("E")?;
            value
        } else if self.eat("L") {
            self.literal()?
        } else {
            self.any_type()?
        };
        self.constraint()?;
        Some(argument)
    }

    pub(super) fn parameter_declarations(&mut self) -> Option<()> {
        loop {
            if self.eat("Tk") {
                self.nested(Self::name)?;
            } else if self.eat("Tn") {
                self.any_type()?;
            } else if self.eat("Tt") {
                self.nested(Self::parameter_declarations)?;
                self.constraint()?;
                self.expect("E")?;
            } else if !self.eat("Ty") && !self.eat("Tp") {
                return Some(());
            }
        }
    }

    pub(super) fn template_parameter(&mut self) -> Option<Tree> {
        self.expect("T")?;
        // Only constraints and lambdas say which of several nested templates they mean.
        if self.eat("L") {
            self.index(10)?;
        }
        Some(Rc::new(Node::Parameter(self.index(10)?)))
    }

    pub(super) fn literal(&mut self) -> Option<Tree> {
        let tree = if self.eat("_Z") {
            self.nested(Self::encoding)?
        } else if let Some(truth) = self.eat_word(&[("b0", "false"), ("b1", "true")]) {
            text(truth)
        } else if let Some(suffix) = self.eat_word(&NUMBER_SUFFIXES) {
            text(self.take_while(|it| it != 'E').replace('n', "-") + suffix)
        } else {
            let kind = self.any_type()?;
            let value = self.take_while(|it| it != 'E').replace('n', "-");
            Rc::new(Node::Sequence(vec![text("("), kind, text(format!("){value}"))]))
        };
        self.expect("E").map(|()| tree)
    }
}
