//! The views as screens that a cursor moves in, for a terminal browser. They know neither keys nor terminals.

mod context;
mod cursor;
mod flame;
mod functions;
mod outline;
mod sheet;
mod text;
mod tree;

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use tallyprof_profile::{Detail, Figures};

use self::context::{Context, MOST_ROWS};
use self::flame::FlameSheet;
use self::functions::FunctionSheet;
use self::outline::OutlineSheet;
pub use self::sheet::{Line, Look, Sheet, Step};
use self::text::TextSheet;
use self::tree::Tree;
use crate::diff::Diff;
use crate::error::Error;
use crate::naming::Naming;
use crate::options::{Options, View};
use crate::query::Query;
pub use crate::render::text::Tone;
use crate::{html, selection};

/// What a sheet shows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Subject {
    /// All functions, or the changes of a diff.
    Functions,
    /// The call tree from its roots.
    TopDown,
    /// From the functions that stacks end in, to their callers.
    BottomUp,
    /// A flame graph.
    Flame,
    /// Any view, perhaps of the function that has this name.
    View(View, Option<String>),
}

/// Makes the sheets of a profile, or of a diff, and keeps what they share.
pub struct Sheets<'a> {
    figures: &'a Figures,
    diff: Option<&'a Diff<'a>>,
    naming: Rc<OnceCell<Naming<'a>>>,
    /// The latest.
    tree: RefCell<Option<(TreeKey, Rc<Tree<'a>>)>>,
}

/// A tree's metric, and whether it has inlined frames.
type TreeKey = (String, bool);

impl<'a> Sheets<'a> {
    /// With a `diff`, `figures` is the side that views of one profile show.
    pub fn new(figures: &'a Figures, diff: Option<&'a Diff<'a>>) -> Sheets<'a> {
        Sheets { figures, diff, naming: Rc::default(), tree: RefCell::default() }
    }

    /// The views that have data and no sheet of their own.
    pub fn views(&self, options: &Options) -> Vec<View> {
        let query = Query::of_all(self.figures, options, self.figures.main_metric());
        let has_data =
            |&view: &View| [View::Summary, View::Asm].contains(&view) || html::has_data(&query, view);
        View::ALL.iter().copied().filter(has_data).collect()
    }

    /// # Errors
    /// If the metric or the function is not one of the profile's, or a tree would have no stacks.
    pub fn open(&self, subject: &Subject, options: &Options) -> Result<Box<dyn Sheet + 'a>, Error> {
        let context = self.context(options)?;
        Ok(match (subject, self.diff) {
            (Subject::Functions, None) => Box::new(FunctionSheet::new(context)),
            (Subject::Functions, Some(diff)) => Box::new(TextSheet::new(diff.page(MOST_ROWS), None)),
            (Subject::TopDown, _) => Box::new(OutlineSheet::new(self.tree(context)?, false)),
            (Subject::BottomUp, _) => Box::new(OutlineSheet::new(self.tree(context)?, true)),
            (Subject::Flame, _) => Box::new(FlameSheet::new(self.tree(context)?)),
            (Subject::View(view, function), _) => {
                Box::new(TextSheet::new(context.page(*view, function.as_deref())?, function.clone()))
            }
        })
    }

    /// Builds the tree that these options would show, which takes longer than a key should.
    pub fn prepare(&self, options: &Options) {
        // `open` tells of a failure, if the tree is ever asked for.
        _ = self.context(options).and_then(|context| self.tree(context));
    }

    fn context(&self, options: &Options) -> Result<Context<'a>, Error> {
        let metric = selection::chosen_metric(self.figures, options.metric.as_deref())?;
        Ok(Context {
            figures: self.figures,
            options: options.clone(),
            metric,
            naming: Rc::clone(&self.naming),
        })
    }

    fn tree(&self, mut context: Context<'a>) -> Result<Rc<Tree<'a>>, Error> {
        if context.metric.detail != Detail::Stacks && context.options.metric.is_some() {
            return Err(Error::MetricWithoutStacks(context.metric.title.clone()));
        }
        context.metric = if context.metric.detail == Detail::Stacks {
            context.metric
        } else {
            self.figures.main_stack_metric()
        };
        let (key, mut latest) =
            ((context.metric.name.clone(), context.options.inlines), self.tree.borrow_mut());
        latest.take_if(|(known, _)| *known != key);
        let make = || {
            self.diff.map_or_else(
                || Tree::of_profile(context.clone()),
                |diff| Tree::of_diff(diff.flame_of(context.metric.declaration())),
            )
        };
        let (_, tree) = latest.get_or_insert_with(|| (key, Rc::new(make())));
        Some(Rc::clone(tree)).filter(|tree| !tree.is_empty()).ok_or(Error::NoStacks("the profile has"))
    }
}
