//! `record`'s flags as simpleperf spells them. One that it has no counterpart of is refused.

use dp_args::decimal::fixed;
use dp_args::{CallGraph, Clock, Frequency, Record, RingSize, Selection};
use dp_events::syntax::split_probe;
use dp_events::system::{kernel_setting, online_cpus, page_size};
use dp_events::{Kind, Result, Spec, Targets, catalogue, fail, resolve, try_open};
use dp_perfdata::Attr;
use dp_perfdata::attr::{BRANCHES, CPU_CYCLES, HARDWARE_NAMES, kind};

/// The flags that are respelt here, that the host acts on, or that ask for what simpleperf does anyway.
const UNDERSTOOD: &str = "--event --group --filter --pid --tid --service --app --all-cpus --cpu --no-inherit \
    --duration --freq --count --mmap-pages --output --callers --call-graph --no-unwind --raw-samples --size-limit \
    --recorder --delay --clockid --exclude-perf --wall --uid --compression-level --add-counter --symfs --all-user \
    --all-kernel --no-callchain-joiner --timestamp --quiet --";

/// simpleperf's words, as they are put together.
#[derive(Default)]
struct Words(Vec<String>);

impl Words {
    fn switch(&mut self, flag: &str, is_set: bool) {
        if is_set {
            self.0.push(flag.to_owned());
        }
    }

    fn option(&mut self, flag: &str, value: Option<impl ToString>) {
        if let Some(value) = value {
            self.0.extend([flag.to_owned(), value.to_string()]);
        }
    }

    fn list(&mut self, flag: &str, items: &[String]) {
        self.option(flag, (!items.is_empty()).then(|| items.join(",")));
    }
}

fn event_name(spec: &Spec) -> Result<String> {
    let is_same = |attr: &Attr| attr.kind == spec.attr.kind && attr.config == spec.attr.config;
    let mut name = match (spec.attr.kind, spec.attr.config, &spec.tracepoint) {
        (_, _, Some((system, event))) => format!("{system}:{event}"),
        (kind::HARDWARE, config @ (CPU_CYCLES | BRANCHES), _) => HARDWARE_NAMES[config as usize][1].to_owned(),
        (kind::RAW, number, _) => format!("r{number:x}"),
        _ => match catalogue::all(None).find(|event| is_same(&event.attr)) {
            Some(event) => event.names[0].clone(),
            None => fail!(Usage, "simpleperf cannot record {}; name the event as `droidperf list` does", spec.name),
        },
    };
    if spec.terms.name.is_some() || spec.terms.call_graph.is_some() {
        fail!(Usage, "simpleperf cannot give {} a name or a call graph of its own", spec.name);
    }
    let modes = [(spec.modifiers.user, 'u'), (spec.modifiers.kernel, 'k'), (spec.modifiers.hypervisor, 'h')];
    let mut letters: String = modes.into_iter().filter(|&(is_set, _)| is_set).map(|(_, letter)| letter).collect();
    letters += &"p".repeat(spec.modifiers.precision.into());
    if !letters.is_empty() {
        name = format!("{name}:{letters}");
    }
    Ok(name)
}

/// simpleperf gives up on an Arm device with no PMU, and follows threads off the CPU only beside a clock.
fn usual_event(flags: &Record) -> &'static str {
    let mut cycles = Spec::new("cycles", Attr::new(kind::HARDWARE, CPU_CYCLES));
    let lacks_pmu = try_open(&mut cycles, Some(0), &online_cpus()).is_err_and(|error| error.kind == Kind::Unsupported);
    if lacks_pmu || flags.wall { "cpu-clock" } else { "cycles" }
}

/// A rate holds for the events after it, so each group gets its own. Only a count thins a tracepoint.
fn add_rate(words: &mut Words, leader: &Spec, flags: &Record) {
    let hertz = match flags.freq {
        Some(Frequency::Hertz(hertz)) => hertz,
        Some(Frequency::Max) => {
            kernel_setting("perf_event_max_sample_rate").map_or(Frequency::DEFAULT_HERTZ, |rate| rate as u64)
        }
        None => Frequency::DEFAULT_HERTZ,
    };
    match (leader.terms.frequency, leader.terms.period.or(flags.count)) {
        (Some(hertz), _) => words.option("-f", Some(hertz)),
        (None, Some(period)) => words.option("-c", Some(period)),
        (None, None) if leader.tracepoint.is_some() => words.option("-c", Some(1)),
        (None, None) => words.option("-f", Some(hertz)),
    }
}

fn add_events(words: &mut Words, flags: &Record, selection: &Selection, targets: &Targets) -> Result<()> {
    let usual = [(usual_event(flags).to_owned(), None)];
    let mut resolved = resolve(if selection.events.is_empty() { &usual } else { &selection.events }, targets)?;
    if resolved.specs.iter().any(|spec| spec.probed.is_some() || split_probe(&spec.name).is_some()) {
        fail!(Usage, "simpleperf cannot make probes; define one with `droidperf probe`, and record that event");
    }
    if flags.wall && !matches!(&resolved.specs[..], [only] if only.attr.is_clock()) {
        fail!(Usage, "with simpleperf, --wall needs cpu-clock or task-clock as the only event");
    }
    for spec in resolved.specs.iter_mut().filter(|spec| !spec.names_modes()) {
        spec.modifiers.user = flags.all_user;
        spec.modifiers.kernel = flags.all_kernel;
    }
    for group in resolved.specs.chunk_by(|_, next| next.is_member) {
        add_rate(words, &group[0], flags);
        let names = group.iter().map(event_name).collect::<Result<Vec<_>>>()?;
        words.list(if group.len() > 1 { "--group" } else { "-e" }, &names);
        for filter in group.iter().filter_map(|spec| spec.filter.as_ref()) {
            if group.len() > 1 {
                fail!(Usage, "simpleperf cannot filter a group; give each tracepoint its own -e");
            }
            words.option("--tp-filter", Some(filter.to_string_lossy()));
        }
    }
    Ok(())
}

fn counter_names(flags: &Record, selection: &Selection, targets: &Targets) -> Result<Vec<String>> {
    if !flags.add_counter.is_empty() && selection.inherit {
        fail!(Usage, "with simpleperf, --add-counter needs --no-inherit");
    }
    let lists: Vec<_> = flags.add_counter.iter().map(|list| (list.clone(), None)).collect();
    resolve(&lists, targets)?.specs.iter().map(event_name).collect()
}

/// The words after `record`, but for the workload.
pub fn respell(flags: &Record, selection: &Selection) -> Result<Vec<String>> {
    if let Some(flag) = selection.flags.iter().find(|flag| !UNDERSTOOD.split(' ').any(|known| known == **flag)) {
        fail!(
            Usage,
            "simpleperf has nothing like {flag}; that needs our own recorder, and so root or a debuggable app"
        );
    }
    if flags.symfs.len() > 1 {
        fail!(Usage, "simpleperf takes only one --symfs");
    }
    // simpleperf finds an app by itself.
    let targets = Targets::find(&Selection { app: None, threads: Vec::new(), ..selection.clone() })?;
    if targets.is_waiting() {
        fail!(Other, "simpleperf cannot wait for a service; start it first");
    }
    let pids: Vec<_> = targets.pids().iter().map(i32::to_string).collect();
    if selection.app.is_some() && !(pids.is_empty() && selection.threads.is_empty()) {
        fail!(Usage, "beside -p, -t, -u or --service, simpleperf would leave out the app; record them apart");
    }
    let pages = flags.mmap_pages.map(|size| match size {
        RingSize::Pages(pages) => pages.next_power_of_two(),
        RingSize::Bytes(bytes) => bytes.div_ceil(page_size() as u64).next_power_of_two(),
    });
    let method = flags.method().map(|method| match method {
        CallGraph::FramePointer => "fp".to_owned(),
        // Its own default copies far more stack, which Java needs.
        CallGraph::DEFAULT => "dwarf".to_owned(),
        CallGraph::Dwarf { stack_bytes } => format!("dwarf,{stack_bytes}"),
    });

    let mut words = Words::default();
    words.option("-o", Some(flags.output()));
    words.option("--app", selection.app.as_ref());
    words.list("-p", &pids);
    words.list("-t", &selection.threads);
    words.switch("-a", targets.is_system_wide && !selection.names_tasks());
    words.option("--cpu", selection.cpus.as_ref());
    words.switch("--no-inherit", !selection.inherit);
    words.option("--duration", selection.duration.map(|seconds| fixed(seconds.0.as_secs_f64(), 6)));
    words.option("-m", pages);
    words.option("--call-graph", method);
    words.switch("--no-unwind", flags.no_unwind);
    words.switch("--no-callchain-joiner", flags.no_callchain_joiner);
    words.option("--size-limit", flags.size_limit.map(|size| size.0));
    words.option("--delay", (flags.delay > 0).then_some(flags.delay));
    words.option("--clockid", flags.clockid.map(Clock::name));
    words.switch("--exclude-perf", flags.exclude_perf);
    words.switch("--trace-offcpu", flags.wall);
    words.switch("-z", flags.compression_level.is_some_and(|level| level.0 > 0));
    words.option("--log", flags.quiet.then_some("warning"));
    words.option("--symfs", flags.symfs.first());
    words.list("--add-counter", &counter_names(flags, selection, &targets)?);
    add_events(&mut words, flags, selection, &targets)?;
    Ok(words.0)
}
