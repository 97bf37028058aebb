//! What a static flame graph shows.

use crate::call_tree::{CallTree, Frame};
use crate::error::Error;
use crate::query::Query;
use crate::render::shorten;
use crate::roster::Roster;
use crate::units::counted;
use crate::views::about::title;

const CHOSEN_COLUMNS: usize = 80;
pub(crate) const PARTLY_STACKED: &str =
    "Not every sampled run has stacks, so the times are the total of those that do.";

#[derive(Debug)]
pub(crate) struct Flame<'a> {
    pub title: String,
    /// Follows the words "… of CPU time".
    pub caption: String,
    pub warnings: Vec<String>,
    pub frames: Vec<Frame<'a>>,
    pub tree: CallTree,
    /// For a diff, the time that a sample stands for on each side, or 0 if that is not known.
    pub periods_ns: Option<[f64; 2]>,
}

impl<'a> Flame<'a> {
    pub fn of_profile(query: &Query<'a, '_>) -> Result<Self, Error> {
        let (figures, roster) = (query.figures, Roster::new(query));
        let (frames, mut tree) = (roster.frames(query.naming()), roster.call_tree(query));
        if let Some(chosen) = query.chosen {
            tree = tree.under(|frame| frames[frame].symbol.name == chosen);
        }
        if tree.is_empty() {
            return Err(Error::NoStacks(if query.chosen.is_some() {
                "that function has"
            } else {
                "the profile has"
            }));
        }
        let phase = figures.only_phase().map(|phase| format!(" in the phase {phase}")).unwrap_or_default();
        let under = |name| format!(" under {}", shorten::name(name, CHOSEN_COLUMNS));
        let scope = query.chosen.map(under).unwrap_or_default() + &phase;
        let caption = match tree.runs[0] {
            Some(1) => format!("{scope}, in 1 run."),
            Some(runs) => format!("{scope}, mean of {}.", counted(runs, "run")),
            None => format!("{scope}. {PARTLY_STACKED}"),
        };
        let warnings = figures.warnings().to_vec();
        Ok(Flame {
            title: title(query.figures, &query.options.inputs),
            caption,
            warnings,
            frames,
            tree,
            periods_ns: None,
        })
    }
}
