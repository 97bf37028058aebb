//! The buckets of regions and objects, for the heat maps.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Serialize;
use tallyprof_profile::{Accesses, Direction, Object};

use super::values::Amount;
use super::{Blocks, Text};
use crate::query::Query;
use crate::views::memory::buckets::{Seen, Source};
use crate::views::memory::{heat, regions};

/// The buckets of all regions together, and of all objects. Busier ones may use what the others leave.
const REGION_BUCKETS: usize = 150_000;
const OBJECT_BUCKETS: usize = 40_000;
const MOST_REGIONS: usize = 1_000;
const MOST_OBJECTS: usize = 200;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Regions {
    runs: u64,
    maps: Vec<HeatMap>,
    left_out: usize,
}

#[derive(Serialize)]
pub(super) struct Objects {
    runs: u64,
    maps: Vec<HeatMap>,
    tables: Blocks,
}

/// A list for each field, with an item for each occupied bucket. Counts are over all runs.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct HeatMap {
    name: Text,
    seen: Seen,
    bits: u32,
    /// The profile's own, if they are finer.
    finer_bits: Option<u32>,
    /// In buckets, from the one before or from 0.
    step: Vec<Amount>,
    reads: Vec<Amount>,
    writes: Vec<Amount>,
    fetches: Vec<Amount>,
    widths: [Vec<Amount>; 6],
    /// By the position in those lists.
    fields: BTreeMap<usize, Text>,
}

impl Regions {
    pub fn new(query: &Query<'_, '_>) -> Option<Regions> {
        let mut sources = regions::sources(query);
        let left_out = sources.split_off(sources.len().min(MOST_REGIONS)).len();
        let runs = query.figures.memory_runs();
        (!sources.is_empty()).then(|| Regions { runs, maps: maps(query, &sources, REGION_BUCKETS), left_out })
    }
}

impl Objects {
    /// Has maps for the `chosen` objects and the busiest.
    pub fn new<'a>(query: &Query<'a, '_>, chosen: &[Object<'a>], tables: Blocks) -> Objects {
        let mut objects: Vec<_> = query.figures.objects().collect();
        objects.sort_by_cached_key(|object| {
            (chosen.iter().all(|it| it.name != object.name), Reverse(object.used.heat.total().total()))
        });
        objects.truncate(MOST_OBJECTS);
        let mut sources = heat::sources(query, objects);
        sources.retain(|source| !source.kept.is_empty());
        Objects { runs: query.figures.memory_runs(), maps: maps(query, &sources, OBJECT_BUCKETS), tables }
    }
}

fn maps(query: &Query<'_, '_>, sources: &[Source<'_>], most: usize) -> Vec<HeatMap> {
    let sizes = sources.iter().map(|source| source.kept.len()).sorted_unstable();
    let (mut room, mut cap) = (most, usize::MAX);
    for (done, size) in sizes.enumerate() {
        let fair = room / (sources.len() - done);
        if size > fair {
            cap = fair;
            break;
        }
        room -= size;
    }
    sources.iter().map(|source| map(source, source.bits_for(query, cap))).collect()
}

fn map(source: &Source<'_>, bits: u32) -> HeatMap {
    let buckets = source.buckets(bits);
    let counts = |count: &dyn Fn(&Accesses) -> u64| {
        buckets.iter().map(|bucket| count(&bucket.accesses).into()).collect()
    };
    let starts = [0].into_iter().chain(buckets.iter().map(|bucket| bucket.start >> bits));
    let fields = buckets.iter().enumerate().filter_map(|(at, it)| Some((at, it.field_label()?.into())));
    HeatMap {
        name: Text::from(&source.name),
        seen: source.seen,
        bits,
        finer_bits: Some(source.kept_bits).filter(|&kept| kept < bits),
        step: starts.tuple_windows().map(|(last, start)| (start - last).into()).collect(),
        reads: counts(&|it| it.count(Direction::Read)),
        writes: counts(&|it| it.count(Direction::Write)),
        fetches: counts(&|it| it.fetches()),
        widths: std::array::from_fn(|width| counts(&|it| it.widths()[width])),
        fields: fields.collect(),
    }
}
