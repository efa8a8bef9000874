//! Numbers as text. `write!` with a width took a tenth of `script`'s time.

#[inline]
fn push<const BASE: u64>(text: &mut Vec<u8>, mut number: u64, width: usize, fill: u8) {
    let mut digits = [fill; 20];
    let mut start = digits.len();
    loop {
        start -= 1;
        digits[start] = b"0123456789abcdef"[(number % BASE) as usize];
        number /= BASE;
        if number == 0 {
            break;
        }
    }
    text.extend_from_slice(&digits[start.min(digits.len() - width)..]);
}

/// As `{number:width$}`. No width here is over 20.
pub fn push_decimal(text: &mut Vec<u8>, number: u64, width: usize) {
    push::<10>(text, number, width, b' ');
}

/// As `{number:0width$}`.
pub fn push_with_zeros(text: &mut Vec<u8>, number: u64, width: usize) {
    push::<10>(text, number, width, b'0');
}

/// As `{number:width$x}`.
pub fn push_hex(text: &mut Vec<u8>, number: u64, width: usize) {
    push::<16>(text, number, width, b' ');
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_read_as_the_standard_library_writes_them() {
        for number in [0, 9, 10, 255, 99_999, 100_000, u64::MAX] {
            let mut text = Vec::new();
            push_decimal(&mut text, number, 5);
            push_with_zeros(&mut text, number, 9);
            push_hex(&mut text, number, 16);
            push_hex(&mut text, number, 0);
            assert_eq!(text, format!("{number:5}{number:09}{number:16x}{number:x}").as_bytes());
        }
    }
}
