//! Answers the runtime's requests for plans and its other questions, in a thread of its own, since the collector must not stall.

use std::fs::File;
use std::os::fd::{AsRawFd, RawFd};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release};

use rustc_hash::FxHashMap;
use tallyprof_rewrite::Plan;

use super::{Choice, workers};
use crate::collect::files::ModuleFile;
use crate::layout::{self, Query};
use crate::namespaces::Caller;
use crate::places::Places;
use crate::sys::shared::{self, SharedMemory};

pub struct Request {
    /// Of the [`Query`] that takes the answer.
    pub offset: u64,
    pub question: u64,
    pub argument: u64,
    pub subject: Subject,
}

pub enum Subject {
    Module {
        file: Arc<ModuleFile>,
        loaded_as: PathBuf,
        is_program: bool,
    },
    Thread(Caller),
    /// Code that no file is behind.
    Nothing,
}

/// A module is planned once, however many processes and runs load it.
pub fn plan_of(file: &ModuleFile, at_entries: bool) -> &Plan {
    file.plan.get_or_init(|| {
        if at_entries {
            workers::prepare();
        }
        Plan::make(file.binary().ok(), at_entries)
    })
}

/// Ends with the requests. `image` is the runtime's file.
pub fn serve(
    requests: impl IntoIterator<Item = Request>,
    (mut memory, image): (SharedMemory, File),
    choice: &Choice,
    places: &Places,
) {
    let mut published: FxHashMap<usize, Option<u64>> = FxHashMap::default();
    for Request { offset, question, argument, subject } in requests {
        let answer = match (question, subject) {
            (layout::QUESTION_PLAN, Subject::Module { file, loaded_as, is_program }) => {
                let at_entries = choice.includes(&file, &loaded_as, is_program);
                let plan = plan_of(&file, at_entries);
                let publish = || plan.first_callee().and_then(|_| memory.append(&plan.bytes));
                *published.entry(file.index).or_insert_with(publish)
            }
            (layout::QUESTION_CALL_SITE, Subject::Module { file, is_program, .. }) => {
                Some(places.frame(&file, is_program, argument).pack())
            }
            (layout::QUESTION_LOCATION, Subject::Module { file, .. }) => {
                Some(places.location(&file, argument).pack())
            }
            (layout::QUESTION_TASK, Subject::Thread(caller)) => caller.find().map(u64::from),
            (layout::QUESTION_FILES, Subject::Thread(caller)) => {
                caller.send(argument as RawFd, &[image.as_raw_fd(), memory.descriptor()]).map(|()| 1)
            }
            _ => None,
        };
        memory.follow_growth();
        if let Some(request) = memory.get::<Query>(offset) {
            request.answer.store(answer.unwrap_or(0), Relaxed);
            request.state.store(layout::ANSWERED, Release);
            shared::wake_all(&request.state);
        }
    }
}
