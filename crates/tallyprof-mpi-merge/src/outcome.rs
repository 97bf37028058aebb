//! What came of the files of some ranks.

use std::collections::BTreeSet;
use std::fmt;
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;

use prost::Message;
use tallyprof_profile::{Destination, Profile};

/// MPI counts a message's bytes in 31 bits.
const MOST_BYTES: usize = i32::MAX as usize;
const NAMED_AT_MOST: usize = 5;

#[derive(Default)]
pub struct Outcome {
    pub profile: Profile,
    pub notes: Notes,
}

/// All but the figures.
#[derive(Message)]
pub struct Notes {
    #[prost(uint64, tag = "1")]
    pub files: u64,
    /// Of each file, from one of the ranks that saw it.
    #[prost(fixed64, repeated, tag = "2")]
    pub fingerprints: Vec<u64>,
    /// The arguments that stood for files on some rank.
    #[prost(string, repeated, tag = "3")]
    pub found: Vec<String>,
    /// Those that did on none.
    #[prost(string, repeated, tag = "4")]
    pub absent: Vec<String>,
    #[prost(string, repeated, tag = "5")]
    pub without_files: Vec<String>,
    #[prost(string, repeated, tag = "6")]
    pub remarks: Vec<String>,
    #[prost(string, repeated, tag = "7")]
    pub skipped: Vec<String>,
    #[prost(string, repeated, tag = "8")]
    pub errors: Vec<String>,
}

#[derive(Message)]
struct Parcel {
    #[prost(message, required, tag = "1")]
    notes: Notes,
    /// Empty after an error.
    #[prost(bytes, tag = "2")]
    profile: Vec<u8>,
}

impl Notes {
    fn absorb(&mut self, other: Notes) {
        let ours: BTreeSet<_> = self.fingerprints.iter().collect();
        // Imported runs have no identity, so nothing else would notice that they were counted twice.
        if other.fingerprints.iter().any(|file| ours.contains(file)) {
            let text = "some ranks see the same files, but not all the same; merge the files of a shared disk \
                        apart from the nodes' own, and when nothing writes there";
            self.errors.push(text.to_owned());
        }
        let union = |ours: &mut Vec<String>, theirs| BTreeSet::from_iter(ours.drain(..).chain(theirs));
        let (found, absent) = (union(&mut self.found, other.found), union(&mut self.absent, other.absent));
        self.absent = absent.difference(&found).cloned().collect();
        self.found = found.into_iter().collect();
        self.files += other.files;
        self.fingerprints.extend(other.fingerprints);
        self.without_files.extend(other.without_files);
        self.remarks.extend(other.remarks);
        self.skipped.extend(other.skipped);
        self.errors.extend(other.errors);
        self.errors.dedup();
    }
}

impl Outcome {
    pub fn into_message(self) -> Vec<u8> {
        let profile = if self.notes.errors.is_empty() { self.profile.to_bytes() } else { Vec::new() };
        let mut parcel = Parcel { notes: self.notes, profile };
        if parcel.encoded_len() > MOST_BYTES {
            parcel = Parcel::default();
            parcel.notes.errors.push("a part of the merge passes 2 GiB; merge fewer files".to_owned());
        }
        parcel.encode_to_vec()
    }

    pub fn absorb(&mut self, message: &[u8], senders: Range<i32>) {
        let mut merge = || -> Result<(), Box<dyn std::error::Error>> {
            let Parcel { notes, profile } = Parcel::decode(message)?;
            self.notes.absorb(notes);
            if self.notes.errors.is_empty() {
                self.profile.merge(&Profile::from_bytes(&profile)?)?;
            }
            Ok(())
        };
        if let Err(cause) = merge() {
            let senders = match senders.len() {
                1 => format!("rank {}", senders.start),
                _ => format!("ranks {} to {}", senders.start, senders.end - 1),
            };
            self.notes.errors.push(format!("cannot merge what {senders} read: {cause}"));
        }
    }

    /// Writes the profile unless anything failed, tells the user, and returns whether it was written.
    pub fn conclude(self, destination: &Destination, name: &Path) -> bool {
        let Notes { files, absent, without_files, remarks, skipped, mut errors, .. } = self.notes;
        remarks.iter().for_each(|remark| say("", remark));
        skipped.iter().for_each(|cause| say("skipped: ", cause));
        if errors.is_empty() {
            errors.extend(
                absent.iter().map(|path| format!("no rank finds a profile at {path}; check the name")),
            );
        }
        if errors.is_empty() {
            errors.extend(match files {
                0 => Some("every file was skipped, so nothing is written".to_owned()),
                _ => destination.write(&self.profile).err().map(|cause| cause.to_string()),
            });
        }
        if !errors.is_empty() {
            errors.iter().for_each(|cause| say("error: ", cause));
            return false;
        }
        let figures = self.profile.into_figures();
        let (runs, ranks, skipped) = (figures.runs(), figures.ranks(), skipped.len());
        say(
            "",
            format_args!(
                "wrote {} (runs: {runs}, ranks: {ranks}, files: {files}, skipped: {skipped})",
                name.display()
            ),
        );
        if !without_files.is_empty() {
            let more = if without_files.len() > NAMED_AT_MOST { ", ..." } else { "" };
            let named = without_files[..without_files.len().min(NAMED_AT_MOST)].join(", ");
            say("warning: ", format_args!("no files were seen by {named}{more}"));
        }
        figures.warnings().iter().for_each(|warning| say("warning: ", warning));
        true
    }
}

pub fn say(kind: &str, text: impl fmt::Display) {
    let line = format!("tallyprof-mpi-merge: {kind}{text}");
    let _ = writeln!(io::stderr(), "{}", tallyprof_report::visible(&line));
}
