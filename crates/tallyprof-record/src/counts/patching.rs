//! Which modules are rewritten and how, and what came of it. Planning is parallel where the limits allow threads.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use nix::sys::resource::{Resource, getrlimit};
use rayon::ThreadPoolBuilder;
use tallyprof_launch::limits::{memory_is_limited, tasks_are_scarce};
use tallyprof_profile::{Fact, RunBuilder, Statistic};
use tallyprof_rewrite::{CALL_HOOKS, CounterNumbers, Counting, Plan, SkipReason};

use crate::modules::coverage::Coverage;
use crate::modules::files::ModuleFile;
use crate::options::Options;

pub struct PatchSelection {
    pub is_wanted: bool,
    pub counts_blocks: bool,
    pub counts_accesses: bool,
    pub tracks_heap: bool,
    /// It is set too once a process counts accesses.
    pub tracks_allocations: AtomicBool,
    /// The patterns of `--within`.
    pub within: Vec<String>,
    pub numbers: CounterNumbers,
    libraries: Vec<Library>,
}

/// Each thread has an array of counters. It takes only address space, so it is ample unless that is limited.
fn array_bytes(counts_blocks: bool, executable: &Path) -> u32 {
    const FOR_BLOCKS: u64 = 256 << 20;
    const FOR_CALLS: [u64; 2] = [1 << 20, 16 << 20];
    const SMALLEST: u64 = 64 << 10;
    let for_calls = (executable.metadata().map_or(0, |it| it.len()) / 4).clamp(FOR_CALLS[0], FOR_CALLS[1]);
    let (wanted, arrays) = if counts_blocks { (FOR_BLOCKS, 128) } else { (for_calls, 8192) };
    let limits = [Resource::RLIMIT_AS, Resource::RLIMIT_FSIZE]
        .map(|it| getrlimit(it).map_or(u64::MAX, |it| it.0) / arrays);
    1 << limits.into_iter().fold(wanted, u64::min).max(SMALLEST).ilog2()
}

/// What the user named with `--calls-in`.
struct Library {
    name: PathBuf,
    real_path: Option<PathBuf>,
    was_loaded: AtomicBool,
}

impl Library {
    fn is(&self, path: &Path) -> bool {
        let (file, name) =
            (path.file_name().unwrap_or_default().to_string_lossy(), self.name.to_string_lossy());
        let ending =
            [file.strip_prefix(&*name), file.strip_prefix("lib").and_then(|it| it.strip_prefix(&*name))];
        let is_version = |it: &str| it.strip_prefix('-').is_some_and(|it| it.starts_with(char::is_numeric));
        ending.into_iter().flatten().any(|it| it.is_empty() || it.starts_with('.') || is_version(it))
            || self.real_path.as_ref().is_some_and(|real| path.starts_with(real))
    }
}

impl PatchSelection {
    pub fn new(options: &Options, executable: &Path, is_instrumented: bool) -> PatchSelection {
        let library = |name: &PathBuf| Library {
            name: name.clone(),
            real_path: name.to_string_lossy().contains('/').then(|| name.canonicalize().ok()).flatten(),
            was_loaded: AtomicBool::new(false),
        };
        let libraries: Vec<_> = options.calls_in.iter().map(library).collect();
        let (within, counts_blocks) =
            (options.within.clone(), options.instructions || options.accesses || !options.within.is_empty());
        let numbers = CounterNumbers::new(array_bytes(counts_blocks, executable));
        let is_wanted = options.calls || counts_blocks || !libraries.is_empty();
        let (tracks_heap, tracks_allocations) =
            (options.heap, (options.heap || options.accesses || is_instrumented).into());
        PatchSelection {
            is_wanted,
            counts_blocks,
            counts_accesses: options.accesses,
            tracks_heap,
            tracks_allocations,
            within,
            numbers,
            libraries,
        }
    }

    /// A module is planned once, however many processes and runs load it. `loaded_as` is the path before
    /// links were followed.
    pub fn plan_of<'a>(&self, file: &'a ModuleFile, loaded_as: &Path, is_program: bool) -> &'a Plan {
        let counting = match (self.includes(file, loaded_as, is_program), self.counts_blocks) {
            (true, true) => Counting::Instructions { within: &self.within, accesses: self.counts_accesses },
            (true, false) => Counting::Calls,
            (false, _) => Counting::Hooks,
        };
        file.plan.get_or_init(|| {
            let tracks_allocations = self.tracks_allocations.load(Relaxed) && !file.is_runtime;
            if counting != Counting::Hooks
                || tracks_allocations
                || file.binary().is_ok_and(|it| it.imports_any(&CALL_HOOKS) || it.is_static_program())
            {
                prepare_threads();
            }
            Plan::make(file.binary().ok(), counting, tracks_allocations, &self.numbers)
        })
    }

    /// The two side by side, where there are threads for that.
    pub fn plan_ahead(&self, program: &ModuleFile, library: Option<&ModuleFile>) {
        std::thread::scope(|scope| {
            let plan = library
                .filter(|_| *HAS_POOL)
                .map(|library| move || _ = self.plan_of(library, &library.path, false));
            let _ = plan.map(|plan| std::thread::Builder::new().spawn_scoped(scope, plan));
            self.plan_of(program, &program.path, true);
        });
    }

    fn includes(&self, file: &ModuleFile, loaded_as: &Path, is_program: bool) -> bool {
        // The loader runs the patching, and the kernel's code cannot be changed.
        let is_loader = || {
            file.binary()
                .is_ok_and(|binary| binary.defines_any(&["_dl_allocate_tls"]) && !binary.is_static_program())
        };
        if !self.is_wanted || file.is_runtime || file.is_vdso() {
            return false;
        }
        let naming: Vec<_> =
            self.libraries.iter().filter(|it| it.is(&file.path) || it.is(loaded_as)).collect();
        let is_chosen = self.counts_blocks || is_program || !naming.is_empty() || !file.is_the_systems();
        let is_included = is_chosen && !is_loader();
        naming.iter().filter(|_| is_included).for_each(|library| library.was_loaded.store(true, Relaxed));
        is_included
    }

    pub fn never_loaded(&self) -> impl Iterator<Item = &Path> {
        self.libraries.iter().filter(|it| !it.was_loaded.load(Relaxed)).map(|it| &*it.name)
    }
}

static HAS_POOL: LazyLock<bool> = LazyLock::new(|| {
    !tasks_are_scarce() && !memory_is_limited() && ThreadPoolBuilder::new().build_global().is_ok()
});

/// Call it before any parallel iterator, which would panic if it could not start threads.
fn prepare_threads() {
    if !*HAS_POOL && rayon::current_thread_index().is_none() {
        // It starts no thread, and this one stays its only worker.
        std::mem::forget(ThreadPoolBuilder::new().num_threads(1).use_current_thread().build());
    }
}

const STATISTICS: [(SkipReason, Statistic); 6] = [
    (SkipReason::TooShort, Statistic::LeftTooShort),
    (SkipReason::EnteredMidway, Statistic::LeftEnteredMidway),
    (SkipReason::UnusualCode, Statistic::LeftUnusualCode),
    (SkipReason::NotCalled, Statistic::LeftNotCalled),
    (SkipReason::RunsEarly, Statistic::LeftRunsEarly),
    (SkipReason::ColdPart, Statistic::NamelessColdParts),
];

const NOT_APPLIED: &str = "could not be patched in every process: its code was changed in memory, as by a debugger, \
                           or the program changes it itself, or the system forbids that, or no memory was free near it";

const HIDES_ALLOCATOR: &str = "is statically linked and stripped, so its malloc cannot be found, and its heap and the \
                               blocks in it are left out; keep its symbols, or give its debug file with --debug-dir";

/// What there is to say of the modules that were patched, or left alone.
pub fn describe<'a>(
    selection: &PatchSelection,
    modules: impl Iterator<Item = (&'a ModuleFile, &'a Coverage)>,
    run: &mut RunBuilder,
) {
    let option = ["--calls", "--instructions", "--accesses"]
        [usize::from(selection.counts_blocks) + usize::from(selection.counts_accesses)];
    let mut applied: Vec<&Plan> = Vec::new();
    let mut refused = 0;
    for (file, coverage) in modules {
        let Some(plan) = file.plan.get() else { continue };
        plan.hides_allocator
            .then(|| run.fact(Fact::Warning, &format!("{} {HIDES_ALLOCATOR}", file.path.display())));
        if let Some(cause) = plan.refusal.or(coverage.missed_patches().then_some(NOT_APPLIED)) {
            run.fact(Fact::Warning, &format!("{} {cause}, so {option} leaves it alone", file.path.display()));
            refused += 1;
        } else if coverage.was_patched {
            applied.push(plan);
        }
    }
    let sum = |amount: &dyn Fn(&Plan) -> usize| applied.iter().map(|plan| amount(plan) as u64).sum::<u64>();
    run.account(Statistic::ModulesLeftAlone, refused);
    run.account(Statistic::FunctionsPatched, sum(&|plan| plan.patched_entries().count()));
    let left_alone = sum(&|plan| plan.left_alone.iter().filter(|&&it| it != SkipReason::ColdPart).count());
    run.account(Statistic::FunctionsLeftAlone, left_alone);
    run.account(Statistic::TrampolineBytes, sum(&|plan| plan.trampoline_bytes as usize));
    if selection.counts_blocks {
        run.account(Statistic::FunctionsUncounted, sum(&|plan| plan.uncounted.len()));
    }
    for (index, pattern) in selection.within.iter().enumerate() {
        run.fact(Fact::Within, pattern);
        if !applied.iter().flat_map(|plan| &plan.within).any(|&(_, fitted)| fitted == index) {
            let remedy = "give its whole name, with * for any part, and keep it from being inlined";
            run.fact(
                Fact::Warning,
                &format!("--within {pattern} matches no function that can be counted; {remedy}"),
            );
        }
    }
    for (reason, statistic) in STATISTICS {
        run.account(statistic, sum(&|plan| plan.left_alone.iter().filter(|&&it| it == reason).count()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_library_goes_by_any_whole_part_of_its_name() {
        let matches = |name: &str, file: &str| {
            Library { name: name.into(), real_path: None, was_loaded: false.into() }.is(Path::new(file))
        };
        for name in ["z", "libz", "libz.so", "libz.so.1", "libz.so.1.2.13"] {
            assert!(
                matches(name, "/usr/lib/libz.so.1.2.13") && !matches(name, "/usr/lib/libzstd.so.1"),
                "{name}"
            );
        }
        assert!(matches("libm", "/lib/libm-2.28.so") && !matches("libm", "/lib/libm-tools.so"));
    }
}
