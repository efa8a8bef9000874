//! Text by the columns that it takes on a terminal, where a Chinese character takes two.

use std::borrow::Cow;

use unicode_truncate::UnicodeTruncateStr;
use unicode_width::UnicodeWidthStr;

pub fn width_of(text: &str) -> usize {
    text.width()
}

/// With spaces after it, if it is narrower than `width`.
pub fn padded(text: &str, width: usize) -> String {
    format!("{text}{:1$}", "", width.saturating_sub(text.width()))
}

/// Without its middle, if it is wider than `width`.
pub fn elided(text: &str, width: usize) -> Cow<'_, str> {
    if text.width() <= width {
        return text.into();
    }
    let (head, head_width) = text.unicode_truncate(width / 3);
    let (tail, _) = text.unicode_truncate_start(width.saturating_sub(head_width + 1));
    format!("{head}…{tail}").into()
}

/// Without its start, if it is wider than `width`.
pub fn beheaded(text: &str, width: usize) -> Cow<'_, str> {
    if text.width() <= width {
        return text.into();
    }
    format!("…{}", text.unicode_truncate_start(width.saturating_sub(1)).0).into()
}

/// Without its end, if it is wider than `width`.
pub fn clipped(text: &str, width: usize) -> Cow<'_, str> {
    if text.width() <= width {
        return text.into();
    }
    format!("{}…", text.unicode_truncate(width.saturating_sub(1)).0).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wide_character_takes_two_columns() {
        assert_eq!(padded("渲染", 6), "渲染  ");
        assert_eq!(elided("渲染线程渲染线程", 9), "渲…染线程");
        assert_eq!(clipped("渲染线程", 6), "渲染…");
    }
}
