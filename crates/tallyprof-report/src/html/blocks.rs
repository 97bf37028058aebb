//! Any view's page, with each cell as text shows it and a value to sort it by.

use itertools::Itertools;
use serde::Serialize;

use super::Text;
use super::names::brief;
use crate::render::cells::{self, Legend};
use crate::table::{self, Emphasis, Page};

/// The most rows of a table without `--top`. The table of functions has them all.
pub(crate) const ROWS: usize = 5_000;

#[derive(Serialize)]
pub(crate) struct Blocks {
    blocks: Vec<Block>,
    notes: Vec<Text>,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Block {
    Heading(Text),
    Sentence(Text),
    Table { columns: Vec<Column>, rows: Vec<Row>, footer: Option<Text> },
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Column {
    name: Text,
    is_number: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    cells: Vec<Cell>,
    is_faint: bool,
    is_strong: bool,
}

#[derive(Default, Serialize)]
struct Cell {
    text: Text,
    #[serde(skip_serializing_if = "String::is_empty")]
    suffix: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<f64>,
    /// A function's whole label.
    #[serde(skip_serializing_if = "Option::is_none")]
    function: Option<Text>,
    /// Low, estimate and high. An end without bound is null.
    #[serde(skip_serializing_if = "Option::is_none")]
    interval: Option<[f64; 3]>,
}

impl Blocks {
    pub fn of(page: &Page<'_>) -> Blocks {
        let mut legend = Legend::default();
        let block = |block: &table::Block<'_>| match block {
            table::Block::Heading(heading) => Block::Heading(heading.into()),
            table::Block::Title(symbol) => Block::Heading(symbol.to_string().into()),
            table::Block::Sentence(sentence) => Block::Sentence(sentence.into()),
            table::Block::Facts(facts) => {
                let mut facts = facts.iter().map(|(label, items)| format!("{label}: {}", items.join(", ")));
                Block::Sentence(facts.join("; ").into())
            }
            table::Block::Table(shown) => table(shown, &mut legend),
        };
        let blocks = page.blocks.iter().map(block).collect();
        Blocks { blocks, notes: legend.sentences(false).iter().chain(&page.notes).map(Text::from).collect() }
    }
}

fn table(table: &table::Table<'_>, legend: &mut Legend) -> Block {
    let positions: Vec<_> = table.columns_with_data().collect();
    let column = |&position: &usize| {
        let column = &table.columns[position];
        Column { name: Text::from(&column.name), is_number: column.holds_figures() }
    };
    let row = |row: &table::Row<'_>| {
        let drawn = |&position: &usize| row.cells.get(position).map(|it| cell(it, row.out_of, legend));
        let cells = positions.iter().map(drawn).map(Option::unwrap_or_default).collect();
        Row { cells, is_faint: row.emphasis == Emphasis::Faint, is_strong: row.emphasis == Emphasis::Strong }
    };
    let (columns, rows) = (positions.iter().map(column).collect(), table.rows.iter().map(row).collect());
    Block::Table { columns, rows, footer: table.footer.as_ref().map(Text::from) }
}

fn cell(cell: &table::Cell<'_>, out_of: u64, legend: &mut Legend) -> Cell {
    let drawn = cells::draw(cell, out_of);
    legend.note(cell, &drawn);
    let plain = Cell { text: Text::from(&drawn.text), suffix: drawn.suffix, ..Cell::default() };
    let value = match cell {
        table::Cell::Symbol(symbol) => {
            let text = brief(symbol.name).map_or(plain.text.clone(), |name| (name + &symbol.tag).into());
            return Cell { text, function: Some(plain.text), ..Cell::default() };
        }
        table::Cell::Interval(ends, _) => {
            return Cell { value: Some(ends[0]), interval: Some(**ends), ..plain };
        }
        table::Cell::Total(total, _) => Some(*total as f64),
        table::Cell::AtLeast(count) => Some(*count as f64),
        table::Cell::Mean(mean, _) => Some(mean.to_f64()),
        table::Cell::Real(real, _) => Some(*real),
        table::Cell::Spread(spread, _) => Some(spread.mean()),
        _ => None,
    };
    Cell { value, ..plain }
}
