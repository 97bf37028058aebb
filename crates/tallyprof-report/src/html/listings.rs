//! Each function's lines with their cost, and as much of their text as the page has room for.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io;

use indexmap::IndexMap;
use rustc_hash::FxHashMap;
use serde::Serialize;
use tallyprof_profile::{Function, FunctionId, Line};

use super::Text;
use super::values::Amount;
use crate::call_tree::FunctionIndex;
use crate::listing::{self, Listing};
use crate::query::{Query, per_run};
use crate::shorten;
use crate::source::Source;

/// The costliest functions get theirs first.
const MOST_TEXT_BYTES: usize = 2 << 20;
/// Generated code can have lines of any length.
const LONGEST_LINE: usize = 300;

#[derive(Serialize)]
pub(super) struct Listings {
    /// By the position among the names: its own listings, then those of the code inlined into it.
    functions: BTreeMap<usize, Vec<Entry>>,
    files: Vec<File>,
}

#[derive(Serialize)]
struct Entry {
    frame: usize,
    /// A position in `files`.
    file: usize,
    /// The line, and its self and total cost in a mean run. Lines around those are in `shown`.
    costs: Vec<(Option<u32>, Option<Amount>, Option<Amount>)>,
    shown: Vec<u32>,
    remark: Option<Text>,
}

#[derive(Serialize)]
struct File {
    path: Text,
    lines: BTreeMap<u32, Text>,
}

#[derive(Default)]
struct Quoted {
    /// It is read when first needed.
    source: Option<io::Result<Source>>,
    lines: BTreeMap<u32, Text>,
}

struct Quoter<'q, 'a> {
    query: &'q Query<'a, 'q>,
    files: IndexMap<&'a str, Quoted>,
    bytes: usize,
}

impl Listings {
    pub fn new<'a>(query: &Query<'a, '_>, index: &FunctionIndex<'_>) -> Listings {
        let mut groups = FxHashMap::<FunctionId, (Function<'a>, Vec<Line<'a>>)>::default();
        for line in query.metric.lines().filter(|line| line.file.is_some()) {
            let inlined = Some(line.function).filter(|function| function.id() != line.host.id());
            for function in [line.host].into_iter().chain(inlined) {
                groups.entry(function.id()).or_insert((function, Vec::new())).1.push(line);
            }
        }
        let mut groups: Vec<_> = groups.into_values().collect();
        groups.sort_by_cached_key(|(function, _)| {
            (Reverse(query.metric.over_ranks(*function).total_cost.map(|it| it.sum())), function.id())
        });
        let (mut quoter, mut functions) =
            (Quoter { query, files: IndexMap::new(), bytes: 0 }, BTreeMap::new());
        for (function, lines) in groups {
            let (own, inlined) = listing::of(query.metric, function, &lines);
            let entry =
                |listing: &Listing<'a>| quoter.entry(listing, index, listing.function.id() != function.id());
            functions.insert(index.position(function), own.iter().chain(&inlined).map(entry).collect());
        }
        let files =
            quoter.files.into_iter().map(|(path, Quoted { lines, .. })| File { path: path.into(), lines });
        Listings { functions, files: files.collect() }
    }

    pub fn quoted_files(&self) -> usize {
        self.files.iter().filter(|file| !file.lines.is_empty()).count()
    }
}

impl<'a> Quoter<'_, 'a> {
    fn entry(&mut self, listing: &Listing<'a>, index: &FunctionIndex<'_>, is_inlined: bool) -> Entry {
        let metric = self.query.metric;
        let per_run =
            |cost: Option<u128>| Some(Amount::of(per_run(metric, listing.function, cost?)?, metric.unit));
        let costs = listing.lines.iter();
        let costs = costs.map(|(&line, it)| (line, per_run(Some(it.self_cost)), per_run(it.total_cost)));
        let entry = self.files.entry(listing.file.unwrap_or_default());
        let file = entry.index();
        entry.or_default();
        let (shown, remark) = self.quote(listing, file, is_inlined);
        let frame = index.position(listing.function);
        Entry { frame, file, costs: costs.collect(), shown, remark: remark.map(Text::from) }
    }

    /// The lines whose text is kept, and what to say about them.
    fn quote(&mut self, listing: &Listing<'_>, file: usize, is_inlined: bool) -> (Vec<u32>, Option<String>) {
        let options = self.query.options;
        let without = |reason: &str| (Vec::new(), Some(reason.to_owned()));
        if options.no_source {
            return without("The source was left out by --no-source.");
        }
        if self.bytes >= MOST_TEXT_BYTES {
            return without("To keep this page small, it has the source of costlier functions only.");
        }
        let Quoted { source, lines } = &mut self.files[file];
        let read = || Source::read(listing.file.unwrap_or_default(), &options.source_dirs);
        let source = match source.get_or_insert_with(read) {
            Ok(source) => &*source,
            Err(cause) => {
                return without(&format!(
                    "The source could not be read when this page was made: {cause}. `--source-dir` gives its folder."
                ));
            }
        };
        let shown = listing.shown_lines(source, is_inlined);
        for &line in &shown {
            lines.entry(line).or_insert_with(|| {
                let text = shorten::end(&source.line(line), LONGEST_LINE);
                self.bytes += text.len();
                text.into()
            });
        }
        (shown.into_iter().collect(), listing.warning(source, options))
    }
}
