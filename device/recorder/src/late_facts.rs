//! Entries of the file's META_INFO that are learnt while recording.

use std::sync::{Arc, Mutex, PoisonError};

use dp_perfdata::features::{self, Sections};

/// Lines of text by key. Clones share them.
#[derive(Clone, Debug, Default)]
pub struct LateFacts(Arc<Mutex<Vec<(&'static str, String)>>>);

impl LateFacts {
    pub fn add_line(&self, key: &'static str, line: &str) {
        let mut facts = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        match facts.iter_mut().find(|(known, _)| *known == key) {
            Some((_, text)) => *text += &format!("\n{line}"),
            None => facts.push((key, line.to_owned())),
        }
    }

    pub fn text(&self, key: &str) -> Option<String> {
        let facts = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        facts.iter().find(|(known, _)| *known == key).map(|(_, text)| text.clone())
    }

    pub fn describe(&self, sections: &mut Sections) {
        for (key, text) in self.0.lock().unwrap_or_else(PoisonError::into_inner).iter() {
            sections.entry(features::META_INFO).or_default().extend(features::encode_meta([(*key, text.as_str())]));
        }
    }
}
