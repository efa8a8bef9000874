//! A tracepoint's payload as text, by the kernel's print format. What needs the kernel's own
//! variables is shown as `?`, and the fields behind it follow as `name=value`.

use dp_perfdata::tracing::Format;

use super::evaluate::{KernelSymbols, Scope};
use super::expression::{Expression, parse_list};
use super::printf::printf;

/// Turns one tracepoint's samples into the text that its print format gives.
pub struct Decoder {
    format: Format,
    print: Option<Vec<Expression>>,
}

impl Decoder {
    pub fn new(format: &Format) -> Self {
        Self { format: format.clone(), print: parse_list(&format.print) }
    }

    pub fn decode(&self, payload: &[u8], symbols: KernelSymbols<'_>) -> String {
        let scope = Scope { format: &self.format, payload };
        self.print(scope, symbols).unwrap_or_else(|| self.list_fields(scope, |_| true))
    }

    fn print(&self, scope: Scope<'_>, symbols: KernelSymbols<'_>) -> Option<String> {
        let (Expression::Text(template), arguments) = self.print.as_ref()?.split_first()? else { return None };
        let values: Vec<_> = arguments.iter().map(|argument| scope.evaluate(argument)).collect();
        let (known, unknown): (Vec<_>, Vec<_>) = arguments.iter().zip(&values).partition(|(_, value)| value.is_some());
        let is_hidden = |field: &str| {
            let uses = |(argument, _): &(&Expression, _)| argument.mentions(field);
            unknown.iter().any(uses) && !known.iter().any(uses)
        };
        let hidden = self.list_fields(scope, is_hidden);
        let text = printf(template, values.into_iter(), scope.long_size(), symbols)?;
        Some(if hidden.is_empty() { text } else { format!("{text} [{hidden}]") })
    }

    fn list_fields(&self, scope: Scope<'_>, is_wanted: impl Fn(&str) -> bool) -> String {
        let fields = self.format.fields.iter().filter(|it| !it.name.starts_with("common_") && is_wanted(&it.name));
        let pairs = fields.map(|field| {
            let value = field.display(scope.payload).unwrap_or("?".into());
            format!("{}={value}", field.name)
        });
        pairs.collect::<Vec<_>>().join(" ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decode(print: &str) -> String {
        let text = format!(
            "name: it\nID: 1\nformat:\n\
             \tfield:char comm[4];\toffset:0;\tsize:4;\tsigned:0;\n\
             \tfield:int delta;\toffset:4;\tsize:4;\tsigned:1;\n\
             \tfield:unsigned long state;\toffset:8;\tsize:8;\tsigned:0;\n\
             \tfield:__data_loc char[] path;\toffset:16;\tsize:4;\tsigned:0;\n\nprint fmt: {print}\n"
        );
        let payload = b"sh\0x\xfe\xff\xff\xff\x15\0\0\0\0\0\0\0\x14\0\x03\0/a\0";
        Decoder::new(&Format::parse("test", &text).unwrap()).decode(payload, &|_| Some(("start".into(), 4)))
    }

    #[test]
    fn conversions_follow_c() {
        let print = r#""%-4s|%d|%u|%04lx|%#x|%s|%pS|100%%", REC->comm, REC->delta, REC->delta, REC->state, 255, __get_str(path), (void *)REC->state"#;
        assert_eq!(decode(print), "sh  |-2|4294967294|0015|0xff|/a|start+0x4|100%");
    }

    #[test]
    fn flags_and_conditions_are_evaluated() {
        let print = r#""%s %s %s", REC->state & ((1 << 5) - 1) ? __print_flags(REC->state, "|", { 0x01, "S" }, { (unsigned long)(( gfp_t)4u), "T" }) : "R", __print_symbolic(REC->delta, { -2, "ENOENT" }), REC->delta < 0 ? "-" : "+""#;
        assert_eq!(decode(print), "S|T|0x10 ENOENT -");
    }

    #[test]
    fn what_only_the_kernel_knows_leaves_the_plain_fields() {
        let fields = "comm=sh delta=-2 state=0x15 path=/a";
        assert_eq!(decode(r#""page=%px %d", vmemmap_base + REC->state, REC->delta"#), "page=? -2 [state=0x15]");
        assert_eq!(decode(r#""%d", 1 / 0"#), "?");
        assert_eq!(decode(&format!(r#""%d", {}1"#, "(".repeat(100_000))), fields);
        assert_eq!(decode(&format!(r#""%d", 1{}"#, "+1".repeat(100_000))), fields);
    }
}
