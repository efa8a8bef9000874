//! A function's name as an ELF string table has it.

/// A name without its version. `.symtab` spells that into it, as `f@@NEW` or `f@OLD`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ElfName<'a> {
    pub text: &'a [u8],
    pub has_old_version: bool,
}

impl<'a> ElfName<'a> {
    /// Empty where the table has no whole string at `start`.
    pub fn read(strings: &'a [u8], start: u32) -> Self {
        let rest = strings.get(start as usize..).unwrap_or_default();
        let whole = &rest[..memchr::memchr(0, rest).unwrap_or(0)];
        let (text, version) = whole.split_at(memchr::memchr(b'@', whole).unwrap_or(whole.len()));
        Self { text, has_old_version: !version.is_empty() && !version.starts_with(b"@@") }
    }
}
