//! Answers the runtime's queries, such as for a module's plan, in a thread of its own, since the collector must not stall.

use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::path::PathBuf;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::{Arc, mpsc};

use rustc_hash::FxHashMap;
use tallyprof_launch::procfs;

use self::QuerySubject::{Module, Nothing, Thread};
use crate::accesses::locations::Locations;
use crate::counts::patching::PatchSelection;
use crate::heap::frame_rules;
use crate::ids::{Pid, ProcessNumber, Tid};
use crate::layout::{self, Query};
use crate::modules::files::{ModuleFile, ModuleFiles};
use crate::modules::loaded::read_segment;
use crate::remote;
use crate::runtime::image::Runtime;
use crate::runtime::injection;
use crate::runtime::message::Received;
use crate::stop_totals::StopTotals;
use crate::sys::rights;
use crate::sys::shared::{self, SharedMemory};

pub struct PendingQuery {
    /// Of the [`Query`] that takes the answer.
    offset: u64,
    question: u64,
    argument: u64,
    subject: QuerySubject,
}

/// `Nothing` is code that no file is behind.
enum QuerySubject {
    Module { file: Arc<ModuleFile>, loaded_as: PathBuf, is_program: bool },
    Thread(AskingThread),
    Nothing,
}

/// `None` if the message is damaged.
pub fn read(memory: &SharedMemory, message: &Received, files: &mut ModuleFiles) -> Option<PendingQuery> {
    let mut offset = message.body + size_of::<Query>() as u64;
    let Query { question, argument, .. } = memory.get(message.body)?;
    let [question, argument] = [question, argument].map(|word| word.load(Relaxed));
    let subject =
        if matches!(question, layout::QUESTION_TASK | layout::QUESTION_FILES | layout::QUESTION_INJECT) {
            let [own_tid, process_word] = memory.slice::<AtomicU64>(offset, 2)? else { return None };
            let [own_tid, process_word] = [own_tid, process_word].map(|word| word.load(Relaxed));
            Thread(AskingThread { own_tid, process: message.process, process_word })
        } else {
            let (segment, loaded_as, file) = read_segment(memory, message, &mut offset, files)?;
            let is_program = segment.is_program.load(Relaxed) != 0;
            file.map_or(Nothing, |file| Module { file, loaded_as, is_program })
        };
    Some(PendingQuery { offset: message.body, question, argument, subject })
}

/// Starts the thread, which ends when the sender is dropped. Without `locations`, nothing is counted: it refuses
/// all queries about modules, but for the plan that a static program needs.
pub fn serve(
    memory: &SharedMemory,
    runtime: &Runtime,
    selection: Arc<PatchSelection>,
    locations: Option<Locations>,
    stops: &Arc<StopTotals>,
) -> io::Result<mpsc::Sender<PendingQuery>> {
    let stops = Arc::clone(stops);
    let (mut memory, image) = (memory.another_view()?, runtime.image.try_clone()?);
    let (runtime, (sender, queries)) = (runtime.path.clone(), mpsc::channel());
    let mut published: FxHashMap<usize, Option<u64>> = FxHashMap::default();
    let mut chunks: FxHashMap<(usize, u64), Option<u64>> = FxHashMap::default();
    let answer = move |PendingQuery { offset, question, argument, subject }| {
        let answer = match (question, subject, &locations) {
            (layout::QUESTION_PLAN, Module { file, loaded_as, is_program }, _)
                if locations.is_some() || file.binary().is_ok_and(|it| it.is_static_program()) =>
            {
                selection.tracks_allocations.fetch_or(argument != 0, Relaxed);
                let plan = selection.plan_of(&file, &loaded_as, is_program);
                let publish = || (!plan.bytes.is_empty()).then(|| memory.append(&plan.bytes))?;
                *published.entry(file.index).or_insert_with(publish)
            }
            (layout::QUESTION_CALL_SITE, Module { file, is_program, .. }, Some(locations)) => {
                Some(locations.call_site(&file, is_program, argument).pack())
            }
            (layout::QUESTION_LOCATION, Module { file, .. }, Some(locations)) => {
                Some(locations.location(&file, argument).pack())
            }
            (layout::QUESTION_FRAME_RULES, Module { file, .. }, _) => *chunks
                .entry((file.index, argument))
                .or_insert_with(|| memory.append(&frame_rules::chunk(&file, argument))),
            (layout::QUESTION_FRAME_RULE, Module { file, .. }, _) => {
                Some(frame_rules::of_call(&file, argument))
            }
            (layout::QUESTION_TASK, Thread(thread), _) => thread.find().map(u64::from),
            (layout::QUESTION_FILES, Thread(thread), _) => {
                thread.send(argument as RawFd, &[image.as_raw_fd(), memory.descriptor()]).map(|()| 1)
            }
            (layout::QUESTION_INJECT, Thread(thread), _) => thread
                .find()
                .and_then(|tid| injection::begin(tid, &runtime, &memory, &stops).ok())
                .map(|()| 1),
            _ => None,
        };
        memory.follow_growth();
        if let Some(query) = memory.get::<Query>(offset) {
            query.answer.store(answer.unwrap_or(0), Relaxed);
            query.state.store(layout::ANSWERED, Release);
            shared::wake_all(&query.state);
        }
    };
    std::thread::Builder::new().name("queries".to_owned()).spawn(|| queries.into_iter().for_each(answer))?;
    Ok(sender)
}

/// So many of the latest thread IDs are tried before all threads are.
const NEWEST: usize = 32;

/// A thread in namespaces of its own, as it describes itself. It asks which it is, and for its files.
#[derive(Clone, Copy)]
struct AskingThread {
    own_tid: u64,
    process: ProcessNumber,
    /// The address at which its memory holds `process`.
    process_word: u64,
}

impl AskingThread {
    /// Its number here. Other namespaces may have a thread of the same number, but not with that word.
    fn find(self) -> Option<Tid> {
        let last = procfs::has_our_numbers().then(procfs::LastPid::open)??.read()?;
        let all = procfs::pids().flat_map(procfs::threads);
        let is_it = |&tid: &Tid| {
            procfs::own_tid(tid) == Some(self.own_tid)
                && remote::word(tid, self.process_word) == Some(self.process)
        };
        [self.own_tid as Tid].into_iter().chain((1..=last).rev().take(NEWEST)).chain(all).find(is_it)
    }

    /// Another user's program gets nothing: it could change the code that other processes patch into themselves.
    fn send(self, socket: RawFd, files: &[RawFd]) -> Option<()> {
        let tid = self.find()?;
        (procfs::status_line(tid, "Uid")? == procfs::status_line(std::process::id(), "Uid")?).then_some(())?;
        rights::send_through(procfs::status(tid, "Tgid")? as Pid, socket, files).ok()
    }
}
