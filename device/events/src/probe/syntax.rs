//! `[[GROUP:]NAME=]FUNC[+OFFSET][%return] [[NAME=]ARG[:TYPE] ...]`, and its translation for the kernel.

use dp_symbols::Arch;

use crate::syntax::parse_number;
use crate::{Result, fail};

/// A probe as the user writes it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Definition {
    pub group: Option<String>,
    pub name: Option<String>,
    pub function: String,
    pub offset: u64,
    pub is_return: bool,
    pub arguments: Vec<String>,
    /// An array that an argument points to, which only droidperf's own probes fetch.
    pub array: Option<Array>,
}

/// The user memory behind a pointer, fetched as the field `array`. Where that fails, the kernel silently leaves an earlier
/// sample's bytes there. Only a string shows a failure, so the same memory is also fetched as the field `text`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Array {
    /// Such as `$arg2`.
    pub pointer: &'static str,
    /// Of eight bytes each. The kernel takes up to 64.
    pub words: usize,
    /// Where `text` starts. An empty string looks like a failure.
    pub text_offset: usize,
}

fn is_identifier(text: &str) -> bool {
    text.starts_with(|first: char| !first.is_ascii_digit())
        && text.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
}

/// What tracefs takes as a name, made from any text.
pub fn identifier(text: &str) -> String {
    let words: Vec<_> =
        text.split(|it: char| !it.is_ascii_alphanumeric() && it != '_').filter(|word| !word.is_empty()).collect();
    let name: String = words.join("_").chars().take(50).collect();
    if is_identifier(&name) { name } else { format!("_{name}") }
}

impl Definition {
    pub fn parse(text: &str) -> Result<Self> {
        // A C++ name may hold spaces; an argument always holds a sigil.
        let words: Vec<_> = text.split_whitespace().collect();
        let point_words = words
            .iter()
            .skip(1)
            .position(|word| word.trim_end_matches("%return").contains(['$', '%', '@']))
            .map_or(words.len(), |at| at + 1);
        let point = words[..point_words].join(" ");
        let mut this =
            Self { arguments: words[point_words..].iter().map(|&word| word.to_owned()).collect(), ..Self::default() };
        let mut rest = point.as_str();
        if let Some((label, after)) = rest.split_once('=').filter(|(label, _)| !label.contains("operator")) {
            let (group, name) =
                label.trim().split_once(':').map_or((None, label.trim()), |(group, name)| (Some(group), name));
            if !is_identifier(name) || !group.is_none_or(is_identifier) {
                fail!(Usage, "'{label}' cannot name a probe; use letters, digits and _");
            }
            (this.group, this.name, rest) = (group.map(str::to_owned), Some(name.to_owned()), after);
        }
        if let Some(function) = rest.strip_suffix("%return") {
            (this.is_return, rest) = (true, function);
        }
        if let Some((function, offset)) =
            rest.rsplit_once('+').and_then(|(function, offset)| Some((function, parse_number(offset)?)))
        {
            (this.offset, rest) = (offset, function);
        }
        this.function = rest.trim().to_owned();
        if this.function.is_empty() {
            fail!(Usage, "the probe '{text}' names no function");
        } else if this.function.contains(' ')
            && !this.function.contains(['(', '<'])
            && !this.function.contains("operator")
        {
            fail!(
                Usage,
                "in the probe '{text}', arguments must be $argN, $retval or %REGISTER; variables are not read by name"
            );
        } else if this.function.rsplit_once(':').is_some_and(|(_, line)| line.parse::<u32>().is_ok()) {
            fail!(Usage, "the probe '{text}' names a source line, which needs debug information; use FUNC+OFFSET");
        } else if this.is_return && this.offset != 0 {
            fail!(Usage, "in the probe '{text}', %return takes no offset");
        }
        Ok(this)
    }

    /// The arguments as the kernel spells them. It has no `$argN` for user probes, nor for old kernels.
    pub fn fetches(&self, arch: Arch, in_kernel: bool) -> Result<String> {
        let mut out = String::new();
        for argument in &self.arguments {
            let (label, rest) =
                argument.split_once('=').map_or((None, argument.as_str()), |(label, rest)| (Some(label), rest));
            let (source, kind) =
                rest.split_once(':').map_or((rest, None), |(source, kind)| (source, Some(kind.to_ascii_lowercase())));
            let is_known = |kind: &str| {
                matches!(kind, "string" | "ustring")
                    || matches!(kind.strip_prefix(['u', 's', 'x']), Some("8" | "16" | "32" | "64"))
            };
            if !kind.as_deref().is_none_or(is_known) || !label.is_none_or(is_identifier) {
                fail!(
                    Usage,
                    "'{argument}' is not [NAME=]ARG[:TYPE], where TYPE is string, ustring, or u, s or x with 8, 16, 32 or 64"
                );
            }
            let kind = kind.unwrap_or_else(|| format!("x{}", 8 * arch.word_size()));
            let mut fetch = self.fetch(&source.to_ascii_lowercase(), arch, in_kernel)?;
            let is_reference = source.starts_with(['+', '-', '@']) || source == "$comm";
            if kind.ends_with("string") && !is_reference {
                if fetch.starts_with('+') && arch.word_size() == 4 && !in_kernel {
                    fail!(
                        Unsupported,
                        "'{argument}' is a 32-bit pointer on the stack, which the kernel cannot follow to a string"
                    );
                }
                fetch = format!("+0({fetch})");
            }
            let kind = if source == "$comm" { "string" } else { &kind };
            out += &format!(" {}={fetch}:{kind}", label.map_or_else(|| identifier(source), str::to_owned));
        }
        if let Some(Array { pointer, words, text_offset }) = self.array {
            let pointer = self.fetch(pointer, arch, in_kernel)?;
            out += &format!(" text=+{text_offset}({pointer}):ustring array=+0({pointer}):x64[{words}]");
        }
        Ok(out)
    }

    fn fetch(&self, source: &str, arch: Arch, in_kernel: bool) -> Result<String> {
        if source == "$retval" && !self.is_return {
            fail!(Usage, "$retval needs a return probe: {}%return", self.function);
        }
        let Some(number) = source.strip_prefix("$arg") else {
            // The kernel calls x86's registers `%di` and `%ax`, whatever their width.
            let is_wide_name =
                matches!(arch, Arch::X86 | Arch::X86_64) && source.len() == 4 && source.ends_with(['x', 'i', 'p']);
            return Ok(match source.strip_prefix("%r").or(source.strip_prefix("%e")) {
                Some(name) if is_wide_name => format!("%{name}"),
                _ => source.to_owned(),
            });
        };
        let Ok(number @ 1..=16) = number.parse::<usize>() else {
            fail!(Usage, "'{source}' is not one of $arg1 to $arg16")
        };
        if self.is_return || self.offset != 0 {
            fail!(Usage, "{source} is known only at the entry of a function; elsewhere, name a register");
        }
        let (registers, pushed): (&[&str], usize) = match arch {
            Arch::Arm64 => (&["x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7"], 0),
            Arch::Arm => (&["r0", "r1", "r2", "r3"], 0),
            Arch::X86_64 => (&["di", "si", "dx", "cx", "r8", "r9"], 1),
            Arch::X86 if in_kernel => (&["ax", "dx", "cx"], 1),
            Arch::X86 => (&[], 1),
            Arch::Ppc64le => return Ok(source.to_owned()),
        };
        Ok(match registers.get(number - 1) {
            Some(register) => format!("%{register}"),
            None => format!("+{}(%sp)", (number - 1 - registers.len() + pushed) * usize::from(arch.word_size())),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_part_of_a_probe_is_read() {
        let probe = Definition::parse(" mine:first=a::f(int, char const*)+0x10  %rdi ").unwrap();
        assert_eq!((probe.group.as_deref(), probe.name.as_deref()), (Some("mine"), Some("first")));
        assert_eq!((&*probe.function, probe.offset), ("a::f(int, char const*)", 16));
        assert_eq!(probe.fetches(Arch::X86_64, false).unwrap(), " rdi=%di:x64");
    }

    #[test]
    fn arguments_follow_each_calling_convention() {
        let fetches = |text, arch| Definition::parse(text).and_then(|probe| probe.fetches(arch, false)).unwrap();
        assert_eq!(fetches("open path=$arg1:string $arg9:s32", Arch::Arm64), " path=+0(%x0):string arg9=+0(%sp):s32");
        assert_eq!(fetches("f $arg2", Arch::X86), " arg2=+8(%sp):x32");
        assert_eq!(fetches("f%return $retval:u32", Arch::Arm), " retval=$retval:u32");
    }

    #[test]
    fn what_would_read_the_wrong_value_is_refused() {
        for text in
            ["", "f+4 $arg1", "f%return $arg1", "f $retval", "f size", "f $arg0", "f $arg1:int", "1=f", "f+4%return"]
        {
            assert!(Definition::parse(text).and_then(|probe| probe.fetches(Arch::Arm64, false)).is_err(), "{text}");
        }
    }
}
