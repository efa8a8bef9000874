use dp_events::probe::syntax::Definition;
use dp_events::syntax::{Modifiers, parse, split_probe};
use dp_perfdata::tracing::{self, Format};
use dp_symbols::Arch;
use dp_views::script::Decoder;

/// A recording's tracing data or, up to a zero byte, one format file; what follows is a sample of it.
pub fn tracepoint(input: &[u8]) {
    let (text, payload) = input.split_at(input.iter().position(|&byte| byte == 0).unwrap_or(input.len()));
    let payload = [payload, &[1; 128]].concat();
    for format in tracing::parse(input).into_iter().chain(Format::parse("system", &String::from_utf8_lossy(text))) {
        Decoder::new(&format).decode(&payload, &|_| None);
    }
}

/// The value of `-e`, or of `probe --add`.
pub fn syntax(input: &[u8]) {
    let text = &*String::from_utf8_lossy(input);
    _ = (parse(text), Modifiers::parse(text), split_probe(text));
    let Ok(definition) = Definition::parse(text) else { return };
    for arch in [Arch::Arm64, Arch::Arm, Arch::X86_64, Arch::X86] {
        _ = (definition.fetches(arch, true), definition.fetches(arch, false));
    }
}
