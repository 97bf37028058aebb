//! Decides which of the processes that were given one name gets it. The others get names of their own.
//!
//! Nothing tells the ranks of an unknown launcher apart, except that they run at the same time. So a
//! file is replaced only if it was there before all of them.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{io, process};

use anyhow::Result;
use tallyprof_launch::files::FileIdentity;

use super::presence::{Presence, companion};
use crate::{output_name, terminal};

/// A turn that is older belongs to a process that was killed.
const LONGEST_TURN: Duration = Duration::from_secs(60);

/// The intent to write a file later.
pub struct Claim {
    given: PathBuf,
    /// Past any link. `None` for a device, a pipe or a descriptor, which all may write.
    target: Option<PathBuf>,
    replaceable: Option<Version>,
    _presence: Option<Presence>,
}

/// Changes whenever the file is written or replaced. It needs no clock that hosts agree on.
type Version = (FileIdentity, u64);

fn version_of(path: &Path) -> Option<Version> {
    // Opening makes NFS ask its server.
    let found = File::open(path).and_then(|file| file.metadata()).or_else(|_| fs::metadata(path)).ok()?;
    Some((FileIdentity::of(&found), found.len()))
}

/// The sole right to write a file. Making a file is atomic even on shared disks without locks.
struct Turn(PathBuf);

impl Turn {
    /// `None` if another process is writing the file.
    fn take(path: &Path) -> Option<Turn> {
        let marker = companion(path, "turn");
        let age = fs::metadata(&marker).and_then(|it| it.modified()).ok().and_then(|it| it.elapsed().ok());
        if age.is_some_and(|age| age > LONGEST_TURN) {
            let _ = fs::remove_file(&marker);
        }
        // The writing itself reports any other failure better.
        let is_taken = File::create_new(&marker).is_err_and(|it| it.kind() == io::ErrorKind::AlreadyExists);
        (!is_taken).then(|| Turn(marker))
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

impl Claim {
    /// May replace the file that is there now, unless another process has claimed the name already.
    pub fn stake(path: &Path) -> Claim {
        let claim = Claim::if_vacant(path);
        let Some(target) = &claim.target else { return claim };
        let (version, presence) = (version_of(target), Presence::announce(target));
        let is_late = presence.as_ref().is_some_and(|it| it.is_late);
        Claim { replaceable: version.filter(|_| !is_late), _presence: presence, ..claim }
    }

    /// Replaces no file.
    pub fn if_vacant(path: &Path) -> Claim {
        let is_descriptor = |step: PathBuf| step.starts_with("/proc") || step.starts_with("/dev/fd");
        let is_stream = output_name::is_no_file(path) || output_name::links(path).any(is_descriptor);
        let target = output_name::links(path).last().filter(|_| !is_stream);
        Claim { given: path.to_owned(), target, replaceable: None, _presence: None }
    }

    /// Calls `write` with the name that was claimed, or else with a new one. Returns that name.
    pub fn write(self, write: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        let Some(target) = &self.target else { return write(&self.given).map(|()| self.given) };
        if let Some(_turn) = turn_at(target, self.replaceable) {
            return write(&self.given).map(|()| self.given);
        }
        // Containers may share a host's name and a process ID.
        let process = format!("{}-{}", output_name::host()?, process::id());
        let marks = [process.clone()].into_iter().chain((2u64..).map(|number| format!("{process}-{number}")));
        let mut names = marks.map(|mark| output_name::with_mark(target, &mark));
        let (_turn, own) =
            names.find_map(|name| Some((turn_at(&name, None)?, name))).expect("they never end");
        write(&own)?;
        let (given, name) = (self.given.display(), own.display());
        terminal::print_note(format_args!("another process writes {given} too, so this one wrote {name}"));
        Ok(own)
    }
}

/// `None` if writing `path` would destroy anything but `replaceable`.
fn turn_at(path: &Path, replaceable: Option<Version>) -> Option<Turn> {
    let is_free = || version_of(path).is_none_or(|found| Some(found) == replaceable);
    // One that will not write must not keep the turn from one that would.
    is_free().then(|| Turn::take(path))?.filter(|_| is_free())
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    fn write(claim: Claim, text: &str) -> PathBuf {
        claim.write(|path| Ok(fs::write(path, text)?)).unwrap()
    }

    #[test]
    fn hosts_that_share_no_locks_lose_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("p.tally");
        fs::write(&path, "from an earlier job").unwrap();
        let claims = ["a", "b", "c"].map(|text| (Claim { _presence: None, ..Claim::stake(&path) }, text));
        let written = claims.map(|(claim, text)| write(claim, text));
        assert_eq!(written[0], path);
        assert_eq!(written.map(|file| fs::read_to_string(file).unwrap()), ["a", "b", "c"]);
    }

    #[test]
    fn a_turn_is_respected_until_its_holder_must_be_dead() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("p.tally");
        let marker = File::create(companion(&path, "turn")).unwrap();
        assert_ne!(write(Claim::stake(&path), "a"), path);
        marker.set_modified(SystemTime::now() - 2 * LONGEST_TURN).unwrap();
        assert_eq!(write(Claim::stake(&path), "b"), path);
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 2);
    }
}
