mod flags;
mod spelling;

use std::io::{self, BufWriter, Write};

use anyhow::{Result, ensure};
use dp_analysis::{Key, Quality, Query, Selection, Table, Waits};
use dp_args::Spelling;
use dp_profile::{Detail, Metric};
use dp_views::layout::Extent;
use dp_views::text::{GraphForm, Printer, ReportStyle};
use dp_views::{binder, json, tui, waits};
use flags::Form;
pub use flags::Report;
use serde_json::{Value, json};

use crate::command::{Command, Setting};
use crate::load::{select, warn_of_findings};
use crate::terminal;
use crate::transfer::Output;

/// A report that is ready to print.
struct Printing<'a> {
    flags: &'a Report,
    form: Form,
    selection: &'a Selection<'a>,
    query: Query,
    style: ReportStyle,
}

impl Printing<'_> {
    fn table(&self, metric: Metric) -> Table {
        let mut table = Table::new(self.selection, metric, &self.query);
        self.style.sort(self.selection, &mut table);
        table
    }

    fn leads_with_waits(&self) -> bool {
        self.selection.has_wall_clock && self.flags.leads_with_waits(&self.form)
    }

    fn json(&self) -> Value {
        let selection = self.selection;
        if self.flags.header_only {
            return json!({"header": json::header(selection)});
        }
        let table = |metric| json::table(selection, &self.table(metric), &self.query.keys, self.style.percent_limit);
        let metrics: Value = selection.metrics().map(table).collect();
        let mut report = json!({"events": metrics, "quality": json::quality(&Quality::of(selection))});
        if let Some(times) = Waits::new(selection, self.query.shape) {
            report["threads"] = waits::json(selection, &times);
        }
        if self.flags.header {
            report["header"] = json::header(selection);
        }
        report
    }

    fn waits(&self, printer: &mut Printer<impl Write>) -> io::Result<()> {
        if let Some(times) = Waits::new(self.selection, self.query.shape) {
            let shows_all = self.flags.all_threads || self.flags.full;
            let style = Extent { width: printer.prose_width(), shows_all };
            let calls = binder::lines(self.selection, style.width);
            if !calls.is_empty() {
                printer.lines(&calls)?;
                writeln!(printer.out)?;
            }
            printer.lines(&waits::lines(self.selection, &times, style))?;
            writeln!(printer.out)?;
        }
        Ok(())
    }

    fn tables(&self, printer: &mut Printer<impl Write>) -> io::Result<()> {
        if self.leads_with_waits() {
            self.waits(printer)?;
            if !self.flags.full {
                return Ok(());
            }
        }
        for metric in self.selection.shown_metrics() {
            let table = self.table(metric);
            match &self.form {
                Form::Hierarchy => printer.hierarchy(self.selection, &table, &self.style)?,
                Form::Separated(separator) => printer.separated(self.selection, &table, &self.style, separator)?,
                _ => printer.table(self.selection, &table, &self.style)?,
            }
        }
        Ok(())
    }

    fn binaries(&self, printer: &mut Printer<impl Write>) -> io::Result<()> {
        if self.flags.verbose { printer.binaries(self.selection) } else { Ok(()) }
    }

    fn print(&self, mut printer: Printer<impl Write>) -> io::Result<()> {
        let selection = self.selection;
        if self.form != Form::Json && (self.flags.header || self.flags.header_only) {
            printer.header(selection)?;
        }
        match &self.form {
            Form::Json => {
                serde_json::to_writer(&mut printer.out, &self.json())?;
                writeln!(printer.out)?;
                self.binaries(&mut Printer::plain(io::stderr()))?;
            }
            _ if self.flags.header_only => self.binaries(&mut printer)?,
            Form::Csv(separator) => {
                let tables: Vec<_> = selection.shown_metrics().into_iter().map(|metric| self.table(metric)).collect();
                printer.csv(selection, &tables, &self.style, separator)?;
                self.binaries(&mut Printer::plain(io::stderr()))?;
                warn_of_findings(selection);
            }
            Form::Summary if !self.flags.all_threads => {
                let waits = if self.leads_with_waits() { Waits::new(selection, self.query.shape) } else { None };
                self.binaries(&mut printer)?;
                printer.summary(selection, &self.query, &self.style, waits.as_ref())?;
            }
            _ => {
                let (printed, quality) = Quality::beside(selection, || self.tables(&mut printer));
                printed?;
                self.binaries(&mut printer)?;
                if !self.style.is_quiet {
                    printer.verdict(&quality)?;
                }
            }
        }
        printer.out.flush()
    }
}

impl Report {
    fn detail(&self, form: &Form, query: &Query, style: &ReportStyle) -> Detail {
        let browses = *form == Form::Browser;
        let stacks = match form {
            _ if self.header_only => false,
            Form::Json | Form::Browser => true,
            Form::Csv(_) | Form::Separated(_) => query.children,
            _ => query.children || style.graph.form != GraphForm::None,
        };
        let detail = Detail {
            stacks,
            inlined: !self.no_inline,
            files: true,
            thread_ids: browses,
            times: browses,
            times_of_monitors: *form == Form::Summary,
            ..Detail::flat()
        };
        Key::widen(&query.keys, detail)
    }
}

impl Command for Report {
    const NAME: &str = "report";
    const SUMMARY: &str = "show where the samples fell";
    const SPELLING: Spelling = spelling::SPELLING;

    fn run(&self, _: &Setting<'_>) -> Result<()> {
        let form = self.form()?;
        let query = self.query(&form)?;
        let style = self.style(&query.keys)?;
        let disassembly = self.disassembly()?;
        let path = self.output.as_deref().filter(|path| path.as_os_str() != "-");
        let output = path.map(|path| Output::apart_from(path, &[&self.input])).transpose()?;
        let profile = self.places().read(&self.input, self.detail(&form, &query, &style), &self.criteria()?)?;
        ensure!(profile.has_wall_clock || !self.all_threads, "--all-threads needs a recording made with --wall");
        let selection = &select(&profile, self.criteria()?)?;
        if form == Form::Browser {
            let report = tui::Report::new(selection, query, style);
            let browser = tui::Browser::new(Some(report), disassembly, terminal::has_colour());
            return terminal::browse(browser, selection);
        }
        let printing = Printing { flags: self, form, selection, query, style };
        match output {
            Some(mut output) => {
                printing.print(Printer::plain(BufWriter::new(output.file())))?;
                output.commit(false)?;
            }
            None => printing.print(terminal::printer())?,
        }
        profile.abandon();
        Ok(())
    }
}
