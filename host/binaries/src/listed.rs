//! Names that come from a list, and not from a file's symbols: kallsyms, or a JIT's perf map.

use std::ops::Range;
use std::sync::OnceLock;

use dp_symbols::{Bytes, ElfAddress, Found, RuntimeAddress, SymbolTable, kallsyms};

/// A kallsyms text, and which of its lines are meant.
#[derive(Debug)]
pub(super) struct Kallsyms {
    pub text: Bytes,
    /// What is added to its addresses.
    pub shift: u64,
    /// The addresses in the text that belong to this binary.
    pub addresses: Range<u64>,
    pub takes_modules: bool,
    /// It is in the kernel's own order and form, which a user's copy need not be.
    pub is_verbatim: bool,
}

impl Kallsyms {
    fn table_of(&self, text: &[u8]) -> SymbolTable {
        let is_meant = |line: &kallsyms::Line<'_>| {
            (self.takes_modules || !line.in_module) && self.addresses.contains(&line.address.0)
        };
        let moved = |address: RuntimeAddress| RuntimeAddress(address.0.wrapping_add(self.shift));
        let lines = kallsyms::lines(text).filter(is_meant);
        kallsyms::table(lines.map(|line| kallsyms::Line { address: moved(line.address), ..line }))
    }
}

/// A table that is right for some addresses only.
#[derive(Debug)]
struct Excerpt {
    /// Sorted.
    addresses: Vec<ElfAddress>,
    table: SymbolTable,
}

/// A list of names. Of the kernel's hundred thousand, no more are read than a view needs.
#[derive(Debug, Default)]
pub(super) struct ListedNames {
    kallsyms: Option<Kallsyms>,
    whole: OnceLock<SymbolTable>,
    excerpt: OnceLock<Excerpt>,
}

impl ListedNames {
    pub fn from_table(table: SymbolTable) -> Self {
        Self { whole: table.into(), ..Self::default() }
    }

    pub fn from_kallsyms(kallsyms: Kallsyms) -> Self {
        Self { kallsyms: Some(kallsyms), ..Self::default() }
    }

    pub fn whole(&self) -> &SymbolTable {
        self.whole.get_or_init(|| self.kallsyms.as_ref().map(|list| list.table_of(&list.text)).unwrap_or_default())
    }

    /// Prepares for the lookup of these addresses. Only the first call has an effect.
    pub fn expect(&self, addresses: impl Iterator<Item = ElfAddress>) {
        let Some(list) = self.kallsyms.as_ref().filter(|list| list.is_verbatim) else { return };
        self.excerpt.get_or_init(|| {
            let mut addresses: Vec<_> = addresses.collect();
            addresses.sort_unstable();
            let mut in_text: Vec<_> = addresses.iter().map(|address| address.plus(list.shift.wrapping_neg())).collect();
            in_text.sort_unstable();
            let table = list.table_of(&kallsyms::excerpt(&*list.text, &in_text));
            list.text.give_back(0..list.text.len());
            Excerpt { addresses, table }
        });
    }

    pub fn find(&self, address: ElfAddress) -> Found<'_> {
        let excerpt = self.excerpt.get().filter(|excerpt| excerpt.addresses.binary_search(&address).is_ok());
        let Some(excerpt) = excerpt else { return self.whole().find(address) };
        match excerpt.table.find(address) {
            // An excerpt knows where its functions end, but not where the next one starts.
            Found { symbol: None, .. } => Found { symbol: None, until: address.plus(1) },
            found => found,
        }
    }
}
