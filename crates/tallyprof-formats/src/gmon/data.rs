//! What a gmon.out holds, and the sum of several.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::Map;

/// The routines that count calls, where they are linked into the program.
pub(crate) const HOOKS: [&str; 8] = [
    "mcount",
    "_mcount",
    "__mcount",
    "__mcount_internal",
    "_gprof_mcount",
    "__mcleanup",
    "__fentry__",
    "__gnu_mcount_nc",
];

#[derive(Default)]
pub(crate) struct Gmon {
    pub histograms: Vec<PcHistogram>,
    pub arcs: Vec<CallArc>,
    /// How often the basic block at an address ran.
    pub blocks: Vec<(u64, u64)>,
}

pub(crate) struct PcHistogram {
    pub shape: HistogramShape,
    /// The bins that are not empty, by ascending position.
    pub counts: Vec<(u32, u64)>,
}

/// Histograms of one shape add up bin by bin.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct HistogramShape {
    pub addresses: Range<u64>,
    pub bins: u32,
    /// Samples per unit. Never 0.
    pub rate: u32,
    /// The unit's name, padded with zeros, and then its letter.
    pub unit: [u8; 16],
}

#[derive(Clone, Copy)]
pub(crate) struct CallArc {
    /// In the caller.
    pub from: u64,
    /// In the callee.
    pub to: u64,
    pub calls: u64,
}

/// A bin that is not empty. gprof places bins and symbols in steps of two bytes, and so do these.
pub(crate) struct Bin {
    /// Never empty.
    pub steps: Range<u64>,
    pub count: u64,
}

impl HistogramShape {
    pub const SECONDS: [u8; 16] = *b"seconds\0\0\0\0\0\0\0\0s";

    pub fn unit_name(&self) -> String {
        let name = self.unit[..15].split(|&byte| byte == 0).next().unwrap_or_default();
        String::from_utf8_lossy(name).into_owned()
    }

    /// glibc has a bin for every four bytes of a whole program, and rounds their number up.
    pub fn is_like_glibcs(&self) -> bool {
        let spare = (4 * u64::from(self.bins)).checked_sub(self.addresses.end - self.addresses.start);
        self.bins >= 64 && spare.is_some_and(|bytes| bytes < 16)
    }

    /// The mean width of a bin, in steps.
    pub fn scale(&self) -> f64 {
        ((self.addresses.end - self.addresses.start) / 2) as f64 / f64::from(self.bins.max(1))
    }
}

impl PcHistogram {
    /// Placed as gprof places them: spread evenly over the range.
    pub fn bins(&self) -> impl Iterator<Item = Bin> {
        let scale = self.shape.scale();
        self.placed(move |position| (scale * position as f64) as u64)
    }

    /// Placed as they were filled. glibc rounds its scale to 16 bits, so in a large program its bins lie
    /// up to 12 bytes above where gprof takes them to be.
    pub fn true_bins(&self) -> impl Iterator<Item = Bin> {
        let (shape, scale) = (&self.shape, self.shape.scale());
        let length = shape.addresses.end - shape.addresses.start;
        let per_step =
            shape.is_like_glibcs().then(|| (2.0 * shape.bins as f32 / length as f32 * 65536.0) as u64);
        self.placed(move |position| match per_step {
            Some(per_step) => (position << 16).div_ceil(per_step),
            None => (scale * position as f64) as u64,
        })
    }

    fn placed(&self, steps_before: impl Fn(u64) -> u64) -> impl Iterator<Item = Bin> {
        let first = self.shape.addresses.start / 2;
        let edge = move |position| first.saturating_add(steps_before(position)).min(u64::MAX / 2 - 1);
        self.counts.iter().map(move |&(position, count)| {
            let start = edge(position.into());
            Bin { steps: start..edge(u64::from(position) + 1).max(start + 1), count }
        })
    }
}

impl Bin {
    /// Divides the bin among `ranges`, which are sorted and disjoint. Hands over the position of each
    /// range that it touches, the first address in both, and the steps in both. Returns the steps left over.
    pub fn divide<T>(
        &self,
        ranges: &[T],
        range_of: impl Fn(&T) -> &Range<u64>,
        mut each: impl FnMut(usize, u64, u64),
    ) -> u64 {
        let mut left = self.steps.end - self.steps.start;
        let first = ranges.partition_point(|it| range_of(it).end / 2 <= self.steps.start);
        let touched = ranges.iter().map(&range_of).enumerate().skip(first);
        for (position, range) in touched.take_while(|(_, range)| range.start / 2 < self.steps.end) {
            let start = self.steps.start.max(range.start / 2);
            let steps = self.steps.end.min(range.end / 2) - start;
            if steps > 0 {
                each(position, (start * 2).max(range.start), steps);
                left -= steps;
            }
        }
        left
    }
}

impl Gmon {
    pub fn bins(&self) -> impl Iterator<Item = Bin> {
        self.histograms.iter().flat_map(PcHistogram::bins)
    }

    /// Turns run-time addresses into those that the program's file states.
    pub(super) fn subtract(&mut self, bias: u64) {
        for PcHistogram { shape: HistogramShape { addresses, .. }, .. } in &mut self.histograms {
            *addresses = addresses.start - bias..addresses.end - bias;
        }
        for arc in &mut self.arcs {
            (arc.from, arc.to) = (arc.from.wrapping_sub(bias), arc.to.wrapping_sub(bias));
        }
        self.blocks.iter_mut().for_each(|(address, _)| *address = address.wrapping_sub(bias));
    }
}

/// Adds files up. Everything stays in the order in which it was first seen.
#[derive(Default)]
pub(crate) struct GmonSum {
    histograms: Map<HistogramShape, FxHashMap<u32, u64>>,
    arcs: Map<(u64, u64), u64>,
    blocks: Map<u64, u64>,
}

impl GmonSum {
    pub fn add(&mut self, gmon: &Gmon) {
        let add = |sum: &mut u64, count| *sum = sum.saturating_add(count);
        for PcHistogram { shape, counts } in &gmon.histograms {
            let sums = self.histograms.entry(shape.clone()).or_default();
            counts.iter().for_each(|&(position, count)| add(sums.entry(position).or_default(), count));
        }
        gmon.arcs.iter().for_each(|arc| add(self.arcs.entry((arc.from, arc.to)).or_default(), arc.calls));
        gmon.blocks.iter().for_each(|&(address, count)| add(self.blocks.entry(address).or_default(), count));
    }

    pub fn finish(self) -> Gmon {
        let histogram = |(shape, sums): (HistogramShape, FxHashMap<u32, u64>)| {
            let mut counts: Vec<_> = sums.into_iter().collect();
            counts.sort_unstable();
            PcHistogram { shape, counts }
        };
        Gmon {
            histograms: self.histograms.into_iter().map(histogram).collect(),
            arcs: self.arcs.into_iter().map(|((from, to), calls)| CallArc { from, to, calls }).collect(),
            blocks: self.blocks.into_iter().collect(),
        }
    }
}
