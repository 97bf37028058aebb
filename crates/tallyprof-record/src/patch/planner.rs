//! Answers the runtime's requests for plans and its other questions, in a thread of its own, since the collector must not stall.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release};

use rustc_hash::FxHashMap;

use super::{Choice, Plan};
use crate::collect::files::ModuleFile;
use crate::layout::{self, PlanRequest};
use crate::places::Places;
use crate::sys::shared::{self, SharedMemory};

pub struct Request {
    /// Of the [`PlanRequest`] that takes the answer.
    pub offset: u64,
    pub file: Option<Arc<ModuleFile>>,
    pub loaded_as: PathBuf,
    pub is_program: bool,
    pub question: u64,
    pub argument: u64,
}

/// Ends with the requests.
pub fn serve(
    requests: impl IntoIterator<Item = Request>,
    mut memory: SharedMemory,
    choice: &Choice,
    places: &Places,
) {
    let mut published: FxHashMap<usize, Option<u64>> = FxHashMap::default();
    for Request { offset, file, loaded_as, is_program, question, argument } in requests {
        let answer = file.and_then(|file| {
            match question {
                layout::QUESTION_FRAME => return Some(places.frame(&file, is_program, argument).pack()),
                layout::QUESTION_PLACE => return Some(places.place(&file, argument).pack()),
                _ => {}
            }
            let at_entries = choice.includes(&file, &loaded_as, is_program);
            let plan = file.plan.get_or_init(|| Plan::make(&file, at_entries));
            let publish = || plan.first_callee().and_then(|_| memory.append(&plan.bytes));
            *published.entry(file.index).or_insert_with(publish)
        });
        memory.follow_growth();
        if let Some(request) = memory.get::<PlanRequest>(offset) {
            request.answer.store(answer.unwrap_or(0), Relaxed);
            request.state.store(layout::ANSWERED, Release);
            shared::wake_all(&request.state);
        }
    }
}
