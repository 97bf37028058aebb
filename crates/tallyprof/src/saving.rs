//! Writes a profile that has just been recorded.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use nix::sys::resource::{Resource, getrlimit};
use tallyprof_profile::{Destination, Profile};

const FOLDER_IN_MEMORY: &str = "/dev/shm";

pub fn destination(path: &Path) -> Result<Destination> {
    let destination = Destination::check(path)?;
    // With this limit, the first byte would bring a signal and no message.
    if getrlimit(Resource::RLIMIT_FSIZE)?.0 > 0 {
        destination.check_room()?;
    }
    Ok(destination)
}

pub fn save(profile: &Profile, destination: &Destination) -> Result<()> {
    destination.write(profile).map_err(|cause| rescue(profile, cause.into()))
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
