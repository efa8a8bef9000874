//! Text in a CSV file, which must stay text in a spreadsheet.

use crate::message::printable;

/// A name as a field. An apostrophe goes before one that a spreadsheet would run as a formula.
pub fn text_field(text: &str, separator: &str) -> String {
    let mut field = printable(text).into_owned();
    if field.trim_start().starts_with(['=', '+', '-', '@']) {
        field.insert(0, '\'');
    }
    if field.contains(separator) || field.contains('"') {
        field = format!("\"{}\"", field.replace('"', "\"\""));
    }
    field
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formulas_separators_and_quotes_stay_text() {
        let fields = ["a-1", "=1+1", " @x", "f(a,b)", "=\"a\"\n"].map(|text| text_field(text, ","));
        assert_eq!(fields, ["a-1", "'=1+1", "' @x", "\"f(a,b)\"", "\"'=\"\"a\"\"\u{fffd}\""]);
    }
}
