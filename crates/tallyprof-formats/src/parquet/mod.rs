//! Profiles as Parquet tables, for SQL engines. Inputs are not merged, so that each row keeps its labels.

mod rows;
mod spreads;
mod stacks;
mod table;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use rustc_hash::FxHashMap;
use tallyprof_profile::{Fact, Figures, MergeCheck, Profile};
use twox_hash::XxHash3_128;

use self::rows::{Layout, Source};
use self::table::{Labels, Row, Table, Value};
use crate::error::{Error, Fault};
use crate::format::Options;
use crate::runs::for_each_run;

fn layouts() -> impl Iterator<Item = &'static Layout> {
    rows::LAYOUTS.iter().chain(spreads::LAYOUTS).chain(stacks::LAYOUTS)
}

/// A fleet's warnings differ in their numbers. The table `facts` has them all.
const MOST_WARNINGS: usize = 10;

/// Why no tables were written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TablesError {
    /// An input is bad.
    #[error(transparent)]
    Input(#[from] Error),
    /// The system refused.
    #[error("cannot write tables into the folder {}: {}; check its name, permissions and free space", .0.display(), .1)]
    Output(PathBuf, io::Error),
}

/// What the tables hold.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Tables {
    /// The inputs, with the files of one job taken for one.
    pub profiles: u64,
    /// The runs in them.
    pub runs: u64,
    /// The first few warnings about them.
    pub warnings: Vec<String>,
}

impl Tables {
    /// Writes a file for each table into `folder`, and calls `progress` after each input.
    ///
    /// # Errors
    /// If an input is bad, or writing fails. The tables that were there are then untouched.
    pub fn write(
        paths: &[PathBuf],
        options: &Options,
        folder: &Path,
        progress: &dyn Fn(),
    ) -> Result<Tables, TablesError> {
        let unwritable = |cause| TablesError::Output(folder.to_owned(), cause);
        let (mut writer, mut jobs) = (Writer::new(folder).map_err(unwritable)?, Jobs::default());
        for_each_run(paths, options, |path, profile| {
            let whole = jobs.add(path, profile).map_err(|fault| fault.in_file(path))?;
            whole.map_or(Ok(()), |(path, profile)| writer.add(&path, profile)).map_err(unwritable)?;
            progress();
            Ok::<(), TablesError>(())
        })?;
        for (path, profile) in jobs.waiting {
            writer.add(&path, profile).map_err(unwritable)?;
        }
        writer.finish(folder).map_err(unwritable)
    }
}

/// Holds the ranks of each job back until all have arrived, since only the job is a run.
#[derive(Default)]
struct Jobs {
    check: MergeCheck,
    /// Each under the path of its first file.
    waiting: Vec<(PathBuf, Profile)>,
}

impl Jobs {
    fn add(&mut self, path: &Path, profile: Profile) -> Result<Option<(PathBuf, Profile)>, Fault> {
        self.check.admit(&profile).map_err(Fault::Merge)?;
        let own: BTreeSet<_> = profile.unfinished_jobs().collect();
        let mut joined = (path.to_owned(), profile);
        let is_same_job = |(_, it): &mut (PathBuf, Profile)| it.unfinished_jobs().any(|id| own.contains(&id));
        for mut earlier in self.waiting.extract_if(.., is_same_job) {
            earlier.1.merge(&joined.1).map_err(Fault::Merge)?;
            joined = earlier;
        }
        if joined.1.unfinished_jobs().next().is_none() {
            return Ok(Some(joined));
        }
        self.waiting.push(joined);
        Ok(None)
    }
}

struct Writer {
    tables: Vec<Table>,
    /// By the hash of their contents. Imported runs may be alike, and each counts.
    copies: FxHashMap<u128, u128>,
    written: Tables,
}

fn with_origin<'a>(profile: Option<&'a str>, labels: &'a Labels, row: Row<'a>) -> Row<'a> {
    [("profile", Value::Text(profile)), ("labels", Value::Labels(labels))].into_iter().chain(row).collect()
}

impl Writer {
    fn new(folder: &Path) -> io::Result<Writer> {
        fs::create_dir_all(folder)?;
        let table = |layout: &Layout| Table::new(folder, &with_origin(None, &[], (layout.model)()));
        let tables = layouts().map(table).collect::<io::Result<_>>()?;
        Ok(Writer { tables, copies: FxHashMap::default(), written: Tables::default() })
    }

    fn add(&mut self, path: &Path, profile: Profile) -> io::Result<()> {
        let hash = XxHash3_128::oneshot(&profile.to_bytes());
        let copy = self.copies.entry(hash).and_modify(|copies| *copies += 1).or_default();
        let id = format!("{:032x}", hash.wrapping_add(*copy));
        let (path, figures) = (path.to_string_lossy(), profile.into_figures());
        let (labels, warning) = common_labels(&figures);
        let labels: Vec<_> = labels.into_iter().map(|(key, value)| (key.into(), value.into())).collect();
        let source = Source { path: &path, figures: &figures };
        for (layout, table) in layouts().zip(&mut self.tables) {
            (layout.rows)(&source, &mut |row| table.push(&with_origin(Some(&id), &labels, row)))?;
        }
        let Tables { profiles, runs, warnings } = &mut self.written;
        (*profiles, *runs) = (*profiles + 1, runs.saturating_add(figures.runs()));
        for text in figures.warnings().iter().chain(&warning) {
            if warnings.len() < MOST_WARNINGS && !warnings.iter().any(|known| known.ends_with(text)) {
                warnings.push(format!("{path}: {text}"));
            }
        }
        Ok(())
    }

    fn finish(self, folder: &Path) -> io::Result<Tables> {
        let files = self.tables.into_iter().map(Table::finish).collect::<io::Result<Vec<_>>>()?;
        for (layout, file) in layouts().zip(files) {
            file.persist(folder.join(layout.name).with_extension("parquet"))?;
        }
        Ok(self.written)
    }
}

/// The labels that hold for all of a profile, and a warning if it has others.
fn common_labels(figures: &Figures) -> (BTreeMap<&str, &str>, Option<String>) {
    let (mut labels, mut mixed) = (BTreeMap::new(), BTreeSet::new());
    for (text, ranks) in figures.facts(Fact::Label) {
        let (key, value) = text.split_once('=').unwrap_or((text, ""));
        if labels.insert(key, value).is_some() || ranks != figures.ranks() {
            mixed.insert(key);
        }
    }
    labels.retain(|key, _| !mixed.contains(key));
    let warning = mixed.first().map(|key| {
        format!("the label {key} has no one value for all its runs and ranks, so only the table facts has it; export files before merging them")
    });
    (labels, warning)
}
