//! GNU gprof's command line.

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;

use lexopt::{Arg, Parser, ValueExt};

use super::data::Symbol;
use super::symspec::{Filter, Symspec};
use crate::naming::{base_name, one_line};

/// What `--help` prints.
pub const HELP: &str = include_str!("help.txt");

const USUAL_WIDTH: usize = 80;
/// Stand for the options that have no letter.
const DEMANGLE: char = '\u{1}';
const NO_DEMANGLE: char = '\u{2}';
const INLINE_FILES: char = '\u{3}';
const LACKING: char = '\u{4}';

/// Listed so that an abbreviation means what it means to GNU gprof.
const LACKING_OPTIONS: &str = "all-lines annotated-source debug directory-path external-symbol-table \
    file-format file-info file-ordering function-ordering ignore-non-functions \
    min-count no-annotated-source separate-files static-call-graph";
const LONG_OPTIONS: [(&str, char); 20] = [
    ("brief", 'b'),
    ("demangle", DEMANGLE),
    ("display-unused-functions", 'z'),
    ("exec-counts", 'C'),
    ("flat-profile", 'p'),
    ("graph", 'q'),
    ("help", 'h'),
    ("inline-file-names", INLINE_FILES),
    ("line", 'l'),
    ("no-demangle", NO_DEMANGLE),
    ("no-exec-counts", 'Z'),
    ("no-flat-profile", 'P'),
    ("no-graph", 'Q'),
    ("no-static", 'a'),
    ("no-time", 'N'),
    ("print-path", 'L'),
    ("sum", 's'),
    ("time", 'n'),
    ("version", 'v'),
    ("width", 'w'),
];

/// What a command line asks for.
#[derive(Debug)]
pub enum Command {
    /// [`HELP`].
    Help,
    /// The version.
    Version,
    /// Listings, or a sum.
    Run(Box<Request>),
}

/// The options and files of one command.
#[derive(Debug, Default)]
pub struct Request {
    pub(super) files: Vec<PathBuf>,
    pub(super) flat: ListingOptions,
    pub(super) graph: ListingOptions,
    pub(super) counts: ListingOptions,
    pub(super) time: Filter<Symspec>,
    pub(super) arcs: Filter<[Symspec; 2]>,
    pub(super) brief: bool,
    pub(super) by_line: bool,
    pub(super) unused: bool,
    pub(super) no_static: bool,
    pub(super) sum: bool,
    pub(super) raw_names: bool,
    pub(super) full_paths: bool,
    pub(super) inline_files: bool,
    pub(super) width: usize,
}

#[derive(Debug, Default)]
pub(super) struct ListingOptions {
    /// `None` unless an option says.
    pub is_wanted: Option<bool>,
    pub filter: Filter<Symspec>,
}

/// Why a command line is refused.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum UsageError {
    /// The option is unknown, or is one of GNU gprof's that we lack.
    #[error("the option {0} is not supported; `tallyprof gprof --help` lists those that are")]
    Unsupported(String),
    /// Several long options start so.
    #[error("the option --{0} is ambiguous; write it out")]
    Ambiguous(String),
    /// A value is missing, unwanted or wrong.
    #[error("{0}; see `tallyprof gprof --help`")]
    Value(String),
}

impl From<lexopt::Error> for UsageError {
    fn from(error: lexopt::Error) -> Self {
        UsageError::Value(error.to_string())
    }
}

impl Command {
    /// Reads the arguments, without the program's name.
    ///
    /// # Errors
    /// For an option that is wrong, or that we lack.
    pub fn parse(arguments: impl IntoIterator<Item = OsString>) -> Result<Command, UsageError> {
        let mut parser = Parser::from_args(arguments);
        let mut request = Request { width: USUAL_WIDTH, ..Request::default() };
        while let Some(argument) = parser.next()? {
            let (letter, written) = match argument {
                Arg::Value(file) if file.as_encoded_bytes().starts_with(b"@") => {
                    return Err(UsageError::Unsupported("@FILE".to_owned()));
                }
                Arg::Value(file) => {
                    request.files.push(file.into());
                    continue;
                }
                Arg::Short(letter) => {
                    (if letter.is_control() { LACKING } else { letter }, format!("-{letter}"))
                }
                Arg::Long(name) => (letter_of(name)?, format!("--{name}")),
            };
            match letter {
                'h' => return Ok(Command::Help),
                'v' => return Ok(Command::Version),
                _ => request.apply(letter, written, &mut parser)?,
            }
        }
        Ok(Command::Run(Box::new(request)))
    }
}

fn letter_of(name: &str) -> Result<char, UsageError> {
    let lacking = LACKING_OPTIONS.split(' ').map(|whole| (whole, LACKING));
    let mut begun = LONG_OPTIONS.into_iter().chain(lacking).filter(|(whole, _)| whole.starts_with(name));
    match (begun.next(), begun.next()) {
        (None, _) => Ok(LACKING),
        (Some((_, letter)), None) => Ok(letter),
        _ => Err(UsageError::Ambiguous(name.to_owned())),
    }
}

fn arc_spec(text: &str) -> Option<[Symspec; 2]> {
    text.split_once('/').map(|(caller, callee)| [caller, callee].map(Symspec::new))
}

impl Request {
    fn apply(&mut self, letter: char, written: String, parser: &mut Parser) -> Result<(), UsageError> {
        match letter {
            'a' => self.no_static = true,
            'b' => self.brief = true,
            'l' => self.by_line = true,
            'L' => self.full_paths = true,
            's' => self.sum = true,
            'z' => self.unused = true,
            'w' => self.width = parser.value()?.parse::<u16>()?.into(),
            INLINE_FILES => self.inline_files = true,
            NO_DEMANGLE => self.raw_names = true,
            DEMANGLE => match parser.optional_value().map(ValueExt::string).transpose()?.as_deref() {
                None | Some("auto" | "gnu-v3" | "rust") => self.raw_names = false,
                Some(style) => return Err(UsageError::Unsupported(format!("--demangle={style}"))),
            },
            'p' | 'P' | 'q' | 'Q' | 'C' | 'Z' => {
                self.choose_listing(letter, parser.optional_value().map(ValueExt::string).transpose()?);
            }
            'e' | 'E' | 'f' | 'F' | 'n' | 'N' => self.narrow_graph(letter, &parser.value()?.string()?),
            'k' => {
                let spec = arc_spec(&parser.value()?.string()?);
                self.arcs.excluded.push(spec.ok_or(UsageError::Value("-k takes CALLER/CALLEE".to_owned()))?);
            }
            _ => return Err(UsageError::Unsupported(written)),
        }
        Ok(())
    }

    fn choose_listing(&mut self, letter: char, spec: Option<String>) {
        let (listing, includes) = match letter {
            'p' | 'P' => (&mut self.flat, letter == 'p'),
            'q' | 'Q' => (&mut self.graph, letter == 'q'),
            _ => (&mut self.counts, letter == 'C'),
        };
        listing.is_wanted = Some(includes || spec.is_some());
        let Some(spec) = spec else { return };
        match (arc_spec(&spec).filter(|_| matches!(letter, 'q' | 'Q')), includes) {
            (Some(arc), true) => self.arcs.included.push(arc),
            (Some(arc), false) => self.arcs.excluded.push(arc),
            (None, true) => listing.filter.included.push(Symspec::new(&spec)),
            (None, false) => listing.filter.excluded.push(Symspec::new(&spec)),
        }
    }

    fn narrow_graph(&mut self, letter: char, spec: &str) {
        let (graph, time) = (&mut self.graph.filter, &mut self.time);
        let lists = match letter {
            'e' => vec![&mut graph.excluded],
            'E' => vec![&mut graph.excluded, &mut time.excluded],
            'f' => vec![&mut graph.included],
            'F' => vec![&mut graph.included, &mut time.included],
            'n' => vec![&mut time.included],
            _ => vec![&mut time.excluded],
        };
        lists.into_iter().for_each(|list| list.push(Symspec::new(spec)));
    }

    pub(super) fn symspecs(&self) -> impl Iterator<Item = &Symspec> {
        let filters = [&self.flat.filter, &self.graph.filter, &self.counts.filter, &self.time];
        filters.into_iter().flat_map(Filter::all).chain(self.arcs.all().flatten())
    }

    pub(super) fn file_of<'a>(&self, symbol: &'a Symbol) -> Option<&'a str> {
        symbol.path.as_deref().map(|path| if self.full_paths { path } else { base_name(path) })
    }

    /// The name, with its file and line if those are asked for.
    pub(super) fn label<'a>(&'a self, symbol: &'a Symbol) -> impl fmt::Display + 'a {
        fmt::from_fn(move |formatter| {
            formatter.write_str(&one_line(&symbol.name))?;
            let file = self.file_of(symbol).filter(|_| self.by_line || self.inline_files);
            let Some(file) = file else { return Ok(()) };
            write!(formatter, " ({}:{}", one_line(file), symbol.line.unwrap_or(0))?;
            if let Some(address) = symbol.address.filter(|_| self.by_line) {
                write!(formatter, " @ {address:x}")?;
            }
            formatter.write_str(")")
        })
    }
}
