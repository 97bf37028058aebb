//! The table of all functions. Only the rows in sight are made, since there may be hundreds of thousands.

use std::cmp::Reverse;

use tallyprof_profile::Function;

use super::context::Context;
use super::cursor::{Cursor, has_part};
use super::sheet::{Line, Look, Sheet, Step};
use crate::render::text::Tone;
use crate::views::{functions, notes};

/// What it can be sorted by, as `--sort` calls that.
const KEYS: [&str; 4] = ["self", "total", "calls", "name"];

pub(super) struct FunctionSheet<'a> {
    context: Context<'a>,
    /// With their figures for the first three keys, in the order of the first.
    all: Vec<(Function<'a>, &'a str, [f64; 3])>,
    /// For each key that there is, the positions in `all` in its order.
    orders: Vec<(&'static str, Vec<u32>)>,
    key: usize,
    /// In lower case.
    filter: String,
    /// By the position in `all`.
    is_kept: Vec<bool>,
    shown: Vec<u32>,
    cursor: Cursor,
}

impl<'a> FunctionSheet<'a> {
    pub fn new(context: Context<'a>) -> Self {
        let (query, calls) = (context.query(), context.figures.calls());
        let row = |function: Function<'a>| {
            let costs = query.metric.over_runs(function);
            let figures = [query.self_cost(&costs), costs.total_cost, calls.over_runs(function).self_cost];
            (function, function.name(), figures.map(|spread| spread.map_or(-1.0, |it| it.mean())))
        };
        let mut all: Vec<_> = query.functions().map(row).collect();
        let descending = |figure: f64| Reverse((figure + 1.0).to_bits());
        all.sort_by_key(|(_, _, figures)| figures.map(descending));
        let order = |key: usize| {
            let mut positions: Vec<_> = (0..all.len() as u32).collect();
            match key < 3 {
                true => positions.sort_by_key(|&at| descending(all[at as usize].2[key])),
                false => positions.sort_by_key(|&at| all[at as usize].1),
            }
            (KEYS[key], positions)
        };
        let has_key =
            |&key: &usize| key == 0 || key == 3 || all.iter().any(|(_, _, figures)| figures[key] >= 0.0);
        let orders: Vec<_> = (0..KEYS.len()).filter(has_key).map(order).collect();
        let (shown, is_kept) = (orders[0].1.clone(), vec![true; all.len()]);
        drop(query);
        FunctionSheet {
            context,
            all,
            orders,
            key: 0,
            filter: String::new(),
            is_kept,
            shown,
            cursor: Cursor::default(),
        }
    }

    fn refill(&mut self) {
        self.shown =
            self.orders[self.key].1.iter().copied().filter(|&at| self.is_kept[at as usize]).collect();
        self.cursor = Cursor::default();
    }
}

impl Sheet for FunctionSheet<'_> {
    fn draw(&mut self, width: usize, height: usize) -> Vec<Line> {
        let (query, window) =
            (self.context.query(), self.cursor.window(self.shown.len(), height.saturating_sub(1)));
        if self.shown.is_empty() {
            let why = if self.all.is_empty() { notes::no_functions(&query) } else { "No function matches." };
            return textwrap::wrap(why, width.max(1))
                .into_iter()
                .map(|line| vec![(Look::Text(Tone::Plain), line.into())])
                .collect();
        }
        let greatest: Vec<_> =
            self.orders[..self.orders.len() - 1].iter().map(|(_, order)| order[0]).collect();
        let rows = greatest.iter().chain(&self.shown[window.clone()]).map(|&at| self.all[at as usize].0);
        self.cursor.draw(
            functions::table_of(&query, rows, self.orders[self.key].0),
            (window.start, greatest.len()),
            width,
        )
    }

    fn step(&mut self, step: Step) {
        self.cursor.step(step, self.shown.len());
    }

    fn function(&self) -> Option<String> {
        Some(self.all[*self.shown.get(self.cursor.row)? as usize].1.to_owned())
    }

    fn search(&mut self, text: &str) -> bool {
        let part = text.to_lowercase();
        let is_narrower = part.contains(&self.filter);
        for (is_kept, (_, name, _)) in self.is_kept.iter_mut().zip(&self.all) {
            *is_kept = (*is_kept || !is_narrower) && has_part(name, &part);
        }
        self.filter = part;
        self.refill();
        !self.shown.is_empty()
    }

    fn search_again(&mut self, text: &str, is_backwards: bool) -> bool {
        let (part, all, shown) = (text.to_lowercase(), &self.all, &self.shown);
        self.cursor.find(shown.len(), (1, is_backwards), |row| has_part(all[shown[row] as usize].1, &part))
    }

    fn leave(&mut self) -> bool {
        let was_filtered = !self.filter.is_empty();
        was_filtered.then(|| self.search(""));
        was_filtered
    }

    fn sort(&mut self) -> bool {
        self.key = (self.key + 1) % self.orders.len();
        self.refill();
        true
    }

    fn status(&self) -> String {
        let filter = if self.filter.is_empty() { String::new() } else { format!(" with '{}'", self.filter) };
        format!("{}{filter}, by {}", self.cursor.status(self.shown.len()), self.orders[self.key].0)
    }
}
