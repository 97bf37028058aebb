//! What the module of a format provides, and what its reader is told beside the file.

use std::cell::OnceCell;
use std::fmt;
use std::path::{Path, PathBuf};

use tallyprof_profile::Profile;
use tallyprof_symbolize::{BinaryFinder, Search, module_name};
use tallyprof_symbols::Binary;

use crate::error::{Error, Fault};
use crate::input::{FileStart, Input};

/// A kind of file that can be read.
pub struct Format {
    /// The name that `--input-format` takes.
    pub name: &'static str,
    /// What it is, in a few words.
    pub description: &'static str,
    /// Also decides what is taken from a folder, so it must turn down notes, sources and programs.
    pub(crate) recognises: fn(&FileStart<'_>) -> bool,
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

/// What the files do not say themselves.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// Where programs and their debug files are.
    pub search: Search,
    /// Where a trace has the start of that program, if not where its file or its tracer puts it.
    pub load_address: Option<u64>,
    /// The format of every file that is not a `.tally` file. By default each is recognised.
    pub format: Option<&'static Format>,
    /// The nanoseconds that a count of 1 stands for in folded stacks.
    pub folded_unit_ns: Option<u64>,
    /// Without that, whether to take all folded stacks in the unit of those that have fractions.
    pub folded_has_fractions: bool,
}

/// The options, and what is worth keeping from one file to the next. Each thread has its own.
pub(crate) struct Context<'a> {
    pub options: &'a Options,
    pub binaries: BinaryFinder,
    program: OnceCell<Program>,
}

impl<'a> Context<'a> {
    pub fn new(options: &'a Options) -> Self {
        Context { options, binaries: BinaryFinder::new(options.search.clone()), program: OnceCell::new() }
    }

    /// `None` without `--exe`.
    pub fn program(&self) -> Result<Option<&Program>, Fault> {
        let Some(path) = &self.options.search.exe else { return Ok(None) };
        if let Some(program) = self.program.get() {
            return Ok(Some(program));
        }
        let unreadable = |error| Fault::whole(format!("{error}"), "give --exe the program that was profiled");
        let mut program = Program::read(path).map_err(unreadable)?;
        program.binary = program.binary.with_debug_folders(self.options.search.debug_folders.clone());
        Ok(Some(self.program.get_or_init(|| program)))
    }
}

/// The program that `--exe` names.
pub(crate) struct Program {
    pub binary: Binary,
    pub path: PathBuf,
    /// The name of its module, as `record` would give it.
    pub name: String,
}

impl Program {
    pub fn read(path: &Path) -> Result<Program, tallyprof_symbols::Error> {
        // Past any link, as the loader names it.
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        Ok(Program { binary: Binary::open(&path)?, name: module_name(&path), path })
    }
}
