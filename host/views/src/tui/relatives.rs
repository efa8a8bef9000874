//! One function between its callers and its callees.

use crossterm::event::KeyCode;
use dp_analysis::{Key, Order, Query, Selection, Table};
use dp_profile::{FunctionId, Weight};
use ratatui::Frame;

use super::screen::{Cursor, Screen};
use crate::layout::{Room, Shortener, Styled, Tone, share_cell};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Role {
    Caller,
    Itself,
    Callee,
}

/// A function, and the samples that it shares with the one in the middle.
struct Relative {
    role: Role,
    function: FunctionId,
    weight: Weight,
}

/// The view of who calls a function, and whom it calls.
pub struct Relatives {
    function: FunctionId,
    /// Empty if no selected sample passes through the function.
    list: Vec<Relative>,
    own: Weight,
    total: Weight,
    cursor: Cursor,
}

impl Relatives {
    /// `report` is the table that the event and the paths are taken from, and `query` is its query.
    pub fn new(selection: &Selection<'_>, report: &Table, query: &Query, function: FunctionId) -> Self {
        let query = Query { is_relative: query.is_relative, ..Query::new(vec![Key::Symbol], true, query.shape) };
        let table = Table::on_paths(selection, report.metric, &query, report.paths.clone());
        let mut relatives =
            Self { function, list: Vec::new(), own: Weight::default(), total: table.total, cursor: Cursor::default() };
        let Some(row) = table.rows.iter().find(|row| row.function == function) else { return relatives };
        let next_to_it = |order, role| {
            let nodes = table.tree(row, order, 0.0, true).into_iter().filter(|node| node.level == 1);
            nodes.map(move |node| Relative { role, function: node.function, weight: node.weight })
        };
        relatives.list.extend(next_to_it(Order::Callee, Role::Caller));
        relatives.cursor.jump(relatives.list.len());
        relatives.list.push(Relative { role: Role::Itself, function, weight: row.children });
        relatives.list.extend(next_to_it(Order::Caller, Role::Callee));
        relatives.own = row.own;
        relatives
    }

    /// Sums again, and keeps the cursor on its function.
    pub fn update(&mut self, selection: &Selection<'_>, report: &Table, query: &Query) {
        let selected = self.selected();
        *self = Self::new(selection, report, query, self.function);
        if let Some(row) = self.list.iter().position(|it| it.function == selected && selected != self.function) {
            self.cursor.jump(row);
        }
    }

    pub fn selected(&self) -> FunctionId {
        self.list.get(self.cursor.row).map_or(self.function, |relative| relative.function)
    }

    pub fn press(&mut self, key: KeyCode) {
        self.cursor.press(key, self.list.len());
    }

    pub fn draw(&mut self, frame: &mut Frame<'_>, selection: &Selection<'_>, names: &Shortener, mut screen: Screen) {
        let room = Room { width: frame.area().width.into(), names };
        screen.title =
            format!("Callers and callees of {}", room.less(23).fit(selection.function(self.function).label()));
        screen.headings = vec!["Children  Role    Symbol".into()];
        let own = format!("{:.2}% in the function itself.  Enter: go there  h: help", self.own.share_of(self.total));
        screen.hint(if self.list.is_empty() { "No selected sample passes through it.  q: back" } else { &own });
        screen.draw(frame, &mut self.cursor, self.list.len(), |at| {
            let relative = &self.list[at];
            let role = match relative.role {
                Role::Caller => "caller",
                Role::Itself => "  ──▶ ",
                Role::Callee => "callee",
            };
            let (tone, share) = share_cell(relative.weight, self.total);
            let name = room.less(18).fit(selection.function(relative.function).label());
            Styled::new(tone, &share).with(Tone::Faint, &format!("  {role}  ")).with(Tone::Plain, &name)
        });
    }
}
