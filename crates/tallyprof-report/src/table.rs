//! What views make and renderers draw: typed tables, in datasets for programs and in pages for people.

use std::borrow::Cow;

use tallyprof_profile::Spread;

use crate::units::{Mean, Unit};

#[derive(Clone, Debug)]
pub(crate) enum Cell<'a> {
    Unmeasured,
    /// Nothing belongs here.
    Blank,
    Text(Cow<'a, str>),
    Symbol(Box<Symbol<'a>>),
    Flag(bool),
    Total(u128, Unit),
    Mean(Mean, Unit),
    Real(f64, Unit),
    Spread(Box<Spread>, Unit),
    /// A count of which only this much was seen.
    AtLeast(u64),
    /// The least and the greatest change as fractions, around an estimate, and the text for them.
    Interval(Box<[f64; 3]>, String),
    /// Figures that JSON nests, and to which CSV gives a column each.
    Parts(&'static [&'static str], Vec<Cell<'a>>),
    /// Rows that JSON nests, and a text that stands for them elsewhere.
    List(Box<Table<'a>>, String),
}

/// A function's name, which may be shortened, between two texts that tell it from others.
#[derive(Clone, Debug)]
pub(crate) struct Symbol<'a> {
    pub lead: &'static str,
    pub name: &'a str,
    pub tag: String,
}

impl std::fmt::Display for Symbol<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}{}{}", self.lead, self.name, self.tag)
    }
}

/// The parts of a spread, as JSON and CSV name them.
pub(crate) const SPREAD_PARTS: [&str; 6] = ["n", "sum", "mean", "stddev", "min", "max"];

impl<'a> Cell<'a> {
    pub fn text(text: impl Into<Cow<'a, str>>) -> Self {
        Cell::Text(text.into())
    }

    pub fn known(text: Option<&'a str>) -> Self {
        text.map_or(Cell::Unmeasured, Cell::text)
    }

    pub fn count(count: impl Into<u128>) -> Self {
        Cell::Total(count.into(), Unit::Count)
    }

    /// Rows for JSON to nest.
    pub fn list(table: Table<'a>) -> Self {
        Cell::List(Box::new(table), String::new())
    }

    pub fn total(total: Option<impl Into<u128>>, unit: Unit) -> Self {
        total.map_or(Cell::Unmeasured, |total| Cell::Total(total.into(), unit))
    }

    pub fn mean(mean: Option<Mean>, unit: Unit) -> Self {
        mean.map_or(Cell::Unmeasured, |mean| Cell::Mean(mean, unit))
    }

    pub fn real(real: Option<f64>, unit: Unit) -> Self {
        real.map_or(Cell::Unmeasured, |real| Cell::Real(real, unit))
    }

    pub fn spread(spread: Option<impl Into<Spread>>, unit: Unit) -> Self {
        let measured = spread.map(Into::into).filter(|spread: &Spread| spread.count() > 0);
        measured.map_or(Cell::Unmeasured, |spread| Cell::Spread(Box::new(spread), unit))
    }

    pub fn share(part: Option<u128>, whole: u128) -> Self {
        Cell::real(part.filter(|_| whole > 0).map(|part| part as f64 / whole as f64), Unit::Share)
    }

    /// In the order of [`SPREAD_PARTS`]. All are unmeasured unless this is a spread.
    pub fn spread_parts(&self) -> [Cell<'static>; 6] {
        let Cell::Spread(spread, unit) = self else { return [const { Cell::Unmeasured }; 6] };
        let (summary, unit) = (spread.summary().unwrap_or_default(), *unit);
        [
            Cell::count(spread.count()),
            Cell::Total(spread.sum(), unit),
            Cell::mean(Mean::of(**spread), unit),
            Cell::real(summary.stddev(), unit),
            Cell::total(summary.min(), unit),
            Cell::total(summary.max(), unit),
        ]
    }
}

/// What a column holds, which decides its alignment and how it gives up width.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Content {
    Number,
    Spread,
    /// See [`Cell::Parts`].
    Parts(&'static [&'static str]),
    /// Loses its end.
    Text,
    /// Loses its start.
    Path,
    /// Wraps. Only for the last column.
    Prose,
}

#[derive(Clone, Debug)]
pub(crate) struct Column {
    pub name: String,
    pub content: Content,
    /// A narrow screen leaves out spare columns, the lowest number first.
    pub spare: Option<u8>,
}

impl Column {
    pub fn new(name: &str, content: Content) -> Self {
        Column { name: name.into(), content, spare: None }
    }

    pub fn number(name: &'static str) -> Self {
        Column::new(name, Content::Number)
    }

    /// Figures are aligned to the right, and never cut.
    pub fn holds_figures(&self) -> bool {
        matches!(self.content, Content::Number | Content::Spread)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Emphasis {
    #[default]
    Plain,
    Strong,
    Faint,
}

/// A row without cells is a gap.
#[derive(Clone, Debug, Default)]
pub(crate) struct Row<'a> {
    pub cells: Vec<Cell<'a>>,
    pub emphasis: Emphasis,
    /// A mean of fewer values than this is marked.
    pub out_of: u64,
}

impl<'a> Row<'a> {
    pub fn new(cells: Vec<Cell<'a>>) -> Self {
        Row { cells, ..Row::default() }
    }

    /// A faint row that has only `text`, after so many blank cells.
    pub fn remark(blanks: usize, text: String) -> Self {
        let cells = std::iter::repeat_n(Cell::Blank, blanks).chain([Cell::text(text)]);
        Row::new(cells.collect()).with(Emphasis::Faint)
    }

    pub fn out_of(self, members: u64) -> Self {
        Row { out_of: members, ..self }
    }

    pub fn with(self, emphasis: Emphasis) -> Self {
        Row { emphasis, ..self }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Table<'a> {
    pub columns: Vec<Column>,
    pub rows: Vec<Row<'a>>,
    /// A remark under the last row, for people.
    pub footer: Option<String>,
}

impl<'a> Table<'a> {
    pub fn new(columns: Vec<Column>, rows: impl IntoIterator<Item = Row<'a>>) -> Self {
        Table { columns, rows: rows.into_iter().collect(), footer: None }
    }

    /// The positions of the columns that are worth showing to people.
    pub fn columns_with_data(&self) -> impl Iterator<Item = usize> {
        (0..self.columns.len()).filter(|&position| {
            let mut cells = self.rows.iter().filter_map(|row| row.cells.get(position));
            cells.any(|cell| !matches!(cell, Cell::Unmeasured | Cell::Blank))
        })
    }
}

/// A view for programs: one table, and facts about it for the formats that have room for them.
#[derive(Debug)]
pub(crate) struct Dataset<'a> {
    pub header: Vec<(&'static str, Cell<'a>)>,
    pub table: Table<'a>,
}

impl<'a> From<Table<'a>> for Dataset<'a> {
    fn from(table: Table<'a>) -> Self {
        Dataset { header: Vec::new(), table }
    }
}

/// A view for people: tables with words around them.
#[derive(Debug, Default)]
pub(crate) struct Page<'a> {
    pub blocks: Vec<Block<'a>>,
    /// Sentences that explain the blocks, or say how to get what they lack.
    pub notes: Vec<String>,
    pub next: Vec<Suggestion>,
    /// Leaves no blank lines between the blocks.
    pub compact: bool,
}

#[derive(Debug)]
pub(crate) enum Block<'a> {
    /// Starts a section. What follows, up to the next heading, stays close to it.
    Heading(String),
    /// The same, for a function.
    Title(Symbol<'a>),
    Sentence(String),
    /// Labelled lists. A line is broken between items where it can be.
    Facts(Vec<(&'static str, Vec<String>)>),
    Table(Table<'a>),
}

#[derive(Debug)]
pub(crate) struct Suggestion {
    /// Quoted for a shell.
    pub command: String,
    pub purpose: &'static str,
}

impl<'a> Page<'a> {
    pub fn section(&mut self, heading: impl Into<String>, table: Table<'a>) {
        self.blocks.extend([Block::Heading(heading.into()), Block::Table(table)]);
    }

    pub fn say(&mut self, sentence: impl Into<String>) {
        self.blocks.push(Block::Sentence(sentence.into()));
    }

    /// Adds a note, unless the page has it already.
    pub fn note(&mut self, note: impl Into<String>) {
        let note = note.into();
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}
