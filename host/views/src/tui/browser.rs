//! Which view is on top, and the keys that lead from one to another.

use std::ops::ControlFlow;

use anyhow::{Result, bail, ensure};
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use dp_annotate::{Annotation, Flow, Sources, Subject, Syntax};
use dp_profile::aggregate::Key;
use dp_profile::{Filter, FunctionKind, Profile};
use dp_symbols::{BinaryKind, file_name};
use ratatui::Frame;

use super::Report;
use super::code::Code;
use super::screen::{Cursor, Screen, draw_box};
use crate::layout::{Figure, ListingStyle};

const REPORT_KEYS: &str = "\
Enter    expand or collapse, or open the menu
m        open the menu
E, C     expand all, collapse all
o        caller or callee order
a        annotate
t, d     zoom to the thread or library, and out
/        filter
Tab      next event
v        what is lost, unnamed or cut, and why
<, >     scroll sideways
q        quit";

const CODE_KEYS: &str = "\
Enter    follow a branch, enter a call, return
q        go back one step
Tab, H   next hottest instruction, the hottest
s        source
o        addresses and bytes
J        the number of jumps to each target
t        percent, period or samples
p, b     local or global, period or hits
/, n, N  search, again, backwards
<, >     scroll sideways";

/// How functions are annotated.
pub struct Disassembly {
    pub syntax: Syntax,
    pub style: ListingStyle,
    pub sources: Sources,
}

enum Overlay {
    Text(&'static str, Vec<String>),
    /// Each choice is the key that it stands for.
    Menu(Vec<(String, char)>, Cursor),
    Prompt(String),
}

pub struct Browser {
    report: Option<Report>,
    /// The last is on the screen.
    functions: Vec<Code>,
    disassembly: Disassembly,
    overlay: Option<Overlay>,
    message: String,
    search: String,
    has_colour: bool,
    is_pulling: bool,
    /// What the user asked to annotate before its file had arrived.
    awaited: Option<Subject>,
}

impl Browser {
    pub fn new(report: Option<Report>, mut disassembly: Disassembly, has_colour: bool) -> Self {
        disassembly.style.raw = false;
        let (functions, overlay, message, search) = Default::default();
        Self { report, functions, disassembly, overlay, message, search, has_colour, is_pulling: false, awaited: None }
    }

    pub fn open(&mut self, profile: &Profile, annotation: Annotation) {
        self.functions.push(Code::new(profile, annotation, self.disassembly.style, &mut self.disassembly.sources));
    }

    fn annotate(&mut self, profile: &Profile, subject: Subject) -> Result<()> {
        let module = profile.module(subject.binary);
        if self.is_pulling && module.kind == BinaryKind::File && module.files.code.is_none() {
            self.awaited = Some(subject);
            bail!("still pulling libraries; the annotation opens when {} has arrived", file_name(&module.name));
        }
        self.open(profile, Annotation::new(profile, subject, self.disassembly.syntax)?);
        Ok(())
    }

    fn tell(&mut self, result: Result<()>) {
        self.message = result.err().map(|error| format!("{error:#}")).unwrap_or_default();
    }

    pub(super) fn refresh(&mut self, profile: &Profile, is_pulling: bool) {
        self.is_pulling = is_pulling;
        if let Some(subject) = self.awaited.take() {
            let result = self.annotate(profile, subject);
            self.tell(result);
        }
        self.report.iter_mut().for_each(|report| report.rebuild(profile));
        self.functions.iter_mut().for_each(|code| code.annotation.update(profile));
        self.restyle(profile);
    }

    fn restyle(&mut self, profile: &Profile) {
        let Disassembly { style, sources, .. } = &mut self.disassembly;
        self.functions.iter_mut().for_each(|code| code.restyle(profile, *style, sources));
    }

    pub(super) fn press(&mut self, key: KeyEvent, profile: &mut Profile) -> ControlFlow<()> {
        if key.modifiers.contains(KeyModifiers::CONTROL) {
            return if key.code == KeyCode::Char('c') { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
        }
        self.awaited = None;
        let result = match (self.overlay.take(), key.code) {
            (Some(overlay), key) => self.press_in_overlay(overlay, key, profile),
            (None, KeyCode::Char('h' | '?') | KeyCode::F(1)) => {
                let keys = if self.functions.is_empty() { REPORT_KEYS } else { CODE_KEYS };
                self.overlay = Some(Overlay::Text("Keys", keys.lines().map(str::to_owned).collect()));
                Ok(())
            }
            (None, KeyCode::Char('/')) => {
                self.overlay = Some(Overlay::Prompt(String::new()));
                Ok(())
            }
            (None, key) if self.functions.is_empty() => self.press_in_report(key, profile),
            (None, key) => self.press_in_code(key, profile),
        };
        self.tell(result);
        if self.report.is_none() && self.functions.is_empty() {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }

    fn press_in_overlay(&mut self, mut overlay: Overlay, key: KeyCode, profile: &mut Profile) -> Result<()> {
        match (&mut overlay, key) {
            (Overlay::Text(..), _) | (_, KeyCode::Esc) | (Overlay::Menu(..), KeyCode::Char('q') | KeyCode::Left) => {
                return Ok(());
            }
            (Overlay::Menu(choices, cursor), KeyCode::Enter | KeyCode::Right) => {
                return self.press_in_report(KeyCode::Char(choices[cursor.row].1), profile);
            }
            (Overlay::Menu(choices, cursor), key) => _ = cursor.press(key, choices.len()),
            (Overlay::Prompt(text), KeyCode::Enter) => return self.submit(text.trim(), profile),
            (Overlay::Prompt(text), KeyCode::Char(character)) => text.push(character),
            (Overlay::Prompt(text), KeyCode::Backspace) => _ = text.pop(),
            (Overlay::Prompt(_), _) => {}
        }
        self.overlay = Some(overlay);
        Ok(())
    }

    fn submit(&mut self, text: &str, profile: &mut Profile) -> Result<()> {
        match &mut self.report {
            Some(report) if self.functions.is_empty() => {
                report.search = text.to_owned();
                report.arrange(profile);
                Ok(())
            }
            _ => {
                self.search = text.to_owned();
                self.press_in_code(KeyCode::Char('n'), profile)
            }
        }
    }

    fn press_in_report(&mut self, key: KeyCode, profile: &mut Profile) -> Result<()> {
        let Some(report) = &mut self.report else { return Ok(()) };
        if report.press(key, profile) {
            return Ok(());
        }
        let (thread, function) = report.selection();
        let (thread, function) = (thread.map(|id| profile.thread(id)), function.map(|id| profile.function(id)));
        let names_a_function = report.names_a_function();
        let unzoomed = &report.unzoomed;
        let mut selection = profile.selection().clone();
        let filter = &mut selection.filter;
        let in_thread =
            (&filter.comms, &filter.pids, &filter.tids) != (&unzoomed.comms, &unzoomed.pids, &unzoomed.tids);
        match (key, thread, function) {
            (KeyCode::Char('q'), ..) => self.report = None,
            (KeyCode::Char('v'), ..) => self.overlay = Some(Overlay::Text("Verdict", report.verdict.clone())),
            (KeyCode::Char('a'), _, Some(function)) if names_a_function => match function.kind {
                FunctionKind::Symbol => self.annotate(profile, function.into())?,
                FunctionKind::Inlined => bail!("{} is inlined; annotate its caller", function.name()),
                FunctionKind::Unnamed => {
                    bail!("this code has no name: {}", profile.module(function.binary).why_unnamed())
                }
                FunctionKind::Cut(_) => bail!("this marks a stack that was cut; v says why"),
            },
            (KeyCode::Char('a'), ..) => bail!("this row is no function; sort by symbol to annotate"),
            (KeyCode::Enter | KeyCode::Right | KeyCode::Char('m'), ..) => {
                let way = |is_in| if is_in { "out of" } else { "into" };
                let in_library = way(filter.dsos != unzoomed.dsos);
                let choices = [
                    function.filter(|_| names_a_function).map(|it| (format!("Annotate {:.60}", it.name()), 'a')),
                    thread.map(|it| (format!("Zoom {} thread {}", way(in_thread), it.comm), 't')),
                    function.map(|it| (format!("Zoom {in_library} library {}", file_name(&it.dso)), 'd')),
                    Some(("Quit".to_owned(), 'q')),
                ];
                self.overlay = Some(Overlay::Menu(choices.into_iter().flatten().collect(), Cursor::default()));
            }
            (KeyCode::Char('t'), ..) if in_thread => *filter = Filter { dsos: filter.dsos.clone(), ..unzoomed.clone() },
            (KeyCode::Char('t'), Some(it), _) if report.query.keys.contains(&Key::Tid) => filter.tids = vec![it.tid],
            (KeyCode::Char('t'), Some(it), _) if report.query.keys.contains(&Key::Pid) => filter.pids = vec![it.pid],
            (KeyCode::Char('t'), Some(it), _) => filter.comms = vec![it.comm.clone()],
            (KeyCode::Char('d'), ..) if filter.dsos != unzoomed.dsos => filter.dsos = unzoomed.dsos.clone(),
            (KeyCode::Char('d'), _, Some(function)) => filter.dsos = vec![function.dso.to_string()],
            (KeyCode::Esc | KeyCode::Left, ..) => {
                *filter = unzoomed.clone();
                report.search.clear();
                report.arrange(profile);
            }
            _ => {}
        }
        if let Some(report) = &mut self.report
            && selection != *profile.selection()
        {
            profile.select(&selection)?;
            report.rebuild(profile);
        }
        Ok(())
    }

    fn press_in_code(&mut self, key: KeyCode, profile: &Profile) -> Result<()> {
        let (Some(code), style) = (self.functions.last_mut(), &mut self.disassembly.style) else { return Ok(()) };
        match key {
            KeyCode::Enter | KeyCode::Right => return self.follow(profile),
            KeyCode::Char('q') | KeyCode::Esc | KeyCode::Left => {
                if !code.retrace() {
                    self.functions.pop();
                }
            }
            KeyCode::Char(letter @ ('n' | 'N')) => {
                ensure!(code.search(&self.search, letter == 'n'), "`{}` is not in this function", self.search);
            }
            KeyCode::Char('s') => style.source ^= true,
            KeyCode::Char('o') => (style.raw, style.bytes) = (!style.raw, !style.raw),
            KeyCode::Char('J') => style.jumps_in ^= true,
            KeyCode::Char('p') => style.percent_type.is_global ^= true,
            KeyCode::Char('b') => style.percent_type.is_of_hits ^= true,
            KeyCode::Char('t') => {
                style.figure = match style.figure {
                    Figure::Percent => Figure::Period,
                    Figure::Period => Figure::Samples,
                    Figure::Samples => Figure::Percent,
                }
            }
            key => {
                code.press(key);
                return Ok(());
            }
        }
        self.restyle(profile);
        Ok(())
    }

    fn follow(&mut self, profile: &Profile) -> Result<()> {
        let has_caller = self.report.is_some() || self.functions.len() > 1;
        let Some(code) = self.functions.last_mut() else { return Ok(()) };
        let (index, binary) = (code.instruction(), code.annotation.subject.binary);
        let instruction = &code.annotation.instructions[index];
        match (instruction.flow, code.annotation.lines[index].jumps_to, instruction.target) {
            (_, Some(target), _) => code.follow(target),
            (Flow::Return, ..) if has_caller => _ = self.functions.pop(),
            (Flow::Return, ..) => bail!("no call was followed to get here; q quits"),
            (Flow::Jump | Flow::Call, _, Some(target)) => {
                self.annotate(profile, Subject::called(profile, binary, target)?)?;
                self.functions.last_mut().into_iter().for_each(|callee| callee.go_to(0));
            }
            (Flow::Jump | Flow::Call, ..) => bail!("its target is only known at run time"),
            _ => bail!("Enter works on branches, calls and returns"),
        }
        Ok(())
    }

    pub(super) fn draw(&mut self, frame: &mut Frame<'_>, profile: &Profile, headline: Option<String>) {
        let status =
            if let Some(Overlay::Prompt(text)) = &self.overlay { format!("/{text}") } else { self.message.clone() };
        let screen = Screen { title: String::new(), headings: Vec::new(), status, has_colour: self.has_colour };
        match (self.functions.last_mut(), &mut self.report) {
            (Some(code), _) => code.draw(frame, profile, self.disassembly.style, screen),
            (None, Some(report)) => report.draw(frame, profile, headline, screen),
            (None, None) => {}
        }
        match &self.overlay {
            Some(Overlay::Text(title, lines)) => draw_box(frame, title, lines, None),
            Some(Overlay::Menu(choices, cursor)) => {
                let labels: Vec<_> = choices.iter().map(|(label, _)| label.clone()).collect();
                draw_box(frame, "Menu", &labels, Some(cursor.row));
            }
            _ => {}
        }
    }
}
