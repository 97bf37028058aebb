//! A page as GitHub's Markdown.
//!
//! Whatever could act as markup goes into a code span. A backslash would not do: GitHub makes
//! mentions and links of `@name`, `#12` and addresses after it has read the escapes.

use std::io::{self, Write};

use itertools::Itertools;

use super::cells::{Legend, draw};
use crate::table::{Block, Cell, Emphasis, Page, Row, Table};
use crate::visible::visible;

pub(crate) fn write(page: &Page<'_>, warnings: &[String], out: &mut impl Write) -> io::Result<()> {
    let mut legend = Legend::default();
    let mut parts: Vec<_> =
        warnings.iter().map(|warning| format!("> **Warning:** {}", prose(warning))).collect();
    parts.extend(page.blocks.iter().map(|it| block(it, &mut legend)));
    parts.extend(legend.sentences(page.compact).iter().chain(&page.notes).map(|note| prose(note)));
    parts.extend(page.next.iter().map(|next| format!("Next, for {}: {}", next.purpose, code(&next.command))));
    writeln!(out, "{}", parts.join("\n\n"))
}

fn block(block: &Block<'_>, legend: &mut Legend) -> String {
    match block {
        Block::Heading(heading) => format!("### {}", prose(heading)),
        Block::Title(symbol) => format!("### {}", code(&symbol.to_string())),
        Block::Sentence(sentence) => prose(sentence),
        Block::Facts(facts) => {
            let line = |(label, items): &(&str, Vec<String>)| {
                legend.note_facts(items);
                format!("- {label}: {}", items.iter().map(|item| quoted(item)).join(", "))
            };
            facts.iter().filter(|(_, items)| !items.is_empty()).map(line).join("\n")
        }
        Block::Table(shown) => table(shown, legend),
    }
}

fn table(table: &Table<'_>, legend: &mut Legend) -> String {
    let positions: Vec<_> = table.columns_with_data().collect();
    let line = |cell: &mut dyn FnMut(usize) -> String| {
        format!("| {} |", positions.iter().map(|&position| cell(position)).join(" | "))
    };
    let rule =
        |position: usize| if table.columns[position].holds_figures() { "--:" } else { "---" }.to_owned();
    let mut lines = vec![line(&mut |position| table.columns[position].name.clone()), line(&mut { rule })];
    lines.extend(table.rows.iter().map(|row| line(&mut |position| cell(row, position, legend))));
    lines.extend(table.footer.iter().map(|footer| format!("\n{}", prose(footer))));
    lines.join("\n")
}

fn cell(row: &Row<'_>, position: usize, legend: &mut Legend) -> String {
    let cell = row.cells.get(position).unwrap_or(&Cell::Blank);
    let drawn = draw(cell, row.out_of);
    legend.note(cell, &drawn);
    let text = match cell {
        Cell::Symbol(_) => code(&drawn.text),
        Cell::Text(_) | Cell::Interval(..) => quoted(&drawn.text),
        _ => (drawn.text + &drawn.suffix).replace('<', "&lt;").replace('*', "\\*"),
    };
    let text = text.replace('|', "\\|");
    if row.emphasis == Emphasis::Strong && !text.is_empty() { format!("**{text}**") } else { text }
}

/// A sentence, in which backticks already stand around commands.
fn prose(text: &str) -> String {
    let is_balanced = text.matches('`').count().is_multiple_of(2) && !text.contains("``");
    let parts = text.split('`').enumerate();
    let parts = parts.map(|(index, part)| if index % 2 == 1 { code(part) } else { words(part) });
    let marked = if is_balanced { parts.collect() } else { words(text) };
    // Two spans that touch would run into one fence.
    let spans_touch = is_balanced && text.contains('`') && marked.contains("``");
    if spans_touch { words(text) } else { marked }
}

fn words(text: &str) -> String {
    let words: Vec<_> = text.split(' ').collect();
    let runs = words.chunk_by(|word, next| !is_inert(word) && !is_inert(next));
    runs.map(|run| quoted(&run.join(" "))).join(" ")
}

fn quoted(text: &str) -> String {
    if is_inert(text) { text.to_owned() } else { code(text) }
}

fn is_inert(text: &str) -> bool {
    let is_plain = |letter: char| letter.is_alphanumeric() || " ,;:.%'()+-/=?±…∞".contains(letter);
    // Two colons may enclose the name of an emoji.
    let could_link = text.contains("www.")
        || text.contains("://")
        || text.to_lowercase().contains("gh-")
        || text.matches(':').count() > 1;
    text.chars().all(is_plain) && !could_link && text.trim() == text
}

fn code(text: &str) -> String {
    let text = visible(text);
    let longest_run = text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run + 1);
    // A reader takes one space off each end.
    let needs_room = text.starts_with(['`', ' ']) || text.ends_with('`');
    let room = if needs_room && !text.trim().is_empty() { " " } else { "" };
    if text.is_empty() { String::new() } else { format!("{fence}{room}{text}{room}{fence}") }
}
