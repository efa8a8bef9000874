//! What makes one run slower than another, beside its code.

use dp_events::Targets;
use dp_events::system::{names_in, read_line};

const THERMAL: &str = "/sys/class/thermal";
/// In millidegrees. Some zones hold a voltage or a limit, and not a temperature.
const HOTTEST_PLAUSIBLE: i32 = 130_000;

/// The value of [`dp_perfdata::features::meta::CONDITIONS`].
pub fn describe(targets: &Targets) -> String {
    let mut lines = Vec::new();
    for cpu in &targets.cpus {
        let read = |file| read_line(format!("/sys/devices/system/cpu/cpu{cpu}/{file}")).unwrap_or_else(|| "0".into());
        lines.push(format!("{cpu} {} {}", read("cpu_capacity"), read("cpufreq/scaling_max_freq")));
    }
    let temperature = |zone: &String| read_line(format!("{THERMAL}/{zone}/temp"))?.parse::<i32>().ok();
    let hottest = names_in(THERMAL).iter().filter_map(temperature).filter(|&it| it < HOTTEST_PLAUSIBLE).max();
    lines.extend(hottest.map(|millidegrees| millidegrees.to_string()));
    lines.join("\n")
}
