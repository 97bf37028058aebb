//! What a caller can ask for.

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::SystemTime;

use tallyprof_profile::{LoadedModule, MachineCode, PhysicalFunction};

use crate::error::Error;

macro_rules! views {
    ($($(#[$default:meta])? $view:ident $name:literal $purpose:literal,)*) => {
        /// A way to look at a profile.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum View { $(#[doc = $purpose] $(#[$default])? $view,)* }

        impl View {
            /// All of them, in the order of the manual.
            pub const ALL: &[View] = &[$(View::$view),*];

            /// The name on the command line and in JSON.
            pub fn name(self) -> &'static str {
                [$($name),*][self as usize]
            }

            /// What it shows, in a few words.
            pub fn purpose(self) -> &'static str {
                [$($purpose),*][self as usize]
            }
        }
    };
}

views! {
    #[default] Summary "summary" "what was run, and the top of each view",
    Functions "functions" "time, calls and other costs of each function",
    Graph "graph" "callers and callees",
    Lines "lines" "source lines; with --function, its annotated source",
    Asm "asm" "the hottest instructions; with --function, its assembly between its source lines",
    Waits "waits" "where threads were blocked, and why",
    Heap "heap" "who allocates, who holds the peak, and who leaks",
    Threads "threads" "how evenly threads share each function",
    Ranks "ranks" "how evenly a job's ranks share each function",
    Tasks "tasks" "the cost of each process and thread, by name",
    Runs "runs" "wall time, CPU time and memory of whole runs",
    Memory "memory" "accesses by address",
    Objects "objects" "accesses by global, allocation site, stack and mapping",
    Sharing "sharing" "cache lines that threads take from each other",
    Phases "phases" "duration, work and balance of each marked phase, or of a GC log's",
    Counters "counters" "the program's own counters, peaks, observations and tags, or a GC log's",
    Recorder "recorder" "the profiler's account of itself",
}

impl View {
    fn has_functions(self) -> bool {
        use View::{Asm, Functions, Graph, Heap, Lines, Ranks, Summary, Threads, Waits};
        matches!(self, Summary | Functions | Graph | Lines | Asm | Waits | Heap | Threads | Ranks)
    }

    pub(crate) fn has_costs(self) -> bool {
        self.has_functions() || self == View::Tasks
    }
}

/// How a report is written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// For people.
    #[default]
    Text,
    /// One object, with a list of rows.
    Json,
    /// A header, then the rows.
    Csv,
    /// What text shows, for a pull request or a wiki.
    Markdown,
    /// One page that holds every view, and needs nothing else.
    Html,
    /// A static flame graph.
    Svg,
}

impl Format {
    /// All of them.
    pub const ALL: &[Format] =
        &[Format::Text, Format::Json, Format::Csv, Format::Markdown, Format::Html, Format::Svg];

    /// The name on the command line.
    pub fn name(self) -> &'static str {
        ["text", "json", "csv", "markdown", "html", "svg"][self as usize]
    }

    pub(crate) fn is_for_programs(self) -> bool {
        matches!(self, Format::Json | Format::Csv)
    }
}

/// What text shows of each bucket of memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// Reads, writes and fetches.
    #[default]
    Detail,
    /// Their total.
    Access,
    /// Their total, with a logarithmic bar.
    Pretty,
    /// Reads and writes by width.
    Width,
}

impl Mode {
    /// All of them.
    pub const ALL: &[Mode] = &[Mode::Detail, Mode::Access, Mode::Pretty, Mode::Width];

    /// The name on the command line.
    pub fn name(self) -> &'static str {
        ["detail", "access", "pretty", "width"][self as usize]
    }
}

/// Reads functions' instructions from their binaries.
pub trait CodeFinder: std::fmt::Debug {
    /// `None` if that build is not at hand.
    fn find(&self, module: &LoadedModule, function: &PhysicalFunction) -> Option<MachineCode>;
}

/// What a report holds.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The view.
    pub view: View,
    /// The format.
    pub format: Format,
    /// What text sorts by and shows shares of, and what a flame graph draws.
    pub metric: Option<String>,
    /// For [`select`](crate::select): keeps one phase, by its row or an end of it that no other has.
    pub phase: Option<String>,
    /// Likewise keeps the processes of one name: the whole, or a part that no other name has.
    pub process: Option<String>,
    /// The same for threads.
    pub thread: Option<String>,
    /// A column's JSON name, or its short form.
    pub sort: Option<String>,
    /// Keeps the rows whose name has this part, in any case.
    pub filter: Option<String>,
    /// Keeps one function: its exact name, or a part that no other name has.
    pub function: Option<String>,
    /// The most rows to show; 0 is all. Without it, text has a default and the other formats have all.
    pub top: Option<usize>,
    /// Gives inlined functions rows of their own.
    pub inlines: bool,
    /// For [`select`](crate::select): gives the cost of all other code to the nearest frame of the user's own.
    pub own: bool,
    /// Finds the machine code that the profile does not keep.
    pub code_finder: Option<Rc<dyn CodeFinder>>,
    /// Adds the phases and counters, if there are any, to the runs view. CSV has no room for them.
    pub with_marks: bool,
    /// Shows one object by offset: its exact name, or a part that no other name has.
    pub object: Option<String>,
    /// Buckets of memory have 2^`group_bits` bytes. Without it, text fits a screen and the rest is finest.
    pub group_bits: Option<u32>,
    /// Keeps these addresses of each region, or offsets of the chosen object.
    pub range: Option<RangeInclusive<u64>>,
    /// What text shows of each bucket.
    pub mode: Mode,
    /// Folders in which to look for sources, before the paths that were recorded.
    pub source_dirs: Vec<PathBuf>,
    /// Keeps the text of sources out of a web page.
    pub no_source: bool,
    /// When the profile was written. A source that changed later is pointed out.
    pub profile_modified: Option<SystemTime>,
    /// The files that suggested commands name. Empty for the default file.
    pub inputs: Vec<PathBuf>,
    /// The options that those files need, each with its value.
    pub input_options: Vec<(&'static str, PathBuf)>,
}

impl Options {
    /// Whether they suit the view and the format.
    pub(crate) fn check(&self) -> Result<(), Error> {
        self.check_format()?;
        if self.function.is_some() && !self.view.has_functions() {
            return Err(Error::NoFunctionsInView { view: self.view.name() });
        }
        let of_costs = [
            ("--metric", &self.metric),
            ("--phase", &self.phase),
            ("--process", &self.process),
            ("--thread", &self.thread),
        ];
        let has_costs = self.view.has_costs();
        if let Some(&(option, _)) = of_costs.iter().find(|(_, value)| value.is_some() && !has_costs) {
            return Err(Error::NoCostsInView { view: self.view.name(), option });
        }
        if self.own && !has_costs {
            return Err(Error::NoCostsInView { view: self.view.name(), option: "--own" });
        }
        let has_objects = matches!(self.view, View::Memory | View::Objects);
        let has_buckets = self.view == View::Memory || (has_objects && self.object.is_some());
        let misplaced = [
            ("--object", self.object.is_some() && !has_objects),
            ("--group-bits", self.group_bits.is_some() && !has_buckets),
            ("--range", self.range.is_some() && !has_buckets),
            ("--mode", self.mode != Mode::default() && !has_buckets),
        ];
        if let Some(&(option, _)) = misplaced.iter().find(|(_, is_misplaced)| *is_misplaced) {
            return Err(Error::NoBucketsInView { view: self.view.name(), option });
        }
        Ok(())
    }

    fn check_format(&self) -> Result<(), Error> {
        let (is_page, is_picture) = (self.format == Format::Html, self.format == Format::Svg);
        let for_tables = [
            ("--sort", self.sort.is_some()),
            ("--group-bits", self.group_bits.is_some()),
            ("--range", self.range.is_some()),
            ("--mode", self.mode != Mode::default()),
        ];
        let for_pages_too = [
            ("--object", self.object.is_some()),
            ("--view", self.view != View::default()),
            ("--filter", self.filter.is_some()),
            ("--top", self.top.is_some()),
        ];
        let unusable = (for_tables.into_iter().filter(|_| is_page || is_picture))
            .chain(for_pages_too.into_iter().filter(|_| is_picture))
            .chain([("--no-source", self.no_source && !is_page)]);
        match { unusable }.find(|&(_, is_given)| is_given) {
            Some((option, _)) => Err(Error::NotForFormat { option, format: self.format.name() }),
            None => Ok(()),
        }
    }
}

/// Where a report is written. The default is a file, in which nothing is cut or coloured.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Screen {
    /// The columns that text has to fit.
    pub width: Option<usize>,
    /// Whether text may be coloured.
    pub colour: bool,
    /// What stands between the fields of CSV, if not a comma.
    pub separator: Option<u8>,
}
