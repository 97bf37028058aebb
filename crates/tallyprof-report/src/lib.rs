//! Views of a profile, and the [`Diff`] of two, as text, Markdown, JSON, CSV, a web page or a flame graph.
//!
//! A view turns [`Figures`](tallyprof_profile::Figures) into typed tables. A renderer draws any
//! table, and never knows which view made it.
//!
//! ```
//! use tallyprof_profile::{Origin, RunBuilder, metrics};
//! use tallyprof_report::{Format, Options, Report, Screen, View};
//!
//! let mut run = RunBuilder::default();
//! run.run_metric(&metrics::WALL, 1500);
//! let figures = run.finish(Origin::Imported).into_figures();
//!
//! let mut options = Options::default();
//! options.view = View::Runs;
//! options.format = Format::Csv;
//! let mut csv = Vec::new();
//! Report::new(&figures, &options)?.write(&mut csv, Screen::default())?;
//! assert!(csv.ends_with(b"wall_ns,1,1500,1500,,1500,1500,1500,,,measured\n"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

mod call_tree;
mod diff;
mod disassembly;
mod error;
mod fields;
mod flame;
mod html;
mod listing;
mod naming;
mod options;
mod precision;
mod query;
mod render;
mod report;
mod selection;
pub mod sheets;
mod shorten;
mod sites;
mod source;
mod table;
mod units;
mod views;
mod visible;

pub use diff::{Diff, DiffOptions};
pub use error::Error;
pub use options::{CodeFinder, Format, Mode, Options, Screen, View};
pub use precision::relative_margin;
pub use report::Report;
pub use selection::{chosen_metric, select};
pub use visible::visible;
