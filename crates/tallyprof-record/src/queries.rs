//! Answers the runtime's queries, such as for a module's plan, in a thread of its own, since the collector must not stall.

use std::fs::File;
use std::os::fd::{AsRawFd, RawFd};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, Release};

use rustc_hash::FxHashMap;

use crate::accesses::locations::Locations;
use crate::counts::planning::plan_of;
use crate::counts::selection::PatchSelection;
use crate::layout::{self, Query};
use crate::modules::files::{ModuleFile, ModuleFiles};
use crate::modules::loaded::read_segment;
use crate::runtime::message::Received;
use crate::runtime::namespaces::AskingThread;
use crate::sys::shared::{self, SharedMemory};

pub struct PendingQuery {
    /// Of the [`Query`] that takes the answer.
    pub offset: u64,
    pub question: u64,
    pub argument: u64,
    pub subject: QuerySubject,
}

pub enum QuerySubject {
    Module {
        file: Arc<ModuleFile>,
        loaded_as: PathBuf,
        is_program: bool,
    },
    Thread(AskingThread),
    /// Code that no file is behind.
    Nothing,
}

/// `None` if the message is damaged.
pub fn read(memory: &SharedMemory, message: &Received, files: &mut ModuleFiles) -> Option<PendingQuery> {
    let mut offset = message.body + size_of::<Query>() as u64;
    let Query { question, argument, .. } = memory.get(message.body)?;
    let [question, argument] = [question, argument].map(|word| word.load(Relaxed));
    let subject = if matches!(question, layout::QUESTION_TASK | layout::QUESTION_FILES) {
        let [own_tid, process_word] = memory.slice::<AtomicU64>(offset, 2)? else { return None };
        let [own_tid, process_word] = [own_tid, process_word].map(|word| word.load(Relaxed));
        QuerySubject::Thread(AskingThread { own_tid, process: message.process, process_word })
    } else {
        let (segment, loaded_as, file) = read_segment(memory, message, &mut offset, files)?;
        let is_program = segment.is_program.load(Relaxed) != 0;
        file.map_or(QuerySubject::Nothing, |file| QuerySubject::Module { file, loaded_as, is_program })
    };
    Some(PendingQuery { offset: message.body, question, argument, subject })
}

/// Ends with the requests. `image` is the runtime's file.
pub fn serve(
    requests: impl IntoIterator<Item = PendingQuery>,
    (mut memory, image): (SharedMemory, File),
    selection: &PatchSelection,
    locations: &Locations,
) {
    let mut published: FxHashMap<usize, Option<u64>> = FxHashMap::default();
    for PendingQuery { offset, question, argument, subject } in requests {
        let answer = match (question, subject) {
            (layout::QUESTION_PLAN, QuerySubject::Module { file, loaded_as, is_program }) => {
                let at_entries = selection.includes(&file, &loaded_as, is_program);
                let plan = plan_of(&file, at_entries);
                let publish = || plan.first_callee().and_then(|_| memory.append(&plan.bytes));
                *published.entry(file.index).or_insert_with(publish)
            }
            (layout::QUESTION_CALL_SITE, QuerySubject::Module { file, is_program, .. }) => {
                Some(locations.call_site(&file, is_program, argument).pack())
            }
            (layout::QUESTION_LOCATION, QuerySubject::Module { file, .. }) => {
                Some(locations.location(&file, argument).pack())
            }
            (layout::QUESTION_TASK, QuerySubject::Thread(caller)) => caller.find().map(u64::from),
            (layout::QUESTION_FILES, QuerySubject::Thread(caller)) => {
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
