//! Plans the trampolines of aarch64 code. They count calls, and lead allocators to the tracker.
//!
//! One instruction of each function is replaced by a branch: the first, unless that is where BTI lets calls land.

mod encoding;
mod entry;
mod exclusions;
mod relocate;

use tallyprof_symbols::{PatchableCode, StartKind};

pub use self::encoding::page_of;
use self::entry::{Entry, Stubs};
use crate::module::{Extent, Module, Outcome};
use crate::reason::SkipReason;
use crate::refusals;
use crate::writer::PlanWriter;

pub fn rewrite(out: &mut PlanWriter, module: &Module, code: &PatchableCode) -> Result<Outcome, &'static str> {
    if module.moves == Extent::Whole {
        return Err(refusals::CALLS_ONLY);
    }
    let (stubs, early) = (Stubs::write(out), exclusions::run_by_loader(code));
    let (mut outcome, mut allocators) = (Outcome::default(), 0);
    for function in code.ranges.iter().filter(|it| it.start != StartKind::Other) {
        let start = function.range.start;
        let counts = module.moves == Extent::Prologue && !module.hooked.contains(&start);
        let allocator = module.allocators.get(&start).copied();
        let entry = match function.start {
            _ if !counts && allocator.is_none() => continue,
            StartKind::Unusual => Err(SkipReason::NotCalled),
            _ if early.contains(&start) => Err(SkipReason::RunsEarly),
            _ => Entry::choose(code, &function.range),
        };
        match entry {
            Ok(entry) => {
                entry.write(out, &stubs, counts, allocator);
                allocators += usize::from(allocator.is_some());
            }
            Err(reason) => outcome.left_alone.push(reason),
        }
    }
    Ok(Outcome { reaches_allocator: allocators == module.allocators.len(), ..outcome })
}
