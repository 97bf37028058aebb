//! Which modules `--calls` patches, and what came of it. Planning is parallel where the limits allow threads.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rayon::ThreadPoolBuilder;
use tallyprof_launch::limits::{memory_is_limited, tasks_are_scarce};
use tallyprof_profile::{Fact, RunBuilder, Statistic};
use tallyprof_rewrite::{Plan, SkipReason};

use crate::modules::coverage::Coverage;
use crate::modules::files::ModuleFile;
use crate::options::Options;

pub struct PatchSelection {
    pub is_wanted: bool,
    libraries: Vec<Library>,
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
    pub fn new(options: &Options) -> PatchSelection {
        let library = |name: &PathBuf| Library {
            name: name.clone(),
            real_path: name.to_string_lossy().contains('/').then(|| name.canonicalize().ok()).flatten(),
            was_loaded: AtomicBool::new(false),
        };
        let libraries: Vec<_> = options.calls_in.iter().map(library).collect();
        PatchSelection { is_wanted: options.calls || !libraries.is_empty(), libraries }
    }

    /// A module is planned once, however many processes and runs load it. `loaded_as` is the path before
    /// links were followed.
    pub fn plan_of<'a>(&self, file: &'a ModuleFile, loaded_as: &Path, is_program: bool) -> &'a Plan {
        let at_entries = self.includes(file, loaded_as, is_program);
        file.plan.get_or_init(|| {
            if at_entries {
                prepare_threads();
            }
            Plan::make(file.binary().ok(), at_entries)
        })
    }

    fn includes(&self, file: &ModuleFile, loaded_as: &Path, is_program: bool) -> bool {
        // The loader runs the patching, and the kernel's code cannot be changed.
        let is_loader = || file.binary().is_ok_and(|binary| binary.defines_any(&["_dl_allocate_tls"]));
        if !self.is_wanted || file.is_runtime || file.is_vdso() {
            return false;
        }
        let naming: Vec<_> =
            self.libraries.iter().filter(|it| it.is(&file.path) || it.is(loaded_as)).collect();
        let is_included = (is_program || !naming.is_empty() || !file.is_the_systems()) && !is_loader();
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
                           or the system forbids changing it, or no memory was free near it";

/// What `--calls` has to say of the modules that it patched, or left alone.
pub fn describe<'a>(modules: impl Iterator<Item = (&'a ModuleFile, &'a Coverage)>, run: &mut RunBuilder) {
    let mut applied: Vec<&Plan> = Vec::new();
    let mut refused = 0;
    for (file, coverage) in modules {
        let Some(plan) = file.plan.get() else { continue };
        if let Some(cause) = plan.refusal.or(coverage.missed_patches().then_some(NOT_APPLIED)) {
            run.fact(Fact::Warning, &format!("{} {cause}, so --calls leaves it alone", file.path.display()));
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
