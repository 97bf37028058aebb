//! Any view's page, line by line.

use super::cursor::{Cursor, has_part, plain};
use super::sheet::{Line, Sheet, Step};
use crate::render::text::Tone;
use crate::render::text::{self, TextLine};
use crate::table::Page;

pub(super) struct TextSheet<'a> {
    page: Page<'a>,
    /// The one that all of it is about.
    function: Option<String>,
    /// 0 until it has been drawn.
    width: usize,
    lines: Vec<TextLine<'a>>,
    cursor: Cursor,
}

impl<'a> TextSheet<'a> {
    pub fn new(page: Page<'a>, function: Option<String>) -> Self {
        TextSheet { page, function, width: 0, lines: Vec::new(), cursor: Cursor::default() }
    }

    fn is_hot(&self, row: usize) -> bool {
        self.lines[row].pieces.first().is_some_and(|(tone, _)| *tone == Tone::Strong)
    }

    fn find(&mut self, text: &str, how: (usize, bool)) -> bool {
        let (part, lines) = (text.to_lowercase(), &self.lines);
        let texts =
            |row: usize| lines[row].pieces.iter().map(|(_, text)| text.as_str()).chain(lines[row].function);
        self.cursor.find(lines.len(), how, |row| texts(row).any(|text| has_part(text, &part)))
    }
}

impl Sheet for TextSheet<'_> {
    fn draw(&mut self, width: usize, height: usize) -> Vec<Line> {
        if width != self.width {
            self.lines = text::lines(&self.page, width);
        }
        if std::mem::replace(&mut self.width, width) == 0 {
            let is_row = |&row: &usize| row > 0 && self.lines[row - 1].is_header;
            let rows = || 0..self.lines.len();
            self.cursor.row = rows().find(|&row| self.is_hot(row)).or(rows().find(is_row)).unwrap_or(0);
        }
        // The first line is the titles of the table that has been scrolled into.
        let window = self.cursor.window(self.lines.len(), height.saturating_sub(1));
        let start = self.lines[..window.start]
            .iter()
            .rfind(|line| line.is_header || line.pieces.first().is_some_and(|it| it.0 == Tone::Heading));
        let titles = start.filter(|line| line.is_header).map(plain).unwrap_or_default();
        [titles].into_iter().chain(window.map(|row| self.cursor.line(row, &self.lines[row], width))).collect()
    }

    fn step(&mut self, step: Step) {
        let is_hot: Vec<_> = (0..self.lines.len()).map(|row| self.is_hot(row)).collect();
        match step {
            Step::Left | Step::Right => {
                self.cursor.find(is_hot.len(), (1, step == Step::Left), |row| is_hot[row]);
            }
            _ => self.cursor.step(step, self.lines.len()),
        }
    }

    fn function(&self) -> Option<String> {
        self.lines
            .get(self.cursor.row)
            .and_then(|line| line.function)
            .map(str::to_owned)
            .or(self.function.clone())
    }

    fn search(&mut self, text: &str) -> bool {
        self.find(text, (0, false))
    }

    fn search_again(&mut self, text: &str, is_backwards: bool) -> bool {
        self.find(text, (1, is_backwards))
    }

    fn status(&self) -> String {
        self.cursor.status(self.lines.len())
    }
}
