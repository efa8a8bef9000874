//! The line table of one unit.

use std::ops::Range;

use gimli::AttributeValue;

use super::file::{Reader, UnitRef};
use super::ranges::{CodeRanges, RangeMap};

/// A source file as the compiler saw it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SourceFile {
    /// In the form of the machine that compiled it, which may be Windows.
    pub path: String,
    /// Of its content. Only DWARF 5 has it, and gcc leaves it out.
    pub md5: Option<[u8; 16]>,
}

impl SourceFile {
    pub fn name(&self) -> &str {
        self.path.rsplit(['/', '\\']).next().unwrap_or(&self.path)
    }
}

#[derive(Clone, Copy, Debug)]
struct Row {
    address: u64,
    file: u32,
    /// 0 for code that belongs to no line.
    line: u32,
}

/// The source line of every address in a unit.
#[derive(Debug, Default)]
pub(super) struct LineTable {
    files: Vec<SourceFile>,
    rows: Vec<Row>,
    /// Runs of `rows` at rising addresses. Folded functions each keep theirs, over the same addresses.
    sequences: RangeMap<Range<usize>>,
}

/// Joins as the machine that compiled would have.
pub(super) fn join(folder: &str, path: &str) -> String {
    let is_on_windows = |path: &str| path.starts_with('\\') || path.get(1..3) == Some(":\\");
    let is_absolute = path.starts_with('/') || path.get(1..3) == Some(":/") || is_on_windows(path);
    if is_absolute || folder.is_empty() {
        return path.to_owned();
    }
    let separator = if is_on_windows(folder) { '\\' } else { '/' };
    format!("{}{separator}{path}", folder.trim_end_matches(separator))
}

fn source_files<'a>(unit: UnitRef<'_, 'a>, header: &gimli::LineProgramHeader<Reader<'a>>) -> Vec<SourceFile> {
    let text = |value: AttributeValue<Reader<'a>>| {
        unit.attr_string(value).map(|text| text.to_string_lossy()).unwrap_or_default()
    };
    let build_folder = unit.comp_dir.map(|folder| folder.to_string_lossy()).unwrap_or_default();
    let mut files = Vec::new();
    // Files count from 1 before DWARF 5, and from 0 since.
    for number in 0..=header.file_names().len() as u64 {
        let Some(file) = header.file(number) else {
            files.push(SourceFile::default());
            continue;
        };
        let folder = match file.directory(header) {
            Some(folder) if file.directory_index() != 0 => join(&build_folder, &text(folder)),
            _ => build_folder.to_string(),
        };
        let has_md5 = header.file_has_md5() && *file.md5() != [0; 16];
        files.push(SourceFile { path: join(&folder, &text(file.path_name())), md5: has_md5.then_some(*file.md5()) });
    }
    files
}

impl LineTable {
    /// Of a damaged table, this is the part before the damage.
    pub fn read(unit: UnitRef<'_, '_>, code: &CodeRanges) -> Self {
        let Some(program) = unit.line_program.clone() else { return Self::default() };
        let mut program = program.rows();
        let mut rows = Vec::<Row>::new();
        let mut sequences = Vec::new();
        let mut first = 0;
        while let Ok(Some((_, row))) = program.next_row() {
            if !row.end_sequence() {
                let line = row.line().map_or(0, |line| line.get() as u32);
                rows.push(Row { address: row.address(), file: row.file_index() as u32, line });
                continue;
            }
            let Some(start) = rows.get(first) else { continue };
            let addresses = start.address..row.address();
            if code.is_real(&addresses) {
                sequences.push((addresses, first..rows.len()));
                first = rows.len();
            } else {
                rows.truncate(first);
            }
        }
        Self { files: source_files(unit, program.header()), rows, sequences: RangeMap::new(sequences) }
    }

    /// Where several functions were folded into one, the lines are those of the one that starts nearest to
    /// `declared_on`, which is only asked for then.
    pub fn line_at(&self, address: u64, declared_on: impl FnOnce() -> u32) -> Option<(&SourceFile, u32)> {
        let candidates = || self.sequences.at(address).map(|rows| &self.rows[rows.clone()]);
        let rows = if candidates().nth(1).is_some() {
            let wanted = declared_on();
            candidates().min_by_key(|rows| rows[0].line.abs_diff(wanted))?
        } else {
            candidates().next()?
        };
        let row = rows[..rows.partition_point(|row| row.address <= address)].last()?;
        let file = self.files.get(row.file as usize)?;
        (row.line != 0).then_some((file, row.line))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_joined_in_the_style_of_their_folder() {
        assert_eq!(join("/src/", "a/b.c"), "/src/a/b.c");
        assert_eq!(join(r"C:\work", "b.c"), r"C:\work\b.c");
        assert_eq!(join("/src", r"D:\b.c"), r"D:\b.c");
        assert_eq!(SourceFile { path: r"C:\work/app\b.c".into(), md5: None }.name(), "b.c");
    }
}
