//! The table of the formats that can be read.

use std::borrow::Cow;
use std::fmt;
use std::path::{Path, PathBuf};

use tallyprof_profile::Profile;

use crate::context::Context;
use crate::error::{Error, Fault};
use crate::input::Input;
use crate::{folded, tally, traces};

/// The first to recognise a file gets it, so the surer a format's signs, the earlier it stands.
const FORMATS: &[&Format] = &[
    // Known by a magic number.
    &tally::FORMAT,
    &crate::perf::FORMAT,
    &crate::gmon::FORMAT,
    // Known by their records.
    &traces::OR1KSIM,
    &traces::OR1KSIM_LE,
    &traces::OR1KSIM_BE,
    &crate::pprof::FORMAT,
    // Known by their text, which takes longest to try.
    &traces::OR1KSIM_CALLS,
    &traces::LACKEY,
    &traces::DIN,
    &crate::gc::OPENJ9,
    &crate::gc::HOTSPOT,
    &folded::FORMAT,
];

/// A kind of file that can be read.
pub struct Format {
    /// For `--input-format`.
    pub(crate) name: &'static str,
    /// For `--help`.
    pub(crate) description: &'static str,
    /// Also decides what is taken from a folder, so it must turn down notes, sources and programs.
    pub(crate) recognises: fn(&Start<'_>) -> bool,
    pub(crate) reader: Reader,
}

/// How files become runs.
#[derive(Clone, Copy)]
pub(crate) enum Reader {
    /// Each file on its own, on any thread.
    EachFile(fn(&mut Input, &Context<'_>) -> Result<Profile, Fault>),
    /// Each file a run, but many of them into one profile, which spares naming everything anew.
    Batched(for<'a> fn(&'a Context<'_>) -> Result<Box<dyn Batch + 'a>, Fault>),
    /// All files of the format in one call, for a run that may be spread over several.
    AllFiles(fn(&mut Inputs<'_>, &Context<'_>) -> Result<Vec<Run>, Error>),
}

/// The runs of some files of one format.
pub(crate) trait Batch {
    /// A file that fails leaves no trace.
    fn add(&mut self, input: &mut Input) -> Result<(), Fault>;
    fn finish(self: Box<Self>) -> Profile;
}

/// Files in the order given, each opened when it is reached.
pub(crate) type Inputs<'a> = dyn Iterator<Item = Result<Input, Error>> + 'a;

/// A run, with the first of its files.
pub(crate) type Run = (PathBuf, Profile);

/// What is known of a file before it is read.
pub(crate) struct Start<'a> {
    pub path: &'a Path,
    /// The first 16 KiB, or all of a shorter file. Already expanded, if the file is gzipped.
    pub bytes: &'a [u8],
    /// The length of the contents. Unknown for a pipe or a gzipped file that is longer than `bytes`.
    pub size: Option<u64>,
}

impl Start<'_> {
    /// The start as text, up to its last whole line if it has one.
    pub fn text(&self) -> Cow<'_, str> {
        let mut text = encoding_rs::UTF_8.decode(self.bytes).0;
        if let Some(end) = text.rfind('\n').filter(|_| self.size != Some(self.bytes.len() as u64)) {
            text.to_mut().truncate(end + 1);
        }
        text
    }
}

impl Format {
    /// Every format, tallyprof's own first.
    pub const ALL: &[&Format] = FORMATS;

    /// The name that `--input-format` takes.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// What it is, in a few words.
    pub fn description(&self) -> &'static str {
        self.description
    }

    /// Whether this is the format of `.tally` files.
    pub fn is_native(&self) -> bool {
        *self == tally::FORMAT
    }

    /// The format of the regular file at `path`, by its first bytes. `preferred` is asked first.
    ///
    /// # Errors
    /// If the file cannot be read.
    pub fn of_file(
        path: &Path,
        preferred: Option<&'static Format>,
    ) -> Result<Option<&'static Format>, Error> {
        let input = Input::open(path).map_err(|fault| fault.in_file(path))?;
        Ok(Format::recognise(&input.start(), preferred))
    }

    pub(crate) fn recognise(
        start: &Start<'_>,
        preferred: Option<&'static Format>,
    ) -> Option<&'static Format> {
        preferred.iter().chain(FORMATS).copied().find(|format| (format.recognises)(start))
    }

    pub(crate) fn foreign_names() -> String {
        let foreign = FORMATS.iter().filter(|format| !format.is_native());
        foreign.map(|format| format.name).collect::<Vec<_>>().join(", ")
    }
}

impl PartialEq for Format {
    fn eq(&self, other: &Format) -> bool {
        self.name == other.name
    }
}

impl fmt::Debug for Format {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name)
    }
}
