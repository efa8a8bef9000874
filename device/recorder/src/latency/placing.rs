//! Decides which probes time a function, and where they go.

use std::rc::Rc;

use dp_events::Result;
use dp_events::probe::Site;
use dp_latency::code::{CallSite, Exits, Import, Obstacle, Obstruction, Return};
use dp_latency::{Role, TimedSymbol};
use dp_symbols::{ElfAddress, Variant, demangle, file_name, original_name, without_parameters};

use super::files::{CodeFile, Files};
use super::shape::Shape;

/// How many functions in other libraries a tail call is followed through.
const MAX_IMPORTS: usize = 16;
/// A function with more ways out than this has some left unprobed.
const MAX_SITES: usize = 256;
/// In each file, where a function's callers stand in for it.
const MAX_CALLERS: usize = 64;

/// The probes of one function.
#[derive(Debug, Default)]
pub(super) struct Placement {
    pub groups: Vec<(Shape, Vec<Site>)>,
    /// Why some calls may start where there is no probe.
    pub hidden_start: Option<String>,
    /// Why some may end so.
    pub hidden_end: Option<String>,
}

impl Placement {
    /// `copies` are all the symbols of one function in `home`.
    pub fn of(home: &Rc<CodeFile>, copies: &[TimedSymbol], files: &mut Files) -> Result<Self> {
        let mut placer = Placer { placement: Self::default(), home, copies, files, followed: Vec::new() };
        placer.place()?;
        Ok(placer.placement)
    }

    pub fn has(&self, is_it: impl Fn(Shape) -> bool) -> bool {
        self.groups.iter().any(|&(shape, _)| is_it(shape))
    }

    /// An instruction gets one probe at most, since two would fire in no known order.
    fn add(&mut self, shape: Shape, site: Site) {
        let known = || self.groups.iter().flat_map(|(_, sites)| sites);
        if known().any(|other| other.in_file == site.in_file) {
            return;
        } else if known().count() >= MAX_SITES {
            self.hidden_end.get_or_insert_with(|| format!("it has more ways out than the {MAX_SITES} that are probed"));
            return;
        }
        match self.groups.iter_mut().find(|(other, _)| *other == shape) {
            Some((_, sites)) => sites.push(site),
            None => self.groups.push((shape, vec![site])),
        }
    }
}

/// Such as `f+0x1c`.
fn place_name(file: &CodeFile, address: ElfAddress) -> String {
    match file.code.elf.symbols().lookup(address) {
        Some(symbol) => format!("{}+{:#x}", without_parameters(&demangle(&symbol.name)), address.0 - symbol.address.0),
        None => format!("{:#x} in {}", address.0, file_name(&file.file.path)),
    }
}

fn describe(file: &CodeFile, obstruction: Obstruction) -> String {
    let place = place_name(file, obstruction.address);
    match obstruction.obstacle {
        Obstacle::Pointer => format!("it may leave by a jump through a pointer, at {place}"),
        Obstacle::Undecodable => format!("its code cannot be decoded from {place} on"),
        Obstacle::Thumb => format!("it may leave by a jump to {place}, which is Thumb code and cannot be probed"),
        Obstacle::SignedReturn => format!("a branch leads to the retaa at {place}, which the kernel cannot probe"),
        Obstacle::TooLarge => format!("it leads to more code than is decoded, at {place}"),
    }
}

struct Placer<'a> {
    placement: Placement,
    home: &'a Rc<CodeFile>,
    copies: &'a [TimedSymbol],
    files: &'a mut Files,
    /// The functions that tail calls have led to, by their file's path and their address.
    followed: Vec<(String, ElfAddress)>,
}

impl Placer<'_> {
    fn place(&mut self) -> Result<()> {
        let home = self.home;
        let entries: Vec<_> = self.copies.iter().map(|copy| copy.address).collect();
        let exits: Vec<_> = entries.iter().map(|&entry| Exits::find(&home.code, entry, &entries)).collect();
        for (copy, exits) in self.copies.iter().zip(&exits) {
            self.add_entry(copy, exits)?;
        }
        for exits in &exits {
            self.add_exits(home, exits, true)?;
        }
        // Wherever the function goes in the end, that returns to its caller.
        if self.placement.hidden_end.is_some() {
            for copy in self.copies {
                for (file, site) in self.callers(copy) {
                    if let Some(resumption) = site.resumption {
                        self.placement.add(Shape::after_call(), file.file.site(resumption)?);
                    }
                }
            }
        }
        Ok(())
    }

    /// The calls of `copy` in its own file, and through the PLT of the targets' files.
    fn callers(&mut self, copy: &TimedSymbol) -> Vec<(Rc<CodeFile>, CallSite)> {
        let mut callees = vec![(self.home.clone(), copy.address)];
        for file in self.files.linking(&copy.name) {
            callees.extend(file.code.stubs_of(&copy.name).into_iter().map(|stub| (file.clone(), stub)));
        }
        let mut callers = Vec::new();
        for (file, callee) in callees {
            callers.extend(file.code.callers_of(callee, MAX_CALLERS).into_iter().map(|site| (file.clone(), site)));
        }
        callers
    }

    fn is_part(&self, entry: ElfAddress) -> bool {
        self.copies.iter().any(|copy| copy.address == entry && original_name(&copy.name).1 == Variant::Part)
    }

    fn add_entry(&mut self, copy: &TimedSymbol, exits: &Exits) -> Result<()> {
        let home = self.home;
        for transfer in &exits.transfers {
            let site = home.file.site(transfer.address)?;
            if transfer.address == copy.address && !transfer.is_call {
                // It does nothing but jump to another copy, whose probe sees the call.
                return Ok(());
            } else if !transfer.is_call {
                self.placement.add(Shape::plain(Role::JumpToEntry), site);
            } else if self.is_part(transfer.copy) && !self.is_part(copy.address) {
                self.placement.add(Shape::at_call(Role::CallOfPart), site);
            }
        }
        if exits.jumps_to_entry.is_empty() {
            let is_empty = exits.returns.iter().any(|exit| exit.address == copy.address);
            let role = if is_empty { Role::EntryAndReturn } else { Role::Entry };
            self.placement.add(Shape::plain(role), home.file.site(copy.address)?);
            return Ok(());
        }
        // A probe on the head of a loop would fire on every turn, and take longer than the loop.
        let why = "its first instruction is the head of a loop, so only calls that name it are probed, and none \
                   through a pointer";
        self.placement.hidden_start = Some(why.to_owned());
        for (file, site) in self.callers(copy) {
            if !Rc::ptr_eq(&file, home) || !exits.jumps_to_entry.contains(&site.address) {
                let shape = if site.is_call { Shape::at_call(Role::Entry) } else { Shape::plain(Role::Entry) };
                self.placement.add(shape, file.file.site(site.address)?);
            }
        }
        Ok(())
    }

    fn add_exits(&mut self, file: &Rc<CodeFile>, exits: &Exits, is_timed_function: bool) -> Result<()> {
        if let Some(obstruction) = exits.obstruction {
            self.placement.hidden_end.get_or_insert_with(|| describe(file, obstruction));
        }
        for &Return { address, pops, return_address, is_own } in &exits.returns {
            let role = if is_own && is_timed_function { Role::Return } else { Role::CalleeReturn };
            self.placement.add(Shape { role, pops, return_address }, file.file.site(address)?);
        }
        for import in &exits.imports {
            if let Some(problem) = self.follow_import(file, import)? {
                let callee = demangle(&import.name);
                self.placement
                    .hidden_end
                    .get_or_insert_with(|| format!("it may leave by a jump to {callee}, {problem}"));
            }
        }
        Ok(())
    }

    /// Follows a tail call into another library. Returns what prevents that, if anything does.
    fn follow_import(&mut self, file: &Rc<CodeFile>, import: &Import) -> Result<Option<&'static str>> {
        let mut needed = file.code.elf.needed_libraries().into_iter();
        let mut library = file.clone();
        let (callee, is_indirect) = loop {
            let mut callee = None;
            library.code.elf.for_each_function(|function| {
                if function.name == import.name.as_bytes() && !function.is_superseded {
                    callee = Some((function.address, function.is_indirect));
                }
            });
            if let Some(callee) = callee {
                break callee;
            }
            let Some(next) = needed.find_map(|name| self.files.needed_by(file, &name)) else {
                return Ok(Some("which is in none of the libraries that it needs"));
            };
            library = next;
        };
        let key = (library.file.path.clone(), callee);
        if is_indirect {
            return Ok(Some("an IFUNC, whose code is chosen only when it is loaded"));
        } else if Rc::ptr_eq(&library, self.home) && self.copies.iter().any(|copy| copy.address == callee) {
            self.placement.add(Shape::plain(Role::JumpToEntry), file.file.site(import.jump)?);
        } else if self.followed.len() >= MAX_IMPORTS {
            return Ok(Some("which is one library function too many to follow"));
        } else if !self.followed.contains(&key) {
            self.followed.push(key);
            self.add_exits(&library, &Exits::find(&library.code, callee, &[]), false)?;
        }
        Ok(None)
    }
}
