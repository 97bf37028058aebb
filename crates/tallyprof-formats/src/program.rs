//! The program that the user names for a file that holds only addresses.

use std::path::{Path, PathBuf};

use tallyprof_symbolize::module_name;
use tallyprof_symbols::Binary;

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
