//! Answers the runtime's requests for plans, in a thread of its own, since the collector must not stall.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release};

use rustc_hash::FxHashMap;

use super::{Choice, Plan};
use crate::collect::files::ModuleFile;
use crate::layout::{self, PlanRequest};
use crate::sys::shared::{self, SharedMemory};

pub struct Request {
    /// Of the [`PlanRequest`] that takes the answer.
    pub offset: u64,
    pub file: Option<Arc<ModuleFile>>,
    pub loaded_as: PathBuf,
    pub is_program: bool,
    pub trampoline_offset: u64,
}

/// Ends with the requests.
pub fn serve(requests: impl IntoIterator<Item = Request>, mut memory: SharedMemory, choice: &Choice) {
    let mut published: FxHashMap<usize, Option<u64>> = FxHashMap::default();
    for Request { offset, file, loaded_as, is_program, trampoline_offset } in requests {
        let answer = file.and_then(|file| {
            if trampoline_offset != 0 {
                return file.plan.get()?.origin(trampoline_offset).map(|it| (it.address, it.bytes_pushed));
            }
            let at_entries = choice.includes(&file, &loaded_as, is_program);
            let plan = file.plan.get_or_init(|| Plan::make(&file, at_entries));
            let publish = || plan.first_callee().and_then(|_| memory.append(&plan.bytes));
            Some(((*published.entry(file.index).or_insert_with(publish))?, 0))
        });
        let (answer, bytes_pushed) = answer.unwrap_or_default();
        memory.follow_growth();
        if let Some(request) = memory.get::<PlanRequest>(offset) {
            request.answer.store(answer, Relaxed);
            request.bytes_pushed.store(bytes_pushed, Relaxed);
            request.state.store(layout::ANSWERED, Release);
            shared::wake_all(&request.state);
        }
    }
}
