//! Unwinds blocked threads, and names the stacks that their time is charged to.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tallyprof_profile::metrics::{CPU, READY, THREAD_WALL, WAIT};
use tallyprof_profile::{Fact, Frame, Placeholder, RunBuilder, Statistic, ThreadCosts};

use super::accounting::{Accounting, Charge};
use super::reason::{Hint, Reason};
use super::site::Sites;
use super::totals::{Wait, WaitTotals};
use crate::event::Sample;
use crate::event::observation::{Blocked, Cause, Observation};
use crate::ids::Pid;
use crate::modules::code::Code;
use crate::modules::space::{ModuleAddress, Space};
use crate::samples::frames::{Charged, name_frames};
use crate::samples::unwind::{Callers, StackLevel, Unwinder};
use crate::thread_costs::Phases;

const REMEMBERED_STACKS: usize = 64;
/// Past so many in one thread's totals, those are flushed before it ends.
const MOST_FRAMES: usize = 200_000;
/// A process cannot be read for a moment as it ends.
const DENIED_NS: u64 = 50_000_000;
const DENIED: &str = "some waits have no stack and no reason, since the process may not be inspected; record as root, \
                      or with -p set kernel.yama.ptrace_scope to 0";

/// It has no names yet, since a wait may outlast the period that they belong to.
#[derive(Clone, Default)]
struct Stack {
    /// Innermost first. Empty if they are not known.
    levels: Vec<StackLevel>,
    is_whole: bool,
    phases: Phases,
    cause: Option<Cause>,
    is_join: bool,
    lock: Option<ModuleAddress>,
}

#[derive(Default)]
pub struct ThreadWaits {
    /// `None` unless it is being watched.
    accounting: Option<Accounting<Arc<Stack>>>,
    pub parent: Pid,
    /// That of its last sample on a CPU, unless it was seen in a wait since.
    running: Stack,
    last_wait: Option<Arc<Stack>>,
    /// Whole stacks by their program counter and stack pointer, for when a copy is torn.
    remembered: FxHashMap<[u64; 2], Vec<StackLevel>>,
    totals: WaitTotals,
}

impl ThreadWaits {
    pub fn is_watched(&self) -> bool {
        self.accounting.is_some()
    }

    pub fn note_sample(&mut self, sample: &Sample, levels: &[StackLevel], is_whole: bool) {
        self.totals.cpu_ns += sample.weight_ns;
        if self.is_watched() && !sample.has_lost_its_stack() {
            levels.clone_into(&mut self.running.levels);
            self.running.phases.clone_from(&sample.phases);
            (self.running.is_whole, self.last_wait) = (is_whole, None);
        }
    }

    /// Other threads of its process, or its descendants, were at work for so long.
    pub fn note_others(&mut self, ns: u64) {
        self.totals.others_ns += ns;
    }

    /// Has all its time up to now charged next.
    pub fn cut(&mut self, now_ns: u64, is_the_end: bool) {
        self.accounting.iter_mut().for_each(|it| it.cut(now_ns, is_the_end));
    }

    pub fn unwatch(&mut self) {
        self.accounting = None;
    }

    pub fn blocked_ns(&self) -> u64 {
        self.totals.blocked_ns()
    }

    pub fn is_full(&self) -> bool {
        self.totals.frames > MOST_FRAMES
    }

    pub fn flush(&mut self, is_first: bool, thread: &mut ThreadCosts, run: &mut RunBuilder) {
        self.totals.flush(is_first, thread, run);
    }

    pub fn reset(&mut self) {
        self.totals = WaitTotals::default();
    }

    pub fn drop_charges(&mut self) {
        self.accounting.iter_mut().for_each(|it| it.charges.clear());
    }
}

#[derive(Default)]
pub struct Waits {
    sites: Sites,
    seen: u64,
    denied_ns: u64,
}

impl Waits {
    pub fn begin_period(run: &mut RunBuilder) {
        run.measured(&WAIT);
        run.measured(&READY);
        run.add_up(&THREAD_WALL, &[&CPU, &WAIT, &READY]);
    }

    pub fn end_period(&mut self, run: &mut RunBuilder) {
        run.account(Statistic::WaitSamples, std::mem::take(&mut self.seen));
        run.account(Statistic::OwnWaitNs, 0);
        if std::mem::take(&mut self.denied_ns) > DENIED_NS {
            run.fact(Fact::Warning, DENIED);
        }
    }

    /// `is_join` tells that the thread waits on a futex that holds another's ID.
    pub fn observe(
        &mut self,
        (observation, is_join): (&Observation, bool),
        (thread, callers): (&mut ThreadWaits, &mut Callers),
        unwinder: &mut Unwinder,
        (space, code): (&Space, &mut Code),
    ) {
        let Observation { reading, born_ns, parent, blocked, .. } = observation;
        let stack = blocked.as_ref().map(|Blocked { cause, sample, is_steady }| {
            self.seen += 1;
            let mut stack = Stack { cause: Some(*cause), is_join, ..Stack::default() };
            let Some((sample, registers)) = sample.as_ref().and_then(|it| Some((it, it.registers.as_ref()?)))
            else {
                return Some(stack);
            };
            stack.phases.clone_from(&sample.phases);
            stack.lock = cause.futex().and_then(|(address, _)| self.sites.locate(address, space));
            if sample.has_lost_its_stack() {
                return Some(stack);
            }
            stack.is_whole = unwinder.unwind(sample, space, code, callers);
            let (key, is_sound) = (
                [registers.pc(), registers.sp()],
                stack.is_whole && (*is_steady || unwinder.has_possible_calls(0, code)),
            );
            if is_sound {
                (thread.remembered.len() >= REMEMBERED_STACKS).then(|| thread.remembered.clear());
                thread.remembered.insert(key, unwinder.levels.clone());
            }
            match is_sound || *is_steady {
                true => stack.levels.clone_from(&unwinder.levels),
                false => (stack.levels, stack.is_whole) = (thread.remembered.get(&key)?.clone(), true),
            }
            Some(stack)
        });
        let stack = stack.map(|stack| stack.map(Arc::new));
        thread.last_wait = stack.clone().flatten().or(thread.last_wait.take());
        thread.parent = *parent;
        thread.accounting.get_or_insert_with(|| Accounting::new(*born_ns, reading)).observe(reading, stack);
    }

    /// Names what is due. Returns for how long that shows the thread to have been at work, though off the CPU.
    pub fn charge(
        &mut self,
        thread: &mut ThreadWaits,
        (track, is_first): (u64, bool),
        code: &mut Code,
        run: &mut RunBuilder,
    ) -> u64 {
        let (charges, unknown) =
            (thread.accounting.as_mut().map(|it| std::mem::take(&mut it.charges)), Stack::default());
        let mut busy_ns = 0;
        for Charge { is_ready, wait, times, ns } in charges.into_iter().flatten() {
            let latest = thread.last_wait.as_deref().unwrap_or(&thread.running);
            let stack = wait.as_deref().unwrap_or(if is_ready { latest } else { &unknown });
            let (frames, is_programs) = frames_of(stack, code, run);
            let wait = (!is_ready).then(|| self.describe(stack, &frames, is_programs, code, run));
            let is_passive = |it: &Wait| {
                it.reason.is_for_an_event()
                    || it.reason == Reason::Join
                    || (it.reason == Reason::Sleep && !is_first)
            };
            busy_ns += if wait.as_ref().is_some_and(is_passive) { 0 } else { ns };
            self.denied_ns += if stack.cause == Some(Cause::Denied) { ns } else { 0 };
            run.place_in_time(track, if is_ready { &READY } else { &WAIT }, &frames, times, ns);
            thread.totals.add(frames, &stack.phases, wait, ns);
        }
        busy_ns
    }

    fn describe(
        &mut self,
        stack: &Stack,
        frames: &[Frame],
        is_programs: bool,
        code: &mut Code,
        run: &mut RunBuilder,
    ) -> Wait {
        let (found, leaf) = (self.sites.find(&stack.levels, code, run), frames[frames.len() - 1]);
        let hint = if stack.is_join { Some(Hint::Join) } else { found.hint };
        // Another CPU's calls have other numbers.
        let is_foreign = |level: &StackLevel| matches!(*level, StackLevel::Module(at) if code.file(at).and_then(|it| it.binary().ok()).is_some_and(|it| it.cpu() != Some(tallyprof_symbols::Cpu::NATIVE)));
        let cause = stack.cause.filter(|_| {
            (is_programs || stack.levels.is_empty()) && !stack.levels.first().is_some_and(is_foreign)
        });
        let reason = cause.map_or(Reason::Other, |cause| Reason::of(cause, hint));
        let lock = stack.lock.filter(|_| matches!(reason, Reason::Lock | Reason::Condition));
        Wait {
            site: found.frame.filter(|_| is_programs).unwrap_or(leaf),
            reason,
            lock: lock.and_then(|at| self.sites.variable(at, code)).unwrap_or_default().to_owned(),
            own_frames: stack.is_whole.then_some(found.own_frames),
        }
    }
}

/// Outermost first, and never empty. With whether the innermost is the program's.
fn frames_of(stack: &Stack, code: &mut Code, run: &mut RunBuilder) -> (Vec<Frame>, bool) {
    let mut frames = Vec::new();
    let placeholder = match stack.cause {
        None | Some(Cause::Denied) if stack.levels.is_empty() => Placeholder::Unsampled,
        _ if stack.levels.is_empty() => Placeholder::Kernel,
        _ if name_frames((&stack.levels, stack.is_whole), &mut frames, code, run) == Charged::Profiler => {
            Placeholder::Overhead
        }
        _ if frames.is_empty() => Placeholder::Overhead,
        _ => return (frames, true),
    };
    frames.push(run.placeholder(placeholder).into());
    (frames, false)
}
