//! The sort keys of the plain table.

use dp_events::{Result, fail};

/// Something that tells rows apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Column {
    Comm,
    Pid,
    Tid,
    Cpu,
    Dso,
    Symbol,
    State,
}

impl Column {
    pub fn parse_list(list: &str) -> Result<Vec<Self>> {
        let mut columns = Vec::new();
        for name in list.split(',') {
            columns.push(match &*name.trim().to_ascii_lowercase() {
                "comm" => Self::Comm,
                "pid" => Self::Pid,
                "tid" => Self::Tid,
                "cpu" => Self::Cpu,
                "dso" => Self::Dso,
                "symbol" | "sym" => Self::Symbol,
                "state" => Self::State,
                _ => fail!(
                    Usage,
                    "unknown sort key '{name}'; top's table has comm, pid, tid, cpu, dso, symbol and state"
                ),
            });
        }
        Ok(columns)
    }

    pub fn heading(self) -> &'static str {
        match self {
            Self::Comm => "Command",
            Self::Pid => "Pid",
            Self::Tid => "Tid",
            Self::Cpu => "CPU",
            Self::Dso => "Shared Object",
            Self::Symbol => "Symbol",
            Self::State => "State",
        }
    }

    /// What its cells are padded to, unless it is the last.
    fn width(self) -> usize {
        match self {
            Self::Comm => 16,
            Self::Pid | Self::Tid => 7,
            Self::Cpu => 3,
            Self::State => 8,
            Self::Dso => 24,
            Self::Symbol => 40,
        }
    }

    /// One line of a table: `cell` of each column.
    pub fn line(columns: &[Self], cell: &mut dyn FnMut(Self) -> String) -> String {
        let mut line = String::new();
        for (index, &column) in columns.iter().enumerate() {
            let width = if index + 1 < columns.len() { column.width() } else { 0 };
            line += &format!("  {:<width$}", cell(column));
        }
        line
    }
}
