//! The files that one rank sees.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use tallyprof_formats::{FolderError, Format, Listing, Merging, Options};
use twox_hash::XxHash3_128;

use crate::outcome::{Notes, Outcome};

pub struct Files {
    paths: Vec<PathBuf>,
    /// The same for ranks that see the same file under the same name, and else different.
    fingerprints: Vec<u64>,
    /// The arguments that stand for files here, and those that do not.
    found: Vec<String>,
    absent: Vec<String>,
    remarks: Vec<String>,
    errors: Vec<String>,
}

fn fingerprint(path: &Path) -> u64 {
    // Device numbers of a shared disk differ from node to node.
    let file = fs::metadata(path).map(|it| (it.ino(), it.len(), it.mtime(), it.mtime_nsec()));
    XxHash3_128::oneshot(format!("{path:?} {:?}", file.ok()).as_bytes()) as u64
}

impl Files {
    pub fn list(arguments: &[PathBuf]) -> Files {
        let (mut paths, mut found, mut absent) = (Vec::new(), Vec::new(), Vec::new());
        let (mut remarks, mut errors) = (Vec::new(), Vec::new());
        for argument in arguments {
            let count = paths.len();
            match argument.is_dir().then(|| Listing::of(argument, None)) {
                Some(Ok(listing)) => {
                    paths.extend(listing.files);
                    remarks.extend(listing.note);
                }
                Some(Err(FolderError::NoProfile(_))) => {}
                Some(Err(cause)) => errors.push(cause.to_string()),
                None if argument.try_exists().is_ok_and(|exists| !exists) => {}
                None => paths.push(argument.clone()),
            }
            if paths.len() > count { &mut found } else { &mut absent }.push(argument.display().to_string());
        }
        let fingerprints = paths.iter().map(|path| fingerprint(path)).collect();
        Files { paths, fingerprints, found, absent, remarks, errors }
    }

    /// Of the whole list.
    pub fn fingerprint(&self) -> u64 {
        XxHash3_128::oneshot(&Vec::from_iter(self.fingerprints.iter().flat_map(|it| it.to_le_bytes()))) as u64
    }

    /// Merges the share of the rank that is at `place` among the `sharers` who see these files.
    pub fn read(self, place: usize, sharers: usize, keep_going: bool, who: &str) -> Outcome {
        let Files { paths, fingerprints, found, absent, remarks, errors } = self;
        let signed = |text: String| format!("{who}: {text}");
        let mut notes =
            Notes { found, absent, errors: errors.into_iter().map(signed).collect(), ..Notes::default() };
        notes.without_files.extend(paths.is_empty().then(|| who.to_owned()));
        if place == 0 {
            (notes.fingerprints, notes.remarks) = (fingerprints, remarks.into_iter().map(signed).collect());
        }
        let share: Vec<_> = paths.into_iter().skip(place).step_by(sharers).collect();
        let (mut merging, mut options) = (Merging::default(), Options::default());
        merging.keep_going = keep_going;
        // The files of other formats may need each other, as a rotated log's do, or a program.
        options.format = Format::ALL.iter().copied().find(|format| format.is_native());
        match merging.run(&share, &options) {
            Ok(merged) => {
                notes.files = (share.len() - merged.skipped.len()) as u64;
                notes.skipped = merged.skipped.iter().map(|cause| signed(cause.to_string())).collect();
                Outcome { profile: merged.profile, notes }
            }
            Err(cause) => {
                notes.errors.push(signed(cause.to_string()));
                Outcome { notes, ..Outcome::default() }
            }
        }
    }
}
