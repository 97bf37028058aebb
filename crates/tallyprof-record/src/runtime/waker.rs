//! Lets the runtime ask for a round.
//!
//! The runtime wakes a futex, since that works from any namespace and nearly any sandbox. The collector
//! waits for descriptors, so a thread turns that into a signal.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use tallyprof_launch::wake_supervisor;

use crate::sys::shared::{self, SharedMemory};

/// The word may have been set by a stray write, or by a runtime that may not wake anybody.
const LONGEST_WAIT: Duration = Duration::from_millis(100);

pub struct Waker {
    memory: SharedMemory,
    is_over: Arc<AtomicBool>,
}

impl Waker {
    pub fn new(memory: &SharedMemory) -> io::Result<Waker> {
        let waker = Waker { memory: memory.another_view()?, is_over: Arc::default() };
        let (view, is_over) = (memory.another_view()?, Arc::clone(&waker.is_over));
        std::thread::Builder::new().name("waker".to_owned()).spawn(move || {
            while !is_over.load(SeqCst) {
                match view.header().wake_recorder.swap(0, SeqCst) {
                    0 => shared::wait_for_change(&view.header().wake_recorder, 0, LONGEST_WAIT),
                    _ => wake_supervisor(),
                }
            }
        })?;
        Ok(waker)
    }
}

impl Drop for Waker {
    fn drop(&mut self) {
        self.is_over.store(true, SeqCst);
        shared::wake_all(&self.memory.header().wake_recorder);
    }
}
