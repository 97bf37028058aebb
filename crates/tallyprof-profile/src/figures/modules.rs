//! Joins the builds of each program and library, and names different programs of one file name apart.

use std::collections::{BTreeMap, BTreeSet};

use crate::ids::Rename;
use crate::names::{Module, ModuleKey, Names};
use crate::profile::Profile;

/// The starts of names that any program in a language has.
const COMMON_STARTS: [&str; 7] = ["_", "<", "std::", "core::", "alloc::", "runtime.", "["];

/// One build, or several that are taken for one program or library.
#[derive(Clone, Default)]
struct Builds<'a> {
    modules: Vec<usize>,
    is_program: bool,
    /// The functions that could tell it from another program.
    functions: BTreeSet<&'a str>,
    /// Whether it may share a run with a namesake, and that run's figures could not be added up again.
    must_stay_apart: bool,
}

impl Builds<'_> {
    fn can_join(&self, other: &Builds<'_>) -> bool {
        let are_told = [self, other].iter().all(|it| it.is_program && !it.functions.is_empty());
        let are_unlike = are_told && self.functions.is_disjoint(&other.functions);
        !(are_unlike || self.must_stay_apart && other.must_stay_apart)
    }
}

impl Profile {
    pub(super) fn with_modules_joined(self) -> Profile {
        let keys = self.module_keys();
        if keys.iter().eq(self.names.modules.keys()) {
            return self;
        }
        let mut joined = Profile::default();
        let renaming = joined.names.absorb_as(&self.names, keys.iter(), |function| function);
        joined.absorb(&self, &renaming);
        // Where the ranks of a run differ in their builds, its total is the sum of both.
        if !self.kept_runs.is_empty() && self.names.modules.values().any(|module| module.shares_a_run) {
            for (mut run, apart) in joined.take_runs().into_iter().zip(&self.kept_runs) {
                for (metric, coverage) in &apart.coverage {
                    let coverage = coverage.with_builds_joined(&renaming, [&self.names, &joined.names]);
                    run.coverage.insert(metric.renamed(&renaming), coverage);
                }
                joined.add_run(run);
            }
        }
        joined
    }

    /// For each module, the key under which it is read.
    fn module_keys(&self) -> Vec<ModuleKey> {
        let mut keys: Vec<_> = self.names.modules.keys().cloned().collect();
        let mut by_label = BTreeMap::<String, BTreeMap<&ModuleKey, usize>>::new();
        for (position, (key, module)) in self.names.modules.iter().enumerate() {
            by_label.entry(label(key, module)).or_default().insert(key, position);
        }
        let has_namesakes = by_label.len() < keys.len();
        let mut builds = self.builds(has_namesakes);
        for (label, namesakes) in by_label {
            let programs =
                programs(namesakes.into_values().map(|position| std::mem::take(&mut builds[position])));
            for Builds { modules, .. } in &programs {
                let name =
                    if programs.len() > 1 { keys[modules[0]].with_build(&label) } else { label.clone() };
                let key = ModuleKey {
                    name,
                    builds: modules.iter().flat_map(|&it| keys[it].builds.clone()).collect(),
                };
                modules.iter().for_each(|&module| keys[module].clone_from(&key));
            }
        }
        keys
    }

    fn builds(&self, with_functions: bool) -> Vec<Builds<'_>> {
        let Names { modules, functions, .. } = &self.names;
        let alone = |(position, module): (usize, &Module)| Builds {
            modules: vec![position],
            is_program: module.is_command,
            functions: BTreeSet::new(),
            must_stay_apart: module.shares_a_run && self.kept_runs.is_empty(),
        };
        let mut all: Vec<_> = modules.values().enumerate().map(alone).collect();
        for key in functions.keys().filter(|key| with_functions && key.build.is_empty()) {
            let Some(builds) = key.module.map(|module| &mut all[module.0 as usize]) else { continue };
            if key.name == "main" {
                builds.is_program = true;
            } else if !key.name.ends_with("@plt") && !COMMON_STARTS.iter().any(|it| key.name.starts_with(it))
            {
                // Compilers choose the suffixes of their clones anew in each build.
                builds.functions.extend(key.name.split([' ', '.']).next());
            }
        }
        all
    }
}

/// Two modules that each had only one and the same label never shared a rank, which gives all its own.
fn label(key: &ModuleKey, module: &Module) -> String {
    match module.labels.first() {
        Some(first) if module.labels.len() > 1 => key.with_build(first),
        only => only.unwrap_or(&key.name).clone(),
    }
}

/// Each build joins the first program that it can be.
fn programs<'a>(builds: impl Iterator<Item = Builds<'a>>) -> Vec<Builds<'a>> {
    let mut programs = Vec::<Builds<'a>>::new();
    for mut build in builds {
        let Some(program) = programs.iter_mut().find(|program| program.can_join(&build)) else {
            programs.push(build);
            continue;
        };
        program.modules.append(&mut build.modules);
        program.functions.append(&mut build.functions);
        program.is_program |= build.is_program;
        program.must_stay_apart |= build.must_stay_apart;
    }
    programs
}
