use dp_events::probe::syntax::Definition;
use dp_events::syntax::{Modifiers, parse, split_probe};
use dp_perfdata::TracePage;
use dp_perfdata::tracing::{self, Format};
use dp_sections::{AidlSection, Contention, Ending, Marker, Pairing};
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

/// A page of the kernel's trace buffer, with either size of long.
pub fn page(input: &[u8]) {
    for page in [4, 8].into_iter().filter_map(|long_size| TracePage::parse(input, long_size)) {
        assert!(page.size <= input.len() && page.count() <= input.len());
    }
}

/// Markers, one a line. A line's first byte chooses its thread.
pub fn markers(input: &[u8]) {
    let mut pairing = Pairing::default();
    for (line, time) in input.split(|&byte| byte == b'\n').zip(0..) {
        let Some((&thread, text)) = line.split_first() else { continue };
        let text = String::from_utf8_lossy(text);
        pairing.take(Marker::parse(&text), 1, (thread % 4).into(), (), time);
        if thread == b'x' {
            pairing.leave(1, time);
        }
    }
    pairing.end_all(u64::MAX, Ending::StillOpen);
    for section in &pairing.ended {
        assert!(section.start <= section.end && !pairing.names.name(section.kind).is_empty());
        _ = (Contention::parse(&section.name), AidlSection::parse(&section.name));
    }
}
