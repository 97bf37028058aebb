//! A cursor among rows, and the part of them that is in sight.

use std::ops::Range;

use unicode_width::UnicodeWidthStr;

use super::sheet::{Line, Look, Step};
use crate::render::text::{self, TextLine};
use crate::table::{Block, Page, Table};
use crate::units::grouped;

#[derive(Default)]
pub(super) struct Cursor {
    pub row: usize,
    first: usize,
}

impl Cursor {
    pub fn step(&mut self, step: Step, rows: usize) {
        self.row = match step {
            Step::Up(count) => self.row.saturating_sub(count),
            Step::Down(count) => self.row.saturating_add(count).min(rows.saturating_sub(1)),
            Step::Left | Step::Right => self.row,
        };
    }

    /// It scrolls as little as it must, but a row far away comes to the middle.
    pub fn window(&mut self, rows: usize, height: usize) -> Range<usize> {
        self.row = self.row.min(rows.saturating_sub(1));
        let nearest = self.first.clamp((self.row + 1).saturating_sub(height.max(1)), self.row);
        let is_far = nearest.abs_diff(self.first) > height;
        self.first = if is_far { self.row.saturating_sub(height / 2) } else { nearest }
            .min(rows.saturating_sub(height));
        self.first..rows.min(self.first + height)
    }

    /// Moves to the first row that is wanted, from so many rows on and around the end.
    pub fn find(
        &mut self,
        rows: usize,
        (skipped, is_backwards): (usize, bool),
        is_wanted: impl Fn(usize) -> bool,
    ) -> bool {
        let distances = (skipped..rows + skipped).map(|it| if is_backwards { rows - it % rows } else { it });
        distances
            .map(|distance| (self.row + distance) % rows)
            .find(|&row| is_wanted(row))
            .map(|row| self.row = row)
            .is_some()
    }

    pub fn status(&self, rows: usize) -> String {
        format!("{} of {}", grouped((self.row + 1).min(rows) as u64), grouped(rows as u64))
    }

    /// The line of a row, as wide as the screen if the cursor is on it.
    pub fn line(&self, row: usize, line: &TextLine<'_>, width: usize) -> Line {
        if row != self.row {
            return plain(line);
        }
        let text: String = line.pieces.iter().map(|(_, text)| text.as_str()).collect();
        vec![(Look::Cursor, format!("{text}{}", " ".repeat(width.saturating_sub(text.width()))))]
    }

    /// The titles, then the rows from `first` on. The table starts with so many others, which only keep its columns steady.
    pub fn draw(&self, table: Table<'_>, (first, hidden): (usize, usize), width: usize) -> Vec<Line> {
        let rows = table.rows.len() - hidden;
        let lines =
            text::lines(&Page { blocks: vec![Block::Table(table)], compact: true, ..Page::default() }, width);
        let shown =
            lines[1 + hidden..][..rows].iter().zip(first..).map(|(line, row)| self.line(row, line, width));
        [plain(&lines[0])].into_iter().chain(shown).collect()
    }
}

pub(super) fn plain(line: &TextLine<'_>) -> Line {
    line.pieces.iter().map(|(tone, text)| (Look::Text(*tone), text.clone())).collect()
}

/// `part` is in lower case.
pub(super) fn has_part(text: &str, part: &str) -> bool {
    if !part.is_ascii() {
        return text.to_lowercase().contains(part);
    }
    let Some(&first) = part.as_bytes().first() else { return true };
    let mut starts = memchr::memchr2_iter(first, first.to_ascii_uppercase(), text.as_bytes());
    starts.any(|at| {
        text.as_bytes()[at..].get(..part.len()).is_some_and(|it| it.eq_ignore_ascii_case(part.as_bytes()))
    })
}
