//! Names the addresses of one run, each only once.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use tallyprof_profile::metrics::CALLS;
use tallyprof_profile::{Fact, Frame, FunctionId, ModuleId, Placeholder, RunBuilder};
use tallyprof_rewrite::{CALL_HOOKS, has_memory_hooks, is_memory_hook};
use tallyprof_symbolize::Symbolizer;
use tallyprof_symbols::Binary;

use super::coverage::Coverage;
use super::files::ModuleFile;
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
    /// A program ran uncounted, and it is not known which modules it had.
    pub is_all_partial: bool,
    /// A process that was counted lost some of its calls.
    pub has_lost_calls: bool,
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
        (self.is_all_partial, self.has_lost_calls) = (false, false);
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

    /// See [`Coverage::saw_hook_in`].
    pub fn saw_hook_at(&mut self, at: ModuleAddress) -> bool {
        self.modules.get_mut(&at.file).is_none_or(|module| {
            let entry = module.file.binary().ok().and_then(|binary| binary.entry_at(at.address));
            module.coverage.saw_hook_in(entry.unwrap_or(at.address))
        })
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
