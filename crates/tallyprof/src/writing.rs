//! Writes bytes to a file or to standard output.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Result, anyhow};

use crate::output_name::{folder_of, is_no_file, links};
use crate::terminal::allow_broken_pipe;

/// Finds out whether `path` can be written, and leaves it as it is.
pub fn probe(path: &Path) -> io::Result<()> {
    match fs::metadata(path) {
        // The reader of a named pipe would take an early close for the end.
        Ok(found) if !found.is_file() && !found.is_dir() => Ok(()),
        Ok(_) => OpenOptions::new().write(true).open(path).map(drop),
        Err(cause) if cause.kind() != io::ErrorKind::NotFound || is_no_file(path) => Err(cause),
        // Under another name, since another process may write this one at any moment.
        Err(_) => {
            let target = links(path).last().unwrap_or_default();
            tempfile::Builder::new().make_in(folder_of(&target), |it| File::create_new(it)).map(drop)
        }
    }
}

pub fn unwritable(path: &Path, cause: &io::Error) -> anyhow::Error {
    anyhow!("cannot write {}: {cause}; check the folder, its permissions and its free space", path.display())
}

/// Writes by rename, so that a failure leaves the file that was there.
pub fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || {
        if fs::metadata(path).is_ok_and(|found| !found.is_file()) {
            return fs::write(path, bytes);
        }
        let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let mut file = tempfile::Builder::new()
            .make_in(target.parent().unwrap_or(&target), |it| File::create_new(it))?;
        file.write_all(bytes)?;
        file.persist(&target).map(drop).map_err(|failure| failure.error)
    };
    write().map_err(|cause| unwritable(path, &cause))
}

pub fn print(bytes: &[u8]) -> Result<()> {
    let mut stdout = io::stdout().lock();
    let written = stdout.write_all(bytes).and_then(|()| stdout.flush());
    allow_broken_pipe(written).map_err(|cause| anyhow!("cannot write to standard output: {cause}"))
}
