//! Fits a table to a width. Figures are never cut: spare columns go, and then names shrink.

use itertools::Itertools;
use unicode_width::UnicodeWidthStr;

use super::cells::{Drawn, Legend, draw};
use crate::shorten;
use crate::table::{Cell, Column, Content, Row, Table};

const GAP: &str = "  ";
/// Spare columns go before a column of names gets narrower than this.
const COMFORTABLE: usize = 22;
/// Where nothing is cut, one long name is not to widen every row.
const WIDEST_IN_A_FILE: usize = 60;
const NARROWEST: usize = 8;

pub(super) fn wrap(text: &str, width: usize, hanging: &str) -> Vec<String> {
    if text.width() <= width {
        return vec![text.to_owned()];
    }
    // Breaking at hyphens would split options and file names.
    let options = textwrap::Options::new(width.max(NARROWEST))
        .subsequent_indent(hanging)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::wrap(text, options).into_iter().map(Into::into).collect()
}

struct DrawnColumn {
    position: usize,
    column: Column,
    cells: Vec<Drawn>,
    width: usize,
    suffix_width: usize,
    /// A longer text pushes the rest of its row to the right.
    most_padding: usize,
}

impl DrawnColumn {
    fn new(table: &Table<'_>, position: usize) -> Self {
        let column = table.columns[position].clone();
        let draw =
            |row: &Row<'_>| row.cells.get(position).map(|cell| draw(cell, row.out_of)).unwrap_or_default();
        let cells: Vec<_> = table.rows.iter().map(draw).collect();
        let width = cells.iter().map(|cell| cell.text.width()).fold(column.name.width(), usize::max);
        let suffix_width = cells.iter().map(|cell| cell.suffix.width()).fold(0, usize::max);
        DrawnColumn { position, column, cells, width, suffix_width, most_padding: usize::MAX }
    }

    /// Its width if names may take no more than `cap`.
    fn capped(&self, cap: usize) -> usize {
        if self.column.holds_figures() { self.width } else { self.width.min(cap) }
    }

    fn padded(&self, text: &str, suffix: &str) -> String {
        let room = " ".repeat(self.width.min(self.most_padding).saturating_sub(text.width()));
        match self.column.holds_figures() {
            true => format!("{room}{text}{suffix}{}", " ".repeat(self.suffix_width - suffix.width())),
            false => format!("{text}{room}"),
        }
    }
}

fn needed(columns: &[DrawnColumn], cap: usize) -> usize {
    let widths = columns.iter().map(|column| column.capped(cap) + column.suffix_width + GAP.len());
    widths.sum::<usize>().saturating_sub(GAP.len())
}

pub(super) struct Layout<'t> {
    table: &'t Table<'t>,
    columns: Vec<DrawnColumn>,
}

impl<'t> Layout<'t> {
    pub fn new(table: &'t Table<'t>, width: usize, legend: &mut Legend) -> Self {
        let mut columns: Vec<_> =
            table.columns_with_data().map(|position| DrawnColumn::new(table, position)).collect();
        legend.no_room_for.extend(make_room(&mut columns, width));
        narrow(&mut columns, width);
        if width == usize::MAX {
            columns.iter_mut().for_each(|column| column.most_padding = WIDEST_IN_A_FILE);
        }
        for column in &columns {
            for (row, drawn) in table.rows.iter().zip(&column.cells) {
                legend.note(row.cells.get(column.position).unwrap_or(&Cell::Blank), drawn);
            }
        }
        Layout { table, columns }
    }

    pub fn header(&self) -> String {
        let title = |drawn: &DrawnColumn| drawn.padded(&shorten::end(&drawn.column.name, drawn.width), "");
        self.columns.iter().map(title).join(GAP)
    }

    /// The lines of one row: several if its prose wraps.
    pub fn row(&self, index: usize) -> Vec<String> {
        let mut line = String::new();
        let mut wrapped = Vec::new();
        for column in &self.columns {
            let Drawn { text, suffix } = &column.cells[index];
            let text = match (self.table.rows[index].cells.get(column.position), column.column.content) {
                _ if text.width() <= column.width => text.clone(),
                (Some(Cell::Symbol(symbol)), _) => shorten::symbol(symbol, column.width),
                (_, Content::Path) => shorten::start(text, column.width),
                (_, Content::Prose) => {
                    let mut parts = wrap(text, column.width, "").into_iter();
                    let first = parts.next().unwrap_or_default();
                    wrapped.extend(parts.map(|part| " ".repeat(line.width()) + &part));
                    first
                }
                _ => shorten::end(text, column.width),
            };
            line += &column.padded(&text, suffix);
            line += GAP;
        }
        [line].into_iter().chain(wrapped).collect()
    }
}

/// Keeps the spare columns that fit, the most wanted first. Returns the names of the others.
fn make_room(columns: &mut Vec<DrawnColumn>, width: usize) -> Vec<String> {
    let mut spares: Vec<_> = columns.extract_if(.., |drawn| drawn.column.spare.is_some()).collect();
    let mut left_out = Vec::new();
    while let Some(order) = spares.iter().map(|drawn| drawn.column.spare).max() {
        let kept = columns.len();
        columns.extend(spares.extract_if(.., |drawn| drawn.column.spare == order));
        if needed(columns, COMFORTABLE) > width {
            left_out.extend(columns.drain(kept..).map(|drawn| drawn.column.name));
        }
    }
    columns.sort_by_key(|drawn| drawn.position);
    left_out
}

/// Takes width from the widest columns of names. Prose can wrap, so it gives first.
fn narrow(columns: &mut [DrawnColumn], width: usize) {
    let excess = needed(columns, usize::MAX).saturating_sub(width);
    if let Some(prose) = columns.iter_mut().find(|drawn| drawn.column.content == Content::Prose) {
        prose.width = prose.width.saturating_sub(excess).max(prose.width.min(2 * NARROWEST));
    }
    let widest = columns.iter().map(|column| column.width).fold(0, usize::max).min(width);
    let cap = (NARROWEST..=widest).rev().find(|&cap| needed(columns, cap) <= width).unwrap_or(NARROWEST);
    columns.iter_mut().for_each(|column| column.width = column.capped(cap));
}
