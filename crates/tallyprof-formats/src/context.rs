//! What a reader is told, beside its file.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use tallyprof_symbolize::{BinaryFinder, module_name};
use tallyprof_symbols::Binary;

use crate::error::{Fault, Place};
use crate::format::Format;

/// What the files do not say themselves.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The program, for formats that hold only addresses.
    pub exe: Option<PathBuf>,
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

/// The program that `--exe` names.
pub(crate) struct Program {
    pub binary: Binary,
    pub path: PathBuf,
    /// The name of its module, as `record` would give it.
    pub name: String,
}

impl<'a> Context<'a> {
    pub fn new(options: &'a Options) -> Self {
        Context { options, binaries: BinaryFinder::new(options.exe.clone()), program: OnceCell::new() }
    }

    /// `None` without `--exe`.
    pub fn program(&self) -> Result<Option<&Program>, Fault> {
        let Some(path) = &self.options.exe else { return Ok(None) };
        if self.program.get().is_none() {
            let program = Program::open(path)?;
            return Ok(Some(self.program.get_or_init(|| program)));
        }
        Ok(self.program.get())
    }
}

impl Program {
    fn open(path: &Path) -> Result<Program, Fault> {
        Program::read(path).map_err(|error| {
            Fault::at(Place::Whole, error.to_string(), "give --exe the program that was profiled")
        })
    }

    pub fn read(path: &Path) -> Result<Program, tallyprof_symbols::Error> {
        // Past any link, as the loader names it.
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        Ok(Program { binary: Binary::open(&path)?, name: module_name(&path), path })
    }
}
