//! Which offsets of each site were ever read.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::zones::CellCount;
use crate::access_layout::{PAGE_BYTES, Site, SiteKind};

const WORDS: usize = PAGE_BYTES as usize / 64;

/// A bit for each, by page.
#[derive(Clone, Default)]
pub struct ReadBytes(FxHashMap<Site, FxHashMap<u64, Box<[u64; WORDS]>>>);

/// Those of the word for the 64 offsets from `first` on.
fn bits(offsets: &Range<u64>, first: u64) -> u64 {
    let below = |offset: u64| !u64::MAX.unbounded_shl(offset.saturating_sub(first).min(64) as u32);
    below(offsets.end) & !below(offsets.start)
}

impl ReadBytes {
    /// `words` are the index of each and bits to set in it, in order.
    fn set(&mut self, site: Site, words: impl Iterator<Item = (u64, u64)>) {
        let (pages, mut words) = (self.0.entry(site).or_default(), words.peekable());
        while let Some(number) = words.peek().map(|(index, _)| index / WORDS as u64) {
            let page = pages.entry(number).or_insert_with(|| Box::new([0; WORDS]));
            while let Some((index, bits)) = words.next_if(|(index, _)| index / WORDS as u64 == number) {
                page[index as usize % WORDS] |= bits;
            }
        }
    }

    /// The offset and the size of each.
    pub fn add(&mut self, site: Site, reads: impl Iterator<Item = (u64, u64)>) {
        let words = |(offset, bytes): (u64, u64)| {
            (offset / 64..(offset + bytes).div_ceil(64))
                .map(move |index| (index, bits(&(offset..offset + bytes), 64 * index)))
        };
        if site.kind() != SiteKind::Stack && site != Site::OTHER {
            self.set(site, reads.flat_map(words));
        }
    }

    /// Each cell has a bit for the 8 offsets from its own on.
    pub fn add_bits(&mut self, site: Site, cells: &[CellCount]) {
        self.set(site, cells.iter().map(|&(offset, bits)| (offset / 64, (bits & 0xff) << (offset % 64))));
    }

    pub fn count(&self, site: Site, offsets: Range<u64>) -> u64 {
        let Some(pages) = self.0.get(&site) else { return 0 };
        let in_page = |number: u64| {
            let words = pages
                .get(&number)
                .into_iter()
                .flat_map(|page| page.iter().zip((number * PAGE_BYTES..).step_by(64)));
            words.map(|(word, first)| u64::from((word & bits(&offsets, first)).count_ones())).sum::<u64>()
        };
        let numbers = offsets.start / PAGE_BYTES..offsets.end.div_ceil(PAGE_BYTES);
        // A mapping may be far larger than all that was read.
        if numbers.end - numbers.start > pages.len() as u64 {
            pages.keys().copied().map(in_page).sum()
        } else {
            numbers.map(in_page).sum()
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_byte_counts_once_however_many_reads_cover_it(
            reads in prop::collection::vec((4000..8300u64, 0..10u32), 0..40),
            (start, bytes) in (3900..8400u64, 0..20_000u64),
        ) {
            let (mut read, site) = (ReadBytes::default(), Site::new(5, SiteKind::Block));
            reads.iter().for_each(|&(offset, bits)| read.add(site, [(offset, 1 << bits)].into_iter()));
            let expected = BTreeSet::from_iter(reads.iter().flat_map(|&(offset, bits)| offset..offset + (1 << bits)));
            prop_assert_eq!(read.count(site, start..start + bytes), expected.range(start..start + bytes).count() as u64);
        }
    }
}
