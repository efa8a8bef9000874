//! Parses a name by the grammar of the Itanium C++ ABI, with the additions that clang and GCC make for C++20.
//!
//! `S_`, `S0_` and so on stand for earlier parts of the name, counted in a fixed way. So even the parts that
//! are never shown must be parsed exactly.

use std::rc::Rc;

use super::tree::{Node, Tree, last_part, text};
use super::vocabulary::{BUILT_IN_TYPES, EXPRESSIONS, MODIFIERS, NAMES_IN_STD, NUMBER_SUFFIXES, OPERATORS, QUALIFIERS};

const MAX_DEPTH: usize = 120;
const MAX_LENGTH: usize = 1 << 14;

/// `mangled` is what follows `_Z`. Also returns what is left over.
pub(super) fn parse(mangled: &str) -> Option<(Tree, &str)> {
    if mangled.len() > MAX_LENGTH {
        return None;
    }
    let mut parser = Parser { rest: mangled, substitutions: Vec::new(), depth: 0 };
    Some((parser.encoding()?, parser.rest))
}

struct Parser<'a> {
    rest: &'a str,
    substitutions: Vec<Tree>,
    depth: usize,
}

/// The name of a function, type or variable.
struct Name {
    tree: Tree,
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

/// Words and numbers.
impl<'a> Parser<'a> {
    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, prefix: &str) -> Option<()> {
        self.eat(prefix).then_some(())
    }

    fn is_at(&self, prefixes: &[&str]) -> bool {
        prefixes.iter().any(|prefix| self.rest.starts_with(prefix))
    }

    fn is_at_digit(&self) -> bool {
        self.rest.starts_with(|first: char| first.is_ascii_digit())
    }

    fn eat_word(&mut self, words: &[(&str, &'static str)]) -> Option<&'static str> {
        words.iter().find(|(code, _)| self.eat(code)).map(|(_, word)| *word)
    }

    fn take_while(&mut self, is_wanted: fn(char) -> bool) -> &'a str {
        let (taken, rest) = self.rest.split_at(self.rest.find(|it| !is_wanted(it)).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    fn digits(&mut self) -> &'a str {
        self.take_while(|it| it.is_ascii_digit())
    }

    /// `_` is 0, `0_` is 1, and so on.
    fn index(&mut self, radix: u32) -> Option<usize> {
        let digits = self.take_while(|it| it.is_ascii_digit() || it.is_ascii_uppercase());
        self.expect("_")?;
        if digits.is_empty() { Some(0) } else { Some(usize::from(u16::from_str_radix(digits, radix).ok()?) + 1) }
    }

    fn identifier(&mut self) -> Option<&'a str> {
        let length = self.digits().parse().ok()?;
        let (identifier, rest) = self.rest.split_at_checked(length)?;
        self.rest = rest;
        Some(if identifier.starts_with("_GLOBAL__N") { "(anonymous namespace)" } else { identifier })
    }

    fn qualifiers(&mut self) -> Vec<&'static str> {
        let mut words: Vec<_> = QUALIFIERS.iter().filter(|(code, _)| self.eat(code)).map(|(_, word)| *word).collect();
        words.reverse();
        words
    }

    fn nested<T>(&mut self, parse: fn(&mut Self) -> Option<T>) -> Option<T> {
        self.depth += 1;
        let parsed = if self.depth < MAX_DEPTH { parse(self) } else { None };
        self.depth -= 1;
        parsed
    }

    fn list_until<T>(&mut self, end: &str, parse: fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut list = Vec::new();
        while !self.eat(end) {
            list.push(self.nested(parse)?);
        }
        Some(list)
    }

    fn remember(&mut self, tree: Tree) -> Tree {
        self.substitutions.push(tree.clone());
        tree
    }
}

/// Names.
impl Parser<'_> {
    fn encoding(&mut self) -> Option<Tree> {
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
    fn parameters(&mut self) -> Option<Vec<Tree>> {
        let mut parameters = Vec::new();
        self.eat("v");
        while !self.rest.is_empty() && !self.is_at(&["E", "RE", "OE", "Q", ".", "@", "$"]) {
            parameters.push(self.any_type()?);
        }
        self.constraint()?;
        Some(parameters)
    }

    fn constraint(&mut self) -> Option<()> {
        if self.eat("Q") { self.expression() } else { Some(()) }
    }

    fn name(&mut self) -> Option<Name> {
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

    fn operator_name(&mut self) -> Option<Tree> {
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

    fn substitution(&mut self) -> Option<Tree> {
        if let Some(name) = self.eat_word(&NAMES_IN_STD) {
            return Some(Rc::new(Node::Scoped(text("std"), text(name))));
        }
        self.expect("S")?;
        let index = self.index(36)?;
        self.substitutions.get(index).cloned()
    }
}

/// Templates.
impl Parser<'_> {
    fn with_arguments(&mut self, template: Tree) -> Option<Tree> {
        if !self.eat("I") {
            return Some(template);
        }
        Some(Rc::new(Node::Template(template, self.list_until("E", Self::argument)?)))
    }

    fn argument(&mut self) -> Option<Tree> {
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

    fn parameter_declarations(&mut self) -> Option<()> {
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

    fn template_parameter(&mut self) -> Option<Tree> {
        self.expect("T")?;
        // Only constraints and lambdas say which of several nested templates they mean.
        if self.eat("L") {
            self.index(10)?;
        }
        Some(Rc::new(Node::Parameter(self.index(10)?)))
    }

    fn literal(&mut self) -> Option<Tree> {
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

/// Types.
impl Parser<'_> {
    fn any_type(&mut self) -> Option<Tree> {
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

    fn decltype(&mut self) -> Option<Tree> {
        self.rest = &self.rest[2..];
        self.expression()?;
        self.expect("E").map(|()| text("decltype(...)"))
    }
}

/// Expressions, which are only skipped.
impl Parser<'_> {
    fn shown_expression(&mut self) -> Option<Tree> {
        if self.is_at(&["T"]) {
            self.template_parameter()
        } else if self.eat("adL") {
            Some(Rc::new(Node::Sequence(vec![text("&"), self.literal()?])))
        } else {
            self.expression().map(|()| text("..."))
        }
    }

    fn expression(&mut self) -> Option<()> {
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
