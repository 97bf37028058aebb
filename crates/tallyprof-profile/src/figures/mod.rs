//! A profile, ready to be read: zeros are added, and what was not measured is `None`.

mod builds;
mod function;
mod marks;
mod memory;
mod metric;
mod modules;
mod ready;
mod selection;
mod sites;
mod spread;
mod timeline;
mod warnings;
mod whole;

pub use self::function::Function;
pub use self::marks::PerRun;
pub use self::metric::{Arc, Line, MetricFigures, Stack};
pub use self::selection::SplitError;
pub use self::sites::{SiteFigures, SiteSizes};
pub use self::spread::{Costs, Spread};
pub use self::timeline::{SpanFigures, TrackFigures};
pub use self::whole::{Figures, RunMetric};
