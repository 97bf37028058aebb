//! Reads the state of one thread from `/proc`, without stopping it.

use std::fs::File;
use std::os::unix::fs::FileExt;

use tallyprof_launch::clock_ns;
use tallyprof_launch::procfs::{self, Clocks, Stat, Status};
use tallyprof_symbols::{Cpu, Registers};

use super::reason;
use crate::event::observation::{Blocked, Cause, Observation, Reading};
use crate::event::{Sample, Source, SpaceId};
use crate::ids::{Pid, TaskId};
use crate::remote::RemoteMemory;
use crate::stop_totals::StopTotals;

/// What lies further up is read later, if the stack goes on.
const STACK_BYTES: usize = 16 << 10;
const STATUS_INTERVAL_NS: u64 = 50_000_000;
const COMMAND_BYTES: usize = 1000;

/// What holds for all threads.
#[derive(Clone, Copy)]
pub struct Settings<'a> {
    pub has_perf: bool,
    pub reads_commands: bool,
    pub stops: &'a StopTotals,
}

pub struct Probe {
    pub task: TaskId,
    parent: Pid,
    born_ns: Option<u64>,
    /// `None` where descriptors are short.
    schedstat: Option<File>,
    call: Option<File>,
    memory: Option<RemoteMemory>,
    /// When it was last looked at, or else began.
    pub seen_ns: u64,
    /// Its turns on a CPU before the wait that it is in, and when it was first seen there.
    wait: Option<(u64, u64)>,
    observations: u64,
    status_ns: u64,
    name: Option<String>,
    /// It has started another program, so the code is not where it was.
    pub has_new_memory: bool,
}

pub enum Outcome {
    Unchanged,
    Changed(Box<Observation>),
    Gone,
}

// It only lives on the stack, and a box would lengthen the time until a stack is copied.
#[allow(clippy::large_enum_variant)]
enum State {
    Runnable,
    Blocked(Cause, Option<Registers>),
    Ended,
}

/// The kernel writes `running`; or the call, its arguments, the stack pointer and the program counter; or outside a call, -1 and the last two.
fn parse(text: &[u8]) -> Option<State> {
    let mut words = str::from_utf8(text).ok()?.split_whitespace();
    let Ok(number) = words.next()?.parse::<i64>() else { return Some(State::Runnable) };
    let values = words.map(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok());
    let values = values.collect::<Option<Vec<_>>>()?;
    let (arguments, &[sp, pc]) = values.split_last_chunk()?;
    let arguments = <[u64; 6]>::try_from(arguments).ok();
    let call = |arguments| Cause::Call { number: number as u64, arguments, is_uninterruptible: false };
    Some(match sp {
        0 => State::Ended,
        _ => State::Blocked(
            arguments.map_or(Cause::Fault, call),
            Some(Registers::of_blocked(Cpu::NATIVE, pc, sp, arguments)),
        ),
    })
}

impl Probe {
    pub fn new(task: TaskId, parent: Pid, born_ns: Option<u64>, keeps_file: bool) -> Probe {
        Probe {
            task,
            parent,
            born_ns,
            schedstat: keeps_file.then(|| procfs::open(task.tid, "schedstat")).flatten(),
            call: None,
            memory: None,
            seen_ns: born_ns.unwrap_or_else(clock_ns),
            wait: None,
            observations: 0,
            status_ns: 0,
            name: None,
            has_new_memory: false,
        }
    }

    /// For how long it has been seen in one wait.
    pub fn blocked_ns(&self) -> u64 {
        self.wait.map_or(0, |(_, since_ns)| self.seen_ns - since_ns)
    }

    pub fn close_files(&mut self) {
        (self.call, self.memory) = (None, None);
    }

    fn clocks(&self) -> Option<Clocks> {
        self.schedstat
            .as_ref()
            .map_or_else(|| Clocks::read(&procfs::open(self.task.tid, "schedstat")?), Clocks::read)
    }

    fn letter(&self) -> Option<u8> {
        Some(Stat::read(&procfs::open(self.task.tid, "stat")?)?.state)
    }

    fn state(&mut self) -> State {
        self.call = self.call.take().or_else(|| procfs::open(self.task.tid, "syscall"));
        let mut text = [0; 256];
        let bytes = self.call.as_ref().and_then(|file| file.read_at(&mut text, 0).ok());
        bytes.and_then(|bytes| parse(&text[..bytes])).unwrap_or_else(|| match self.letter() {
            None | Some(b'Z' | b'X') => State::Ended,
            Some(b'R') => State::Runnable,
            Some(_) => State::Blocked(Cause::Denied, None),
        })
    }

    /// Unless `is_thorough`, a thread that has been woken but has not run yet passes for blocked.
    pub fn observe(&mut self, is_thorough: bool, settings: Settings<'_>) -> Outcome {
        let outcome = self.read(is_thorough, settings).unwrap_or(Outcome::Gone);
        if self.schedstat.is_none() {
            self.close_files();
        }
        outcome
    }

    fn read(&mut self, is_thorough: bool, settings: Settings<'_>) -> Option<Outcome> {
        let tid = self.task.tid;
        let (before, stopped) = (self.clocks()?, settings.stops.of(tid));
        let has_stayed = self.wait.is_some_and(|(turns, _)| turns == before.turns);
        let state = (is_thorough || !has_stayed).then(|| self.state());
        let time_ns = clock_ns();
        let blocked = match state {
            Some(State::Ended) => return None,
            None | Some(State::Blocked(..)) if has_stayed => {
                self.seen_ns = time_ns;
                return Some(Outcome::Unchanged);
            }
            // One that has never run is still being made.
            Some(State::Blocked(cause, registers)) if before.turns > 0 && !stopped.is_stopping => {
                Some((cause, registers.map(|registers| self.sample(registers, time_ns, settings))))
            }
            _ => None,
        };
        let after = if blocked.is_some() { self.clocks().unwrap_or(before) } else { before };
        let is_steady = after.turns == before.turns;
        let blocked =
            blocked.map(|(cause, sample)| Blocked { cause: self.refined(cause), sample, is_steady });
        let now = settings.stops.of(tid);
        let is_the_tracers = now.is_stopping || now.count != stopped.count;
        let blocked = blocked.filter(|_| !is_the_tracers);
        self.wait = blocked.as_ref().map(|_| (before.turns, time_ns));
        let clocks = if is_steady { after } else { before };
        self.observations += 1;
        let is_due = self.observations.is_power_of_two() || time_ns - self.status_ns >= STATUS_INTERVAL_NS;
        let status = is_due.then(|| Status::of(tid)).flatten();
        self.status_ns = if is_due { time_ns } else { self.status_ns };
        let reading = Reading {
            time_ns,
            previous_ns: std::mem::replace(&mut self.seen_ns, time_ns),
            clocks: Clocks { ready_ns: clocks.ready_ns + stopped.ns, ..clocks },
            blocks: status
                .as_ref()
                .and_then(|it| it.number("voluntary_ctxt_switches"))
                .map(|it| it.saturating_sub(stopped.count)),
        };
        let names = status.and_then(|status| self.new_names(&status, settings));
        let Probe { task, parent, born_ns, .. } = *self;
        Some(Outcome::Changed(Box::new(Observation { task, parent, born_ns, reading, blocked, names })))
    }

    fn sample(&mut self, registers: Registers, time_ns: u64, settings: Settings<'_>) -> Sample {
        let copy = |memory: &RemoteMemory| memory.read(registers.sp(), STACK_BYTES);
        let stack = self.memory.as_ref().map(copy).filter(|stack| !stack.is_empty()).unwrap_or_else(|| {
            self.has_new_memory |= self.memory.is_some();
            copy(self.memory.insert(RemoteMemory::of(self.task.tid)))
        });
        Sample {
            space: if settings.has_perf {
                SpaceId::Perf(self.task.pid)
            } else {
                SpaceId::Listed(self.task.pid)
            },
            task: self.task,
            source: Source::Watcher,
            time_ns,
            weight_ns: 0,
            in_kernel: true,
            registers: Some(registers),
            stack,
            outer_stack: None,
            kernel_stack: Vec::new(),
            thread_name: None,
            phases: Vec::new(),
        }
    }

    /// Reads the thread's state where that tells more than its call does.
    fn refined(&self, cause: Cause) -> Cause {
        match cause {
            Cause::Fault if matches!(self.letter(), Some(b'T' | b't')) => Cause::Stopped,
            Cause::Call { number, arguments, .. } if reason::may_read_a_disk(number) => {
                Cause::Call { number, arguments, is_uninterruptible: self.letter() == Some(b'D') }
            }
            _ => cause,
        }
    }

    fn new_names(&mut self, status: &Status, settings: Settings<'_>) -> Option<(String, String)> {
        let listed = status.line("Name").filter(|&name| Some(name) != self.name.as_deref())?;
        let TaskId { pid, tid } = self.task;
        let has_command = settings.reads_commands && pid == tid;
        let words = if has_command { procfs::arguments(pid) } else { Vec::new() };
        let mut command = words.join(" ".as_ref()).to_string_lossy().into_owned();
        command.truncate(command.floor_char_boundary(COMMAND_BYTES));
        // For a moment in `exec`, a process has a name and no arguments.
        self.name = (!has_command || !command.is_empty()).then(|| listed.to_owned());
        (has_command || !settings.has_perf).then(|| (procfs::name(tid), command))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn each_form_of_the_kernels_line_is_told_apart() {
        assert!(matches!(parse(b"running\n"), Some(State::Runnable)));
        assert!(matches!(parse(b"-1 0x0 0x0\n"), Some(State::Ended)));
        assert!(matches!(parse(b"-1 0x7f0 0x401\n"), Some(State::Blocked(Cause::Fault, Some(_)))));
        let Some(State::Blocked(cause, Some(registers))) =
            parse(b"202 0xa 0x80 0x2 0x0 0x0 0x0 0x7f0 0x401\n")
        else {
            panic!()
        };
        assert_eq!(
            cause,
            Cause::Call { number: 202, arguments: [10, 128, 2, 0, 0, 0], is_uninterruptible: false }
        );
        assert_eq!((registers.sp(), registers.pc()), (0x7f0, 0x401));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(19), ..Default::default() })]

        #[test]
        fn a_line_gives_its_last_two_numbers_as_registers(number in -1_i64..500, values in prop::collection::vec(1_u64.., 0..10)) {
            let line = values.iter().fold(number.to_string(), |line, value| format!("{line} {value:#x}"));
            let found = parse(line.as_bytes()).map(|state| match state {
                State::Blocked(_, Some(registers)) => [registers.sp(), registers.pc()],
                _ => [0; 2],
            });
            prop_assert_eq!(found, values.last_chunk().copied());
        }
    }
}
