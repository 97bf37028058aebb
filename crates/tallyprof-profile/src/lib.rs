//! The model in the middle of tallyprof.
//!
//! A [`RunBuilder`] turns samples and counts of any [`Metric`] into a [`Profile`]. Profiles merge, in any order and
//! grouping, to the same bytes. [`Figures`] is a profile made ready for reading.
//!
//! ```
//! use tallyprof_profile::{BaseUnit, Definition, Detail, Method, Metric, Origin, Profile, RunBuilder, ThreadCosts};
//!
//! let sent = Metric::new("sent_bytes", BaseUnit::Bytes, Detail::Stacks, Method::Exact);
//! let run = |bytes| {
//!     let (mut run, mut thread) = (RunBuilder::default(), ThreadCosts::default());
//!     let module = run.module("prog", "build-1");
//!     let stack = ["main", "send"].map(|name| run.function(&Definition::physical(module, name)).into());
//!     run.measured(&sent);
//!     run.sample(&mut thread, &sent, &stack, bytes);
//!     run.end_thread(thread, "prog", "prog", 1);
//!     run.finish(Origin::Imported)
//! };
//! let mut profile = Profile::default();
//! profile.merge(&run(10))?;
//! profile.merge(&run(0))?;
//!
//! let figures = profile.into_figures();
//! let main = figures.functions().find(|function| function.name() == "main").unwrap();
//! assert_eq!(figures.metric(&sent).unwrap().over_runs(main).total_cost.unwrap().mean(), 5.0);
//! # Ok::<(), tallyprof_profile::MergeError>(())
//! ```

#![forbid(unsafe_code)]

mod account;
mod amounts;
mod breakdown;
mod builder;
mod coverage;
mod definition;
mod facts;
mod figures;
mod file;
mod heap_sizes;
mod ids;
mod job;
mod loads;
mod machine_code;
mod marks;
mod memory;
mod metric;
mod modules;
mod mpi;
mod names;
pub mod own_code;
mod profile;
mod restack;
mod site;
mod summaries;
mod timeline;
mod totals;

pub use account::{Rule, Statistic};
pub use builder::{EarlierAccesses, Frame, GraphBuilder, Origin, RunBuilder, ThreadCosts};
pub use definition::{Definition, Kind, Placeholder};
pub use facts::Fact;
pub use figures::{
    Arc, Costs, Figures, Function, Line, MetricFigures, PerRun, RunMetric, SiteFigures, SiteSizes,
    SpanFigures, SplitError, Spread, Stack, TrackFigures,
};
pub use file::{Destination, FormatError, ReadError, WriteError};
pub use heap_sizes::HeapSizes;
pub use ids::{FileId, FunctionId, ModuleId};
pub use job::MergeCheck;
pub use loads::Load;
pub use machine_code::MachineCode;
pub use marks::{
    CounterKind, CounterStats, MarkSource, Measure, Occurrence, PhaseStats, WorkerSpans, WorkerTimes,
};
pub use memory::{
    Accesses, Accessor, ContendedLine, Contention, Direction, Heat, Object, ObjectHeat, ObjectKind,
    ObjectName, ObjectUse, Part, PartUse, Region, RegionHeat, Sharing, WIDTHS, Waste,
};
pub use metric::{BaseUnit, Detail, Method, Metric, Resolution, metrics};
pub use modules::{LoadedModule, PhysicalFunction};
pub use names::{Symbols, Task};
pub use profile::{MergeError, Profile, RunId};
pub use restack::NameTable;
pub use site::Site;
pub use timeline::{Life, PhaseSpan};
