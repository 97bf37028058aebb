//! A page as text that fits a screen.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use unicode_width::UnicodeWidthStr;

use super::cells::Legend;
use super::layout::{Layout, wrap};
use crate::options::Screen;
use crate::shorten;
use crate::table::{Block, Emphasis, Page, Suggestion, Table};
use crate::visible::visible;

const HEADING: Style = AnsiColor::Cyan.on_default().bold();
const STRONG: Style = Style::new().bold();
const FAINT: Style = Style::new().dimmed();
const PLAIN: Style = Style::new();

pub(crate) fn write(page: &Page<'_>, out: &mut impl Write, screen: Screen) -> io::Result<()> {
    let width = screen.width.unwrap_or(usize::MAX);
    let mut pen = Pen { out, width, colour: screen.colour, compact: page.compact, legend: Legend::default() };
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
    legend.iter().chain(&page.notes).try_for_each(|note| pen.paragraph(FAINT, note, "  "))?;
    pen.suggestions(&page.next)
}

struct Pen<'w, W> {
    out: &'w mut W,
    width: usize,
    colour: bool,
    compact: bool,
    legend: Legend,
}

impl<W: Write> Pen<'_, W> {
    fn styled(&self, style: Style, text: &str) -> String {
        if self.colour && !text.is_empty() { format!("{style}{text}{style:#}") } else { text.to_owned() }
    }

    fn line(&mut self, style: Style, text: &str) -> io::Result<()> {
        writeln!(self.out, "{}", self.styled(style, text.trim_end()))
    }

    fn gap(&mut self) -> io::Result<()> {
        if self.compact { Ok(()) } else { writeln!(self.out) }
    }

    fn paragraph(&mut self, style: Style, text: &str, hanging: &str) -> io::Result<()> {
        wrap(&visible(text), self.width, hanging).iter().try_for_each(|line| self.line(style, line))
    }

    fn block(&mut self, block: &Block<'_>) -> io::Result<()> {
        match block {
            Block::Heading(heading) => self.paragraph(HEADING, heading, ""),
            Block::Title(symbol) => self.line(HEADING, &shorten::symbol(symbol, self.width)),
            Block::Sentence(sentence) => self.paragraph(PLAIN, sentence, ""),
            Block::Facts(facts) => self.facts(facts),
            Block::Table(table) => self.table(table),
        }
    }

    fn table(&mut self, table: &Table<'_>) -> io::Result<()> {
        let layout = Layout::new(table, self.width, &mut self.legend);
        self.line(FAINT, &layout.header())?;
        for (index, row) in table.rows.iter().enumerate() {
            let style = match row.emphasis {
                Emphasis::Plain => PLAIN,
                Emphasis::Strong => STRONG,
                Emphasis::Faint => FAINT,
            };
            layout.row(index).iter().try_for_each(|line| self.line(style, line))?;
        }
        table.footer.iter().try_for_each(|footer| self.paragraph(FAINT, footer, ""))
    }

    fn facts(&mut self, facts: &[(&str, Vec<String>)]) -> io::Result<()> {
        let widest = facts.iter().map(|(label, _)| label.width()).max().unwrap_or(0);
        let margin = if widest == 0 { 0 } else { widest + 2 };
        for (label, items) in facts {
            self.legend.note_facts(items);
            for (index, line) in packed(items, self.width.saturating_sub(margin)).iter().enumerate() {
                let label = self.styled(FAINT, &format!("{:margin$}", if index == 0 { label } else { "" }));
                writeln!(self.out, "{label}{line}")?;
            }
        }
        Ok(())
    }

    /// A command is never broken or cut, so that it can be pasted.
    fn suggestions(&mut self, suggestions: &[Suggestion]) -> io::Result<()> {
        let Some(widest) = suggestions.iter().map(|next| next.command.width()).max() else { return Ok(()) };
        self.gap()?;
        if self.compact {
            return suggestions.iter().try_for_each(|it| self.line(PLAIN, &format!("Next: {}", it.command)));
        }
        self.line(HEADING, "Next")?;
        let has_room =
            suggestions.iter().all(|next| widest + "  # ".len() + next.purpose.width() <= self.width);
        for Suggestion { command, purpose } in suggestions {
            let comment = format!("{}  # {purpose}", " ".repeat(widest - command.width()));
            writeln!(self.out, "{command}{}", self.styled(FAINT, if has_room { &comment } else { "" }))?;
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
