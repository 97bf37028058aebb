//! What the browser shows, apart from the figures themselves.

use std::collections::BTreeSet;

use tallyprof_profile::{Fact, Figures, Task};
use tallyprof_report::sheets::Subject;
use tallyprof_report::{Options, View};

/// What an entry of a menu stands for.
#[derive(Clone)]
pub enum Choice {
    Metric(String),
    /// `None` for all of them.
    Task(Option<Task>),
    View(View),
    /// A line that is only read.
    Nothing,
}

pub struct Menu {
    pub title: &'static str,
    pub entries: Vec<(String, Choice)>,
    pub selected: usize,
}

/// Where keys go.
pub enum Focus {
    Sheet,
    Search,
    Menu(Menu),
}

pub struct State {
    pub options: Options,
    /// Never empty. The last is shown.
    pub history: Vec<Subject>,
    pub is_diff: bool,
    /// In a diff, whether views of one profile show the old one.
    pub shows_old: bool,
    pub focus: Focus,
    pub search: String,
    /// Until the next key.
    pub message: String,
    pub title: String,
    pub warnings: Vec<String>,
    pub tasks: BTreeSet<Task>,
}

impl State {
    pub fn new(options: Options, wholes: &[Figures]) -> State {
        let newest = &wholes[wholes.len() - 1];
        let has_functions = newest.functions().next().is_some() || wholes.len() > 1;
        State {
            options,
            history: vec![if has_functions {
                Subject::Functions
            } else {
                Subject::View(View::Summary, None)
            }],
            is_diff: wholes.len() > 1,
            shows_old: false,
            focus: Focus::Sheet,
            search: String::new(),
            message: String::new(),
            title: newest
                .facts(Fact::Command)
                .next()
                .map(|(command, _)| command.to_owned())
                .unwrap_or_default(),
            warnings: wholes.iter().flat_map(Figures::warnings).cloned().collect(),
            tasks: newest
                .tasks()
                .map(|(task, _)| task.clone())
                .filter(|task| !task.thread.is_empty())
                .collect(),
        }
    }

    pub fn subject(&self) -> &Subject {
        &self.history[self.history.len() - 1]
    }
}
