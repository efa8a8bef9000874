//! From `--latency [LIB:]FUNC` to the events of a plan.

use std::rc::Rc;

use dp_args::note;
use dp_events::probe::syntax::Definition;
use dp_events::probe::{Site, Transient, no_such_function, sites};
use dp_events::tracefs::Tracefs;
use dp_events::{Error, Kind, Result, Spec, Targets, fail};
use dp_latency::{Probe, Role, Timed, TimedSymbol, is_only_inlined, split_point};
use dp_symbols::elf::answers_to;
use dp_symbols::{Elf, Variant, demangle, original_name, without_parameters};

use super::cost;
use super::files::{CodeFile, Files};
use super::placing::Placement;
use super::shape::Shape;
use super::timer::Timer;
use crate::catalog::unstripped;
use crate::plan::Plan;
use crate::sampling::{Payload, Rate, Sampling};

const MOST_SHARERS: usize = 5;

fn offset_of_fields(spec: &Spec) -> Result<Option<usize>> {
    let Some(tracepoint) = &spec.tracepoint else { return Ok(None) };
    Ok(Tracefs::find()?.format(tracepoint)?.and_then(|format| Some(format.field("sp")?.offset)))
}

struct Setup<'a> {
    plan: &'a mut Plan,
    targets: &'a Targets,
    files: Files,
    functions: Vec<Timed>,
    /// The entry of each of `functions` that is in a file.
    entries: Vec<Site>,
    /// In user space and in the kernel, once they are measured.
    user_cost: Option<u64>,
    kernel_cost: Option<u64>,
}

pub fn add_events(plan: &mut Plan, targets: &Targets) -> Result<()> {
    let points = plan.options.latency.clone();
    if points.is_empty() {
        return Ok(());
    }
    plan.probes.push(Transient::default());
    let mut setup = Setup {
        plan,
        targets,
        files: Files::new(targets),
        functions: Vec::new(),
        entries: Vec::new(),
        user_cost: None,
        kernel_cost: None,
    };
    for point in &points {
        match split_point(point) {
            (_, "") | (Some(""), _) => fail!(Usage, "--latency takes [LIB:]FUNCTION, as in libc.so:malloc"),
            (Some(library), function) => setup.add_from_file(library, function)?,
            (None, function) => setup.add_from_kernel(function)?,
        }
    }
    let Setup { functions, .. } = setup;
    let names: Vec<_> = functions.iter().map(|function| function.name.as_str()).collect();
    plan.description += &format!(", and timing {}", names.join(", "));
    plan.facts.push((dp_latency::FACT, dp_latency::encode(&functions)));
    plan.screens.push(Box::new(Timer::new(functions, &plan.options)));
    Ok(())
}

impl Setup<'_> {
    fn transient(&mut self) -> &mut Transient {
        self.plan.probes.last_mut().expect("add_events has pushed one")
    }

    /// From what the host has found with `--symfs`, else from an unstripped copy here, else from the file itself.
    fn symbols(&self, home: &CodeFile, name: &str) -> Result<Vec<TimedSymbol>> {
        let elf = &*home.file.elf;
        let identity = elf.identity().map(|identity| identity.to_string());
        let mut symbols: Vec<_> =
            self.plan.options.latency_symbols.iter().filter_map(|it| TimedSymbol::parse(it)).collect();
        symbols.retain(|symbol| Some(&symbol.file) == identity.as_ref() && answers_to(&symbol.name, name));
        let copy = unstripped(elf, &home.file.path, &self.plan.options.symfs);
        let richest = copy.as_ref().unwrap_or(elf);
        if symbols.is_empty() {
            symbols = TimedSymbol::all_in(richest, name);
        }
        if symbols.is_empty() && is_only_inlined(richest, name) {
            fail!(
                Unsupported,
                "{name} cannot be timed: every call of it is inlined; time a caller, or mark it noinline"
            );
        } else if symbols.is_empty() {
            let mut error = no_such_function(name, Some(&home.file.path));
            if richest.section(".symtab").is_none() {
                error.message +=
                    " (it is stripped; pass --symfs with a folder that has an unstripped file of its name)";
            }
            return Err(error);
        }
        let probe = Definition { function: name.to_owned(), ..Definition::default() };
        symbols.iter().try_for_each(|symbol| home.file.check(&probe, &symbol.as_function()))?;
        Ok(symbols)
    }

    fn add_from_file(&mut self, library: &str, name: &str) -> Result<()> {
        let home = self.files.called(library)?;
        let functions = by_function(self.symbols(&home, name)?);
        for copies in &functions {
            let entry = home.file.site(copies[0].address)?;
            if !self.entries.iter().any(|known| known.in_file == entry.in_file) {
                self.entries.push(entry);
                let original = original_name(&copies[0].name).0;
                self.add_function(&home, copies, &if functions.len() == 1 { name.into() } else { demangle(original) })?;
            }
        }
        Ok(())
    }

    fn add_function(&mut self, home: &Rc<CodeFile>, copies: &[TimedSymbol], name: &str) -> Result<()> {
        let arch = home.code.arch;
        let placement = Placement::of(home, copies, &mut self.files)?;
        check(&placement, name)?;
        let mut timed = Timed {
            name: self.unused_name(name),
            hidden_start: placement.hidden_start,
            hidden_end: placement.hidden_end,
            notes: notes_on(copies).into_iter().chain(note_on_sharers(&home.file.elf, &copies[0])).collect(),
            ..Timed::default()
        };
        for (shape, sites) in &placement.groups {
            for spec in self.transient().add_at(&shape.definition(arch), sites)? {
                match self.add_event(spec, &timed.name, shape.role) {
                    Ok(probe) => timed.probes.push(shape.adjust(probe, arch)),
                    Err(error) if error.kind != Kind::Unsupported => return Err(error),
                    Err(_) if *shape == Shape::after_call() => {}
                    Err(_) => return Err(unprobeable(name, shape.role)),
                }
            }
        }
        self.user_cost = self.user_cost.or_else(|| cost::in_user_space(self.transient()));
        self.functions.push(Timed { cost: self.user_cost, ..timed });
        Ok(())
    }

    /// The kernel has no exceptions, so its return probes are safe.
    fn add_from_kernel(&mut self, name: &str) -> Result<()> {
        let mut timed = Timed { name: self.unused_name(name), ..Timed::default() };
        for role in [Role::Entry, Role::Return] {
            let probe =
                Definition { function: name.to_owned(), is_return: role == Role::Return, ..Definition::default() };
            let specs = self.transient().add_at(&probe, &sites(&probe, None)?).map_err(|mut error| {
                if error.kind != Kind::Denied {
                    error.message += &format!("; for a function of a program or library, write FILE:{name}");
                }
                error
            })?;
            for spec in specs {
                timed.probes.push(self.add_event(spec, &timed.name, role)?);
            }
        }
        self.kernel_cost = self.kernel_cost.or_else(|| cost::in_kernel(self.transient()));
        self.functions.push(Timed { cost: self.kernel_cost, ..timed });
        Ok(())
    }

    /// Static functions, and those of two libraries, may have one name.
    fn unused_name(&self, name: &str) -> String {
        let mut unused = name.to_owned();
        let mut number = 1;
        while self.functions.iter().any(|function| function.name == unused) {
            number += 1;
            unused = format!("{name}#{number}");
        }
        unused
    }

    fn add_event(&mut self, mut spec: Spec, function: &str, role: Role) -> Result<Probe> {
        spec.name = format!("latency:{function}:{}", role.name());
        spec.is_timing = true;
        let fields_at = offset_of_fields(&spec)?;
        spec.stack_pointer_at = fields_at;
        let sampling = Sampling { rate: Rate::EVERY_EVENT, call_graph: None, payload: Payload::Required };
        Ok(Probe { event: self.plan.add(spec, sampling, self.targets)?, role, fields_at, to_entry: 0, to_return: 0 })
    }
}

/// Puts each function's copies together. Overloads stay apart, and so do static functions that share a name.
fn by_function(symbols: Vec<TimedSymbol>) -> Vec<Vec<TimedSymbol>> {
    let mut functions: Vec<Vec<TimedSymbol>> = Vec::new();
    for symbol in symbols {
        let is_copy_of = |copies: &&mut Vec<TimedSymbol>| {
            original_name(&copies[0].name).0 == original_name(&symbol.name).0
                && copies.iter().all(|copy| copy.name != symbol.name)
        };
        match functions.iter_mut().find(is_copy_of) {
            Some(copies) => copies.push(symbol),
            None => functions.push(vec![symbol]),
        }
    }
    functions
}

fn notes_on(copies: &[TimedSymbol]) -> Vec<String> {
    let mut notes = Vec::new();
    if copies.len() > 1 {
        let names: Vec<_> = copies.iter().map(|copy| demangle(&copy.name)).collect();
        notes.push(format!("These are the calls of all the compiler's copies: {}", names.join(", ")));
    }
    if copies.iter().any(|copy| original_name(&copy.name).1 == Variant::Part) {
        notes.push("Where its first tests are inlined, a call counts only if it gets past them, and from there".into());
    } else if copies.iter().any(|copy| copy.is_also_inlined) {
        notes.push("It is also inlined into other functions, and those calls are missing; mark it noinline".into());
    }
    notes
}

/// Compilers and linkers give functions that compile alike one address. A C library's aliases, such as
/// `__libc_malloc`, are no other functions.
fn note_on_sharers(elf: &Elf, symbol: &TimedSymbol) -> Option<String> {
    let plain = |stored: &str| without_parameters(&demangle(original_name(stored).0)).to_owned();
    let own = plain(&symbol.name);
    let mut others = Vec::new();
    elf.for_each_function(|function| {
        if function.address == symbol.address && others.len() < MOST_SHARERS {
            let name = plain(&String::from_utf8_lossy(function.name));
            let is_alias = |a: &str, b: &str| a == b || a.starts_with('_') && a.contains(b);
            if !is_alias(&name, &own) && !is_alias(&own, &name) && !others.contains(&name) {
                others.push(name);
            }
        }
    });
    (!others.is_empty()).then(|| format!("Its code is also that of {}, whose calls count too", others.join(", ")))
}

fn unprobeable(name: &str, role: Role) -> Error {
    let (place, remedy) = match role {
        Role::Entry => ("its first instruction", "time its caller"),
        _ => ("an instruction by which it ends", "time its caller, or a function that it calls"),
    };
    Error::new(Kind::Unsupported, format!("{name} cannot be timed: this kernel cannot probe {place}; {remedy}"))
}

fn check(placement: &Placement, name: &str) -> Result<()> {
    let sees_starts = placement.has(|shape| matches!(shape.role, Role::Entry | Role::EntryAndReturn));
    let sees_ends =
        placement.has(|shape| matches!(shape.role, Role::Return | Role::CalleeReturn | Role::EntryAndReturn));
    match &placement.hidden_end {
        _ if !sees_starts => fail!(
            Unsupported,
            "{name} cannot be timed: its first instruction is the head of a loop, where a probe would fire on every \
             turn, and no call that names it was found; time its caller"
        ),
        None if !sees_ends => fail!(Unsupported, "{name} cannot be timed: it never returns"),
        Some(why) if !sees_ends => fail!(
            Unsupported,
            "{name} cannot be timed: {why}, and no call that names it was found; time its caller, or the function that \
             it jumps to"
        ),
        Some(why) if !placement.has(|shape| shape == Shape::after_call()) => {
            note!("warning: some calls of {name} may be unpaired: {why}");
        }
        _ => {}
    }
    Ok(())
}
