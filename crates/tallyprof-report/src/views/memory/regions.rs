//! One row per bucket of addresses.

use std::cmp::Reverse;

use tallyprof_profile::{Region, RegionHeat};

use super::bucket_tables::NOT_COUNTED;
use super::buckets::{Bucket, Seen, Source};
use super::{bucket_tables, heat};
use crate::fields::Fields;
use crate::query::{Maker, Query};
use crate::table::{Cell, Content, Dataset, Page};
use crate::units::{Unit, counted};

/// Text shows so many regions, each in buckets large enough to make so many rows.
const REGIONS: usize = 6;
const ROWS_PER_REGION: usize = 16;
/// With a single region, there is room for more.
const ROWS_ALONE: usize = 48;
/// The most rows per region of a size that the user chose.
const CHOSEN_ROWS: usize = 256;

pub(in crate::views) const MAKER: Maker = Maker { keys: |query| fields(query, 0).keys(), dataset, page };

fn fields<'a>(query: &Query<'_, '_>, most: u64) -> Fields<'a, 'a, Bucket<'a>> {
    let mut fields = Fields::<Bucket<'a>>::new();
    fields.add("region", Content::Text, |it| Cell::text(it.source.clone())).short("name");
    fields.total("address", Unit::Address, |it| Some(it.start)).shown(0, "address");
    bucket_tables::add_figures(&mut fields, query.options.mode, most);
    fields
}

/// The busiest first.
pub(crate) fn sources<'a>(query: &Query<'a, '_>) -> Vec<Source<'a>> {
    let source = |(region, heat): (&Region, &RegionHeat)| {
        let seen = Seen {
            all_reads: region.has_all_reads,
            all_writes: true,
            fetches: region.has_fetches,
            widths: region.has_widths,
        };
        Source::new(query, region.name.clone(), heat, seen)
    };
    let wanted = query.figures.regions().filter(|(region, _)| query.wants(&region.name));
    let mut sources: Vec<_> = wanted.map(source).filter(|source| !source.kept.is_empty()).collect();
    sources.sort_by_cached_key(|source| Reverse(source.total()));
    sources
}

fn sorted<'a>(query: &Query<'_, '_>, mut buckets: Vec<Bucket<'a>>) -> Vec<Bucket<'a>> {
    if query.sort == Some("address") {
        buckets.sort_by_key(|bucket| bucket.start);
        return buckets;
    }
    fields(query, 0).sorted(buckets, query.sort)
}

fn dataset<'a>(query: &Query<'a, '_>) -> Dataset<'a> {
    if query.options.object.is_some() {
        return heat::dataset(query);
    }
    let all = sources(query).into_iter().flat_map(|it| it.buckets(it.bits_for(query, usize::MAX)));
    fields(query, 0).table(query.top(&sorted(query, all.collect()))).into()
}

fn page<'a>(page: &mut Page<'a>, query: &Query<'a, '_>) {
    if query.options.object.is_some() {
        return heat::page(page, query);
    }
    let sources = sources(query);
    if sources.is_empty() {
        page.say(match query.figures.regions().next() {
            Some(_) => "No access was made in the regions and the range that were asked for.",
            None if query.figures.memory_runs() > 0 => "No access was seen.",
            None => NOT_COUNTED,
        });
    }
    let shown =
        &sources[..sources.len().min(if query.options.top == Some(0) { usize::MAX } else { REGIONS })];
    let rows = if shown.len() == 1 { ROWS_ALONE } else { ROWS_PER_REGION };
    let sized = shown.iter().map(|source| (source, source.bits_for(query, rows)));
    let regions: Vec<_> = sized.map(|(it, bits)| (it, bits, sorted(query, it.buckets(bits)))).collect();
    let most = regions.iter().map(|(_, _, buckets)| bucket_tables::most(buckets)).fold(0, u64::max);
    for (source, bits, buckets) in &regions {
        let draw = |shown: &[_]| bucket_tables::draw(page, query, shown, &fields(query, most));
        let table = query.top_table(buckets, CHOSEN_ROWS, draw);
        page.section(bucket_tables::heading(query, source, *bits), table);
    }
    if sources.len() > shown.len() {
        let rest = counted((sources.len() - shown.len()) as u64, "quieter region");
        page.note(format!("Not shown: {rest}. --filter picks regions by name, and --top 0 shows all."));
    }
    if !shown.is_empty() && query.options.group_bits.is_none() && query.options.range.is_none() {
        page.note(
            "--range FROM-TO looks closer, --group-bits sets the size of buckets, and --mode what they show.",
        );
    }
}
