//! Firefox Profiler's processed format. It is a timeline, so it takes each sample.

use std::io::{self, Write};
use std::time::{Duration, UNIX_EPOCH};

use dp_perfdata::features::meta;
use dp_profile::Moment;
use dp_profile::aggregate::Paths;
use fxprof_processed_profile::{
    CategoryColor, CpuDelta, Frame, FrameFlags, FrameInfo, Profile, SamplingInterval, Timestamp,
};
use rustc_hash::FxHashMap;

use super::Export;

impl Export<'_> {
    /// The median time from one sample of a thread to its next.
    fn interval(moments: &[Moment<'_>]) -> u64 {
        let mut latest = FxHashMap::default();
        let gaps = moments.iter().filter_map(|it| it.time.checked_sub(latest.insert(it.origin.thread, it.time)?));
        let mut gaps: Vec<_> = gaps.filter(|&gap| gap != 0).collect();
        gaps.sort_unstable();
        gaps.get(gaps.len() / 2).copied().unwrap_or(1_000_000)
    }

    pub fn firefox(&self, out: &mut dyn Write) -> io::Result<()> {
        let moments: Vec<_> = self.profile.moments_of(self.event).collect();
        let seconds = self.profile.library.header.meta.get(meta::TIMESTAMP).and_then(|it| it.parse::<u32>().ok());
        let started = UNIX_EPOCH + Duration::from_secs(seconds.unwrap_or(0).into());
        let interval = SamplingInterval::from_nanos(Self::interval(&moments));
        let mut timeline = Profile::new(&self.profile.events()[self.event].name, started.into(), interval);
        let categories = [("User", CategoryColor::Yellow), ("Kernel", CategoryColor::Orange)];
        let categories = categories.map(|(name, colour)| timeline.add_category(name, colour));
        let (mut processes, mut threads, mut stacks) =
            (FxHashMap::default(), FxHashMap::default(), FxHashMap::default());
        let first = self.profile.span.map_or(0, |span| span.first);
        let paths = Paths::new(self.profile, self.shape);
        // Weights are whole numbers, so they are periods in units of the mean, and rounding carries over.
        let (total, mut owed) = (self.profile.total(self.event), 0.5);
        for Moment { origin, time, period } in moments {
            let weight = owed + period as f64 * total.samples as f64 / total.period.max(1) as f64;
            owed = weight.fract();
            let (it, now) = (self.profile.thread(origin.thread), Timestamp::from_nanos_since_reference(time - first));
            let process =
                *processes.entry(it.pid).or_insert_with(|| timeline.add_process(&it.comm, it.pid as u32, now));
            let add_thread = || timeline.add_thread(process, it.tid as u32, now, it.pid == it.tid);
            let thread = *threads.entry((it.pid, it.tid)).or_insert_with(add_thread);
            timeline.set_thread_name(thread, &it.comm);
            if it.pid == it.tid {
                timeline.set_process_name(process, &it.comm);
            }
            let stack = *stacks.entry((origin.thread, origin.stack)).or_insert_with(|| {
                let path: Vec<_> = paths.steps(paths.of(origin.stack)).collect();
                let frame = |step: &dp_profile::aggregate::Step| {
                    let function = self.profile.function(step.function);
                    FrameInfo {
                        frame: Frame::Label(timeline.intern_string(function.label())),
                        category_pair: categories[usize::from(function.in_kernel)].into(),
                        flags: FrameFlags::empty(),
                    }
                };
                let frames: Vec<_> = path.iter().rev().map(frame).collect();
                timeline.intern_stack_frames(thread, frames.into_iter())
            });
            timeline.add_sample(thread, now, stack, CpuDelta::ZERO, weight as i32);
        }
        Ok(serde_json::to_writer(out, &timeline)?)
    }
}
