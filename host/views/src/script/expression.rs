//! Parses the C expressions of a tracepoint's `print fmt`.

/// The kernel's longest formats nest about 40 deep.
const MAX_DEPTH: usize = 200;
/// From the loosest binding to the tightest; within a level, longer spellings first.
const OPERATORS: [&[&str]; 10] = [
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<=", ">=", "<", ">"],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];

/// A C expression in a tracepoint's print format.
#[derive(Debug)]
pub enum Expression {
    Number(u64),
    Text(String),
    /// `REC->name`, or a bare name.
    Name(String),
    Cast(String, Box<Self>),
    Unary(char, Box<Self>),
    /// Indexing is the operator `[`.
    Binary(&'static str, Box<[Self; 2]>),
    Choice(Box<[Self; 3]>),
    /// A list in braces is a call with no name.
    Call(String, Vec<Self>),
}

impl Expression {
    pub fn mentions(&self, name: &str) -> bool {
        let parts: &[Self] = match self {
            Self::Number(_) | Self::Text(_) => &[],
            Self::Name(own) => return own == name,
            Self::Cast(_, operand) | Self::Unary(_, operand) => std::slice::from_ref(operand),
            Self::Binary(_, parts) => &parts[..],
            Self::Choice(parts) => &parts[..],
            Self::Call(_, parts) => parts,
        };
        parts.iter().any(|part| part.mentions(name))
    }
}

struct Parser<'a>(&'a str);

pub fn parse_list(text: &str) -> Option<Vec<Expression>> {
    let mut parser = Parser(text);
    let list = parser.list("", 0)?;
    parser.0.trim().is_empty().then_some(list)
}

fn is_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

fn number(word: &str) -> Option<u64> {
    let digits = word.trim_end_matches(['u', 'U', 'l', 'L']);
    match digits.strip_prefix("0x").or(digits.strip_prefix("0X")) {
        Some(hex) => u64::from_str_radix(hex, 16).ok(),
        None => u64::from_str_radix(digits, if digits.starts_with('0') { 8 } else { 10 }).ok(),
    }
}

impl<'a> Parser<'a> {
    fn eat(&mut self, token: &str) -> bool {
        self.0.trim_start().strip_prefix(token).map(|rest| self.0 = rest).is_some()
    }

    fn expect(&mut self, token: &str) -> Option<()> {
        self.eat(token).then_some(())
    }

    fn word(&mut self) -> Option<&'a str> {
        let text = self.0.trim_start();
        let (word, rest) = text.split_at(text.find(|it| !is_word(it)).unwrap_or(text.len()));
        self.0 = rest;
        Some(word).filter(|word| !word.is_empty())
    }

    fn list(&mut self, closer: &str, depth: usize) -> Option<Vec<Expression>> {
        let mut items = Vec::new();
        while closer.is_empty() || !self.eat(closer) {
            items.push(self.choice(depth + 1)?);
            if !self.eat(",") {
                return self.expect(closer).map(|()| items);
            }
        }
        Some(items)
    }

    fn choice(&mut self, depth: usize) -> Option<Expression> {
        let condition = self.binary(0, depth)?;
        if !self.eat("?") {
            return Some(condition);
        }
        let chosen = self.choice(depth + 1)?;
        self.expect(":")?;
        Some(Expression::Choice(Box::new([condition, chosen, self.choice(depth + 1)?])))
    }

    /// The longest operator that comes next, and its level.
    fn operator(&self) -> Option<(&'static str, usize)> {
        let all = OPERATORS.iter().enumerate().flat_map(|(level, names)| names.iter().map(move |&name| (name, level)));
        all.filter(|(name, _)| self.0.trim_start().starts_with(name)).max_by_key(|(name, _)| name.len())
    }

    fn binary(&mut self, least_level: usize, mut depth: usize) -> Option<Expression> {
        let mut left = self.unary(depth)?;
        while let Some((operator, level)) = self.operator().filter(|&(_, level)| level >= least_level) {
            self.expect(operator)?;
            depth += 1;
            left = Expression::Binary(operator, Box::new([left, self.binary(level + 1, depth)?]));
        }
        Some(left)
    }

    /// Types are not known here, so a cast is words in parentheses before an operand.
    fn cast(&mut self) -> Option<String> {
        let inside = self.0.trim_start().strip_prefix('(')?;
        let (name, rest) = inside.split_at(inside.find(|it| !is_word(it) && it != ' ' && it != '*')?);
        let name = name.trim();
        let rest = rest.strip_prefix(')')?.trim_start();
        let is_type = name.starts_with(|it: char| is_word(it) && !it.is_ascii_digit());
        (is_type && rest.starts_with(|it| is_word(it) || "(~!-\"".contains(it))).then(|| {
            self.0 = rest;
            name.to_owned()
        })
    }

    fn unary(&mut self, depth: usize) -> Option<Expression> {
        if depth > MAX_DEPTH {
            return None;
        }
        if let Some(name) = self.cast() {
            return Some(Expression::Cast(name, Box::new(self.unary(depth + 1)?)));
        }
        if let Some(operator) = ["-", "+", "~", "!"].into_iter().find(|operator| self.eat(operator)) {
            return Some(Expression::Unary(operator.chars().next()?, Box::new(self.unary(depth + 1)?)));
        }
        let operand = self.operand(depth)?;
        if !self.eat("[") {
            return Some(operand);
        }
        let index = self.choice(depth + 1)?;
        self.expect("]").map(|()| Expression::Binary("[", Box::new([operand, index])))
    }

    fn operand(&mut self, depth: usize) -> Option<Expression> {
        if self.eat("(") {
            let inner = self.choice(depth + 1)?;
            return self.eat(")").then_some(inner);
        } else if self.eat("{") {
            return Some(Expression::Call(String::new(), self.list("}", depth)?));
        } else if self.eat("'") {
            return Some(Expression::Number(self.quoted('\'')?.chars().next()?.into()));
        } else if self.0.trim_start().starts_with('"') {
            let mut text = String::new();
            while self.eat("\"") {
                text += &self.quoted('"')?;
            }
            return Some(Expression::Text(text));
        }
        match self.word()? {
            word if word.starts_with(|it: char| it.is_ascii_digit()) => number(word).map(Expression::Number),
            "REC" if self.eat("->") => Some(Expression::Name(self.word()?.to_owned())),
            word if self.eat("(") => Some(Expression::Call(word.to_owned(), self.list(")", depth)?)),
            word => Some(Expression::Name(word.to_owned())),
        }
    }

    fn quoted(&mut self, quote: char) -> Option<String> {
        let mut text = String::new();
        let mut characters = self.0.chars();
        loop {
            match characters.next()? {
                '\\' => text.push(characters.next().map(|it| if "nt".contains(it) { ' ' } else { it })?),
                other if other == quote => break,
                other => text.push(other),
            }
        }
        self.0 = characters.as_str();
        Some(text)
    }
}
