//! A process that is held while it starts a program.

use std::io;
use std::time::{Duration, Instant};

use crate::ids::{Pid, Tid};
use crate::sys::trace::{Registers, State, Tracee};

/// A C library makes only a few before it sets the thread pointer.
const MOST_EARLY_CALLS: usize = 16;
/// Most stops come within this time, which is not worth sleeping for.
const PROMPT: Duration = Duration::from_micros(200);
const LONGEST_SLEEP: Duration = Duration::from_millis(2);
const SYSTEM_CALL: u64 = 0x050f;

pub struct HeldProcess {
    pub pid: Pid,
    pub has_ended: bool,
    tracee: Tracee,
}

/// Has the process make system calls, at its entry.
pub struct SystemCalls<'a> {
    pub process: &'a mut HeldProcess,
    start: Registers,
}

impl HeldProcess {
    pub fn attach(thread: Tid, pid: Pid) -> io::Result<HeldProcess> {
        Ok(HeldProcess { pid, has_ended: false, tracee: Tracee::interrupt_before_exec(thread)? })
    }

    pub fn release(self) {
        let _ = self.tracee.detach(0);
    }

    /// Signals are passed on. It cannot wait in the kernel, where the recorder's main thread may take the news.
    fn next_stop(&mut self) -> io::Result<State> {
        let began = Instant::now();
        loop {
            match self.tracee.state(true, 0) {
                State::Running if began.elapsed() < PROMPT => std::thread::yield_now(),
                State::Running => std::thread::sleep(LONGEST_SLEEP.min(began.elapsed() / 4)),
                State::Stopped(signal) => self.tracee.run_to_system_call(signal)?,
                State::Gone if self.tracee.follow_to(self.pid) => {}
                State::Gone => {
                    self.has_ended = true;
                    return Err(io::ErrorKind::NotFound.into());
                }
                state => return Ok(state),
            }
        }
    }

    /// To the start or the end of a system call.
    fn step(&mut self) -> io::Result<State> {
        self.tracee.run_to_system_call(0).and_then(|()| self.next_stop())
    }

    /// Returns whether it succeeded. The process is then about to run the program's first instruction.
    pub fn run_through_exec(&mut self) -> io::Result<bool> {
        let (mut state, mut is_in_exec) = (self.next_stop()?, false);
        while state != State::AtExec {
            if is_in_exec {
                return Ok(false);
            }
            is_in_exec =
                [libc::SYS_execve, libc::SYS_execveat].contains(&(self.registers()?.orig_rax as i64));
            state = self.step()?;
        }
        self.step().map(|_| true)
    }

    /// The registers at the end of the call that has set it.
    pub fn run_until_thread_pointer(&mut self) -> io::Result<Option<Registers>> {
        for _ in 0..2 * MOST_EARLY_CALLS {
            let registers = self.step().and_then(|_| self.registers())?;
            if registers.fs_base != 0 {
                return Ok(Some(registers).filter(|it| it.orig_rax as i64 == libc::SYS_arch_prctl));
            }
        }
        Ok(None)
    }

    /// Its code and its registers are as they were afterwards, whatever comes of `work`.
    pub fn with_system_calls<T>(
        &mut self,
        work: impl FnOnce(&mut SystemCalls<'_>) -> io::Result<T>,
    ) -> io::Result<T> {
        let start = self.registers()?;
        let code = self.read_word(start.rip)?;
        self.write_word(start.rip, code & !0xffff | SYSTEM_CALL)?;
        let result = work(&mut SystemCalls { process: self, start });
        self.write_word(start.rip, code).and_then(|()| self.set_registers(&start)).and(result)
    }

    pub fn registers(&self) -> io::Result<Registers> {
        self.tracee.registers()
    }

    pub fn set_registers(&self, registers: &Registers) -> io::Result<()> {
        self.tracee.set_registers(registers)
    }

    pub fn read_word(&self, address: u64) -> io::Result<u64> {
        self.tracee.read(address)
    }

    pub fn write_word(&self, address: u64, word: u64) -> io::Result<()> {
        self.tracee.write(address, word)
    }

    pub fn read(&self, address: u64, bytes: u64) -> io::Result<Vec<u8>> {
        let words =
            (address & !7..address + bytes).step_by(8).map(|at| self.read_word(at).map(u64::to_ne_bytes));
        let all = words.collect::<io::Result<Vec<_>>>()?.into_flattened();
        Ok(all.into_iter().skip(address as usize % 8).take(bytes as usize).collect())
    }

    pub fn write(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        let (first, end) = (address & !7, address + bytes.len() as u64);
        let (before, after) = (self.read(first, address - first)?, self.read(end, end.wrapping_neg() % 8)?);
        let all = [&before, bytes, &after].concat();
        let mut words = (first..).step_by(8).zip(all.as_chunks().0);
        words.try_for_each(|(at, &word)| self.write_word(at, u64::from_ne_bytes(word)))
    }
}

impl SystemCalls<'_> {
    pub fn make<const N: usize>(&mut self, number: i64, given: [u64; N]) -> io::Result<u64> {
        let [rdi, rsi, rdx, r10, r8, r9] =
            std::array::from_fn(|index| given.get(index).copied().unwrap_or(0));
        self.process.set_registers(&Registers {
            rax: number as u64,
            rdi,
            rsi,
            rdx,
            r10,
            r8,
            r9,
            ..self.start
        })?;
        self.process.step().and_then(|_| self.process.step())?;
        match self.process.registers()?.rax.cast_signed() {
            error @ -4095..0 => Err(io::Error::from_raw_os_error(-error as i32)),
            result => Ok(result.cast_unsigned()),
        }
    }

    /// Zeroed and writable.
    pub fn map(&mut self, bytes: u64) -> io::Result<u64> {
        let (protection, flags) =
            (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        self.make(libc::SYS_mmap, [0, bytes, protection as u64, flags as u64, u64::MAX])
    }
}
