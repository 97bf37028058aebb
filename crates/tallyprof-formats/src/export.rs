//! The formats that can be written.

use std::path::Path;

use tallyprof_profile::Figures;

use crate::exported::{ExportError, Exported, NO_STACKS};
use crate::program::Program;
use crate::{callgrind, folded, gmon, pprof};

/// A kind of file that can be written. All of them hold totals over the runs, without spreads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Export {
    /// gmon.out, for GNU gprof.
    Gmon,
    /// A gzipped `profile.proto`.
    Pprof,
    /// Folded stacks, in nanoseconds.
    Folded,
    /// Callgrind's format, in nanoseconds.
    Callgrind,
}

/// What some formats need or offer.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct ExportOptions<'a> {
    /// The program, for gmon.out.
    pub exe: Option<&'a Path>,
    /// Whether folded stacks have frames for inlined functions.
    pub inlines: bool,
}

impl Export {
    /// All of them.
    pub const ALL: &[Export] = &[Export::Gmon, Export::Pprof, Export::Folded, Export::Callgrind];

    /// The name that `--to` takes.
    pub fn name(self) -> &'static str {
        match self {
            Export::Gmon => "gmon",
            Export::Pprof => "pprof",
            Export::Folded => "folded",
            Export::Callgrind => "callgrind",
        }
    }

    /// What reads it.
    pub fn description(self) -> &'static str {
        match self {
            Export::Gmon => "For GNU gprof; needs --exe",
            Export::Pprof => "For pprof and the services that take its files",
            Export::Folded => "For flame graphs and speedscope",
            Export::Callgrind => "For KCachegrind and callgrind_annotate",
        }
    }

    /// Whether a terminal can show it.
    pub fn is_text(self) -> bool {
        matches!(self, Export::Folded | Export::Callgrind)
    }

    /// Writes the time and the calls of `figures`.
    ///
    /// # Errors
    /// If the format cannot hold them, or needs an option.
    pub fn write(self, figures: &Figures, options: &ExportOptions<'_>) -> Result<Exported, ExportError> {
        if figures.timed_runs() == 0 && figures.arcs().next().is_none() {
            return Err(ExportError::Empty("samples and no calls"));
        }
        let lacks_stacks =
            figures.stacks().all(|it| it.parent.is_none()) && figures.arcs().any(|it| it.total_ns > Some(0));
        let notes = Vec::from_iter(lacks_stacks.then(|| NO_STACKS.to_owned()));
        let plain = |bytes| Exported { bytes, notes: notes.clone() };
        match self {
            Export::Gmon => {
                let program = Program::read(options.exe.ok_or(ExportError::NoProgram)?);
                gmon::export(figures, &program.map_err(ExportError::Program)?)
            }
            Export::Pprof => pprof::write(figures, lacks_stacks.then_some(NO_STACKS)).map(plain),
            Export::Folded => folded::write(figures, options.inlines).map(plain),
            Export::Callgrind => Ok(callgrind::write(figures)),
        }
    }
}
