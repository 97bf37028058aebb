//! Finds the ranges that hold an address, among ranges that may nest or overlap.

use std::ops::Range;

pub(crate) struct RangeMap<T> {
    items: Vec<(Range<u64>, T)>,
    /// The furthest end among the items up to each index, which tells a search when to stop.
    reach: Vec<u64>,
}

impl<T> RangeMap<T> {
    pub fn new(mut items: Vec<(Range<u64>, T)>) -> Self {
        items.sort_by_key(|(range, _)| range.start);
        let furthest = |reach: &mut u64, (range, _): &(Range<u64>, T)| {
            *reach = range.end.max(*reach);
            Some(*reach)
        };
        let reach = items.iter().scan(0, furthest).collect();
        RangeMap { items, reach }
    }

    /// The items that hold `address`, the one that starts last first.
    pub fn holding(&self, address: u64) -> impl Iterator<Item = &(Range<u64>, T)> {
        (0..self.count_started(address))
            .rev()
            .take_while(move |&index| self.reach[index] > address)
            .map(|index| &self.items[index])
            .filter(move |(range, _)| range.end > address)
    }

    /// The furthest end among the items that start at or before `address`.
    pub fn reach_at(&self, address: u64) -> u64 {
        self.reach[..self.count_started(address)].last().copied().unwrap_or(0)
    }

    pub fn items(&self) -> &[(Range<u64>, T)] {
        &self.items
    }

    fn count_started(&self, address: u64) -> usize {
        self.items.partition_point(|(range, _)| range.start <= address)
    }
}

impl<T> Default for RangeMap<T> {
    fn default() -> Self {
        RangeMap::new(Vec::new())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outer_range_is_found_behind_inner_ones() {
        let map = RangeMap::new(vec![(20..30, 'b'), (0..100, 'a'), (40..50, 'c')]);
        let at = |address| map.holding(address).map(|item| item.1).collect::<String>();
        assert_eq!([at(0), at(20), at(30), at(49), at(99), at(100)], ["a", "ba", "a", "ca", "a", ""]);
    }
}
