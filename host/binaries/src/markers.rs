//! Frames that stand for no code, such as `[records lost]`.

use dp_symbols::{BinaryId, Location, Position, RuntimeAddress};
use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

/// The names of a profile's markers. Each has a made-up address in a made-up binary.
#[derive(Debug, Default)]
pub struct Markers {
    /// `None` in a profile that needs no markers.
    pub binary: Option<BinaryId>,
    names: IndexSet<String, FxBuildHasher>,
}

impl Markers {
    /// The path of the made-up binary.
    pub const PATH: &str = "[droidperf]";

    pub fn location(&mut self, name: &str) -> Location {
        let index = self.names.get_index_of(name).unwrap_or_else(|| self.names.insert_full(name.to_owned()).0);
        Location {
            binary: self.binary.unwrap_or(BinaryId::KERNEL),
            position: Position::InMemory(RuntimeAddress(index as u64)),
        }
    }

    /// `None` for a location in real code.
    pub fn name(&self, location: Location) -> Option<&str> {
        match location.position {
            Position::InMemory(index) if Some(location.binary) == self.binary => {
                self.names.get_index(index.0 as usize).map(String::as_str)
            }
            _ => None,
        }
    }
}
