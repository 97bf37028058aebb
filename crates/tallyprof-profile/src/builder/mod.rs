//! From what collectors measure to a profile.

mod finish;
mod graph;
mod in_time;
mod late_names;
mod marks;
mod memory;
mod pending;
mod periods;
mod run;
mod thread;
mod timeline;

pub use self::finish::Origin;
pub use self::graph::GraphBuilder;
pub use self::periods::EarlierAccesses;
pub use self::run::RunBuilder;
pub(crate) use self::thread::Sums;
pub use self::thread::{Frame, ThreadCosts};
