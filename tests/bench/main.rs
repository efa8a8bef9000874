//! droidperf beside its peers. `scripts/bench` runs this; docs/performance.md has the method.

mod exports;
mod gate;
mod growth;
mod measure;
mod recorder;
mod reports;
mod skid;
mod slowdown;
mod stat;
mod switches;
mod synthetic;
mod turnaround;
mod views;
mod why;

fn main() {
    let parts: [(&str, fn()); 12] = [
        ("reports", reports::run),
        ("views", views::run),
        ("exports", exports::run),
        ("recorder", recorder::run),
        ("slowdown", slowdown::run),
        ("stat", stat::run),
        ("growth", growth::run),
        ("skid", skid::run),
        ("switches", switches::run),
        ("why", why::run),
        ("gate", gate::run),
        ("turnaround", turnaround::run),
    ];
    let wanted: Vec<_> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    if let Some(unknown) = wanted.iter().find(|word| parts.iter().all(|(name, _)| name != word)) {
        eprintln!("error: there is no part `{unknown}`; choose from {}", parts.map(|(name, _)| name).join(", "));
        std::process::exit(2);
    }
    measure::enter_folder();
    for (_, run) in parts.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|word| word == name)) {
        run();
        println!();
    }
}
