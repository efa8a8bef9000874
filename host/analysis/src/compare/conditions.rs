//! The state of the machine in each run, and which runs differ in it.

use dp_perfdata::features::meta;
use dp_profile::Profile;
use statrs::statistics::{Data, Median};

/// A run differs if a speed is off by this part of the usual.
const SPEED_TOLERANCE: f64 = 0.1;
/// In degrees.
const TEMPERATURE_TOLERANCE: f64 = 10.0;

/// Each is `None` where the device did not show it. The speeds are means over the CPUs that were sampled.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Conditions {
    pub capacity: Option<f64>,
    /// The highest frequency that was allowed at the start.
    pub megahertz: Option<f64>,
    /// Of the hottest sensor, at the start.
    pub degrees: Option<f64>,
}

impl Conditions {
    /// Whether the recording has any. It must then be read with its CPUs.
    pub fn are_stored(header: &dp_perfdata::Header) -> bool {
        header.meta.contains_key(meta::CONDITIONS)
    }

    pub fn of(profile: &Profile) -> Self {
        let text = profile.library.header.meta.get(meta::CONDITIONS).map_or("", String::as_str);
        let samples_on = |cpu: f64| {
            let sums = profile.samples.sums().filter(|(origin, _)| origin.cpu.map(f64::from) == Some(cpu));
            sums.map(|(_, weight)| weight.samples as f64).sum()
        };
        Self::parse(text, samples_on)
    }

    fn parse(text: &str, samples_on: impl Fn(f64) -> f64) -> Self {
        let mut degrees = None;
        let [mut samples, mut capacity, mut kilohertz] = [0.0; 3];
        for line in text.lines() {
            match Vec::from_iter(line.split(' ').filter_map(|word| word.parse::<i32>().ok()).map(f64::from))[..] {
                [millidegrees] => degrees = Some(millidegrees / 1000.0),
                [cpu, own_capacity, own_kilohertz] => {
                    let count = samples_on(cpu);
                    samples += count;
                    capacity += count * own_capacity;
                    kilohertz += count * own_kilohertz;
                }
                _ => {}
            }
        }
        let mean = |sum: f64| (sum > 0.0).then(|| sum / samples);
        Self { capacity: mean(capacity), megahertz: mean(kilohertz / 1000.0), degrees }
    }

    /// A sentence for each way in which some of the `runs` differ from the median of all.
    pub fn findings(runs: &[(String, Self)]) -> Vec<String> {
        let describe = |what: &str, figure: fn(&Self) -> Option<f64>, tolerance: fn(f64) -> f64| {
            let known: Vec<_> =
                runs.iter().filter_map(|(name, conditions)| Some((name, figure(conditions)?))).collect();
            let usual = Data::new(Vec::from_iter(known.iter().map(|&(_, value)| value))).median();
            let odd = known.iter().filter(|&&(_, value)| (value - usual).abs() > tolerance(usual));
            let odd: Vec<_> = odd.map(|(name, value)| format!("{value:.0} in {name}")).collect();
            (!odd.is_empty())
                .then(|| format!("The machine differed: {what} was usually {usual:.0}, but {}", odd.join(", ")))
        };
        let findings = [
            describe("the capacity of the cores", |it| it.capacity, |usual| SPEED_TOLERANCE * usual),
            describe("the top frequency in MHz", |it| it.megahertz, |usual| SPEED_TOLERANCE * usual),
            describe("the temperature in °C", |it| it.degrees, |_| TEMPERATURE_TOLERANCE),
        ];
        findings.into_iter().flatten().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_on_small_cores_or_on_a_hot_phone_is_named() {
        let run = |name: &str, millidegrees: u32, cpu: f64| {
            let text = format!("0 400 2000000\n1 1024 2000000\n{millidegrees}");
            (name.to_owned(), Conditions::parse(&text, |other| if other == cpu { 100.0 } else { 0.0 }))
        };
        let findings = Conditions::findings(&[run("a", 40_000, 1.0), run("b", 41_000, 0.0), run("c", 70_000, 1.0)]);
        assert!(
            findings.len() == 2
                && findings[0].ends_with("1024, but 400 in b")
                && findings[1].ends_with("41, but 70 in c"),
            "{findings:?}"
        );
        assert!(Conditions::findings(&[("a".into(), Conditions::default())]).is_empty());
    }
}
