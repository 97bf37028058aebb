//! The model in the middle of tallyprof.
//!
//! A [`RunBuilder`] turns samples and calls into a [`Profile`]. Profiles merge, in any order and
//! grouping, to the same bytes. [`Figures`] is a profile made ready for reading.
//!
//! ```
//! use tallyprof_profile::{Definition, Origin, Profile, RunBuilder, ThreadTally};
//!
//! let run = |calls| {
//!     let mut run = RunBuilder::default();
//!     let module = run.module("prog", "build-1");
//!     run.module_counted(module, true);
//!     let main = run.function(&Definition::physical(module, "main"));
//!     let work = run.function(&Definition::physical(module, "work"));
//!     let mut thread = ThreadTally::default();
//!     run.calls(&mut thread, main, work, calls);
//!     run.end_thread(thread, "prog", 1);
//!     run.finish(Origin::Imported)
//! };
//! let mut profile = Profile::default();
//! profile.merge(&run(10))?;
//! profile.merge(&run(0))?;
//!
//! let figures = profile.into_figures();
//! let work = figures.functions().find(|function| function.name() == "work").unwrap();
//! assert_eq!(work.over_runs().calls.unwrap().mean(), Some(5.0));
//! # Ok::<(), tallyprof_profile::MergeError>(())
//! ```

#![forbid(unsafe_code)]

mod account;
mod builder;
mod builds;
mod facts;
mod figures;
mod file;
mod graph_builder;
mod job;
mod loads;
mod marks;
mod memory;
mod names;
mod paths;
mod population;
mod profile;
mod totals;
mod warnings;
mod work;

pub use account::{Rule, Statistic};
pub use builder::{Frame, Origin, RunBuilder, ThreadTally};
pub use facts::Fact;
pub use figures::{Arc, EachRun, Figures, Function, Line, Metric, PerRun, Spreads, Stack};
pub use file::{Destination, FormatError, ReadError, WriteError};
pub use graph_builder::GraphBuilder;
pub use job::Roll;
pub use loads::Load;
pub use marks::{CounterKind, CounterStats, Crew, Measure, Occurrence, PhaseStats, Shares, Witness};
pub use memory::{
    Accesses, ContendedLine, Contention, Direction, EarlierAccesses, Heat, Object, ObjectHeat, ObjectKind,
    ObjectName, ObjectUse, Part, PartUse, Region, RegionHeat, Sharing, WIDTHS,
};
pub use names::{Definition, FileId, FunctionId, Kind, ModuleId, Placeholder};
pub use profile::{MergeError, Profile, RunId};
pub use work::Work;

type Map<K, V> = indexmap::IndexMap<K, V, rustc_hash::FxBuildHasher>;
