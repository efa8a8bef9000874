//! Callstack samples. The first packet that needs a stack, a function or a binary also defines it.

use std::io;

use dp_analysis::{PathId, Paths, Selection};
use dp_profile::FunctionId;
use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::messages::{
    Callstack, Frame, InternedData, InternedString, MODE_KERNEL, MODE_USER, Mapping, PerfSample, TracePacket,
};
use super::trace::Trace;
use crate::export::request::Request;

/// What the trace has defined so far.
struct Definitions<'a> {
    selection: &'a Selection<'a>,
    paths: Paths,
    has_path: Vec<bool>,
    has_function: Vec<bool>,
    dsos: IndexSet<&'a str, FxBuildHasher>,
}

impl<'a> Definitions<'a> {
    fn mapping(&mut self, dso: &'a str, fresh: &mut InternedData) -> u64 {
        let (index, is_new) = self.dsos.insert_full(dso);
        let iid = index as u64 + 1;
        if is_new {
            fresh.mapping_paths.push(InternedString { iid, text: dso.trim_start_matches('/').into() });
            fresh.mappings.push(Mapping { iid, path_string_ids: vec![iid] });
        }
        iid
    }

    fn frame(&mut self, id: FunctionId, fresh: &mut InternedData) -> u64 {
        let iid = u64::from(id.0) + 1;
        if !std::mem::replace(&mut self.has_function[id.0 as usize], true) {
            let function = self.selection.function(id);
            let mapping_id = self.mapping(&function.dso, fresh);
            fresh.function_names.push(InternedString { iid, text: function.label().into() });
            fresh.frames.push(Frame { iid, function_name_id: iid, mapping_id, rel_pc: function.start.0 });
        }
        iid
    }

    /// `None` if the trace has the path already.
    fn define(&mut self, path: PathId) -> Option<InternedData> {
        if std::mem::replace(&mut self.has_path[path.index()], true) {
            return None;
        }
        let mut fresh = InternedData::default();
        let mut frame_ids = Vec::with_capacity(64);
        let mut rest = path;
        while let Some(step) = self.paths.step(rest) {
            frame_ids.push(self.frame(step.function, &mut fresh));
            rest = step.callers;
        }
        frame_ids.reverse();
        fresh.callstacks.push(Callstack { iid: callstack_iid(path), frame_ids });
        Some(fresh)
    }
}

fn callstack_iid(path: PathId) -> u64 {
    u64::from(path.0) + 1
}

pub(super) fn write(request: &Request<'_>, trace: &mut Trace<'_>) -> io::Result<()> {
    let selection = request.selection;
    let paths = Paths::new(selection, request.shape);
    let mut definitions = Definitions {
        selection,
        has_path: vec![false; paths.count()],
        has_function: vec![false; selection.functions().len()],
        dsos: IndexSet::default(),
        paths,
    };
    let mut count = 0u64;
    for moment in selection.moments(request.metric) {
        let thread = selection.thread(moment.origin.thread);
        trace.track_of(moment.origin.thread)?;
        let path = definitions.paths.of(moment.origin.stack);
        let in_kernel = definitions.paths.step(path).is_some_and(|step| selection.function(step.function).in_kernel);
        count = count.saturating_add(moment.period);
        let sample = PerfSample {
            cpu: moment.origin.cpu.map(u32::from),
            pid: thread.pid,
            tid: thread.tid,
            callstack_iid: callstack_iid(path),
            cpu_mode: if in_kernel { MODE_KERNEL } else { MODE_USER },
            timebase_count: count,
        };
        trace.write(TracePacket {
            timestamp: Some(moment.time),
            interned_data: definitions.define(path),
            perf_sample: Some(sample),
            ..TracePacket::default()
        })?;
    }
    Ok(())
}
