//! Runs a program of any CPU under QEMU, with a plugin that counts its fetches, reads and writes.

mod area;
mod areas;
mod cpu;
mod harvest;
#[allow(dead_code, reason = "some of it is for the plugin")]
#[path = "../../plugin/layout.rs"]
mod layout;
mod planes;
mod qemu;
mod records;
mod unseen;

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Instant, SystemTime};

use nix::fcntl::OFlag;
use nix::unistd::{AccessFlags, access};
use tallyprof_profile::{Fact, Origin, RunBuilder, Statistic};
use tallyprof_symbols::Binary;

use self::area::Area;
use self::cpu::Cpu;
use self::harvest::Harvest;
use self::qemu::Qemu;
use self::records::Records;
use crate::describe::{self, Setting};
use crate::program::Program;
use crate::runtime::{memory_file, path_of_descriptor, shared_bytes};
use crate::supervise::Supervisor;
use crate::sys::launcher::Launcher;
use crate::{Error, Options, Run, Runner, failed_to};

const COUNTS_NAME: &str = "tallyprof-emulated-counts";

/// Records one command under an emulator. No time is measured, since it would be the emulator's.
pub struct Emulator {
    options: Options,
    program: Program,
    cpu: Cpu,
    /// Keeps the plugin open.
    _qemu: Qemu,
    /// Each run's counts take this descriptor's number, which is on QEMU's command line.
    counts_slot: OwnedFd,
    launcher: Launcher,
    supervisor: Supervisor,
    warnings: Vec<String>,
}

fn open(path: &Path) -> Result<Binary, Error> {
    access(path, AccessFlags::X_OK).map_err(|cause| Error::NotExecutable(path.to_owned(), cause.into()))?;
    Binary::open(path).map_err(|cause| {
        Error::Emulator(format!("{cause}; give --emulate the program itself, or a script's interpreter"))
    })
}

impl Emulator {
    /// Prepares to record `command`. Of the options, only labels and debug folders apply. As with
    /// [`Recorder::new`](crate::Recorder::new), call it before starting any thread.
    ///
    /// # Errors
    /// If there is no such program, or no QEMU that can run it with the plugin.
    pub fn new(command: &[OsString], options: Options) -> Result<Emulator, Error> {
        let program = Program::find(command)?;
        let binary = open(&program.path)?;
        let cpu = Cpu::of(&binary.image()).ok_or_else(|| {
            let (path, machine) = (program.path.display(), binary.image().machine);
            Error::Emulator(format!(
                "QEMU runs no Linux programs like {path} (ELF machine {machine}); have its simulator write a trace"
            ))
        })?;
        shared_bytes().map_err(failed_to("set up shared memory"))?;
        let qemu = Qemu::find(cpu)?;
        let counts_slot: OwnedFd =
            memory_file(COUNTS_NAME).map_err(failed_to("set up shared memory"))?.into();
        let counts = path_of_descriptor(&counts_slot).map_err(failed_to("set up shared memory"))?;
        let emulated = Program::find(&qemu.command((&program.path, &binary), command, &counts)?)?;
        let invocation = emulated.plain_invocation().map_err(failed_to("pass the command on"))?;
        let launcher = Launcher::new(&invocation).map_err(failed_to("start a process"))?;
        let supervisor = Supervisor::new().map_err(failed_to("watch for signals"))?;
        Ok(Emulator {
            options,
            program,
            cpu,
            _qemu: qemu,
            counts_slot,
            launcher,
            supervisor,
            warnings: Vec::new(),
        })
    }

    fn new_counts(&mut self) -> io::Result<File> {
        let (file, bytes) = (memory_file(COUNTS_NAME)?, shared_bytes()?);
        file.set_len(bytes)?;
        for (word, value) in self.cpu.settings().into_iter().chain([(layout::setting::FILE_WORDS, bytes / 8)])
        {
            file.write_all_at(&value.to_ne_bytes(), word as u64 * 8)?;
        }
        nix::unistd::dup3(&file, &mut self.counts_slot, OFlag::O_CLOEXEC)?;
        Ok(file)
    }

    /// Opened before it runs, since it may be gone afterwards.
    fn executable(&self, run: &mut RunBuilder) -> Result<(PathBuf, Area), Error> {
        let path = self.program.path.canonicalize().map_err(failed_to("find the program"))?;
        let binary = open(&path)?.with_debug_folders(self.options.debug_folders.clone());
        let area = Area::module(binary, &path, true, run);
        Ok((path, area))
    }
}

impl Runner for Emulator {
    fn interruption(&mut self) -> Option<i32> {
        self.supervisor.interruption()
    }

    fn warn(&mut self, text: &str) {
        self.warnings.push(text.to_owned());
    }

    fn run(&mut self) -> Result<Run, Error> {
        let (id, mut run) = (describe::new_run_id()?, RunBuilder::default());
        let counts = self.new_counts().map_err(failed_to("set up shared memory"))?;
        let (path, executable) = self.executable(&mut run)?;
        let child = self.launcher.new_child().map_err(failed_to("start a process"))?;
        let (started, clock) = (SystemTime::now(), Instant::now());
        self.launcher.release(&child).map_err(failed_to("start the emulator"))?;
        let ending = self.supervisor.wait_idly(&self.launcher, &child, || child.try_wait());
        let status = ending.map_err(failed_to("wait for the program"))?.status;
        run.account(Statistic::EmulatorNs, clock.elapsed().as_nanos() as u64);
        self.launcher.start().map_err(failed_to("start the emulator"))?;

        let records = Records::new(counts).map_err(failed_to("read the counts"))?;
        let mut harvest = Harvest::new(records, &self.options.debug_folders);
        let has_begun = harvest.read((&path, executable), &mut run).map_err(failed_to("read the counts"))?;
        if !has_begun && self.supervisor.interrupted_by.is_none() {
            let (name, path) = (self.cpu.name, self.program.path.display());
            return Err(Error::Emulator(format!(
                "qemu-{name} could not start {path}; check that it is a Linux program{}",
                crate::limits::further_remedy()
            )));
        }
        harvest.finish(self.cpu, &mut run);
        Setting::new(&self.program, &self.options.labels).describe(&mut run, started);
        self.warnings.drain(..).for_each(|text| run.fact(Fact::Warning, &text));
        if let Some(failure) = describe::failure(status, self.supervisor.interrupted_by) {
            run.fact(Fact::Failure, &failure);
        }
        Ok(Run { profile: run.finish(Origin::Recorded(id)), status })
    }
}
