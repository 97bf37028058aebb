//! One command, emulated any number of times.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Instant, SystemTime};

use nix::unistd::{AccessFlags, access};
use tallyprof_launch::files::SharedFile;
use tallyprof_launch::{
    CommandFacts, Error, Launcher, Program, Run, Runner, Supervisor, failed_to, limits, new_run_id,
};
use tallyprof_profile::{Fact, Origin, Profile, RunBuilder, Statistic};
use tallyprof_symbolize::{BinaryFinder, Search, keep_hot_code};
use tallyprof_symbols::Binary;

use crate::area::Area;
use crate::counts::{COUNTS_NAME, Counts};
use crate::cpu::Cpu;
use crate::layout;
use crate::qemu::Qemu;
use crate::records::Records;

/// Records one command under an emulator. No time is measured, since it would be the emulator's.
pub struct Emulator {
    program: PathBuf,
    facts: CommandFacts,
    debug_folders: Vec<PathBuf>,
    qemu: Qemu,
    counts: SharedFile,
    launcher: Launcher,
}

fn open(path: &Path) -> Result<Binary, Error> {
    access(path, AccessFlags::X_OK).map_err(|cause| Error::NotExecutable(path.to_owned(), cause.into()))?;
    Binary::open(path).map_err(|cause| {
        Error::Unavailable(format!("{cause}; give --emulate the program itself, or a script's interpreter"))
    })
}

impl Emulator {
    /// Prepares to record `command`, with these labels and further places to look for debug files.
    ///
    /// # Errors
    /// If there is no such program, or no QEMU that can run it with the plugin.
    pub fn new(
        command: &[OsString],
        labels: &[String],
        debug_folders: Vec<PathBuf>,
    ) -> Result<Emulator, Error> {
        let program = Program::find(command)?.path;
        let binary = open(&program)?;
        let cpu = Cpu::of(&binary.image()).ok_or_else(|| {
            let (path, machine) = (program.display(), binary.image().machine);
            Error::Unavailable(format!(
                "QEMU runs no Linux programs like {path} (ELF machine {machine}); have its simulator write a trace"
            ))
        })?;
        let counts = SharedFile::new(COUNTS_NAME).map_err(failed_to("set up shared memory"))?;
        let qemu = Qemu::find(cpu)?;
        let launcher =
            Launcher::new(Program::find(&qemu.command((&program, &binary), command, &counts.path)?)?, None)?;
        let facts = CommandFacts::new(command, labels);
        Ok(Emulator { program, facts, debug_folders, qemu, counts, launcher })
    }

    fn new_counts(&mut self) -> io::Result<File> {
        let (file, bytes) = self.counts.renew()?;
        let size = (layout::setting::FILE_WORDS, bytes / 8);
        for (word, value) in self.qemu.cpu.settings().into_iter().chain([size]) {
            file.write_all_at(&value.to_ne_bytes(), word as u64 * 8)?;
        }
        Ok(file)
    }

    /// Opened before it runs, since it may be gone afterwards.
    fn executable(&self, run: &mut RunBuilder) -> Result<(PathBuf, Area), Error> {
        let path = self.program.canonicalize().map_err(failed_to("find the program"))?;
        let binary = open(&path)?.with_debug_folders(self.debug_folders.clone());
        let area = Area::module(binary, &path, true, run);
        Ok((path, area))
    }
}

impl Runner<Profile> for Emulator {
    fn run(&mut self, supervisor: &mut Supervisor, warnings: &[&'static str]) -> Result<Run<Profile>, Error> {
        let (id, mut run) = (new_run_id()?, RunBuilder::default());
        let counts = self.new_counts().map_err(failed_to("set up shared memory"))?;
        let (path, executable) = self.executable(&mut run)?;
        let (started, clock) = (SystemTime::now(), Instant::now());
        let status = supervisor.run(&mut self.launcher)?;
        run.account(Statistic::EmulatorNs, clock.elapsed().as_nanos() as u64);

        let records = Records::new(counts).map_err(failed_to("read the counts"))?;
        let mut counts = Counts::new(records, &self.debug_folders);
        let has_begun = counts.read((&path, executable), &mut run).map_err(failed_to("read the counts"))?;
        if !has_begun && supervisor.interruption().is_none() {
            let (name, path) = (self.qemu.cpu.name, self.program.display());
            return Err(Error::Unavailable(format!(
                "qemu-{name} could not start {path}; check that it is a Linux program{}",
                limits::further_remedy()
            )));
        }
        counts.finish(self.qemu.cpu, &mut run);
        self.facts.add_to(&mut run, started);
        warnings.iter().for_each(|text| run.fact(Fact::Warning, text));
        if let Some(failure) = supervisor.failure(status) {
            run.fact(Fact::Failure, &failure);
        }
        let (mut profile, mut search) = (run.finish(Origin::Recorded(id)), Search::default());
        search.debug_folders.clone_from(&self.debug_folders);
        let finder = BinaryFinder::new(search);
        keep_hot_code(&mut profile, |module, function| finder.machine_code(module, function));
        Ok(Run { output: profile, status })
    }
}
