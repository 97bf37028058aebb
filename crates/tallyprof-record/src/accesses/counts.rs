//! Adds up the accesses and allocations in tables.

use std::sync::atomic::Ordering::{Acquire, Relaxed};

use tallyprof_runtime::hook_interface::TAG_BIAS;

use super::keys::ObjectKey;
use super::reader::AccessReader;
use super::sites::Sites;
use super::zones::{self, CellCount};
use crate::access_layout::{
    ADDRESS_BITS, AccessClass, Allocations, Code, Digits, FOR_OBJECT, FOR_REGION, GRANULE_BYTES, GRANULES,
    Owner, PAGE_BYTES, Record, SEEDS, ShadowSet, Site, Target, Tile, record_count,
};

pub struct TableCounts<'a> {
    reader: &'a AccessReader<'a>,
    sites: &'a mut Sites,
    /// Reused for every plane.
    cells: Vec<CellCount>,
}

impl<'a> TableCounts<'a> {
    pub fn add(reader: &'a AccessReader<'a>, sites: &'a mut Sites) {
        let (table, mut counts) = (reader.table, TableCounts { reader, sites, cells: Vec::new() });
        reader.list(&table.digits).for_each(|digits| counts.add_digits(digits));
        reader.list(&table.tiles).for_each(|tile| counts.add_tile(tile));
        reader
            .list(&table.pages)
            .flat_map(|page| reader.list(&page.sets))
            .for_each(|set| counts.add_records(set));
        reader.list(&table.allocations).for_each(|made| counts.add_allocations(made));
        for accessor in reader.list(&table.accessors) {
            let (code, amounts) =
                (Code(accessor.code.load(Relaxed)), accessor.counts.each_ref().map(|it| it.load(Relaxed)));
            let is_sound = amounts.iter().all(|&it| reader.is_possible(it))
                && reader.check(counts.sites.knows_site(code.module()));
            if let Some(site) = counts.site(accessor.site.load(Relaxed)).filter(|_| is_sound) {
                let key = counts.sites.key_at(Owner::new(site, 0), accessor.offset.load(Relaxed));
                counts.sites.accessors.add(key, code, amounts);
            }
        }
        for (count, class) in
            reader.list(&table.in_allocators).flat_map(|it| it.counts.iter().zip((0..).map(AccessClass)))
        {
            if let Some(count) = Some(count.load(Relaxed))
                .filter(|&it| it > 0 && (class.counts_bytes() || reader.is_possible(it)))
            {
                zones::add(counts.sites.object(ObjectKey::Allocator).heat.at(0), class, &[(0, count)]);
            }
        }
    }

    fn site(&mut self, word: u64) -> Option<Site> {
        let site = u32::try_from(word).ok().map(Site).filter(|&site| self.sites.knows_site(site));
        self.reader.check(site.is_some());
        site
    }

    fn add_allocations(&mut self, made: &Allocations) {
        let [count, used] = [&made.count, &made.used].map(|it| it.load(Relaxed));
        let is_possible = self.reader.is_possible(count.max(used));
        if let Some(site) = self.site(made.site.load(Relaxed)).filter(|_| is_possible) {
            self.sites.add_allocations(site, made, [count, used]);
        }
    }

    fn add_digits(&mut self, digits: &Digits) {
        let [target, class, stride, weight] =
            [&digits.target, &digits.class, &digits.stride, &digits.weight].map(|it| it.load(Relaxed));
        let (class, first) = (AccessClass(class as usize), digits.first.load(Relaxed));
        if !self.reader.check(
            class.0 <= AccessClass::READ_BYTES.0 && (1..=16).contains(&stride) && first < 1 << ADDRESS_BITS,
        ) {
            return;
        }
        let counts = self.reader.numbers(digits).map(|number| number.saturating_mul(weight.into()));
        let is_counted =
            |&(_, count): &CellCount| count > 0 && (class.counts_bytes() || self.reader.is_possible(count));
        self.cells.clear();
        self.cells.extend((first..).step_by(stride as usize).zip(counts).filter(is_counted));
        self.add_cells(Target(target), class);
    }

    fn add_tile(&mut self, tile: &Tile) {
        let (target, first) = (Target(tile.target.load(Relaxed)), tile.first.load(Relaxed));
        for class in
            (0..AccessClass::PLANES).map(AccessClass).filter(|_| self.reader.check(first < 1 << ADDRESS_BITS))
        {
            self.cells.clear();
            self.reader.cells(tile, class, |offset, count| self.cells.push((first + offset, count)));
            self.add_cells(target, class);
        }
    }

    /// They are by offset.
    fn add_cells(&mut self, target: Target, class: AccessClass) {
        if self.cells.is_empty() || !self.reader.check(self.sites.knows_site(target.site())) {
            return;
        }
        let owner = Owner::new(target.site(), 0);
        if class == AccessClass::READ_BYTES {
            return self.sites.read_bytes.add_bits(target.site(), &self.cells);
        }
        if class == AccessClass::LONGEST_READ {
            return self.sites.read_bytes.add(target.site(), self.cells.iter().copied());
        }
        // The reads of constants are unknown anyway, and every format of `printf` would get a row.
        self.cells.retain(|&(offset, _)| !class.is_unseen() || !self.sites.is_constant(owner, offset));
        if target.is(FOR_REGION) {
            self.sites.add_to_region(owner, class, &self.cells, !target.is(FOR_OBJECT));
        }
        if target.is(FOR_OBJECT) {
            self.sites.add_to_object(owner, class, &self.cells);
        }
    }

    fn add_records(&mut self, set: &ShadowSet) {
        let (region, start) = (Owner(set.region.load(Acquire)), set.tag.load(Relaxed).wrapping_sub(TAG_BIAS));
        let is_sound =
            start.is_multiple_of(PAGE_BYTES) && start < 1 << ADDRESS_BITS && self.sites.knows(region);
        if !self.reader.check(is_sound) || region == Owner::NOBODY || set.by_granule.load(Relaxed) == 0 {
            return;
        }
        // Most classes never occur in a page, and reading their counters one by one would take most of the time.
        let differences = |(record, seeds): (&Record, &[u8; AccessClass::COUNTED])| {
            u128::from_le_bytes(record.counters.each_ref().map(|it| it.load(Relaxed)))
                ^ u128::from_le_bytes(*seeds)
        };
        let moved =
            set.records.iter().zip(&SEEDS).map(differences).fold(0, |all, more| all | more).to_le_bytes();
        let occurs =
            |&class: &usize| moved.get(class).is_some_and(|&it| it != 0) || set.digits[class].address() != 0;
        for class in (0..AccessClass::SUMMED).filter(occurs).map(AccessClass) {
            let wraps =
                self.reader.follow(&set.digits[class.0]).map_or([0; GRANULES], |it| self.reader.numbers(it));
            let count = |granule: usize| {
                record_count(
                    granule,
                    class,
                    wraps[granule],
                    set.records[granule].counters[class.0 % AccessClass::COUNTED].load(Acquire),
                )
            };
            let cells = (start..).step_by(GRANULE_BYTES as usize).zip((0..GRANULES).map(count));
            self.cells.clear();
            self.cells.extend(
                cells.filter(|&(_, count)| {
                    count > 0 && (class.counts_bytes() || self.reader.is_possible(count))
                }),
            );
            // Else a running process has moved them meanwhile.
            if set.region.load(Acquire) == region.0 {
                self.sites.add_to_region(region, class, &self.cells, true);
            }
        }
    }
}
