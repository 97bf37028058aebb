//! Which data was touched: by address, by object, and by several threads at once.

mod accesses;
mod all_runs;
mod heat;
mod names;
mod objects;
mod sharing;

pub use self::accesses::{Accesses, Direction, WIDTHS};
pub(crate) use self::all_runs::Memory;
pub(crate) use self::heat::bucket_start;
pub use self::heat::{Heat, ObjectHeat, RegionHeat};
pub use self::names::{Accessor, ObjectKind, ObjectName, Region};
pub use self::objects::{Object, ObjectUse, Waste};
pub(crate) use self::objects::{ObjectSpreads, RunObjects};
pub use self::sharing::{ContendedLine, Contention, Part, PartUse, Sharing};
