//! Finds the wall times that do not belong with the others.
//!
//! Distances are in median absolute deviations, which outliers cannot widen to hide themselves
//! (Iglewicz and Hoaglin's modified z-score).

/// Makes a median absolute deviation stand for the standard deviation of normal noise.
const MAD_TO_DEVIATION: f64 = 1.4826;
const FAR_IN_DEVIATIONS: f64 = 5.0;
/// On a very steady machine, many deviations are still nothing to act on.
const FAR_AS_SHARE: f64 = 0.1;
/// Long series always have a few far runs. They matter if they move the mean by this share.
const NOTABLE_SHIFT: f64 = 0.01;
/// Fewer runs than this say little of their own spread, so a far one must be twice the median.
const RUNS_FOR_A_SPREAD: usize = 5;

/// The warnings that a series of wall times calls for, earliest run first.
pub fn warnings(wall_ns: &[u64], was_warmed_up: bool) -> Vec<String> {
    let mut times: Vec<f64> = wall_ns.iter().map(|&ns| ns as f64).collect();
    if times.len() < 3 {
        return Vec::new();
    }
    let middle = median(times.clone());
    let deviation = MAD_TO_DEVIATION * median(times.iter().map(|time| (time - middle).abs()).collect());
    let least_share = if times.len() < RUNS_FOR_A_SPREAD { 1.0 } else { FAR_AS_SHARE };
    let reach = (FAR_IN_DEVIATIONS * deviation).max(least_share * middle);
    let is_near = |time: &f64| (time - middle).abs() <= reach;

    let mut warnings = Vec::new();
    if times[0] > middle + reach && times[1..].iter().all(|&later| later < times[0]) {
        warnings.push(slow_first_run(times.remove(0) / middle, was_warmed_up));
    }
    let near: Vec<f64> = times.iter().copied().filter(is_near).collect();
    let shift = mean(&times) / mean(&near) - 1.0;
    if shift.abs() >= NOTABLE_SHIFT {
        warnings.push(outliers(times.len() - near.len(), wall_ns.len(), shift));
    }
    warnings
}

fn slow_first_run(times_median: f64, was_warmed_up: bool) -> String {
    let remedy = match was_warmed_up {
        true => "raise --warmup, or use --prepare to start every run alike",
        false => "use --warmup 1 to fill the caches first, or --prepare to start every run alike",
    };
    format!("the first run took {times_median:.1} times the median wall time, and is in the mean; {remedy}")
}

fn outliers(far: usize, runs: usize, shift: f64) -> String {
    let (are, they_move) =
        if far == 1 { ("is an outlier", "it moves") } else { ("are outliers", "they move") };
    format!(
        "{far} of {runs} runs {are}, and {they_move} the mean wall time by {:+.1}%; \
         go by the median, or measure on a quieter machine",
        shift * 100.0
    )
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_unstable_by(f64::total_cmp);
    f64::midpoint(values[(values.len() - 1) / 2], values[values.len() / 2])
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::stat::seeded;

    #[track_caller]
    fn assert_warns(wall_ns: &[u64], starts: &[&str]) {
        let found = warnings(wall_ns, false);
        assert_eq!(found.len(), starts.len(), "{found:?}");
        assert!(found.iter().zip(starts).all(|(text, start)| text.starts_with(start)), "{found:?}");
    }

    #[test]
    fn a_slow_first_run_is_named_once() {
        assert_warns(&[300, 100, 101, 99, 100], &["the first run took 3.0 times the median"]);
        assert_warns(&[300, 100, 100], &["the first run took 3.0 times"]);
        assert_warns(&[300, 100, 100, 200, 100, 100], &["the first run", "1 of 6 runs is an outlier"]);
    }

    #[test]
    fn the_advice_follows_the_options() {
        assert!(warnings(&[300, 100, 100], false)[0].contains("use --warmup 1"));
        assert!(warnings(&[300, 100, 100], true)[0].contains("raise --warmup"));
    }

    #[test]
    fn outliers_on_either_side_give_their_effect() {
        let slow = "2 of 6 runs are outliers, and they move the mean wall time by +50.0%";
        assert_warns(&[200, 100, 101, 300, 99, 100], &[slow]);
        let fast = "1 of 5 runs is an outlier, and it moves the mean wall time by -18.0%";
        assert_warns(&[10, 100, 101, 99, 100], &[fast]);
    }

    #[test]
    fn wide_noise_small_steps_and_rare_blips_pass() {
        assert_warns(&[160, 100, 70, 130, 40, 115], &[]);
        assert_warns(&[105, 100, 100, 100, 100], &[]);
        assert_warns(&[150, 100, 100], &[]);
        assert_warns(&[0, 0, 0], &[]);
        assert_warns(&[[100; 999].as_slice(), &[300]].concat(), &[]);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn the_unit_of_time_does_not_matter(times in prop::collection::vec(1..1000_u64, 0..12)) {
            let scaled: Vec<_> = times.iter().map(|time| time * 1024).collect();
            prop_assert_eq!(warnings(&times, false), warnings(&scaled, false));
        }
    }
}
