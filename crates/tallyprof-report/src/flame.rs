//! What a static flame graph shows.

use tallyprof_profile::Metric;

use tallyprof_profile::Detail;

use crate::call_tree::{CallTree, FunctionIndex, Label};
use crate::error::Error;
use crate::query::Query;
use crate::units::counted;
use crate::views::about::title;
use crate::{selection, shorten};

const CHOSEN_COLUMNS: usize = 80;
pub(crate) const PARTLY_STACKED: &str =
    "Not every sampled run has stacks, so the figures are the total of those that do.";

#[derive(Debug)]
pub(crate) struct Flame<'a> {
    pub title: String,
    pub metric: &'a Metric,
    /// Follows the words "… of CPU time", or of another metric.
    pub caption: String,
    pub warnings: Vec<String>,
    pub frames: Vec<Label<'a>>,
    pub tree: CallTree,
    /// For a diff, what a sample stands for on each side, or 0 if that is not known.
    pub periods: Option<[f64; 2]>,
}

impl<'a> Flame<'a> {
    pub fn of_profile(query: &Query<'a, '_>) -> Result<Self, Error> {
        let (figures, index) = (query.figures, FunctionIndex::new(query.figures));
        let (frames, mut tree) = (index.labels(query.naming()), index.call_tree(query));
        if let Some(chosen) = query.chosen {
            tree = tree.under(|frame| frames[frame].symbol.name == chosen);
        }
        if tree.is_empty() {
            let subject = match query.chosen {
                _ if query.options.metric.is_some() && query.metric.detail != Detail::Stacks => {
                    return Err(Error::MetricWithoutStacks(query.metric.title.clone()));
                }
                _ if query.options.metric.is_some() && !query.metric.has_stacks() => "that metric has",
                Some(_) => "that function has",
                None => "the profile has",
            };
            return Err(Error::NoStacks(subject));
        }
        let under = |name| format!(" under {}", shorten::name(name, CHOSEN_COLUMNS));
        let scope = query.chosen.map(under).unwrap_or_default() + &selection::within(figures, query.options);
        let caption = match tree.runs[0] {
            Some(1) => format!("{scope}, in 1 run."),
            Some(runs) => format!("{scope}, mean of {}.", counted(runs, "run")),
            None => format!("{scope}. {PARTLY_STACKED}"),
        };
        let (title, warnings) = (title(figures, &query.options.inputs), figures.warnings().to_vec());
        Ok(Flame {
            title,
            metric: query.metric.declaration(),
            caption,
            warnings,
            frames,
            tree,
            periods: None,
        })
    }
}
