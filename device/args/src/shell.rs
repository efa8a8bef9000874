//! Command lines for the shell that adbd and su hand their commands to.

/// One word for a POSIX shell, whatever it holds.
pub fn shell_quote(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}

/// An argument for a person to type, in quotes only if it needs them.
pub fn shell_argument(word: &str) -> String {
    let is_plain = !word.is_empty() && word.chars().all(|it| it.is_ascii_alphanumeric() || "_./:,@%+-".contains(it));
    if is_plain { word.to_owned() } else { shell_quote(word) }
}

/// A line that the shell splits into exactly these words.
pub fn shell_line<S: AsRef<str>>(words: &[S]) -> String {
    words.iter().map(|word| shell_quote(word.as_ref())).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[cfg(unix)]
    #[test]
    fn any_word_survives_a_real_shell() {
        let mut random = fastrand::Rng::with_seed(1);
        let alphabet: Vec<char> = "a '\"\\$`(){}*?;&|<>#~!\n\t-é".chars().collect();
        let mut word = || (0..random.usize(..12)).map(|_| alphabet[random.usize(..alphabet.len())]).collect::<String>();
        let words: Vec<String> = (0..1000).map(|_| word()).collect();
        for line in [shell_line(&words), Vec::from_iter(words.iter().map(|word| shell_argument(word))).join(" ")] {
            let script = format!("printf '%s\\0' {line}");
            let output = std::process::Command::new("sh").args(["-c", &script]).output().unwrap();
            assert_eq!(String::from_utf8(output.stdout).unwrap(), words.join("\0") + "\0");
        }
    }
}
