//! One pass over a recording's records, in which the memory of those behind is given back.

use dp_perfdata::{Raw, Records};
use dp_symbols::Bytes;

/// Pages are given back this many bytes at a time.
const STEP: usize = 1 << 20;
/// The system also maps the neighbours of a page that is read, and so brings back some that were given.
const LARGEST_NEIGHBOURHOOD: usize = 2 << 20;

/// The records of a data section, in file order.
pub(super) struct Scan<'a> {
    data: &'a Bytes,
    records: Records<'a>,
    given_back: usize,
}

impl<'a> Scan<'a> {
    pub fn new(data: &'a Bytes, is_pipe: bool) -> Self {
        Self { data, records: Records::new(data, is_pipe), given_back: 0 }
    }

    /// The number of bytes that have been read.
    #[inline]
    pub fn offset(&self) -> usize {
        self.data.len() - self.unread()
    }

    #[inline]
    pub fn unread(&self) -> usize {
        self.records.rest().len()
    }

    /// For a caller that comes back to earlier records, and says itself when it is done with them.
    #[inline]
    pub fn next_keeping_pages(&mut self) -> Option<Raw<'a>> {
        self.records.next()
    }

    #[inline]
    pub fn done_before(&mut self, offset: usize) {
        if offset >= self.given_back + STEP {
            self.data.give_back(self.given_back.saturating_sub(LARGEST_NEIGHBOURHOOD)..offset);
            self.given_back = offset;
        }
    }
}

impl<'a> Iterator for Scan<'a> {
    type Item = Raw<'a>;

    #[inline]
    fn next(&mut self) -> Option<Raw<'a>> {
        self.done_before(self.offset());
        self.records.next()
    }
}

impl Drop for Scan<'_> {
    fn drop(&mut self) {
        self.data.give_back(0..self.data.len());
    }
}
