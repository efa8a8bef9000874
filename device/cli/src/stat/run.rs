//! One run of `stat`, from the opening of its counters to their last reading.

use std::time::{Duration, Instant};

use dp_args::{Selection, Stat, note};
use dp_events::{Counters, Outcome, Result, Session};

use super::print::Printer;
use super::scope::Scope;
use super::table::Table;

/// How often the reports of a workload's ended threads are fetched.
const REPORT_INTERVAL: Duration = Duration::from_millis(10);

fn milliseconds(count: u32) -> Duration {
    Duration::from_millis(count.into())
}

/// A session, and the counters that it keeps on its targets.
pub struct Run<'a> {
    pub flags: &'a Stat,
    pub session: Session,
    pub counters: Counters,
}

impl Run<'_> {
    /// Waits until the session is over, or until then.
    fn wait(&mut self, until: Option<Instant>) {
        while !self.session.is_over() && until.is_none_or(|until| Instant::now() < until) {
            let next_reports = self.counters.awaits_reports().then(|| Instant::now() + REPORT_INTERVAL);
            self.session.sleep(&[], until.into_iter().chain(next_reports).min());
            self.session.follow(&mut self.counters);
            self.counters.collect_reports();
        }
    }

    fn read_into(&mut self, table: &mut Table, elapsed: Duration) -> Result<()> {
        table.add_run(&self.counters.read()?, elapsed);
        for (event, column) in table.columns.iter_mut().enumerate() {
            column.refused_by = self.counters.refused_by(event).to_vec();
        }
        for row in &mut table.rows {
            if let Scope::Thread(tid) = row.scope
                && let Some(name) = self.counters.thread_name(tid)
            {
                row.thread_name = name;
            }
        }
        Ok(())
    }

    /// Returns when counting began.
    fn start(&mut self, selection: &Selection) -> Result<Instant> {
        self.session.attach(&mut self.counters, self.flags.delay > 0)?;
        let started = Instant::now();
        self.session.start(selection.duration.map(|seconds| seconds.0))?;
        if self.flags.delay == 0 {
            return Ok(started);
        }
        self.wait(Some(started + milliseconds(self.flags.delay)));
        let is_on = !self.session.is_over();
        self.session.set_enabled(&mut self.counters, is_on);
        Ok(Instant::now())
    }

    fn print_intervals(
        &mut self,
        started: Instant,
        interval: Duration,
        table: &mut Table,
        printer: &mut Printer<'_>,
    ) -> Result<()> {
        let mut last_read = started;
        for number in 1..=self.flags.interval_count.unwrap_or(u32::MAX) {
            self.wait(Some(started + interval * number));
            let now = Instant::now();
            self.read_into(table, now - last_read)?;
            last_read = now;
            printer.interval(table, now - started)?;
            table.clear();
            if self.session.is_over() {
                break;
            }
        }
        Ok(())
    }

    /// Adds the run to `table`, or prints it in intervals. Returns how the workload ended.
    pub fn count(
        &mut self,
        selection: &Selection,
        table: &mut Table,
        printer: &mut Printer<'_>,
    ) -> Result<Option<Outcome>> {
        let started = self.start(selection)?;
        if let Some(interval) = self.flags.interval_print {
            self.print_intervals(started, milliseconds(interval), table, printer)?;
            return Ok(self.session.finish());
        }
        self.wait(None);
        let elapsed = started.elapsed();
        self.session.set_enabled(&mut self.counters, false);
        // A workload's threads report their counts as they end.
        let outcome = self.session.finish();
        self.read_into(table, elapsed)?;
        if self.session.targets.is_workload() {
            table.outcomes.extend(outcome);
        }
        let missing = self.counters.threads_without_report();
        if missing > 0 {
            note!(
                "warning: {missing} threads outlived the workload or ended too fast; their counts are in the first thread's row"
            );
        }
        Ok(outcome)
    }
}
