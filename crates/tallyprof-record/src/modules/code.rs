//! Names the addresses of one run, each only once.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use tallyprof_profile::metrics::{CALLS, TOTAL_INSTRUCTIONS};
use tallyprof_profile::{Fact, Frame, FunctionId, Metric, ModuleId, Placeholder, RunBuilder, own_code};
use tallyprof_rewrite::{CALL_HOOKS, Counted, SkipReason, has_memory_hooks, is_memory_hook};
use tallyprof_symbolize::Symbolizer;
use tallyprof_symbols::Binary;

use super::coverage::Coverage;
use super::files::ModuleFile;
use super::generated::GeneratedCode;
use super::space::ModuleAddress;

/// What the code at an address is.
#[derive(Clone)]
pub enum CodeRole {
    /// The physical function, then those inlined into it.
    Program(Box<[Frame]>),
    /// A hook that counts calls, or the stub that leads to it.
    Counter,
    /// Any other hook. What it calls is the program's.
    Hook,
    /// Where the runtime makes the program's own call of `execve`.
    Exec,
    /// The runtime at work of its own, with all that it calls.
    RuntimeWork,
    Unknown,
}

struct Module {
    file: Arc<ModuleFile>,
    /// `None` for the runtime, and for a file that cannot be read.
    symbolizer: Option<Symbolizer>,
    build: String,
    coverage: Coverage,
    was_needed: bool,
}

#[derive(Default)]
pub struct Code {
    /// By [`ModuleFile::index`].
    modules: FxHashMap<usize, Module>,
    roles: FxHashMap<ModuleAddress, CodeRole>,
    /// The index of each patched module, by the first ID of its callees.
    patched: BTreeMap<u64, usize>,
    /// The same, by the place of its first counter.
    with_counters: BTreeMap<u32, usize>,
    /// A program ran uncounted, and it is not known which modules it had.
    pub is_all_partial: bool,
    /// A process that was counted lost some of its calls.
    pub has_lost_calls: bool,
    pub has_lost_blocks: bool,
    pub generated: GeneratedCode,
}

impl Module {
    fn id(&self) -> Option<ModuleId> {
        self.symbolizer.as_ref().map(Symbolizer::module)
    }

    fn enter(&mut self, run: &mut RunBuilder) {
        self.was_needed = false;
        let file = Arc::clone(&self.file);
        let Some(binary) = file.binary().ok().filter(|_| !file.is_runtime) else { return };
        let id = self.symbolizer.insert(Symbolizer::new(&file.path, &self.build, run)).module();
        if file.is_command {
            run.module_is_command(id);
        }
        self.settle_coverage(&binary, run);
    }

    /// The exceptions are named now, while the program runs, and not when the user is waiting.
    fn settle_coverage(&mut self, binary: &Binary, run: &mut RunBuilder) {
        let Some(symbolizer) = &mut self.symbolizer else { return };
        for entry in self.coverage.settle(binary) {
            symbolizer.function(binary, entry, run);
        }
        let plan = self.file.plan.get().filter(|_| self.coverage.counts_patched());
        for &(entry, reason) in plan.iter().flat_map(|plan| &plan.uncounted) {
            let function = symbolizer.function(binary, entry, run);
            run.left_uncounted(function, reason.text());
        }
        plan.iter()
            .flat_map(|plan| &plan.within)
            .for_each(|&(entry, _)| _ = symbolizer.function(binary, entry, run));
    }

    /// If only a part of its runs was counted, a function that was not `called` in those may have been in others.
    fn say_what_is_counted(
        &self,
        id: ModuleId,
        called: Option<&FxHashSet<FunctionId>>,
        run: &mut RunBuilder,
    ) {
        run.measured_in(&CALLS, id, self.coverage.is_mostly_counted && called.is_none());
        for (entry, function) in self.symbolizer.iter().flat_map(Symbolizer::functions) {
            let is_counted =
                called.map_or(self.coverage.is_counted(entry), |called| called.contains(&function));
            run.measured_for(&CALLS, function, is_counted);
        }
    }

    fn role(&mut self, address: u64, run: &mut RunBuilder) -> Option<CodeRole> {
        let file = Arc::clone(&self.file);
        let binary = file.binary().ok()?;
        if file.is_runtime {
            let name = binary.entry_at(address).map(|entry| binary.function(entry).name).unwrap_or_default();
            return Some(match &*name {
                "tallyprof_programs_execve" => CodeRole::Exec,
                name if name.starts_with("tallyprof_own_") => CodeRole::RuntimeWork,
                name if name.starts_with("tallyprof_search") || CALL_HOOKS.contains(&name) => {
                    CodeRole::Counter
                }
                _ => CodeRole::Hook,
            });
        }
        let entry = binary.entry_at(address).unwrap_or(address);
        let is_hook_stub =
            |name: &str| name.strip_suffix("@plt").is_some_and(|name| CALL_HOOKS.contains(&name));
        if self.coverage.has_hooks() && is_hook_stub(&binary.function(entry).name) {
            return Some(CodeRole::Counter);
        }
        if has_memory_hooks(&binary) && is_memory_hook(&binary.function(entry).name) {
            return Some(CodeRole::Hook);
        }
        Some(CodeRole::Program(self.symbolizer.as_mut()?.frames_at(&binary, address, run)))
    }
}

impl Code {
    /// Returns whether the module is new.
    pub fn load(&mut self, file: &Arc<ModuleFile>, run: &mut RunBuilder) -> bool {
        let is_new = !self.modules.contains_key(&file.index);
        self.modules.entry(file.index).or_insert_with(|| {
            let binary = file.binary().ok().filter(|_| !file.is_runtime);
            let (build, coverage) = binary.map(|it| (it.identity(), Coverage::of(&it))).unwrap_or_default();
            let mut module =
                Module { file: Arc::clone(file), symbolizer: None, build, coverage, was_needed: false };
            module.enter(run);
            module
        });
        is_new
    }

    /// Names belong to one run, so each period names what it needs anew.
    pub fn begin_period(&mut self, run: &mut RunBuilder) {
        self.roles.clear();
        (self.is_all_partial, self.has_lost_calls, self.has_lost_blocks) = (false, false, false);
        for module in self.modules.values_mut() {
            // A process that was missed has ended, and spoils no later period.
            module.coverage.is_partial = false;
            module.enter(run);
        }
    }

    /// Notes whether a process runs the module as planned.
    pub fn note_patching(&mut self, file: &ModuleFile, was_applied: bool, run: &mut RunBuilder) {
        let Some(module) = self.modules.get_mut(&file.index) else { return };
        self.patched
            .extend(file.plan.get().and_then(|plan| plan.first_callee()).map(|first| (first, file.index)));
        self.with_counters
            .extend(file.plan.get().and_then(|plan| plan.first_counter()).map(|first| (first, file.index)));
        if module.coverage.note_patching(file.plan.get(), was_applied)
            && let Ok(binary) = file.binary()
        {
            module.settle_coverage(&binary, run);
        }
    }

    pub fn patched_callee(&mut self, id: u64) -> Option<ModuleAddress> {
        let (_, &file) = self.patched.range(..=id).next_back()?;
        let module = self.modules.get_mut(&file)?;
        module.was_needed = true;
        Some(ModuleAddress { file, address: module.file.plan.get()?.entry_of_callee(id)? })
    }

    /// What the counter at a place in an array counts, and in which file. `None` if no process has told of that yet.
    pub fn counted(&mut self, place: u32) -> Option<(usize, Counted)> {
        let (_, &file) = self.with_counters.range(..=place).next_back()?;
        let module = self.modules.get_mut(&file)?;
        module.was_needed = true;
        Some((file, module.file.plan.get()?.counted(place)?.clone()))
    }

    /// Where each piece of one line starts in unbroken code of one function, and its frames.
    pub fn lines(
        &mut self,
        file: usize,
        code: &Range<u64>,
        run: &mut RunBuilder,
    ) -> Option<Vec<(u64, Box<[Frame]>)>> {
        let Module { file, symbolizer: Some(symbolizer), .. } = self.modules.get_mut(&file)? else {
            return None;
        };
        let binary = file.binary().ok()?;
        // A table of linkage stubs is moved as one.
        let mut starts = binary.line_starts(code);
        starts.extend(
            binary
                .is_linkage(code.start)
                .then(|| (code.start + 8..code.end).step_by(8))
                .into_iter()
                .flatten(),
        );
        let line = |start| {
            let function = symbolizer.function_or_section_at(&binary, start, run)?;
            Some((start, symbolizer.frames_in(function, &binary, start, run)))
        };
        [code.start].into_iter().chain(starts).map(line).collect()
    }

    pub fn counts_instructions_at(&self, at: ModuleAddress) -> bool {
        let module = self.modules.get(&at.file).filter(|module| module.coverage.counts_patched());
        module.and_then(|module| module.file.plan.get()?.moved_around(at.address)).is_some()
    }

    /// The files whose blocks were counted, each with whether it also ran where they were not.
    pub fn counting_blocks(&self) -> Vec<(Arc<ModuleFile>, bool)> {
        let counts = |it: &&Module| {
            it.coverage.counts_patched() && it.file.plan.get().is_some_and(|plan| plan.counts_blocks)
        };
        let counting = self.modules.values().filter(|it| counts(it) && !self.has_lost_blocks);
        counting.map(|it| (Arc::clone(&it.file), it.coverage.is_partial || self.is_all_partial)).collect()
    }

    /// If only a part of a file's runs was counted, a function that is not among those that `ran` may have in others.
    pub fn say_which_functions_count(
        &self,
        metric: &Metric,
        file: usize,
        ran: &FxHashSet<FunctionId>,
        is_partial: bool,
        run: &mut RunBuilder,
    ) {
        let Some(Module { file, symbolizer: Some(symbolizer), .. }) = self.modules.get(&file) else { return };
        let (Some(plan), Ok(binary)) = (file.plan.get(), file.binary()) else { return };
        run.measured_in(metric, symbolizer.module(), !is_partial);
        ran.iter().for_each(|&function| run.measured_for(metric, function, true));
        for (entry, function) in symbolizer.functions() {
            // Code that is named by the address of a sample is counted under its section.
            let is_moved = plan.moved_around(entry).is_some() && binary.entry_at(entry).is_some();
            if !is_moved {
                run.measured_for(metric, function, false);
            }
            if plan.within.binary_search_by_key(&entry, |&(named, _)| named).is_ok() {
                run.measured_for(&TOTAL_INSTRUCTIONS, function, is_moved);
            }
        }
    }

    /// Says which code ran as it is in its file, if any did that may touch the user's data. Those of the languages' own
    /// libraries only start programs, choose among implementations, and return from signals and exceptions.
    pub fn ran_unmoved(&self, called: &FxHashSet<FunctionId>) -> Option<String> {
        let of_module = |module: &Module| {
            let (plan, name) = (module.file.plan.get()?, module.file.name());
            if plan.refusal.is_some() || module.coverage.missed_patches() {
                return Some(format!("{name} ran"));
            }
            let reason =
                |entry| plan.uncounted.binary_search_by_key(&entry, |it| it.0).map(|at| plan.uncounted[at].1);
            let binary = module.file.binary().ok()?;
            let is_linked_in = |entry| {
                let name = binary.function(entry).name;
                binary.is_static_program() && name.starts_with('_') && !name.contains("::")
            };
            let matters = |entry| {
                reason(entry).is_ok_and(|it| !matches!(it, SkipReason::Allocator | SkipReason::RunsEarly))
                    && !is_linked_in(entry)
            };
            let symbolizer = module
                .symbolizer
                .as_ref()
                .filter(|_| !own_code::is_runtime_library(&module.file.path.to_string_lossy()))?;
            let ran = symbolizer
                .functions()
                .filter(|(entry, function)| called.contains(function) && matters(*entry));
            Some(format!("{} in {name} ran", binary.function(ran.map(|it| it.0).min()?).name))
        };
        let has_lost = self.has_lost_blocks || self.has_lost_calls;
        has_lost
            .then(|| "a part of the program ran".to_owned())
            .or_else(|| self.modules.values().filter_map(of_module).min())
    }

    /// The same as [`Code::function`], but code that no function holds goes by its section.
    pub fn function_or_section(&mut self, at: ModuleAddress, run: &mut RunBuilder) -> Option<FunctionId> {
        let module = self.modules.get_mut(&at.file)?;
        module.symbolizer.as_mut()?.function_or_section_at(&*module.file.binary().ok()?, at.address, run)
    }

    /// See [`Coverage::saw_hook_in`].
    pub fn saw_hook_at(&mut self, at: ModuleAddress) -> bool {
        self.modules.get_mut(&at.file).is_none_or(|module| {
            let entry = module.file.binary().ok().and_then(|binary| binary.entry_at(at.address));
            module.coverage.saw_hook_in(entry.unwrap_or(at.address))
        })
    }

    /// The files that were named, each with its ID in the present profile.
    pub fn named_files(&self) -> Vec<(ModuleId, Arc<ModuleFile>)> {
        self.modules.values().filter_map(|module| Some((module.id()?, Arc::clone(&module.file)))).collect()
    }

    pub fn modules(&self) -> impl Iterator<Item = (&ModuleFile, &Coverage)> {
        self.modules.values().map(|module| (&*module.file, &module.coverage))
    }

    pub fn file(&self, at: ModuleAddress) -> Option<&ModuleFile> {
        Some(&self.modules.get(&at.file)?.file)
    }

    /// Finds the address of a byte of a file, and notes that the file was needed.
    pub fn locate(&mut self, file: &ModuleFile, offset: u64) -> Option<ModuleAddress> {
        self.modules.get_mut(&file.index)?.was_needed = true;
        Some(ModuleAddress { file: file.index, address: file.binary().ok()?.address_of_offset(offset)? })
    }

    pub fn role(&mut self, at: ModuleAddress, run: &mut RunBuilder) -> &CodeRole {
        self.roles.entry(at).or_insert_with(|| {
            let module = self.modules.get_mut(&at.file);
            module.and_then(|module| module.role(at.address, run)).unwrap_or(CodeRole::Unknown)
        })
    }

    /// The physical function at an address, without reading its lines.
    pub fn function(&mut self, at: ModuleAddress, run: &mut RunBuilder) -> Option<FunctionId> {
        let module = self.modules.get_mut(&at.file)?;
        if module.file.is_runtime {
            return Some(run.placeholder(Placeholder::Overhead));
        }
        Some(module.symbolizer.as_mut()?.function_at(&*module.file.binary().ok()?, at.address, run))
    }

    pub fn ran_without_runtime(&mut self, file: &ModuleFile) {
        if let Some(module) = self.modules.get_mut(&file.index) {
            module.coverage.is_partial = true;
        }
    }

    /// Says which functions were counted, and what could not be read.
    pub fn finish(
        &self,
        called: &FxHashSet<FunctionId>,
        has_runtime: bool,
        is_last: bool,
        run: &mut RunBuilder,
    ) {
        let is_counted =
            |it: &Module| it.coverage.counts_any() && it.coverage.was_reached() && !self.has_lost_calls;
        // Files of one name are one module.
        let ids = |is_wanted: &dyn Fn(&Module) -> bool| {
            FxHashSet::from_iter(self.modules.values().filter(|it| is_wanted(it)).filter_map(Module::id))
        };
        let (counted, missed) = (ids(&is_counted), ids(&|it| !is_counted(it) || it.coverage.is_partial));
        for module in self.modules.values() {
            let (path, coverage) = (module.file.path.display(), &module.coverage);
            let is_missed = module.id().is_some_and(|id| missed.contains(&id));
            let outcome = match module.id().filter(|id| counted.contains(id)) {
                Some(id) => {
                    module.say_what_is_counted(id, (is_missed || self.is_all_partial).then_some(called), run);
                    is_missed.then_some("are only a part")
                }
                // Before the end, the runtime may be just about to report a module.
                None if !is_last && coverage.is_awaited() => None,
                None if !coverage.counts_any() || !has_runtime || self.has_lost_calls => None,
                None => Some("are left out as incomplete"),
            };
            if let Some(outcome) = outcome {
                let cause = "it also ran where the runtime could not enter, or beside a file of the same name that was \
                             not counted; record that process on its own";
                run.fact(Fact::Warning, &format!("the calls of {path} {outcome}: {cause}"));
            }
            let problems = match module.file.binary() {
                _ if !module.was_needed => Vec::new(),
                Ok(binary) => binary.problems(),
                Err(cause) => vec![format!(
                    "cannot read {path} ({cause}), so its code is shown as [unknown]; \
                     keep it in place and readable while recording"
                )],
            };
            problems.iter().for_each(|problem| run.fact(Fact::Warning, problem));
        }
    }
}
