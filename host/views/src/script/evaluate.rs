//! The value of a print format's expression for one payload. `None` means that it cannot be known here.

use dp_perfdata::tracing::{Field, Format, Storage, integer, narrow};

use super::expression::Expression;

/// The kernel function at an address, and the offset into it.
pub type KernelSymbols<'a> = &'a dyn Fn(u64) -> Option<(String, u64)>;

/// What an expression of a print format comes to.
pub enum Value<'a> {
    /// Signed values are extended to 64 bits.
    Number(u64),
    Text(String),
    Bytes(&'a [u8]),
}

impl Value<'_> {
    pub fn number(self) -> Option<u64> {
        if let Self::Number(number) = self { Some(number) } else { None }
    }

    pub fn text(self) -> Option<String> {
        match self {
            Self::Number(_) => None,
            Self::Text(text) => Some(text),
            Self::Bytes(bytes) => Some(String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next()?).into_owned()),
        }
    }
}

fn arithmetic(operator: &str, a: u64, b: u64) -> Option<u64> {
    let order = (a as i64).cmp(&(b as i64));
    Some(match operator {
        "||" => (a != 0 || b != 0).into(),
        "&&" => (a != 0 && b != 0).into(),
        "|" => a | b,
        "^" => a ^ b,
        "&" => a & b,
        "==" => order.is_eq().into(),
        "!=" => order.is_ne().into(),
        "<=" => order.is_le().into(),
        ">=" => order.is_ge().into(),
        "<" => order.is_lt().into(),
        ">" => order.is_gt().into(),
        "<<" => a.checked_shl(b.try_into().ok()?)?,
        ">>" => a.checked_shr(b.try_into().ok()?)?,
        "+" => a.wrapping_add(b),
        "-" => a.wrapping_sub(b),
        "*" => a.wrapping_mul(b),
        "/" => (a as i64).checked_div(b as i64)? as u64,
        _ => (a as i64).checked_rem(b as i64)? as u64,
    })
}

/// One sample of a tracepoint, in which expressions are evaluated.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub format: &'a Format,
    pub payload: &'a [u8],
}

impl<'a> Scope<'a> {
    pub fn long_size(&self) -> usize {
        let is_long = |field: &&Field| ["long", "unsigned long", "size_t"].contains(&field.c_type.as_str());
        let is_word =
            |field: &&Field| field.storage == Storage::Scalar && (is_long(field) || field.c_type.contains('*'));
        if self.format.fields.iter().find(is_word).is_some_and(|field| field.size == 4) { 4 } else { 8 }
    }

    fn field(&self, field: &Field) -> Option<Value<'a>> {
        match field.number(self.payload) {
            Some(number) => Some(Value::Number(number)),
            None => field.bytes(self.payload).map(Value::Bytes),
        }
    }

    /// The size and signedness of an integer type.
    fn integer_type(&self, name: &str) -> Option<(usize, bool)> {
        let bare = name.trim_start_matches("__").trim_start_matches("unsigned").trim();
        let size = match bare {
            "char" | "u8" | "s8" => 1,
            "short" | "u16" | "s16" => 2,
            "" | "int" | "u32" | "s32" => 4,
            "long" => self.long_size(),
            "long long" | "u64" | "s64" => 8,
            _ => return None,
        };
        Some((size, !name.trim_start_matches("__").starts_with('u')))
    }

    fn number(&self, expression: &Expression) -> Option<u64> {
        self.evaluate(expression)?.number()
    }

    pub fn evaluate(&self, expression: &Expression) -> Option<Value<'a>> {
        Some(match expression {
            Expression::Number(number) => Value::Number(*number),
            Expression::Text(text) => Value::Text(text.clone()),
            Expression::Name(name) => self.field(self.format.field(name)?)?,
            Expression::Cast(name, operand) => match (self.evaluate(operand)?, self.integer_type(name)) {
                (Value::Number(number), Some((size, is_signed))) => Value::Number(narrow(number, size, is_signed)),
                (other, _) => other,
            },
            Expression::Unary(operator, operand) => Value::Number(match (operator, self.number(operand)?) {
                ('-', number) => number.wrapping_neg(),
                ('~', number) => !number,
                ('!', number) => (number == 0).into(),
                (_, number) => number,
            }),
            Expression::Binary("[", both) => {
                let Expression::Name(name) = &both[0] else { return None };
                let field = self.format.field(name)?;
                let index = self.number(&both[1])?.try_into().ok()?;
                let (size, is_signed) = self.integer_type(&field.c_type)?;
                Value::Number(integer(field.bytes(self.payload)?.chunks(size).nth(index)?, is_signed)?)
            }
            Expression::Binary(operator, both) => {
                Value::Number(arithmetic(operator, self.number(&both[0])?, self.number(&both[1])?)?)
            }
            Expression::Choice(parts) => self.evaluate(&parts[if self.number(&parts[0])? != 0 { 1 } else { 2 }])?,
            Expression::Call(name, arguments) => self.call(name.trim_end_matches("_u64"), arguments)?,
        })
    }

    /// The `{value, "name"}` pairs that can be evaluated.
    fn names(&self, pairs: &[Expression]) -> impl Iterator<Item = (u64, String)> {
        pairs.iter().filter_map(|pair| match pair {
            Expression::Call(_, pair) => Some((self.number(pair.first()?)?, self.evaluate(pair.get(1)?)?.text()?)),
            _ => None,
        })
    }

    fn call(&self, name: &str, arguments: &[Expression]) -> Option<Value<'a>> {
        let bytes = |argument| if let Value::Bytes(bytes) = self.evaluate(argument)? { Some(bytes) } else { None };
        Some(match (name, arguments) {
            ("__get_str" | "__get_rel_str" | "__get_dynamic_array", [field]) | ("__builtin_expect", [field, _]) => {
                self.evaluate(field)?
            }
            ("__get_dynamic_array_len", [field]) => Value::Number(bytes(field)?.len() as u64),
            ("__print_symbolic", [value, pairs @ ..]) => {
                let value = self.number(value)?;
                let name = self.names(pairs).find(|&(other, _)| other == value);
                Value::Text(name.map_or_else(|| format!("{value:#x}"), |(_, name)| name))
            }
            ("__print_flags", [value, separator, pairs @ ..]) => {
                let mut left = self.number(value)?;
                let mut set = Vec::new();
                for (mask, name) in self.names(pairs) {
                    if mask != 0 && left & mask == mask {
                        left &= !mask;
                        set.push(name);
                    }
                }
                set.extend((left != 0).then(|| format!("{left:#x}")));
                Value::Text(set.join(&self.evaluate(separator)?.text()?))
            }
            ("__print_hex" | "__print_hex_str", [data, length]) => {
                let shown = bytes(data)?.iter().take(self.number(length)?.try_into().ok()?);
                let separator = if name == "__print_hex" { " " } else { "" };
                Value::Text(shown.map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(separator))
            }
            _ => return None,
        })
    }
}
