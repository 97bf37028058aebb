//! What `--calls` has to say of the modules that it patched, or left alone.

use tallyprof_profile::{Fact, RunBuilder, Statistic};
use tallyprof_rewrite::{Plan, SkipReason};

use crate::modules::coverage::Coverage;
use crate::modules::files::ModuleFile;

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
    run.account(
        Statistic::FunctionsLeftAlone,
        sum(&|plan| plan.left_alone.iter().filter(|&&it| it != SkipReason::ColdPart).count()),
    );
    run.account(Statistic::TrampolineBytes, sum(&|plan| plan.trampoline_bytes as usize));
    for (reason, statistic) in STATISTICS {
        run.account(statistic, sum(&|plan| plan.left_alone.iter().filter(|&&it| it == reason).count()));
    }
}
