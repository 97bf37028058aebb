//! GNU gprof's command line and listings, over gmon.out files and profiles of any other format.

mod analysis;
mod command;
mod data;
mod flat;
mod from_gmon;
mod from_profile;
mod graph;
mod symspec;

use std::fmt;
use std::path::{Path, PathBuf};

use tallyprof_profile::{Figures, Kind};

use self::analysis::Analysis;
use self::command::ListingOptions;
use self::data::ListingData;
use crate::error::{Error, Fault};
use crate::exported::ExportError;
use crate::format::{Format, Options, Program};
use crate::gmon::{self, Gmon, GmonReader, GmonSum};
use crate::registry;
pub use command::{Command, HELP, Request, UsageError};

const USUAL_PROGRAM: &str = "a.out";
const USUAL_FILE: &str = "gmon.out";
const UNCOUNTED: &str = "some calls were not counted, so the lines of their callers give samples in their place; \
    `tallyprof record --calls` counts those within the program";

/// What a request made.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Output {
    /// For standard output.
    pub text: String,
    /// The contents of `gmon.sum`, if that was asked for.
    pub sum: Option<Vec<u8>>,
    /// Sentences for the user.
    pub warnings: Vec<String>,
}

/// Why a request made nothing.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum GprofError {
    /// One of the profiles is at fault.
    #[error(transparent)]
    File(#[from] Error),
    /// The program is.
    #[error("{0}; give the program first, as in `tallyprof gprof ./program gmon.out`")]
    Program(#[from] tallyprof_symbols::Error),
    /// The sum cannot be written.
    #[error(transparent)]
    Sum(#[from] ExportError),
    /// The files lack what an option needs.
    #[error("{0}")]
    Lacking(&'static str),
}

/// A pipe cannot be looked at and then read, so it is taken for a gmon.out.
fn format_of(path: &Path) -> Option<&'static Format> {
    path.is_file().then(|| Format::of_file(path, None).ok().flatten()).flatten()
}

impl Request {
    /// Reads the files, and makes the listings or the sum.
    ///
    /// # Errors
    /// If a file cannot be read, or lacks what is asked for.
    pub fn run(&self) -> Result<Output, GprofError> {
        let (program, files) = self.program_and_files();
        let mut output = Output::default();
        let is_other = |file: &PathBuf| format_of(file).is_some_and(|format| *format != gmon::FORMAT);
        match files.iter().any(is_other) {
            true => self.run_on_profiles(program, &files, &mut output)?,
            false => self.run_on_gmons(program.unwrap_or(Path::new(USUAL_PROGRAM)), &files, &mut output)?,
        }
        Ok(output)
    }

    fn program_and_files(&self) -> (Option<&Path>, Vec<PathBuf>) {
        match self.files.split_first() {
            Some((first, _)) if format_of(first).is_some() => (None, self.files.clone()),
            Some((first, files)) if !files.is_empty() => (Some(first), files.to_vec()),
            first => (first.map(|(first, _)| first.as_path()), vec![USUAL_FILE.into()]),
        }
    }

    fn wants_only_sum(&self) -> bool {
        self.sum && self.listings().iter().all(|listing| listing.is_wanted != Some(true))
    }

    fn listings(&self) -> [&ListingOptions; 3] {
        [&self.flat, &self.graph, &self.counts]
    }

    fn run_on_gmons(&self, program: &Path, files: &[PathBuf], output: &mut Output) -> Result<(), GprofError> {
        let program = Program::read(program)?;
        let reader = GmonReader::new(&program);
        let gmon = sum(&reader, files, &mut output.warnings)?;
        if self.sum {
            if gmon.histograms.iter().any(|it| it.shape.rate != gmon.histograms[0].shape.rate) {
                return Err(GprofError::Lacking(
                    "the files have different sampling rates, which GNU gprof would misread in one file; \
                     join them with `tallyprof merge`",
                ));
            }
            output.sum = Some(gmon::to_bytes(&gmon, &reader.code)?);
        }
        if self.wants_only_sum() {
            return Ok(());
        }
        let data = from_gmon::data(&gmon, &reader, self);
        if !gmon.blocks.is_empty() && !self.by_line {
            output.warnings.push("the counts of basic blocks are left out; -l -C lists them".to_owned());
        }
        output.warnings.extend(reader.lack_of_names().into_iter().chain(program.binary.problems()));
        self.write_listings(data, output)
    }

    fn run_on_profiles(
        &self,
        program: Option<&Path>,
        files: &[PathBuf],
        output: &mut Output,
    ) -> Result<(), GprofError> {
        self.check_for_profiles()?;
        let mut options = Options::default();
        options.search.exe = program.map(Path::to_owned);
        let figures = crate::merge(files, &options)?.into_figures();
        output.warnings.extend_from_slice(figures.warnings());
        if self.sum {
            let sum = gmon::export(&figures, &Program::read(program.unwrap_or(Path::new(USUAL_PROGRAM)))?)?;
            output.warnings.extend(sum.notes);
            output.sum = Some(sum.bytes);
        }
        if self.wants_only_sum() {
            return Ok(());
        }
        let data =
            if self.by_line { from_profile::lines(&figures) } else { from_profile::functions(&figures) };
        if self.chosen(&data)[1] && has_uncounted_calls(&figures) {
            output.warnings.push(UNCOUNTED.to_owned());
        }
        self.write_listings(data, output)
    }

    fn check_for_profiles(&self) -> Result<(), GprofError> {
        let lacking = if self.no_static {
            "-a needs a gmon.out, since a profile does not say which functions are static; leave it out"
        } else if self.raw_names {
            "--no-demangle needs a gmon.out, since a profile keeps only demangled names; leave it out"
        } else if self.counts.is_wanted == Some(true) || self.inline_files {
            "-C and --inline-file-names need a gmon.out, since a profile does not say where functions start; leave them out"
        } else if self.by_line && self.graph.is_wanted == Some(true) {
            "a profile does not count calls by line; leave out -l or -q"
        } else {
            return Ok(());
        };
        Err(GprofError::Lacking(lacking))
    }

    /// Which of [`Request::listings`] to write.
    fn chosen(&self, data: &ListingData) -> [bool; 3] {
        let wishes = self.listings().map(|listing| listing.is_wanted);
        if wishes.contains(&Some(true)) {
            return wishes.map(|wish| wish == Some(true));
        }
        let (has_time, has_calls) = (data.sampling.is_some(), !data.edges.is_empty());
        let has_data = [has_time, has_calls, !has_time && !has_calls && !data.blocks.is_empty()];
        std::array::from_fn(|index| has_data[index] && wishes[index].is_none())
    }

    fn write_listings(&self, data: ListingData, output: &mut Output) -> Result<(), GprofError> {
        let chosen = self.chosen(&data);
        if chosen[1] && data.edges.is_empty() {
            let problem = "the file has no call-graph data; compile with -pg, or leave out -q";
            return Err(GprofError::Lacking(problem));
        }
        if chosen[0] && data.sampling.is_none() {
            output.warnings.push("the file has no samples, so its times stand as 0".to_owned());
        }
        if data.sampling.is_none() && data.edges.is_empty() && data.blocks.is_empty() {
            let problem = "the file has neither samples nor calls; profile the program again";
            return Err(GprofError::Lacking(problem));
        }
        for spec in self.symspecs().filter(|spec| !data.symbols.iter().any(|symbol| spec.matches(symbol))) {
            output.warnings.push(format!("no symbol matches {}; give a name as it is listed", spec.text));
        }
        let analysis = Analysis::new(data, self);
        write_chosen(&mut output.text, &analysis, chosen).expect("a string takes any text");
        Ok(())
    }
}

fn write_chosen(text: &mut String, analysis: &Analysis<'_>, [flat, graph, counts]: [bool; 3]) -> fmt::Result {
    if flat {
        flat::write(text, analysis)?;
    }
    if graph {
        text.push_str(if flat { "\x0c\n" } else { "" });
        graph::write(text, analysis)?;
        graph::write_index(text, analysis)?;
    }
    if counts {
        text.push_str(if flat || graph { "\x0c\n" } else { "" });
        flat::write_counts(text, analysis)?;
    }
    Ok(())
}

fn has_uncounted_calls(figures: &Figures) -> bool {
    figures.arcs().into_iter().any(|arc| {
        figures.calls().of_arc(arc, false).is_none()
            && [arc.caller, arc.callee].iter().all(|it| it.kind() == Kind::Physical)
    })
}

fn sum(reader: &GmonReader<'_>, files: &[PathBuf], warnings: &mut Vec<String>) -> Result<Gmon, Error> {
    let (mut sum, mut unit) = (GmonSum::default(), None);
    for path in files {
        let read = registry::open(path).and_then(|mut input| reader.read(&mut input));
        let (gmon, mut file_warnings) = read.map_err(|fault| fault.in_file(path))?;
        for name in gmon.histograms.iter().map(|histogram| histogram.shape.unit_name()) {
            let first = unit.get_or_insert_with(|| name.clone());
            if *first != name {
                let problem = format!("a histogram counts {name:?}, and an earlier one {first:?}");
                return Err(Fault::whole(problem, "show them apart").in_file(path));
            }
        }
        file_warnings.retain(|warning| !warnings.contains(warning));
        warnings.extend(file_warnings);
        sum.add(&gmon);
    }
    Ok(sum.finish())
}
