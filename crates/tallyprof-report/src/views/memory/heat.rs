//! One object's accesses by offset, and by field.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;
use rustc_hash::FxHashSet;
use tallyprof_profile::{Accesses, Direction, Object, ObjectKind};
use tallyprof_stats::Merge;

use super::buckets::{Bucket, Seen, Source};
use super::{accessors, bucket_tables};
use crate::error::Error;
use crate::fields::Fields;
use crate::query::Query;
use crate::table::{Cell, Column, Content, Dataset, Page, Row, Table};
use crate::units::{Unit, counted, grouped};

const CANDIDATES: usize = 10;
const ROWS: usize = 48;
const CHOSEN_ROWS: usize = 256;

/// Of an object and its label.
type Test<'t> = &'t dyn Fn(&str, &Object<'_>) -> bool;

/// Tells objects of one name apart by their file and module.
pub(super) struct Labels(FxHashSet<String>);

impl Labels {
    pub fn new(query: &Query<'_, '_>) -> Labels {
        Labels(query.figures.objects().map(|object| object.name.to_string()).duplicates().collect())
    }

    pub fn of(&self, Object { name, .. }: &Object<'_>) -> String {
        let is_shared = self.0.contains(&name.to_string());
        // An allocator may map memory for the line that asks it for a block.
        if is_shared && name.kind == ObjectKind::Mapping && name.line > 0 {
            return format!("{name}, mapped in {}", name.module);
        }
        let places = [&name.file, &name.module].into_iter().filter(|place| !place.is_empty() && is_shared);
        places.fold(name.to_string(), |label, place| format!("{label} in {place}"))
    }
}

/// The objects that `name` stands for: those with one name, which modules and files may share, or one of them.
pub(crate) fn choose<'a>(query: &Query<'a, '_>, name: &str) -> Result<Vec<Object<'a>>, Error> {
    let mut all: Vec<_> = query.figures.objects().map(|object| (object.name.to_string(), object)).collect();
    all.sort_by_cached_key(|(label, object)| (Reverse(object.used.heat.total().total()), label.clone()));
    let (part, labels) = (name.to_lowercase(), Labels::new(query));
    let tests: [Test<'_>; 4] = [
        &|label, object| label == name || labels.of(object) == name,
        &|_, object| object.name.name == name,
        &|_, object| object.name.name.rsplit("::").next() == Some(name),
        &|label, _| label.to_lowercase().contains(&part),
    ];
    let passing = |test: Test<'_>| all.iter().filter(|(label, it)| test(label, it)).collect();
    let found: Vec<_> =
        tests.into_iter().map(passing).find(|found: &Vec<_>| !found.is_empty()).unwrap_or_default();
    let first_few =
        |from: Vec<&(String, _)>| from.into_iter().take(CANDIDATES).map(|(label, _)| label.clone()).collect();
    let name = name.to_owned();
    match found.first() {
        None => Err(Error::NoSuchObject { name, candidates: first_few(all.iter().collect()) }),
        Some((first, _)) if found.iter().all(|(label, _)| label == first) => {
            Ok(found.iter().map(|it| it.1).collect())
        }
        Some(_) => Err(Error::AmbiguousObject { name, count: found.len(), candidates: first_few(found) }),
    }
}

pub(crate) fn sources<'a>(query: &Query<'a, '_>, objects: Vec<Object<'a>>) -> Vec<Source<'a>> {
    let labels = Labels::new(query);
    let source = |object @ Object { used, .. }: &Object<'a>| {
        let [all_reads, all_writes] = used.was_seen();
        let seen = Seen { all_reads, all_writes, fetches: false, widths: !used.lacks_widths };
        let mut source = Source::new(query, labels.of(object), &used.heat, seen);
        source.fields = Some(&used.fields);
        source
    };
    objects.iter().map(source).collect()
}

fn chosen<'a>(query: &Query<'a, '_>) -> Vec<Source<'a>> {
    let objects = query.options.object.as_deref().and_then(|name| choose(query, name).ok());
    sources(query, objects.unwrap_or_default())
}

fn fields<'a>(query: &Query<'_, '_>, most: u64) -> Fields<'a, 'a, Bucket<'a>> {
    let mut fields = Fields::<Bucket<'a>>::new();
    fields.add("object", Content::Text, |it| Cell::text(it.source.clone()));
    fields.total("offset", Unit::Ordinal, |it| Some(it.start)).shown(0, "offset");
    fields.text("field", |it| it.field.map(|(name, _)| name));
    bucket_tables::add_figures(&mut fields, query.options.mode, most);
    fields
}

fn rows<'a>(query: &Query<'_, '_>, source: &Source<'a>, bits: u32) -> Vec<Bucket<'a>> {
    fields(query, 0).sorted(source.buckets(bits), query.sort)
}

pub(super) fn dataset<'a>(query: &Query<'a, '_>) -> Dataset<'a> {
    let all = chosen(query).into_iter().flat_map(|it| rows(query, &it, it.bits_for(query, usize::MAX)));
    fields(query, 0).table(query.top(&all.collect::<Vec<_>>())).into()
}

pub(super) fn page<'a>(page: &mut Page<'a>, query: &Query<'a, '_>) {
    let objects =
        query.options.object.as_deref().and_then(|name| choose(query, name).ok()).unwrap_or_default();
    for (source, object) in chosen(query).into_iter().zip(objects) {
        if source.kept.is_empty() {
            let within = if query.options.range.is_some() { " in that range" } else { "" };
            page.say(format!("No access to {} was seen{within}.", source.name));
            continue;
        }
        let bits = source.bits_for(query, ROWS);
        let rows = rows(query, &source, bits);
        let draw = |shown: &[_]| {
            let mut table =
                bucket_tables::draw(page, query, shown, &fields(query, bucket_tables::most(&rows)));
            // Between fields, a gap is only the rest of a field.
            table.rows.retain(|row| bits > 0 || row.cells.len() > 1);
            table
        };
        let table = query.top_table(&rows, CHOSEN_ROWS, draw);
        page.section(bucket_tables::heading(query, &source, bits), table);
        if let Some(table) = by_field(query, &source) {
            page.section("By field, over all elements", table);
        }
        add_users(page, query, &object);
    }
}

fn add_users<'a>(page: &mut Page<'a>, query: &Query<'a, '_>, object: &Object<'a>) {
    let busiest = accessors::busiest(object);
    if !busiest.is_empty() {
        let table = accessors::fields(object).layout(.., None).table(&busiest, 1);
        page.section(bucket_tables::in_all_runs("Touched most by, as estimated from samples", query), table);
    }
    if busiest.is_empty() && object.used.waste.bytes.get() > 0 {
        page.note("No sample tells who touches it.");
    }
    if let Some(share) = object.never_read().filter(|&share| share > 0.0) {
        page.note(format!("{:.1}% of its bytes were never read.", 100.0 * share));
    }
    if let Some(unused @ 1..) = object.unused_blocks() {
        let all = counted(object.used.allocations, "block");
        page.note(format!("Neither read nor written: {} of {all}.", grouped(unused)));
    }
}

/// `items[3].key` is one of `items[].key`.
fn without_indices(field: &str) -> String {
    let mut depth = 0;
    let is_kept = |&character: &char| {
        depth -= i32::from("])".contains(character));
        let is_outside = depth == 0;
        depth += i32::from("[(".contains(character));
        is_outside
    };
    field.chars().filter(is_kept).collect()
}

/// `None` unless there is an array of several fields, and every access can be given to one.
fn by_field<'a>(query: &Query<'a, '_>, source: &Source<'_>) -> Option<Table<'a>> {
    let names = source.fields.filter(|_| source.kept_bits == 0)?;
    let mut totals = BTreeMap::<String, Accesses>::new();
    for (offset, accesses) in &source.kept {
        totals.entry(without_indices(names.get(offset)?)).or_default().merge(accesses);
    }
    let mut totals: Vec<_> = totals.into_iter().collect();
    totals.sort_by_key(|(_, accesses)| Reverse(accesses.total()));
    let row = |(name, accesses): &(String, Accesses)| {
        let counts = [(Direction::Read, source.seen.all_reads), (Direction::Write, source.seen.all_writes)]
            .map(|(it, is_whole)| bucket_tables::at_least(accesses.count(it), is_whole));
        Row::new(counts.into_iter().chain([Cell::text(name.clone())]).collect())
    };
    let columns =
        vec![Column::number("reads"), Column::number("writes"), Column::new("field", Content::Path)];
    let is_telling = totals.len() > 1 && totals.len() < source.kept.len();
    is_telling.then(|| query.top_table(&totals, ROWS, |shown| Table::new(columns, shown.iter().map(row))))
}
