//! Expressions, nearly all of which are only skipped.

use std::rc::Rc;

use super::parser::Parser;
use super::tree::{Node, Tree, text};
use super::vocabulary::{EXPRESSIONS, OPERATORS};

impl Parser<'_> {
    pub(super) fn shown_expression(&mut self) -> Option<Tree> {
        if self.is_at(&["T"]) {
            self.template_parameter()
        } else if self.eat("adL") {
            Some(Rc::new(Node::Sequence(vec![text("&"), self.literal()?])))
        } else {
            self.expression().map(|()| text("..."))
        }
    }

    pub(super) fn expression(&mut self) -> Option<()> {
        self.nested(Self::skip_expression)
    }

    fn expressions(&mut self, count: usize) -> Option<()> {
        (0..count).try_for_each(|_| self.expression())
    }

    fn skip_expression(&mut self) -> Option<()> {
        if let Some(&(_, types, expressions)) = EXPRESSIONS.iter().find(|(code, ..)| self.eat(code)) {
            (0..types).try_for_each(|_| self.any_type().map(drop))?;
            self.expressions(expressions)
        } else if self.eat("L") {
            self.literal().map(drop)
        } else if self.is_at(&["T"]) {
            let parameter = self.template_parameter()?;
            self.with_arguments(parameter).map(drop)
        } else if self.eat("cl") || self.eat("il") {
            self.list_until("E", Self::expression).map(drop)
        } else if self.eat("tl") {
            self.any_type()?;
            self.list_until("E", Self::expression).map(drop)
        } else if self.eat("cv") {
            self.any_type()?;
            if self.eat("_") { self.list_until("E", Self::expression).map(drop) } else { self.expression() }
        } else if self.eat("nw") || self.eat("na") {
            self.list_until("_", Self::expression)?;
            self.any_type()?;
            self.eat("pi");
            self.list_until("E", Self::expression).map(drop)
        } else if self.eat("sP") || self.eat("u") && self.identifier().is_some() {
            self.list_until("E", Self::argument).map(drop)
        } else if self.eat("rq") || self.eat("rQ") && self.list_until("_", Self::any_type).is_some() {
            self.list_until("E", Self::requirement).map(drop)
        } else if self.eat("f") {
            self.function_parameter_or_fold()
        } else if self.eat("di") {
            self.identifier()?;
            self.expression()
        } else if self.eat("sr") {
            self.dependent_name()
        } else if let Some(&(_, _, operands)) = OPERATORS.iter().find(|(code, ..)| self.eat(code)) {
            self.expressions(operands)
        } else {
            self.simple_name()
        }
    }

    fn function_parameter_or_fold(&mut self) -> Option<()> {
        if matches!(self.rest.as_bytes(), [b'p', ..] | [b'L', b'0'..=b'9', ..]) {
            self.take_while(|it| it != '_');
            return self.expect("_");
        }
        let is_binary = self.is_at(&["L", "R"]);
        self.rest = self.rest.strip_prefix(['L', 'R', 'l', 'r'])?;
        self.operator_name()?;
        self.expressions(1 + usize::from(is_binary))
    }

    fn requirement(&mut self) -> Option<()> {
        if self.eat("T") {
            return self.any_type().map(drop);
        }
        if !self.eat("X") {
            self.expect("Q")?;
            return self.expression();
        }
        self.expression()?;
        let _never_throws = self.eat("N");
        if self.eat("R") { self.name().map(drop) } else { Some(()) }
    }

    /// A name in a scope that depends on a template's parameters.
    fn dependent_name(&mut self) -> Option<()> {
        let has_scopes = self.is_at_digit() || self.eat("N");
        if !self.is_at_digit() {
            self.any_type()?;
        }
        if has_scopes {
            self.list_until("E", Self::simple_name)?;
        }
        self.simple_name()
    }

    fn simple_name(&mut self) -> Option<()> {
        if self.eat("dn") && !self.is_at_digit() {
            return self.any_type().map(drop);
        }
        let name = if self.eat("on") { self.operator_name()? } else { text(self.identifier()?) };
        self.with_arguments(name).map(drop)
    }
}
