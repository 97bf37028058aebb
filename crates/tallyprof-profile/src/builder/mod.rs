//! From what collectors measure to a profile.

mod finish;
mod graph;
mod in_time;
mod marks;
mod memory;
mod periods;
mod run;
mod thread;
mod timeline;

pub use self::finish::Origin;
pub use self::graph::GraphBuilder;
pub use self::periods::EarlierAccesses;
pub use self::run::RunBuilder;
pub use self::thread::{Frame, ThreadCosts};
