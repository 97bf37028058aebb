//! A page as text that fits a screen.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use unicode_width::UnicodeWidthStr;

use super::cells::Legend;
use super::layout::{Layout, wrap};
use crate::options::Screen;
use crate::shorten;
use crate::table::{Block, Cell, Emphasis, Page, Suggestion, Table};
use crate::visible::visible;

/// By [`Tone`].
const STYLES: [Style; 4] =
    [Style::new(), AnsiColor::Cyan.on_default().bold(), Style::new().bold(), Style::new().dimmed()];

/// How a piece of text stands out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    /// It does not.
    Plain,
    /// It starts a section.
    Heading,
    /// It is hot.
    Strong,
    /// It only explains.
    Faint,
}

impl From<Emphasis> for Tone {
    fn from(emphasis: Emphasis) -> Tone {
        [Tone::Plain, Tone::Strong, Tone::Faint][emphasis as usize]
    }
}

/// One line of a page.
#[derive(Clone, Debug, Default)]
pub(crate) struct TextLine<'a> {
    pub pieces: Vec<(Tone, String)>,
    /// The name of the function that it is about.
    pub function: Option<&'a str>,
    /// Whether it has the titles of a table's columns.
    pub is_header: bool,
}

pub(crate) fn write(page: &Page<'_>, out: &mut impl Write, screen: Screen) -> io::Result<()> {
    draw(page, screen.width.unwrap_or(usize::MAX), &mut |line| {
        for (tone, text) in line.pieces.iter().filter(|(_, text)| !text.is_empty()) {
            let style = if screen.colour { STYLES[*tone as usize] } else { Style::new() };
            write!(out, "{style}{text}{style:#}")?;
        }
        writeln!(out)
    })
}

pub(crate) fn lines<'a>(page: &Page<'a>, width: usize) -> Vec<TextLine<'a>> {
    let mut lines = Vec::new();
    let mut keep = |line| {
        lines.push(line);
        Ok(())
    };
    draw(page, width, &mut keep).expect("keeping a line does not fail");
    lines
}

fn draw<'a>(
    page: &Page<'a>,
    width: usize,
    out: &mut dyn FnMut(TextLine<'a>) -> io::Result<()>,
) -> io::Result<()> {
    let mut pen = Pen { out, width, compact: page.compact, legend: Legend::default() };
    let mut previous: Option<&Block<'_>> = None;
    for block in &page.blocks {
        let starts_section = matches!(block, Block::Heading(_) | Block::Title(_));
        if previous.is_some_and(|it| starts_section || matches!(it, Block::Table(_) | Block::Facts(_))) {
            pen.gap()?;
        }
        pen.block(block)?;
        previous = Some(block);
    }
    let legend = pen.legend.sentences(page.compact);
    if !(legend.is_empty() && page.notes.is_empty()) {
        pen.gap()?;
    }
    legend.iter().chain(&page.notes).try_for_each(|note| pen.paragraph(Tone::Faint, note, "  "))?;
    pen.suggestions(&page.next)
}

struct Pen<'w, 'a> {
    out: &'w mut dyn FnMut(TextLine<'a>) -> io::Result<()>,
    width: usize,
    compact: bool,
    legend: Legend,
}

fn line_of<'a>(tone: Tone, text: &str) -> TextLine<'a> {
    TextLine { pieces: vec![(tone, text.trim_end().to_owned())], ..TextLine::default() }
}

impl<'a> Pen<'_, 'a> {
    fn pieces(&mut self, pieces: [(Tone, String); 2]) -> io::Result<()> {
        (self.out)(TextLine { pieces: pieces.into(), ..TextLine::default() })
    }

    fn gap(&mut self) -> io::Result<()> {
        if self.compact { Ok(()) } else { (self.out)(TextLine::default()) }
    }

    fn paragraph(&mut self, tone: Tone, text: &str, hanging: &str) -> io::Result<()> {
        wrap(&visible(text), self.width, hanging).iter().try_for_each(|line| (self.out)(line_of(tone, line)))
    }

    fn block(&mut self, block: &Block<'a>) -> io::Result<()> {
        match block {
            Block::Heading(heading) => self.paragraph(Tone::Heading, heading, ""),
            Block::Title(symbol) => (self.out)(TextLine {
                function: Some(symbol.name),
                ..line_of(Tone::Heading, &shorten::symbol(symbol, self.width))
            }),
            Block::Sentence(sentence) => self.paragraph(Tone::Plain, sentence, ""),
            Block::Facts(facts) => self.facts(facts),
            Block::Table(table) => self.table(table),
        }
    }

    fn table(&mut self, table: &Table<'a>) -> io::Result<()> {
        let layout = Layout::new(table, self.width, &mut self.legend);
        (self.out)(TextLine { is_header: true, ..line_of(Tone::Faint, &layout.header()) })?;
        for (index, row) in table.rows.iter().enumerate() {
            let function = row
                .cells
                .iter()
                .find_map(|cell| if let Cell::Symbol(symbol) = cell { Some(symbol.name) } else { None });
            layout.row(index).iter().try_for_each(|line| {
                (self.out)(TextLine { function, ..line_of(row.emphasis.into(), line) })
            })?;
        }
        table.footer.iter().try_for_each(|footer| self.paragraph(Tone::Faint, footer, ""))
    }

    fn facts(&mut self, facts: &[(&str, Vec<String>)]) -> io::Result<()> {
        let widest = facts.iter().map(|(label, _)| label.width()).max().unwrap_or(0);
        let margin = if widest == 0 { 0 } else { widest + 2 };
        for (label, items) in facts {
            self.legend.note_facts(items);
            for (index, line) in packed(items, self.width.saturating_sub(margin)).into_iter().enumerate() {
                self.pieces([
                    (Tone::Faint, format!("{:margin$}", if index == 0 { label } else { "" })),
                    (Tone::Plain, line),
                ])?;
            }
        }
        Ok(())
    }

    /// A command is never broken or cut, so that it can be pasted.
    fn suggestions(&mut self, suggestions: &[Suggestion]) -> io::Result<()> {
        let Some(widest) = suggestions.iter().map(|next| next.command.width()).max() else { return Ok(()) };
        self.gap()?;
        if self.compact {
            return suggestions
                .iter()
                .try_for_each(|it| (self.out)(line_of(Tone::Plain, &format!("Next: {}", it.command))));
        }
        (self.out)(line_of(Tone::Heading, "Next"))?;
        let has_room =
            suggestions.iter().all(|next| widest + "  # ".len() + next.purpose.width() <= self.width);
        for Suggestion { command, purpose } in suggestions {
            let comment = format!("{}  # {purpose}", " ".repeat(widest - command.width()));
            self.pieces([
                (Tone::Plain, command.clone()),
                (Tone::Faint, if has_room { comment } else { String::new() }),
            ])?;
        }
        Ok(())
    }
}

/// The items, with commas between them, on as few lines as keep each item whole.
fn packed(items: &[String], width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for (index, item) in items.iter().enumerate() {
        let item = format!("{}{}", visible(item), if index + 1 < items.len() { "," } else { "" });
        match lines.last_mut() {
            Some(line) if line.width() + 1 + item.width() <= width => *line += &format!(" {item}"),
            _ => lines.extend(wrap(&item, width, "")),
        }
    }
    lines
}
