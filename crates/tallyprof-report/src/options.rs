//! What a caller can ask for.

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::SystemTime;

use crate::error::Error;
use crate::views;

/// A way to look at a profile.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum View {
    /// The top of each view that has data.
    #[default]
    Summary,
    /// Time and calls of each function.
    Functions,
    /// Callers and callees.
    Graph,
    /// Source lines.
    Lines,
    /// Functions over threads.
    Threads,
    /// Functions over the ranks of parallel jobs.
    Ranks,
    /// Metrics of whole runs.
    Runs,
    /// Marked phases, or those of a GC log.
    Phases,
    /// Counters, peaks, observations and tags.
    Counters,
    /// Accesses to memory, by address.
    Memory,
    /// Accesses by global, allocation site, stack and mapping.
    Objects,
    /// Cache lines that threads take from each other.
    Sharing,
    /// The profiler's account of itself.
    Recorder,
}

impl View {
    /// All of them, in the order of the manual.
    pub const ALL: &[View] = &[
        View::Summary,
        View::Functions,
        View::Graph,
        View::Lines,
        View::Threads,
        View::Ranks,
        View::Runs,
        View::Memory,
        View::Objects,
        View::Sharing,
        View::Phases,
        View::Counters,
        View::Recorder,
    ];

    /// The name on the command line and in JSON.
    pub fn name(self) -> &'static str {
        views::maker(self).name
    }

    /// What it shows, in a few words.
    pub fn purpose(self) -> &'static str {
        views::maker(self).purpose
    }
}

/// How a report is written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// For people.
    #[default]
    Text,
    /// One object, with a list of rows.
    Json,
    /// A header, then the rows.
    Csv,
    /// What text shows, for a pull request or a wiki.
    Markdown,
    /// One page that holds every view, and needs nothing else.
    Html,
    /// A static flame graph.
    Svg,
}

impl Format {
    /// All of them.
    pub const ALL: &[Format] =
        &[Format::Text, Format::Json, Format::Csv, Format::Markdown, Format::Html, Format::Svg];

    /// The name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Format::Text => "text",
            Format::Json => "json",
            Format::Csv => "csv",
            Format::Markdown => "markdown",
            Format::Html => "html",
            Format::Svg => "svg",
        }
    }
}

/// What text shows of each bucket of memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// Reads, writes and fetches.
    #[default]
    Detail,
    /// Their total.
    Access,
    /// Their total, with a logarithmic bar.
    Pretty,
    /// Reads and writes by width.
    Width,
}

impl Mode {
    /// All of them.
    pub const ALL: &[Mode] = &[Mode::Detail, Mode::Access, Mode::Pretty, Mode::Width];

    /// The name on the command line.
    pub fn name(self) -> &'static str {
        ["detail", "access", "pretty", "width"][self as usize]
    }
}

/// What a report holds.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The view.
    pub view: View,
    /// The format.
    pub format: Format,
    /// A column's JSON name, or its short form.
    pub sort: Option<String>,
    /// Keeps the rows whose name has this part, in any case.
    pub filter: Option<String>,
    /// Keeps one function: its exact name, or a part that no other name has.
    pub function: Option<String>,
    /// The most rows to show; 0 is all. Without it, text has a default and the other formats have all.
    pub top: Option<usize>,
    /// Gives inlined functions rows of their own.
    pub inlines: bool,
    /// Adds the phases and counters, if there are any, to the runs view. CSV has no room for them.
    pub with_marks: bool,
    /// Shows one object by offset: its exact name, or a part that no other name has.
    pub object: Option<String>,
    /// Buckets of memory have 2^`group_bits` bytes. Without it, text fits a screen and the rest is finest.
    pub group_bits: Option<u32>,
    /// Keeps these addresses of each region, or offsets of the chosen object.
    pub range: Option<RangeInclusive<u64>>,
    /// What text shows of each bucket.
    pub mode: Mode,
    /// Folders in which to look for sources, before the paths that were recorded.
    pub source_dirs: Vec<PathBuf>,
    /// Keeps the text of sources out of a web page.
    pub no_source: bool,
    /// When the profile was written. A source that changed later is pointed out.
    pub profile_modified: Option<SystemTime>,
    /// The files that suggested commands name. Empty for the default file.
    pub inputs: Vec<PathBuf>,
    /// The options that those files need, each with its value.
    pub input_options: Vec<(&'static str, PathBuf)>,
}

impl Options {
    /// Finds the mistakes that need no profile to be found.
    ///
    /// # Errors
    /// If the options do not suit the view or the format.
    pub fn check(&self) -> Result<(), Error> {
        self.check_format()?;
        if self.function.is_some() && !views::maker(self.view).has_functions {
            return Err(Error::NoFunctionsInView { view: self.view.name() });
        }
        let has_objects = matches!(self.view, View::Memory | View::Objects);
        let has_buckets = self.view == View::Memory || (has_objects && self.object.is_some());
        let misplaced = [
            ("--object", self.object.is_some() && !has_objects),
            ("--group-bits", self.group_bits.is_some() && !has_buckets),
            ("--range", self.range.is_some() && !has_buckets),
            ("--mode", self.mode != Mode::default() && !has_buckets),
        ];
        if let Some(&(option, _)) = misplaced.iter().find(|(_, is_misplaced)| *is_misplaced) {
            return Err(Error::NoBucketsInView { view: self.view.name(), option });
        }
        self.sort_field().map(drop)
    }

    fn check_format(&self) -> Result<(), Error> {
        let (is_page, is_picture) = (self.format == Format::Html, self.format == Format::Svg);
        let for_tables = [
            ("--sort", self.sort.is_some()),
            ("--group-bits", self.group_bits.is_some()),
            ("--range", self.range.is_some()),
            ("--mode", self.mode != Mode::default()),
        ];
        let for_pages_too = [
            ("--object", self.object.is_some()),
            ("--view", self.view != View::default()),
            ("--filter", self.filter.is_some()),
            ("--top", self.top.is_some()),
        ];
        let unusable = (for_tables.into_iter().filter(|_| is_page || is_picture))
            .chain(for_pages_too.into_iter().filter(|_| is_picture))
            .chain([("--no-source", self.no_source && !is_page)]);
        match { unusable }.find(|&(_, is_given)| is_given) {
            Some((option, _)) => Err(Error::NotForFormat { option, format: self.format.name() }),
            None => Ok(()),
        }
    }

    /// The full name of the field to sort by.
    pub(crate) fn sort_field(&self) -> Result<Option<&'static str>, Error> {
        let Some(wanted) = &self.sort else { return Ok(None) };
        let keys = (views::maker(self.view).keys)();
        match keys.iter().find(|key| key.name == wanted || key.short == wanted) {
            Some(key) => Ok(Some(key.name)),
            None => Err(Error::SortKey {
                view: self.view.name(),
                key: wanted.clone(),
                keys: keys.iter().map(ToString::to_string).collect(),
            }),
        }
    }
}

/// Where a report is written. The default is a file, in which nothing is cut or coloured.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Screen {
    /// The columns that text has to fit.
    pub width: Option<usize>,
    /// Whether text may be coloured.
    pub colour: bool,
    /// On a terminal, CSV too shows control characters instead of sending them.
    pub is_terminal: bool,
    /// What stands between the fields of CSV, if not a comma.
    pub separator: Option<u8>,
}
