//! The files of other profilers and tools, read into and written from a [`Profile`](tallyprof_profile::Profile).
//!
//! A file's [`Format`] is known by its first bytes. It may be gzipped, and may be a pipe.
//!
//! ```
//! use tallyprof_formats::Options;
//!
//! let file = tempfile::NamedTempFile::new()?;
//! std::fs::write(&file, "main;parse 30\nmain;print 10\n")?;
//!
//! let figures = tallyprof_formats::merge(&[file.path().into()], &Options::default())?.into_figures();
//! let main = figures.functions().find(|function| function.name() == "main").unwrap();
//! assert_eq!(figures.cpu().over_runs(main).total_cost.unwrap().sum(), 40);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

mod call_graph;
mod callgrind;
mod error;
mod export;
mod exported;
mod firefox;
mod folded;
mod folder;
mod format;
mod gc;
mod gmon;
pub mod gprof;
mod input;
mod merging;
pub mod mprofile;
mod naming;
mod native;
mod parquet;
mod perf;
mod pprof;
mod registry;
mod runs;
mod traces;
mod unsupported;
mod words;

pub use error::{Error, Fault, Position};
pub use export::{Export, ExportOptions};
pub use exported::{ExportError, Exported};
pub use folded::check_folded_units;
pub use folder::{FolderError, Listing};
pub use format::{Format, Options};
pub use input::STANDARD_INPUT;
pub use merging::{Merged, Merging, merge};
pub use parquet::{Tables, TablesError};
pub use runs::for_each_run;

type Map<K, V> = indexmap::IndexMap<K, V, rustc_hash::FxBuildHasher>;
