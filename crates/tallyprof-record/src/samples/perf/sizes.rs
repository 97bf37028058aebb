//! How large perf's rings are to be, and how fast each can be filled.

/// Not a round number, so that sampling does not keep step with periodic work.
pub const DEFAULT_FREQUENCY: u64 = 999;
/// For the largest ring. At the default, most of the spread in a short function's time is that of sampling.
const DENSE_FREQUENCY: u64 = 4999;
pub const NS_PER_SECOND: u64 = 1_000_000_000;
/// A sample always takes its full size in the ring, so this holds some 60 of them.
const LARGEST_RING: usize = 4 << 20;
/// Below this, the default rate falls with the ring's size.
const RING_FOR_DEFAULT_RATE: usize = 2 << 20;
/// What an ordinary user may always lock for each CPU, unless other recordings have taken it.
const USUAL_RING: usize = 512 << 10;
/// A smaller ring takes no samples, which would crowd out the records of mappings and tasks.
const SMALLEST_SAMPLED_RING: usize = 128 << 10;
const SMALLEST_RING: usize = 16 << 10;
const ALL_USED_RINGS: usize = 64 << 20;
const ALL_SPARE_RINGS: usize = 4 << 20;
/// The most that the kernel copies: a record's size has 16 bits.
const LARGEST_STACK_COPY: usize = 65_528;

/// The bytes in the ring of each CPU that the program may use now, and of each that it may move to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sizes {
    pub used: usize,
    pub spare: usize,
}

impl Sizes {
    /// For so many CPUs of each kind, the best first.
    pub fn choices(used_cpus: usize, spare_cpus: usize) -> Vec<Sizes> {
        let largest = (ALL_USED_RINGS / used_cpus.next_power_of_two()).clamp(USUAL_RING, LARGEST_RING);
        let spare =
            (ALL_SPARE_RINGS / spare_cpus.next_power_of_two()).clamp(SMALLEST_RING, RING_FOR_DEFAULT_RATE);
        let spare = if spare_cpus == 0 { SMALLEST_RING } else { spare };
        let sizes = (0..).map(|halvings| largest >> halvings).take_while(|&it| it >= SMALLEST_SAMPLED_RING);
        let with_spares = |used| {
            [spare, spare.min(USUAL_RING), SMALLEST_RING].map(|it| Sizes { used, spare: it.min(used) })
        };
        let mut choices = Vec::from_iter(sizes.flat_map(with_spares));
        choices.dedup();
        choices
    }
}

/// The samples per second that are wanted.
#[derive(Clone, Copy)]
pub struct Rate {
    pub asked: Option<u64>,
    pub is_dense: bool,
    /// Past this the kernel would throttle the events.
    pub highest: u64,
    /// See [`crate::samples::setup::rate_factor`].
    pub rate_factor: f64,
}

/// How one ring is filled.
#[derive(Clone, Copy)]
pub struct RingSettings {
    pub ring_bytes: usize,
    pub nominal_period_ns: u64,
    /// 0 if it takes no samples.
    pub period_ns: u64,
    pub stack_bytes: u64,
}

impl RingSettings {
    pub fn new(ring_bytes: usize, rate: Rate) -> RingSettings {
        let slowdown = RING_FOR_DEFAULT_RATE / ring_bytes.clamp(USUAL_RING, RING_FOR_DEFAULT_RATE);
        let dense = if rate.is_dense { DENSE_FREQUENCY * ring_bytes as u64 / LARGEST_RING as u64 } else { 0 };
        let usual = dense.max(DEFAULT_FREQUENCY / slowdown as u64);
        let frequency = rate.asked.unwrap_or(usual).min(rate.highest).max(1);
        let nominal_period_ns = (NS_PER_SECOND / frequency).max(1);
        let period_ns = (nominal_period_ns as f64 / rate.rate_factor).ceil() as u64;
        RingSettings {
            ring_bytes,
            nominal_period_ns,
            period_ns: if ring_bytes < SMALLEST_SAMPLED_RING { 0 } else { period_ns },
            stack_bytes: (ring_bytes / 4).min(LARGEST_STACK_COPY) as u64,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The kB of the first choice that fits.
    fn within(bytes: usize, used_cpus: usize, spare_cpus: usize) -> Option<[usize; 2]> {
        let fits = |it: &Sizes| used_cpus * (it.used + 4096) + spare_cpus * (it.spare + 4096) <= bytes;
        Sizes::choices(used_cpus, spare_cpus).into_iter().find(fits).map(|it| [it.used >> 10, it.spare >> 10])
    }

    #[test]
    fn a_rank_on_one_of_many_cpus_gets_the_largest_ring() {
        assert_eq!(within(usize::MAX, 1, 127), Some([4096, 32]));
        assert_eq!(within(8 << 20, 1, 127), Some([4096, 16]));
        assert_eq!(within(8 << 20, 1, 1), Some([4096, 2048]));
        assert_eq!(within(usize::MAX, 128, 0), Some([512, 16]));
        assert_eq!(within(64 << 10, 1, 1), None);
    }

    #[test]
    fn the_rate_stays_within_the_ring_and_the_kernels_limit() {
        let period = |bytes, asked, highest| {
            RingSettings::new(bytes, Rate { asked, is_dense: false, highest, rate_factor: 1.0 }).period_ns
        };
        assert_eq!(period(4 << 20, Some(10_000), 50_000), 100_000);
        assert_eq!(period(4 << 20, Some(10_000), 500), 2_000_000);
        assert_eq!(period(4 << 20, None, 500), 2_000_000);
        assert_eq!(period(32 << 10, Some(10_000), 50_000), 0);
    }

    #[test]
    fn dense_sampling_follows_the_ring_and_yields_to_a_rate_that_was_asked_for() {
        let frequency = |bytes, asked| {
            let rate = Rate { asked, is_dense: true, highest: 50_000, rate_factor: 1.0 };
            NS_PER_SECOND / RingSettings::new(bytes, rate).period_ns
        };
        assert_eq!([4 << 20, 1 << 20].map(|bytes| frequency(bytes, None)), [4999, 1249]);
        assert_eq!(frequency(4 << 20, Some(100)), 100);
    }
}
