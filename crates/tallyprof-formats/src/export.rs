//! The formats that can be written.

use std::path::Path;

use tallyprof_profile::{Detail, Figures, MetricFigures};

use crate::exported::{ExportError, Exported, NO_STACKS};
use crate::format::Program;
use crate::{callgrind, firefox, folded, gmon, pprof};

/// A kind of file that can be written. All of them hold totals over the runs, without spreads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Export {
    /// gmon.out, for GNU gprof.
    Gmon,
    /// A gzipped `profile.proto`.
    Pprof,
    /// Folded stacks of one metric.
    Folded,
    /// Callgrind's format, with one metric and the calls.
    Callgrind,
    /// The Firefox Profiler's, with the timeline if there is one.
    Firefox,
}

/// What some formats need or offer.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct ExportOptions<'a> {
    /// The program, for gmon.out.
    pub exe: Option<&'a Path>,
    /// Whether folded stacks have frames for inlined functions.
    pub inlines: bool,
    /// For the formats that hold only one, and as the default of pprof. Without it, the profile's main one.
    pub metric: Option<MetricFigures<'a>>,
}

impl Export {
    /// All of them.
    pub const ALL: &[Export] =
        &[Export::Gmon, Export::Pprof, Export::Folded, Export::Callgrind, Export::Firefox];

    /// The name that `--to` takes.
    pub fn name(self) -> &'static str {
        match self {
            Export::Gmon => "gmon",
            Export::Pprof => "pprof",
            Export::Folded => "folded",
            Export::Callgrind => "callgrind",
            Export::Firefox => "firefox",
        }
    }

    /// What reads it.
    pub fn description(self) -> &'static str {
        match self {
            Export::Gmon => "For GNU gprof; needs --exe",
            Export::Pprof => "For pprof and the services that take its files",
            Export::Folded => "For flame graphs and speedscope",
            Export::Callgrind => "For KCachegrind and callgrind_annotate",
            Export::Firefox => "For the Firefox Profiler and Perfetto",
        }
    }

    /// Whether a terminal can show it.
    pub fn is_text(self) -> bool {
        matches!(self, Export::Folded | Export::Callgrind | Export::Firefox)
    }

    /// Writes what the format can hold of `figures`.
    ///
    /// # Errors
    /// If the format cannot hold them, or needs an option.
    pub fn write<'a>(
        self,
        figures: &'a Figures,
        options: &ExportOptions<'a>,
    ) -> Result<Exported, ExportError> {
        let (main, cpu, arcs) =
            (options.metric.unwrap_or(figures.main_metric()), figures.cpu(), figures.arcs());
        let stack_metric = match main.detail {
            Detail::Stacks => main,
            Detail::Lines if self == Export::Callgrind => main,
            _ if options.metric.is_some() && self != Export::Pprof => {
                return Err(ExportError::NoStacks(main.label.clone()));
            }
            _ => cpu,
        };
        let held = match self {
            Export::Pprof => main,
            Export::Gmon => cpu,
            Export::Folded | Export::Callgrind | Export::Firefox => stack_metric,
        };
        if held.runs() == 0 && arcs.is_empty() {
            return Err(ExportError::Empty("samples and no calls"));
        }
        let lacks_stacks = cpu.stacks().iter().all(|it| it.parent.is_none())
            && arcs.iter().any(|&it| cpu.of_arc(it, false) > Some(0));
        let notes = Vec::from_iter(lacks_stacks.then(|| NO_STACKS.to_owned()));
        let plain = |bytes| Exported { bytes, notes: notes.clone() };
        match self {
            Export::Gmon => {
                let program = Program::read(options.exe.ok_or(ExportError::NoProgram)?);
                gmon::export(figures, &program.map_err(ExportError::Program)?)
            }
            Export::Pprof => pprof::write(figures, main, lacks_stacks.then_some(NO_STACKS)).map(plain),
            Export::Folded => folded::write(stack_metric, options.inlines).map(plain),
            Export::Callgrind => Ok(callgrind::write(figures, stack_metric)),
            Export::Firefox => firefox::write(figures, options.metric).map(plain),
        }
    }
}
