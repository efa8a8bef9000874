//! Which view is on top, and the keys that lead from one to another.

use std::ops::ControlFlow;

use anyhow::{Context, Result, bail, ensure};
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use dp_analysis::{Key, Selection};
use dp_annotate::{Annotation, Flow, Subject};
use dp_profile::{FunctionId, FunctionKind};
use dp_symbols::{BinaryKind, file_name};
use ratatui::Frame;

use super::causes::CausesPane;
use super::code::{Code, Disassembly};
use super::menu::menu;
use super::overlay::{
    CAUSES_KEYS, CODE_KEYS, Outcome, Overlay, Question, RELATIVES_KEYS, REPORT_KEYS, TIME_KEYS, WAITS_KEYS,
};
use super::relatives::Relatives;
use super::report::{NO_FUNCTION, NO_STACKS, Report};
use super::screen::Screen;
use super::strip::TimeStrip;
use super::waits::WaitsPane;
use super::zoom::Zoom;
use crate::layout::{Shortener, Styled};

/// A lower screen has no room for the strip.
const LINES_FOR_STRIP: u16 = 16;

/// What opens over the report.
enum View {
    Causes(CausesPane),
    Code(Box<Code>),
    Relatives(Relatives),
    Waits(WaitsPane),
}

/// All that is on the screen, and behind it.
#[derive(Default)]
pub struct Browser {
    report: Option<Report>,
    /// The last is on the screen.
    views: Vec<View>,
    overlay: Option<Overlay>,
    strip: Option<TimeStrip>,
    zoom: Zoom,
    names: Shortener,
    disassembly: Disassembly,
    message: String,
    search: String,
    has_colour: bool,
    is_pulling: bool,
    /// What the user asked to annotate before its file had arrived.
    awaited: Option<Subject>,
}

impl Browser {
    pub fn new(report: Option<Report>, mut disassembly: Disassembly, has_colour: bool) -> Self {
        disassembly.style.is_relative = true;
        Self { report, disassembly, has_colour, ..Self::default() }
    }

    /// Takes the selection as the one that zooming out returns to.
    pub(super) fn start(&mut self, selection: &Selection<'_>) {
        if self.report.is_some() {
            self.strip = TimeStrip::new(selection);
            self.zoom = Zoom::new(selection);
            self.names = Shortener::of_functions(selection);
            // Whoever names sort keys wants the table.
            let is_usual = |report: &Report| report.query.keys == [Key::Comm, Key::Dso, Key::Symbol];
            if selection.has_wall_clock && self.report.as_ref().is_some_and(is_usual) {
                self.views.push(View::Waits(WaitsPane::default()));
            }
        }
    }

    pub fn open(&mut self, selection: &Selection<'_>, annotation: Annotation) {
        self.views.push(View::Code(Code::new(selection, annotation, &mut self.disassembly).into()));
    }

    fn annotate(&mut self, selection: &Selection<'_>, subject: Subject) -> Result<()> {
        let module = selection.module(subject.binary);
        if self.is_pulling && module.kind == BinaryKind::File && module.files.code.is_none() {
            self.awaited = Some(subject);
            bail!("still pulling libraries; the annotation opens when {} has arrived", file_name(&module.name));
        }
        self.open(selection, Annotation::new(selection, subject, self.disassembly.syntax)?);
        Ok(())
    }

    fn annotate_function(&mut self, selection: &Selection<'_>, function: FunctionId) -> Result<()> {
        let function = selection.function(function);
        let subject = match function.kind {
            FunctionKind::Symbol => function.into(),
            FunctionKind::Inlined => {
                let places = Subject::inlined_places(selection, |name| name == &*function.raw_name);
                places.into_iter().next().context("no selected sample passes through it")?
            }
            FunctionKind::Unnamed => {
                bail!("this code has no name: {}", selection.module(function.binary).why_unnamed())
            }
            FunctionKind::Marker => bail!("this is a note on wall-clock time, and no code"),
            FunctionKind::Cut(_) => bail!("this marks a stack that was cut; v says why"),
        };
        self.annotate(selection, subject)
    }

    fn open_relatives(&mut self, selection: &Selection<'_>, function: FunctionId) -> Result<()> {
        let Some(report) = &self.report else { return Ok(()) };
        ensure!(report.table.has_stacks, NO_STACKS);
        let is_marker = matches!(selection.function(function).kind, FunctionKind::Cut(_));
        ensure!(!is_marker, "this marks a stack that was cut, and is no function");
        self.views.push(View::Relatives(Relatives::new(selection, &report.table, &report.query, function)));
        Ok(())
    }

    fn tell(&mut self, result: Result<()>) {
        self.message = result.err().map(|error| format!("{error:#}")).unwrap_or_default();
    }

    /// For a later profile.
    pub(super) fn refresh(&mut self, selection: &Selection<'_>, is_pulling: bool) {
        self.is_pulling = is_pulling;
        if let Some(subject) = self.awaited.take() {
            let result = self.annotate(selection, subject);
            self.tell(result);
        }
        if let Some(report) = &mut self.report {
            report.refresh(selection);
            // A live profile knows far more functions than still have samples.
            self.names = Shortener::new(report.table.rows.iter().map(|row| selection.function(row.function).label()));
        }
        self.update_views(selection);
    }

    fn update_views(&mut self, selection: &Selection<'_>) {
        for view in &mut self.views {
            match (view, &self.report) {
                (View::Code(code), _) => {
                    code.annotation.update(selection);
                    code.restyle(selection, &mut self.disassembly);
                }
                (View::Relatives(relatives), Some(report)) => relatives.update(selection, &report.table, &report.query),
                (View::Relatives(_), None) | (View::Causes(_), _) => {}
                (View::Waits(waits), _) => waits.outdate(),
            }
        }
    }

    pub(super) fn press(&mut self, key: KeyEvent, selection: &mut Selection<'_>) -> ControlFlow<()> {
        if key.modifiers.contains(KeyModifiers::CONTROL) {
            return if key.code == KeyCode::Char('c') { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
        }
        self.awaited = None;
        let criteria = selection.criteria().clone();
        let result = match self.overlay.take().map(|overlay| overlay.press(key.code)) {
            None => self.press_in_view(key.code, selection),
            Some(Outcome::Chose(letter)) => self.press_in_view(KeyCode::Char(letter), selection),
            Some(Outcome::Answered(question, text)) => self.answer(question, &text, selection),
            Some(Outcome::Closed) => Ok(()),
            Some(Outcome::Open(overlay)) => {
                self.overlay = Some(overlay);
                Ok(())
            }
        };
        self.tell(result);
        if criteria != *selection.criteria()
            && let Some(report) = &mut self.report
        {
            report.reselect(selection);
            self.update_views(selection);
        }
        if self.report.is_none() && self.views.is_empty() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn press_in_view(&mut self, key: KeyCode, selection: &mut Selection<'_>) -> Result<()> {
        match (key, self.views.last_mut()) {
            (KeyCode::Char('h' | '?') | KeyCode::F(1), _) => self.overlay = Some(self.help()),
            (KeyCode::Char(letter @ ('[' | ']' | '{' | '}' | '*' | '=' | 'r')), _) => {
                self.select_time(letter, selection)?
            }
            (KeyCode::Char('/'), None | Some(View::Code(_))) => self.overlay = Some(Overlay::prompt(Question::Search)),
            (KeyCode::Char('y'), None | Some(View::Waits(_))) => {
                ensure!(self.strip.is_some(), "this needs a recording; use `droidperf report`");
                self.views.push(View::Causes(CausesPane::new(selection, &self.zoom.outermost)?));
            }
            (_, None) => self.press_in_report(key, selection)?,
            (_, Some(View::Waits(_))) => self.press_in_waits(key, selection)?,
            (KeyCode::Char('q') | KeyCode::Esc | KeyCode::Left, Some(view)) => {
                let stays = if let View::Code(code) = view { code.retrace() } else { false };
                if !stays {
                    self.views.pop();
                }
            }
            (KeyCode::Enter, Some(View::Causes(causes))) => {
                self.zoom.go_to(causes.lead()?.focus.clone(), selection)?;
                self.views.clear();
            }
            (KeyCode::Char('a'), Some(View::Causes(causes))) => {
                let lead = causes.lead()?;
                let function = lead.function.context("this cause has no stack")?;
                self.zoom.go_to(lead.focus.clone(), selection)?;
                self.annotate_function(selection, function)?;
            }
            (_, Some(View::Causes(causes))) => causes.press(key),
            (KeyCode::Enter | KeyCode::Right, Some(View::Code(_))) => self.follow(selection)?,
            (KeyCode::Char(letter @ ('n' | 'N')), Some(View::Code(code))) => {
                code.search(&self.search, letter == 'n')?
            }
            (KeyCode::Char(letter), Some(View::Code(_))) if self.disassembly.restyle(letter) => {
                self.update_views(selection)
            }
            (_, Some(View::Code(code))) => code.press(key),
            (_, Some(View::Relatives(relatives))) => match (key, relatives.selected()) {
                (KeyCode::Enter | KeyCode::Right | KeyCode::Char('x'), function) => {
                    self.open_relatives(selection, function)?
                }
                (KeyCode::Char('a'), function) => self.annotate_function(selection, function)?,
                _ => relatives.press(key),
            },
        }
        Ok(())
    }

    fn press_in_waits(&mut self, key: KeyCode, selection: &mut Selection<'_>) -> Result<()> {
        let (Some(View::Waits(waits)), Some(report)) = (self.views.last_mut(), &mut self.report) else { return Ok(()) };
        match key {
            KeyCode::Char('q') => {
                self.views.clear();
                self.report = None;
            }
            KeyCode::Enter => {
                waits.threads().map_or(Ok(()), |focus| self.zoom.go_to(focus, selection))?;
                self.views.pop();
            }
            KeyCode::Char('f') => {
                self.zoom.go_to(waits.waker(selection)?, selection)?;
                *waits = WaitsPane::default();
            }
            KeyCode::Esc if self.zoom.is_in_thread(&selection.criteria().filter) => {
                _ = self.zoom.press(key, report, selection)?
            }
            KeyCode::Esc | KeyCode::Char('w') => _ = self.views.pop(),
            _ => waits.press(key),
        }
        Ok(())
    }

    fn help(&self) -> Overlay {
        let keys = match self.views.last() {
            None => REPORT_KEYS,
            Some(View::Causes(_)) => CAUSES_KEYS,
            Some(View::Code(_)) => CODE_KEYS,
            Some(View::Waits(_)) => WAITS_KEYS,
            Some(View::Relatives(_)) => RELATIVES_KEYS,
        };
        let time_keys = if self.strip.is_some() { TIME_KEYS } else { "" };
        Overlay::Text { title: "Keys", lines: keys.lines().chain(time_keys.lines()).map(str::to_owned).collect() }
    }

    fn select_time(&mut self, key: char, selection: &mut Selection<'_>) -> Result<()> {
        let (Some(strip), Some(report)) = (&mut self.strip, &self.report) else {
            bail!("times can be selected in `droidperf report`, on a recording that has them");
        };
        match key {
            '*' => strip.select_next_spike(selection, report.table.metric)?,
            '=' => strip.select_all(selection)?,
            'r' => self.overlay = Some(Overlay::prompt(Question::TimeRange)),
            _ => strip.step(key, selection)?,
        }
        Ok(())
    }

    fn answer(&mut self, question: Question, text: &str, selection: &mut Selection<'_>) -> Result<()> {
        match (question, self.views.last_mut(), &mut self.report) {
            (Question::Search, Some(View::Code(code)), _) => {
                self.search = text.to_owned();
                code.search(text, true)
            }
            (Question::Search, _, Some(report)) => {
                report.search = text.to_owned();
                report.arrange(selection);
                Ok(())
            }
            _ if text.is_empty() => Ok(()),
            (Question::SortKeys, _, Some(report)) => report.sort_by_keys(text, selection),
            _ => self.strip.as_ref().map_or(Ok(()), |strip| strip.select_typed(text, selection)),
        }
    }

    fn press_in_report(&mut self, key: KeyCode, selection: &mut Selection<'_>) -> Result<()> {
        let Some(report) = &mut self.report else { return Ok(()) };
        if report.press(key, selection) || self.zoom.press(key, report, selection)? {
            return Ok(());
        }
        let function = report.function().context(NO_FUNCTION);
        match key {
            KeyCode::Char('q') => self.report = None,
            KeyCode::Char('v') => {
                self.overlay = Some(Overlay::Text { title: "Verdict", lines: report.verdict.clone() })
            }
            KeyCode::Char('S') => self.overlay = Some(Overlay::prompt(Question::SortKeys)),
            KeyCode::Char('a') => self.annotate_function(selection, function?)?,
            KeyCode::Char('x') => self.open_relatives(selection, function?)?,
            KeyCode::Char('w') => {
                ensure!(selection.has_wall_clock, "this needs each thread's waits; record with --wall");
                self.views.push(View::Waits(WaitsPane::default()));
            }
            KeyCode::Char('c') => bail!(NO_STACKS),
            KeyCode::Enter | KeyCode::Right | KeyCode::Char('m') => {
                self.overlay = Some(menu(selection, report, &self.zoom))
            }
            _ => {}
        }
        Ok(())
    }

    fn follow(&mut self, selection: &Selection<'_>) -> Result<()> {
        let has_caller = self.report.is_some() || self.views.len() > 1;
        let Some(View::Code(code)) = self.views.last_mut() else { return Ok(()) };
        let index = code.instruction();
        let binary = code.annotation.subject.binary;
        let instruction = &code.annotation.instructions[index];
        match (instruction.flow, code.annotation.lines[index].jumps_to, instruction.target) {
            (_, Some(target), _) => code.follow(target),
            (Flow::Return, ..) if has_caller => _ = self.views.pop(),
            (Flow::Return, ..) => bail!("no call was followed to get here; q quits"),
            (Flow::Jump | Flow::Call, _, Some(target)) => {
                self.annotate(selection, Subject::called(selection, binary, target)?)?;
                if let Some(View::Code(callee)) = self.views.last_mut() {
                    callee.go_to(0);
                }
            }
            (Flow::Jump | Flow::Call, ..) => bail!("its target is only known at run time"),
            _ => bail!("Enter works on branches, calls and returns"),
        }
        Ok(())
    }

    /// Over the view of one function, the strip shows only while a time is selected.
    fn strip_lines(&mut self, frame: &Frame<'_>, selection: &Selection<'_>) -> Vec<Styled> {
        let (Some(strip), Some(report)) = (&mut self.strip, &self.report) else { return Vec::new() };
        let area = frame.area();
        let is_ready = strip.update(selection, report.table.metric, area.width.into()).is_ok();
        let is_wanted = matches!(self.views.last(), None | Some(View::Waits(_))) || strip.range(selection).is_some();
        if is_ready && is_wanted && area.height >= LINES_FOR_STRIP { strip.lines(selection) } else { Vec::new() }
    }

    pub(super) fn draw(&mut self, frame: &mut Frame<'_>, selection: &Selection<'_>, headline: Option<String>) {
        let screen = Screen {
            title: String::new(),
            strip: self.strip_lines(frame, selection),
            headings: Vec::new(),
            status: self.overlay.as_ref().and_then(Overlay::status).unwrap_or_else(|| self.message.clone()),
            has_colour: self.has_colour,
        };
        match (self.views.last_mut(), &mut self.report) {
            (Some(View::Causes(causes)), _) => causes.draw(frame, screen),
            (Some(View::Code(code)), _) => code.draw(frame, selection, self.disassembly.style, screen),
            (Some(View::Relatives(relatives)), _) => relatives.draw(frame, selection, &self.names, screen),
            (None, Some(report)) => report.draw(frame, selection, &self.names, headline, screen),
            (Some(View::Waits(waits)), Some(report)) => waits.draw(frame, selection, report.query.shape, screen),
            (_, None) => {}
        }
        if let Some(overlay) = &self.overlay {
            overlay.draw(frame);
        }
    }
}
