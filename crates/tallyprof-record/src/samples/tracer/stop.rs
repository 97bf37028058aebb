//! One stop of one thread, from the request until the thread is let go.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use tallyprof_launch::{clock_ns, procfs};
use tallyprof_symbols::{Cpu, Registers};

use super::candidate::{Candidate, Snapshot, TracerState};
use super::system_call::{self, Transfer};
use crate::event::{Event, Sample, Source, SpaceId};
use crate::ids::Tid;
use crate::layout::{self, Message, Thread};
use crate::samples::outer_stack;
use crate::sys::shared::SharedMemory;
use crate::sys::trace::{self, State, Tracee};

/// A thread that is on another CPU stops within about this time.
const PROMPT: Duration = Duration::from_micros(60);
/// A thread that had waited longer for a CPU did not lose it to the tracer.
const BRIEF_WAIT_NS: u64 = 300_000;
/// So much of the outermost part of a stack is read, if the sample's copy does not reach it.
const TOP_BYTES: u64 = 64 << 10;

pub struct Stop {
    pub tid: Tid,
    record: u64,
    tracee: Tracee,
    began: Instant,
    moment: SamplingPoint,
    snapshot: Snapshot,
    is_hurried: bool,
    /// Since it was asked to stop, for the CPU that it needed to do so.
    ready_ns: u64,
    stage: Stage,
}

/// A moment of sampling.
#[derive(Clone, Copy)]
pub struct SamplingPoint {
    /// What it stands for.
    pub interval: Duration,
    pub is_on_time: bool,
}

enum Stage {
    Interrupted,
    /// It is making the rest of a call that the stop cut short.
    Finishing {
        transfer: Box<Transfer>,
        is_in_call: bool,
    },
    /// It was killed while it was stopped.
    Dying,
}

fn record_at(memory: &SharedMemory, record: u64) -> Option<&Thread> {
    memory.get(record + size_of::<Message>() as u64)
}

impl Stop {
    /// `None` if the thread has ended, or is about to `exec`.
    pub fn begin(
        record: u64,
        thread: &mut Candidate,
        memory: &SharedMemory,
        (moment, snapshot): (SamplingPoint, Snapshot),
    ) -> io::Result<Option<Stop>> {
        if !thread.is_recognised() {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        let claim = |it: &&Thread| {
            it.life.load(SeqCst) & layout::OWNER_DIED == 0
                && it.tracing.compare_exchange(layout::UNTRACED, layout::TRACED, SeqCst, SeqCst).is_ok()
        };
        let (tid, Some(shared)) = (thread.tid(), record_at(memory, record).filter(claim)) else {
            return Ok(None);
        };
        let tracee =
            Tracee::interrupt(tid).inspect_err(|_| shared.tracing.store(layout::UNTRACED, SeqCst))?;
        let (began, stage) = (Instant::now(), Stage::Interrupted);
        Ok(Some(Stop { tid, record, tracee, began, moment, snapshot, is_hurried: false, ready_ns: 0, stage }))
    }

    pub fn age(&self) -> Duration {
        self.began.elapsed()
    }

    /// About how long the thread has stood still. `None` while it makes a call, in which it may block of its own accord.
    pub fn held_ns(&self) -> Option<u64> {
        let is_in_call = matches!(self.stage, Stage::Finishing { .. });
        (!is_in_call).then(|| (self.age().as_nanos() as u64).saturating_sub(self.ready_ns))
    }

    /// Whether it is not worth sleeping for.
    pub fn is_imminent(&self) -> bool {
        !self.snapshot.is_on_our_cpu && self.age() < PROMPT
    }

    /// Ends a call that may block for good.
    pub fn hurry(&mut self) {
        self.is_hurried = true;
        self.tracee.interrupt_again();
    }

    /// Returns whether the thread is still held.
    pub fn advance(
        &mut self,
        shared: &mut TracerState,
        memory: &SharedMemory,
        is_recorders_child: bool,
    ) -> bool {
        let timer_signal = record_at(memory, self.record).map_or(0, |it| it.timer_signal.load(SeqCst));
        let state = self.tracee.state(is_recorders_child, timer_signal as i32);
        let signal = match (state, std::mem::replace(&mut self.stage, Stage::Dying)) {
            (State::Gone, _) => return false,
            (State::Running, stage) => {
                self.stage = stage;
                return true;
            }
            (State::Stopped(signal), Stage::Interrupted) => self.sample_and_resume(shared, memory, signal),
            (State::AtTick, Stage::Interrupted) => self.sample_and_resume(shared, memory, 0),
            (_, Stage::Finishing { transfer, is_in_call }) => self.finish(transfer, is_in_call, state),
            (State::Stopped(signal), Stage::Dying) => Some(signal),
            (State::AtSystemCall | State::AtTick | State::AtExec, _) => Some(0),
        };
        let is_free = signal.is_some_and(|signal| self.tracee.detach(signal).is_ok());
        if let Some(record) =
            record_at(memory, self.record).filter(|_| is_free && shared.threads.contains_key(&self.record))
        {
            let _ = record.tracing.compare_exchange(layout::TRACED, layout::UNTRACED, SeqCst, SeqCst);
        }
        !is_free
    }

    /// This and the next return the signal with which to let the thread go, if it is time for that.
    fn sample_and_resume(
        &mut self,
        shared: &mut TracerState,
        memory: &SharedMemory,
        signal: i32,
    ) -> Option<i32> {
        let (clocks, registers) = (self.snapshot.clocks_now(), self.tracee.registers().ok()?);
        self.ready_ns = clocks.map_or(0, |now| now.ready_ns.saturating_sub(self.snapshot.clocks.ready_ns));
        let transfer = Transfer::cut_short(self.tid, &registers);
        if let Some(thread) = shared.threads.get_mut(&self.record) {
            let was_on_cpu = clocks.is_some_and(|now| {
                // One that has been woken, and has not run yet, is still in its call.
                let was_displaced = self.snapshot.is_on_our_cpu && !system_call::was_blocked(&registers);
                let has_run = was_displaced || !system_call::is_in_one(&registers);
                now.turns == self.snapshot.clocks.turns
                    || (has_run && now.ready_ns.saturating_sub(self.snapshot.clocks.ready_ns) < BRIEF_WAIT_NS)
            });
            let age_ns = clocks.map_or(0, |it| it.cpu_ns.saturating_sub(thread.info.start_ns));
            let is_fair = was_on_cpu && self.moment.is_on_time;
            shared.samples.push(self.sample(thread, &registers, Source::Tracer { age_ns, is_fair }));
            let is_well_traced = thread.note_stop(is_fair && !system_call::is_in_one(&registers));
            record_at(memory, self.record)
                .inspect(|it| it.is_well_traced.store(is_well_traced.into(), SeqCst));
            if transfer.is_some() || system_call::is_unsafe_to_stop(&registers) {
                thread.refuse();
            }
        }
        if let Some(restarting) = system_call::restarted(self.tid, &registers) {
            self.tracee.set_registers(&restarting).ok()?;
        }
        match transfer {
            Some(transfer) if !self.is_handled(signal) => self.call_again(Box::new(transfer), signal),
            _ => Some(signal),
        }
    }

    fn finish(&mut self, mut transfer: Box<Transfer>, is_in_call: bool, state: State) -> Option<i32> {
        match state {
            State::AtSystemCall if !is_in_call => {
                self.stage = Stage::Finishing { transfer, is_in_call: true };
                self.tracee.run_to_system_call(0).ok().and(None)
            }
            State::AtSystemCall => {
                transfer.add(&self.tracee.registers().ok()?);
                self.call_again(transfer, 0)
            }
            State::AtTick => self.call_again(transfer, 0),
            State::Stopped(signal @ 1..) if !self.is_handled(signal) => self.call_again(transfer, signal),
            // A signal of the program's own cuts the call short, as it would have anyway.
            _ => {
                self.tracee.set_registers(&transfer.outcome()).ok()?;
                Some(if let State::Stopped(signal) = state { signal } else { 0 })
            }
        }
    }

    /// A signal that the program does not handle either ends it, or would not have cut its call short.
    fn is_handled(&self, signal: i32) -> bool {
        signal != 0
            && procfs::handled_signals(self.tid).is_none_or(|signals| signals >> (signal - 1) & 1 != 0)
    }

    fn call_again(&mut self, transfer: Box<Transfer>, signal: i32) -> Option<i32> {
        let Some(next) = transfer.next_call().filter(|_| !self.is_hurried) else {
            return self.tracee.set_registers(&transfer.outcome()).ok().map(|()| signal);
        };
        self.stage = Stage::Finishing { transfer, is_in_call: false };
        self.tracee.set_registers(&next).and_then(|()| self.tracee.run_to_system_call(signal)).ok().and(None)
    }

    fn sample(&self, thread: &Candidate, all: &trace::Registers, source: Source) -> (u64, Event) {
        let rsp = all.rsp;
        let (bytes, _) = layout::stack_to_copy(rsp, thread.info.stack);
        let sample = Sample {
            space: SpaceId::Runtime(thread.info.process),
            task: thread.info.task,
            source,
            time_ns: clock_ns(),
            weight_ns: self.moment.interval.as_nanos() as u64,
            in_kernel: system_call::is_in_one(all),
            registers: Some(Registers::new(Cpu::X86_64, |register| in_dwarfs_order(all)[register])),
            stack: self.snapshot.memory.read(rsp, bytes as usize),
            // One that has no timer does not tell its name.
            kernel_stack: Vec::new(),
            thread_name: (thread.info.young_ns == 0).then(|| procfs::name(thread.tid())),
            // While the thread is stopped, since what it does next overwrites its outermost frames first.
            outer_stack: outer_stack::read(thread.tid(), rsp, bytes, thread.info.stack, TOP_BYTES)
                .map(Arc::new),
            phases: Vec::new(),
        };
        (sample.time_ns, Event::Sample(Box::new(sample)))
    }
}

fn in_dwarfs_order(it: &trace::Registers) -> [u64; layout::REGISTERS] {
    [
        it.rax, it.rdx, it.rcx, it.rbx, it.rsi, it.rdi, it.rbp, it.rsp, it.r8, it.r9, it.r10, it.r11, it.r12,
        it.r13, it.r14, it.r15, it.rip,
    ]
}
