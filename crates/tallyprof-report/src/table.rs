//! Typed tables: what views make and renderers draw.

use std::borrow::Cow;

use tallyprof_profile::Spread;

use crate::mean::Mean;
use crate::units::Unit;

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
            Cell::Total(spread.count().into(), Unit::Count),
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
    pub name: Cow<'static, str>,
    pub content: Content,
    /// A narrow screen leaves out spare columns, the lowest number first.
    pub spare: Option<u8>,
}

impl Column {
    pub fn new(name: impl Into<Cow<'static, str>>, content: Content) -> Self {
        Column { name: name.into(), content, spare: None }
    }

    pub fn number(name: &'static str) -> Self {
        Column::new(name, Content::Number)
    }

    /// Figures are aligned to the right, and never cut.
    pub fn holds_figures(&self) -> bool {
        matches!(self.content, Content::Number | Content::Spread)
    }

    pub fn spare(self, order: u8) -> Self {
        Column { spare: Some(order), ..self }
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
    pub header: Vec<(&'static str, Extra<'a>)>,
    pub table: Table<'a>,
}

#[derive(Debug)]
pub(crate) enum Extra<'a> {
    Cell(Cell<'a>),
    Texts(Vec<String>),
    Table(Table<'a>),
}

impl<'a> From<Table<'a>> for Dataset<'a> {
    fn from(table: Table<'a>) -> Self {
        Dataset { header: Vec::new(), table }
    }
}
