//! Writes a profile that has just been recorded.

mod claim;
mod presence;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use nix::sys::resource::{Resource, getrlimit};
use tallyprof_profile::{Destination, Profile};

pub use self::claim::Claim;

const FOLDER_IN_MEMORY: &str = "/dev/shm";

/// Where a profile will go, unless another process writes there too.
pub struct Output {
    path: PathBuf,
    destination: Destination,
    claim: Claim,
}

impl Output {
    /// Finds out now whether `path` can be written.
    pub fn open(path: &Path) -> Result<Output> {
        let claim = Claim::stake(path);
        Ok(Output { path: path.to_owned(), destination: destination(path)?, claim })
    }

    /// Returns the file that it wrote.
    pub fn save(self, profile: &Profile) -> Result<PathBuf> {
        let write = |path: &Path| match path == self.path {
            true => Ok(self.destination.write(profile)?),
            false => Ok(Destination::check(path)?.write(profile)?),
        };
        self.claim.write(write).map_err(|cause| rescue(profile, cause))
    }
}

pub fn destination(path: &Path) -> Result<Destination> {
    let destination = Destination::check(path)?;
    // With this limit, the first byte would bring a signal and no message.
    if getrlimit(Resource::RLIMIT_FSIZE)?.0 > 0 {
        destination.check_room()?;
    }
    Ok(destination)
}

/// The runs may have taken hours, so they are not given up with their destination.
pub fn rescue(profile: &Profile, error: anyhow::Error) -> anyhow::Error {
    let (bytes, temporary) = (profile.to_bytes(), std::env::temp_dir());
    let save_in = |folder: &Path| -> io::Result<PathBuf> {
        let mut file = tempfile::Builder::new().prefix("rescued-").suffix(".tally").tempfile_in(folder)?;
        file.as_file_mut().write_all(&bytes)?;
        Ok(file.keep()?.1)
    };
    // The temporary folder is often on the disk that is full.
    match save_in(&temporary).or_else(|cause| save_in(Path::new(FOLDER_IN_MEMORY)).or(Err(cause))) {
        Ok(path) => anyhow!("{error}. This profile was saved as {} instead", path.display()),
        Err(cause) => anyhow!(
            "{error}. This profile is lost: it could not be saved in {} or {FOLDER_IN_MEMORY} either ({cause})",
            temporary.display()
        ),
    }
}
