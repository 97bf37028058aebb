//! Judges the watched cache lines: which were contended, and whether the sharing was false.

use std::array::from_fn;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::{FxHashMap, FxHashSet};
use tallyprof_profile::{ContendedLine, Contention, Fact, Part, PartUse, RunBuilder, Sharing};
use tallyprof_stats::{Merge, Peak};

use super::reader::AccessReader;
use super::sites::Sites;
use crate::access_layout::{Code, GRANULE_BYTES, LINE_BYTES, Owner};
use crate::sharing_layout::{LineUser, WRITERS, Watch};

const BYTES: usize = LINE_BYTES as usize;
/// A thread competes for a line if it has taken it so often since the watch began.
const COMPETING_TRANSFERS: u64 = 3;
/// A thread comes for the bytes that it uses at least this share as often as its busiest.
const REGULAR_ONE_IN: u64 = 16;
const KEPT_LINES: usize = 1000;

/// The figures of a [`LineUser`].
#[derive(Clone, Copy)]
struct UserCounts {
    transfers: u64,
    accesses: [u64; 2],
    uses: [[u64; BYTES]; 2],
    writes_by_code: [u64; WRITERS],
}

impl UserCounts {
    const NONE: UserCounts =
        UserCounts { transfers: 0, accesses: [0; 2], uses: [[0; BYTES]; 2], writes_by_code: [0; WRITERS] };
}

/// What earlier periods were given of one table's watches, by [`AccessReader::key_of`].
#[derive(Default)]
pub struct EarlierWatches {
    watches: FxHashSet<usize>,
    users: FxHashMap<usize, UserCounts>,
}

/// One thread's use of a line, in one period.
struct Competitor {
    transfers: u64,
    accesses: [u64; 2],
    /// For each byte, after how many transfers it wrote it, and used it in any way.
    writes: [u64; BYTES],
    uses: [u64; BYTES],
    /// Each with a bit for the bytes that it wrote, and its writes.
    writers: [(Code, u64, u64); WRITERS],
}

impl Competitor {
    fn of(reader: &AccessReader<'_>, user: &LineUser, earlier: &mut UserCounts) -> Competitor {
        let gain = |word: &AtomicU64, earlier: &mut u64| {
            let now = Some(word.load(Relaxed)).filter(|&now| reader.is_possible(now)).unwrap_or(*earlier);
            now.saturating_sub(std::mem::replace(earlier, now))
        };
        // The bound keeps sums from overflowing, whatever the program has written here.
        let [reads, writes]: [[u64; BYTES]; 2] = from_fn(|way| {
            from_fn(|byte| gain(&user.uses[way][byte], &mut earlier.uses[way][byte]).min(1 << 40))
        });
        Competitor {
            transfers: gain(&user.transfers, &mut earlier.transfers),
            accesses: from_fn(|way| gain(&user.accesses[way], &mut earlier.accesses[way])),
            writes,
            uses: from_fn(|byte| reads[byte].max(writes[byte])),
            writers: from_fn(|index| {
                let [code, bytes, writes] = &user.writers[index];
                (
                    Code(code.load(Relaxed)),
                    bytes.load(Relaxed),
                    gain(writes, &mut earlier.writes_by_code[index]),
                )
            }),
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
fn sharing(competitors: &[Competitor]) -> Option<Sharing> {
    let total = |figure: fn(&Competitor) -> &[u64; BYTES]| -> [u64; BYTES] {
        from_fn(|byte| competitors.iter().map(|it| figure(it)[byte]).fold(0, u64::saturating_add))
    };
    let (writes, uses) = (total(|competitor| &competitor.writes), total(|competitor| &competitor.uses));
    let needed = |competitor: &Competitor| {
        let conflicts: [u64; BYTES] = from_fn(|byte| {
            let (written, used) = (competitor.writes[byte], competitor.uses[byte]);
            used.min(writes[byte] - written).max(written.min(uses[byte] - used))
        });
        // One byte may explain every transfer, or each transfer may be for other bytes.
        let share = conflicts.iter().sum::<u64>() as f64 / competitor.uses.iter().sum::<u64>().max(1) as f64;
        (conflicts.into_iter().fold(0, u64::max) as f64).max(share * competitor.transfers as f64)
    };
    let transfers: f64 = competitors.iter().map(|competitor| competitor.transfers as f64).sum();
    match 2.0 * competitors.iter().map(needed).sum::<f64>() >= transfers {
        true => writes.iter().any(|&count| count > 1).then_some(Sharing::True),
        false => Some(Sharing::False),
    }
}

/// The elements of an array are one part, named after the first.
fn without_index(field: &str) -> &str {
    field.rsplit_once(['[', '(']).filter(|_| field.ends_with([']', ')'])).map_or(field, |(array, _)| array)
}

fn parts(watch: &Watch, competitors: &[Competitor], sites: &mut Sites) -> BTreeMap<Part, PartUse> {
    let mut parts: Vec<(Part, Vec<(bool, bool)>)> = Vec::new();
    let frame = watch.frame.each_ref().map(|word| word.load(Relaxed));
    for byte in 0..BYTES {
        let roles: Vec<_> = competitors.iter().map(|competitor| competitor.role(byte)).collect();
        if roles.iter().all(|&(uses, _)| !uses) {
            continue;
        }
        let owner = Owner(watch.owners[byte / GRANULE_BYTES as usize].load(Relaxed));
        let (object, offset, field) =
            sites.locate(owner, watch.address.load(Relaxed).wrapping_add(byte as u64), frame);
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
    let used = |part: &Part, roles: Vec<(bool, bool)>| {
        let mut used = PartUse::default();
        used.threads = Peak::new(roles.iter().filter(|role| role.0).count() as u64);
        used.writers = Peak::new(roles.iter().filter(|role| role.1).count() as u64);
        let bytes = u64::MAX >> (64 - part.bytes) << part.line_offset;
        let writers = competitors.iter().zip(roles).filter(|(_, role)| role.1).flat_map(|(it, _)| it.writers);
        for (code, _, writes) in writers.filter(|&(_, written, writes)| written & bytes != 0 && writes > 0) {
            sites
                .accessor(code)
                .into_iter()
                .for_each(|name| used.written_by.entry(name).or_default().add(writes));
        }
        used
    };
    parts.into_iter().map(|(part, roles)| (part.clone(), used(&part, roles))).collect()
}

#[derive(Default)]
pub struct ContendedLines(BTreeMap<ContendedLine, Contention>);

impl ContendedLines {
    /// Adds what is new in an access table's watches. Returns how many it has.
    pub fn add(&mut self, reader: &AccessReader<'_>, earlier: &mut EarlierWatches, sites: &mut Sites) -> u64 {
        let mut watches = 0;
        for watch in reader.list(&reader.table.watches) {
            let competitor = |user| {
                let counts = earlier.users.entry(reader.key_of(user)).or_insert(UserCounts::NONE);
                Competitor::of(reader, user, counts)
            };
            let competitors = reader.list(&watch.users).map(competitor).collect();
            let is_new = earlier.watches.insert(reader.key_of(watch));
            if reader.check(watch.owners.iter().all(|owner| sites.knows(Owner(owner.load(Relaxed))))) {
                self.add_watch(watch, is_new, competitors, sites);
            }
            watches += 1;
        }
        watches
    }

    fn add_watch(
        &mut self,
        watch: &Watch,
        is_new: bool,
        mut competitors: Vec<Competitor>,
        sites: &mut Sites,
    ) {
        let mut contention = Contention::default();
        contention.transfers.add(if is_new { watch.earlier_transfers.load(Relaxed) } else { 0 });
        competitors.iter().for_each(|competitor| contention.transfers.add(competitor.transfers));
        competitors.retain(|competitor| competitor.transfers >= COMPETING_TRANSFERS);
        let Some(sharing) = (competitors.len() > 1).then(|| sharing(&competitors)).flatten() else { return };
        contention.threads.record(competitors.len() as u64);
        for Competitor { accesses: [reads, writes], .. } in &competitors {
            contention.reads.add(*reads);
            contention.writes.add(*writes);
        }
        contention.parts = parts(watch, &competitors, sites);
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
