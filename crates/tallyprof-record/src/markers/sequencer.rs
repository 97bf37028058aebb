//! Puts the marks of all threads in order of time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::matcher::{self, Matcher};
use super::problems::Problem;
use super::{Control, MarkerResults, ThreadKey};
use crate::ids::Tid;
use crate::mark_layout::Head;

/// The marks of one thread that have not been followed yet.
struct Stream {
    words: Vec<u64>,
    next: usize,
    /// When it is known to have ended. That waits its turn like a mark.
    ended_ns: Option<u64>,
    is_queued: bool,
    thread: matcher::MarkedThread,
}

impl Stream {
    #[inline]
    fn next_ns(&self) -> Option<u64> {
        self.words.get(self.next + 1).copied()
    }

    /// `None` if the mark is longer than what is left, or than any can be.
    #[inline]
    fn follow_next(&mut self, matcher: &mut Matcher) -> Option<()> {
        let head = Head(self.words[self.next]);
        let mark =
            self.words.get(self.next..self.next + head.word_offsets()[2]).filter(|_| head.is_possible())?;
        self.next += mark.len();
        matcher.follow(&mut self.thread, head, mark);
        Some(())
    }
}

#[derive(Default)]
pub struct Sequencer {
    streams: FxHashMap<ThreadKey, Stream>,
    /// The streams that have something to follow, by its time.
    queue: BinaryHeap<Reverse<(u64, ThreadKey)>>,
    /// Perf does not know the runtime's numbers for processes.
    latest_by_tid: FxHashMap<Tid, ThreadKey>,
    threads_seen: u64,
    /// No mark can be earlier.
    start_ns: u64,
    matcher: Matcher,
}

impl Sequencer {
    pub fn since(start_ns: u64) -> Sequencer {
        Sequencer { start_ns, ..Sequencer::default() }
    }

    pub fn keep_occurrences(&mut self) {
        self.matcher.rows.occurrences.get_or_insert_default();
    }

    /// Adds whole marks, which are later than the thread's others.
    pub fn add(&mut self, key: ThreadKey, words: impl Iterator<Item = u64>) {
        let stream = self.streams.entry(key).or_insert_with(|| {
            self.threads_seen += 1;
            self.latest_by_tid.insert(key.1, key);
            let thread = matcher::MarkedThread::new(key, self.threads_seen);
            Stream { words: Vec::new(), next: 0, ended_ns: None, is_queued: false, thread }
        });
        stream.words.drain(..std::mem::take(&mut stream.next));
        stream.words.extend(words);
        self.enqueue(key);
    }

    /// The thread had ended by `known_ns`. Until then, other threads' marks may belong to its cycles.
    pub fn end_thread(&mut self, key: ThreadKey, known_ns: u64) {
        if let Some(stream) = self.streams.get_mut(&key) {
            stream.ended_ns = Some(known_ns);
            self.enqueue(key);
        }
    }

    fn enqueue(&mut self, key: ThreadKey) {
        let Some(stream) = self.streams.get_mut(&key).filter(|stream| !stream.is_queued) else { return };
        if let Some(time_ns) = stream.next_ns().or(stream.ended_ns) {
            stream.is_queued = true;
            self.queue.push(Reverse((time_ns, key)));
        }
    }

    /// Follows the marks up to `until_ns`. None can be later than `now_ns`, and one that says so would
    /// hold up its thread's for ever.
    pub fn advance(&mut self, until_ns: u64, now_ns: u64) {
        while let Some(&Reverse((time_ns, key))) = self.queue.peek()
            && (time_ns <= until_ns || time_ns > now_ns)
        {
            self.queue.pop();
            let others_ns = self.queue.peek().map_or(u64::MAX, |Reverse((time_ns, _))| *time_ns);
            if time_ns > now_ns {
                self.matcher.rows.problems.note(Problem::Unreadable, String::new);
            }
            self.follow_stream(key, others_ns.min(until_ns).max(time_ns));
        }
    }

    fn follow_stream(&mut self, key: ThreadKey, until_ns: u64) {
        let Some(stream) = self.streams.get_mut(&key) else { return };
        while let Some(time_ns) = stream.next_ns().filter(|&time_ns| time_ns <= until_ns) {
            if time_ns < self.start_ns {
                self.matcher.rows.problems.note(Problem::Unreadable, String::new);
            }
            if stream.follow_next(&mut self.matcher).is_none() {
                stream.next = stream.words.len();
                self.matcher.rows.problems.note(Problem::Unreadable, String::new);
            }
        }
        stream.is_queued = false;
        if stream.next_ns().is_some() || stream.ended_ns.is_none_or(|ended_ns| ended_ns > until_ns) {
            return self.enqueue(key);
        }
        if let Some(stream) = self.streams.remove(&key) {
            self.matcher.end_thread(stream.thread, Problem::ThreadEndedInside);
        }
        if self.latest_by_tid.get(&key.1) == Some(&key) {
            self.latest_by_tid.remove(&key.1);
        }
    }

    pub fn control(&mut self, control: Control, time_ns: u64) {
        self.matcher.control(control, time_ns, self.streams.values_mut().map(|stream| &mut stream.thread));
    }

    /// Where a thread stands, by the marks followed so far.
    pub fn phases_of(&self, tid: Tid) -> Vec<Arc<str>> {
        let stream = self.latest_by_tid.get(&tid).and_then(|key| self.streams.get(key));
        stream.map(|stream| self.matcher.phases_of(&stream.thread)).unwrap_or_default()
    }

    /// Those for which the runtime has given this key.
    pub fn phases_of_key(&self, key: u64) -> Vec<Arc<str>> {
        self.matcher.phases_by_key.get(&key).cloned().unwrap_or_default()
    }

    /// What has ended since the last time. Open phases and cycles count when they end.
    pub fn take_results(&mut self) -> MarkerResults {
        self.matcher.rows.take_results()
    }

    pub fn finish(self) -> MarkerResults {
        self.end(Problem::ThreadEndedInside)
    }

    /// As `finish`, for a program that runs on.
    pub fn cut_short(self) -> MarkerResults {
        self.end(Problem::RecordingEndedInside)
    }

    fn end(mut self, of_open_phases: Problem) -> MarkerResults {
        self.advance(u64::MAX, u64::MAX);
        self.streams.into_values().for_each(|stream| self.matcher.end_thread(stream.thread, of_open_phases));
        self.matcher.rows.take_results()
    }
}
