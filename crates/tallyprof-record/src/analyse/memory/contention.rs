//! Judges the watched cache lines: which were contended, and whether the sharing was false.

use std::array::from_fn;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::{FxHashMap, FxHashSet};
use tallyprof_profile::{ContendedLine, Contention, Fact, Part, PartUse, RunBuilder, Sharing};
use tallyprof_stats::{Merge, Peak};

use super::books::Books;
use super::sites::Sites;
use crate::ledger::{GRANULE_BYTES, LINE_BYTES, Owner, Party, Watch};

const BYTES: usize = LINE_BYTES as usize;
/// A thread competes for a line if it has taken it so often since the watch began.
const COMPETING_TRANSFERS: u64 = 3;
/// A thread comes for the bytes that it uses at least this share as often as its busiest.
const REGULAR_ONE_IN: u64 = 16;
const KEPT_LINES: usize = 1000;

/// The figures of a [`Party`].
#[derive(Clone, Copy)]
struct Dealings {
    transfers: u64,
    accesses: [u64; 2],
    uses: [[u64; BYTES]; 2],
}

impl Dealings {
    const NONE: Dealings = Dealings { transfers: 0, accesses: [0; 2], uses: [[0; BYTES]; 2] };
}

/// What earlier periods were given of one ledger's watches, by [`Books::key_of`].
#[derive(Default)]
pub struct EarlierWatches {
    watches: FxHashSet<usize>,
    parties: FxHashMap<usize, Dealings>,
}

/// One thread's dealings with a line, in one period.
struct Rival {
    transfers: u64,
    accesses: [u64; 2],
    /// For each byte, after how many transfers it wrote it, and used it in any way.
    writes: [u64; BYTES],
    uses: [u64; BYTES],
}

impl Rival {
    fn of(books: &Books<'_>, party: &Party, earlier: &mut Dealings) -> Rival {
        let gain = |word: &AtomicU64, earlier: &mut u64| {
            let now = Some(word.load(Relaxed)).filter(|&now| books.is_possible(now)).unwrap_or(*earlier);
            now.saturating_sub(std::mem::replace(earlier, now))
        };
        // The bound keeps sums from overflowing, whatever the program has written here.
        let [reads, writes]: [[u64; BYTES]; 2] = from_fn(|way| {
            from_fn(|byte| gain(&party.uses[way][byte], &mut earlier.uses[way][byte]).min(1 << 40))
        });
        Rival {
            transfers: gain(&party.transfers, &mut earlier.transfers),
            accesses: from_fn(|way| gain(&party.accesses[way], &mut earlier.accesses[way])),
            writes,
            uses: from_fn(|byte| reads[byte].max(writes[byte])),
        }
    }

    /// Whether it comes for this byte, and whether to write it.
    fn role(&self, byte: usize) -> (bool, bool) {
        let least = self.uses.into_iter().fold(0, u64::max).div_ceil(REGULAR_ONE_IN).max(1);
        (self.uses[byte] >= least, self.writes[byte] >= least)
    }
}

/// False if most transfers would not have happened had each thread's bytes a line to themselves.
/// `None` if the data was only written once and then read.
fn sharing(rivals: &[Rival]) -> Option<Sharing> {
    let total = |figure: fn(&Rival) -> &[u64; BYTES]| -> [u64; BYTES] {
        from_fn(|byte| rivals.iter().map(|rival| figure(rival)[byte]).fold(0, u64::saturating_add))
    };
    let (writes, uses) = (total(|rival| &rival.writes), total(|rival| &rival.uses));
    let needed = |rival: &Rival| {
        let conflicts: [u64; BYTES] = from_fn(|byte| {
            let (written, used) = (rival.writes[byte], rival.uses[byte]);
            used.min(writes[byte] - written).max(written.min(uses[byte] - used))
        });
        // One byte may explain every transfer, or each transfer may be for other bytes.
        let share = conflicts.iter().sum::<u64>() as f64 / rival.uses.iter().sum::<u64>().max(1) as f64;
        (conflicts.into_iter().fold(0, u64::max) as f64).max(share * rival.transfers as f64)
    };
    let transfers: f64 = rivals.iter().map(|rival| rival.transfers as f64).sum();
    match 2.0 * rivals.iter().map(needed).sum::<f64>() >= transfers {
        true => writes.iter().any(|&count| count > 1).then_some(Sharing::True),
        false => Some(Sharing::False),
    }
}

/// The elements of an array are one part, named after the first.
fn without_index(field: &str) -> &str {
    field.rsplit_once(['[', '(']).filter(|_| field.ends_with([']', ')'])).map_or(field, |(array, _)| array)
}

fn parts(watch: &Watch, rivals: &[Rival], sites: &mut Sites) -> BTreeMap<Part, PartUse> {
    let mut parts: Vec<(Part, Vec<(bool, bool)>)> = Vec::new();
    for byte in 0..BYTES {
        let roles: Vec<_> = rivals.iter().map(|rival| rival.role(byte)).collect();
        if roles.iter().all(|&(uses, _)| !uses) {
            continue;
        }
        let owner = Owner(watch.owners[byte / GRANULE_BYTES as usize].load(Relaxed));
        let (object, offset, field) =
            sites.locate(owner, watch.address.load(Relaxed).wrapping_add(byte as u64));
        let continues = |(part, part_roles): &&mut (Part, Vec<_>)| {
            usize::from(part.line_offset + part.bytes) == byte
                && part.offset.abs_diff(offset) == u64::from(part.bytes)
                && (&part.object, part_roles) == (&object, &roles)
                && without_index(&part.field) == without_index(&field)
        };
        match parts.last_mut().filter(continues) {
            Some((part, _)) => part.bytes += 1,
            None => parts.push((Part { line_offset: byte as u8, bytes: 1, object, offset, field }, roles)),
        }
    }
    let used = |roles: Vec<(bool, bool)>| {
        let mut used = PartUse::default();
        used.threads = Peak::new(roles.iter().filter(|role| role.0).count() as u64);
        used.writers = Peak::new(roles.iter().filter(|role| role.1).count() as u64);
        used
    };
    parts.into_iter().map(|(part, roles)| (part, used(roles))).collect()
}

#[derive(Default)]
pub struct Lines(BTreeMap<ContendedLine, Contention>);

impl Lines {
    /// Adds what is new in a ledger's watches. Returns how many it has.
    pub fn add(&mut self, books: &Books<'_>, earlier: &mut EarlierWatches, sites: &mut Sites) -> u64 {
        let mut watches = 0;
        for watch in books.list(&books.ledger.watches, |watch: &Watch| &watch.next) {
            let rival = |party| {
                Rival::of(books, party, earlier.parties.entry(books.key_of(party)).or_insert(Dealings::NONE))
            };
            let rivals = books.list(&watch.parties, |party: &Party| &party.next).map(rival).collect();
            let is_new = earlier.watches.insert(books.key_of(watch));
            if books.check(watch.owners.iter().all(|owner| sites.knows(Owner(owner.load(Relaxed))))) {
                self.add_watch(watch, is_new, rivals, sites);
            }
            watches += 1;
        }
        watches
    }

    fn add_watch(&mut self, watch: &Watch, is_new: bool, mut rivals: Vec<Rival>, sites: &mut Sites) {
        let mut contention = Contention::default();
        contention.transfers.add(if is_new { watch.earlier_transfers.load(Relaxed) } else { 0 });
        rivals.iter().for_each(|rival| contention.transfers.add(rival.transfers));
        rivals.retain(|rival| rival.transfers >= COMPETING_TRANSFERS);
        let Some(sharing) = (rivals.len() > 1).then(|| sharing(&rivals)).flatten() else { return };
        contention.threads.record(rivals.len() as u64);
        for Rival { accesses: [reads, writes], .. } in &rivals {
            contention.reads.add(*reads);
            contention.writes.add(*writes);
        }
        contention.parts = parts(watch, &rivals, sites);
        if let Some(Part { object, offset, .. }) = contention.parts.keys().next().cloned() {
            self.0.entry(ContendedLine { object, offset, sharing }).or_default().merge(&contention);
        }
    }

    pub fn finish(self, run: &mut RunBuilder) {
        let mut lines: Vec<_> = self.0.into_iter().collect();
        lines.sort_by_key(|(_, contention)| Reverse(contention.transfers.get()));
        if lines.len() > KEPT_LINES {
            let text = format!(
                "more than {KEPT_LINES} cache lines were contended, and only those with the most transfers are \
                 kept; cure those first"
            );
            run.fact(Fact::Warning, &text);
        }
        lines.into_iter().take(KEPT_LINES).for_each(|(line, contention)| run.contention(line, &contention));
    }
}
