//! What things are called. Everything else in a profile refers to these tables by position.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::Hash;
use std::sync::Arc;

use tallyprof_stats::Merge;

use crate::amounts::PARTS;
use crate::definition::{Definition, Kind, Placeholder};
use crate::ids::{FileId, FunctionId, Map, MetricId, ModuleId, Rename, Renaming, SiteId, StackId, TaskId};
use crate::machine_code::MachineCode;
use crate::metric::Metric;
use crate::own_code;
use crate::site::Site;

/// Whether two builds are of one program depends on all the others in the profile. So merging keeps them
/// apart, which keeps it associative, and they are joined only for reading.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ModuleKey {
    pub name: String,
    pub builds: BTreeSet<String>,
}

impl ModuleKey {
    /// For a module that nothing but its build tells from another.
    pub fn with_build(&self, label: &str) -> String {
        format!("{label} [{:.8}]", self.builds.first().map_or("", String::as_str))
    }
}

/// What a module's code was named from. The poorest comes first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Symbols {
    /// It was stripped, and had only the symbols that it exports.
    Exported,
    /// A whole symbol table.
    All,
    /// Debug information, or whatever another tool had.
    #[default]
    WithLines,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Module {
    pub is_command: bool,
    /// Where it was loaded from, or empty. Of several paths, the last by name.
    pub path: String,
    /// Short of lines, stacks keep their addresses in it, so that it can be named later.
    pub symbols: Symbols,
    /// What told it from other files of its name in one rank, such as `left/prog`.
    pub labels: BTreeSet<String>,
    /// Whether some run has another build of its name too, perhaps in another rank.
    pub shares_a_run: bool,
}

impl Merge for Module {
    fn merge(&mut self, other: &Self) {
        self.is_command |= other.is_command;
        if other.path > self.path {
            self.path.clone_from(&other.path);
        }
        self.symbols = self.symbols.min(other.symbols);
        self.labels.merge(&other.labels);
        self.shares_a_run |= other.shares_a_run;
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct FunctionKey {
    pub module: Option<ModuleId>,
    pub kind: Kind,
    pub file: String,
    pub name: String,
    pub build: String,
}

/// What is known of a function's source, beside its key.
#[derive(Clone, Debug, Default)]
pub(crate) struct Source {
    /// The full paths under which it was seen.
    pub paths: BTreeSet<FileId>,
    /// Its file keys in builds without debug information. Empty unless such information named it.
    pub symbol_keys: BTreeSet<String>,
    /// Why runs that counted instructions left it alone.
    pub why_uncounted: BTreeSet<String>,
    pub is_own: bool,
    /// Where it starts in its module's file. Of namesakes, and of the variants of a constructor, it is the first.
    pub entry: Option<u64>,
    /// Only if it cost much in some run.
    pub code: Option<Arc<MachineCode>>,
    /// Over runs, ranks and threads: the parts of its costs that are right only in their sums.
    pub has_only_sums: [[bool; PARTS]; 3],
}

impl Source {
    fn add_entry(&mut self, entry: Option<u64>) {
        self.entry = self.entry.into_iter().chain(entry).min();
    }

    fn absorb(&mut self, other: &Source, renaming: &Renaming) {
        self.paths.extend(other.paths.iter().map(|path| path.renamed(renaming)));
        self.symbol_keys.merge(&other.symbol_keys);
        self.why_uncounted.merge(&other.why_uncounted);
        self.is_own |= other.is_own;
        self.add_entry(other.entry);
        if other.code > self.code {
            self.code.clone_from(&other.code);
        }
        let flags = self.has_only_sums.as_flattened_mut().iter_mut();
        flags.zip(other.has_only_sums.as_flattened()).for_each(|(ours, theirs)| *ours |= theirs);
    }
}

/// A node of the call tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct StackKey {
    /// An earlier node.
    pub parent: Option<StackId>,
    pub function: FunctionId,
    /// 0 unless the code there may get other names.
    pub address: u64,
}

impl StackKey {
    pub fn new(parent: Option<StackId>, function: FunctionId) -> StackKey {
        StackKey { parent, function, address: 0 }
    }
}

impl Rename for StackKey {
    fn renamed(self, renaming: &Renaming) -> StackKey {
        StackKey { parent: self.parent.renamed(renaming), function: self.function.renamed(renaming), ..self }
    }
}

/// The threads of one name in the processes of one name. Both are empty where the input does not tell.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Task {
    /// As `ps` shows it when the process has started its program.
    pub process: String,
    /// With `#` for each number, unless it is the process's name.
    pub thread: String,
}

impl Task {
    /// The task of a thread. Threads that differ only in a number share one.
    pub fn new(process: &str, thread: &str) -> Task {
        let mut letters: Vec<_> = thread.chars().collect();
        if thread != process {
            letters.dedup_by(|next, last| next.is_ascii_digit() && last.is_ascii_digit());
            letters.iter_mut().filter(|letter| letter.is_ascii_digit()).for_each(|digit| *digit = '#');
        }
        Task { process: process.to_owned(), thread: letters.into_iter().collect() }
    }

    /// Whether the input told its names.
    pub fn is_named(&self) -> bool {
        *self != Task::default()
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Names {
    pub modules: Map<ModuleKey, Module>,
    pub files: Map<String, ()>,
    pub functions: Map<FunctionKey, Source>,
    pub stacks: Map<StackKey, ()>,
    pub tasks: Map<Task, ()>,
    pub phases: Map<String, ()>,
    pub metrics: Map<String, Metric>,
    pub sites: Map<Site, ()>,
    pub run_metrics: BTreeMap<String, Metric>,
}

/// Returns the position of `key` in `table`, adding it if it is new, and its value.
pub(crate) fn intern<'t, K, Q, V>(table: &'t mut Map<K, V>, key: &Q) -> (u32, &'t mut V)
where
    Q: ToOwned<Owned = K> + indexmap::Equivalent<K> + Hash + ?Sized,
    K: Hash + Eq,
    V: Default,
{
    let index = table.get_index_of(key).unwrap_or_else(|| table.insert_full(key.to_owned(), V::default()).0);
    (index as u32, &mut table[index])
}

fn key_at<K, V>(table: &Map<K, V>, position: u32) -> &K {
    table.get_index(position as usize).expect("the ID belongs to another profile").0
}

impl Names {
    pub fn module(&mut self, path: &str, build: &str) -> ModuleId {
        let key = ModuleKey {
            name: path.rsplit('/').next().unwrap_or(path).to_owned(),
            builds: [build.to_owned()].into(),
        };
        let (position, module) = intern(&mut self.modules, &key);
        if path.starts_with('/') && *path > *module.path {
            path.clone_into(&mut module.path);
        }
        ModuleId(position)
    }

    pub fn file(&mut self, path: &str) -> FileId {
        FileId(intern(&mut self.files, path).0)
    }

    pub fn stack(&mut self, key: StackKey) -> StackId {
        StackId(self.stacks.insert_full(key, ()).0 as u32)
    }

    pub fn task(&mut self, task: &Task) -> TaskId {
        TaskId(intern(&mut self.tasks, task).0)
    }

    pub fn metric_id(&self, metric: &Metric) -> Option<MetricId> {
        self.metrics.get_index_of(&metric.name).map(|position| MetricId(position as u32))
    }

    /// The first declaration of a name holds.
    pub fn declare(&mut self, metric: &Metric) -> MetricId {
        let known = self.metric_id(metric);
        known.unwrap_or_else(|| {
            MetricId(self.metrics.insert_full(metric.name.clone(), metric.clone()).0 as u32)
        })
    }

    pub fn define(&mut self, definition: &Definition<'_>) -> FunctionId {
        let key = FunctionKey {
            module: Some(definition.module),
            kind: definition.kind,
            file: definition.file_key.to_owned(),
            name: definition.name.to_owned(),
            build: definition.build.to_owned(),
        };
        let path = definition.path.map(|path| self.file(path));
        let is_own = !definition.is_linked_in && self.would_be_own(&key, definition.path);
        let (position, source) = intern(&mut self.functions, &key);
        source.is_own |= is_own;
        source.add_entry(definition.entry);
        source.paths.extend(path);
        source.symbol_keys.extend(definition.symbol_key.map(str::to_owned));
        FunctionId(position)
    }

    /// The profiler's own time counts as own code, so that it never passes for the user's.
    pub fn would_be_own(&self, key: &FunctionKey, source: Option<&str>) -> bool {
        let Some((ModuleKey { name, .. }, module)) =
            key.module.and_then(|it| self.modules.get_index(it.0 as usize))
        else {
            return key.name == Placeholder::Overhead.name();
        };
        !own_code::is_installed(if module.path.is_empty() { name } else { &module.path })
            && own_code::is_own(&key.name, source)
            && !(name == own_code::JIT_MODULE && own_code::is_made_for_the_runtime(&key.name, source))
    }

    pub fn placeholder(&mut self, placeholder: Placeholder) -> FunctionId {
        let (name, file, build) = (placeholder.name().to_owned(), String::new(), String::new());
        let key = FunctionKey { module: None, kind: Kind::Placeholder, file, name, build };
        let is_own = self.would_be_own(&key, None);
        let (position, source) = intern(&mut self.functions, &key);
        source.is_own = is_own;
        FunctionId(position)
    }

    pub fn source(&self, function: FunctionId) -> &Source {
        &self.functions[function.0 as usize]
    }

    /// Whether a function's addresses may get other names: it is a placeholder, or its module had no lines.
    pub fn may_be_renamed(&self, function: FunctionId) -> bool {
        self.key(function)
            .module
            .is_none_or(|module| self.modules[module.0 as usize].symbols < Symbols::WithLines)
    }

    pub fn key(&self, function: FunctionId) -> &FunctionKey {
        key_at(&self.functions, function.0)
    }

    pub fn module_name(&self, module: ModuleId) -> &str {
        &key_at(&self.modules, module.0).name
    }

    pub fn path(&self, file: FileId) -> &str {
        key_at(&self.files, file.0).as_str()
    }

    pub fn node(&self, stack: StackId) -> StackKey {
        *key_at(&self.stacks, stack.0)
    }

    pub fn site(&self, site: SiteId) -> &Site {
        key_at(&self.sites, site.0)
    }

    pub fn task_names(&self, task: TaskId) -> &Task {
        key_at(&self.tasks, task.0)
    }

    /// Whether a stack has more than one physical function.
    pub fn has_callers(&self, stack: StackId) -> bool {
        self.nodes_from(stack)
            .any(|node| node.parent.is_some() && self.key(node.function).kind != Kind::Inlined)
    }

    /// Innermost first.
    pub fn nodes_from(&self, stack: StackId) -> impl Iterator<Item = StackKey> {
        std::iter::successors(Some(self.node(stack)), |node| Some(self.node(node.parent?)))
    }

    /// The module whose being measured decides, by default, whether this function was.
    pub fn deciding_module(&self, function: FunctionId) -> Option<ModuleId> {
        let key = self.key(function);
        key.module.filter(|_| key.kind == Kind::Physical)
    }

    /// A metric that the two declare in ways that do not add up.
    pub fn disagreement<'a>(&self, other: &'a Names) -> Option<&'a str> {
        let of_functions = other.metrics.values().map(|theirs| (theirs, self.metrics.get(&theirs.name)));
        let of_runs = other.run_metrics.values().map(|theirs| (theirs, self.run_metrics.get(&theirs.name)));
        let mut all = of_functions.chain(of_runs);
        Some(&all.find(|(theirs, ours)| ours.is_some_and(|ours| !ours.agrees_with(theirs)))?.0.name)
    }

    /// Adds the names of `other`, and returns where each went.
    pub fn absorb(&mut self, other: &Names) -> Renaming {
        self.absorb_as(other, other.modules.keys(), |function| function)
    }

    /// The same, with other keys for its modules, and each function taken for the one that `same` gives.
    pub fn absorb_as<'k>(
        &mut self,
        other: &Names,
        modules: impl Iterator<Item = &'k ModuleKey>,
        same: impl Fn(FunctionId) -> FunctionId,
    ) -> Renaming {
        let mut renaming = Renaming::default();
        for (key, module) in modules.zip(other.modules.values()) {
            let (position, ours) = intern(&mut self.modules, key);
            ours.merge(module);
            renaming.modules.push(position);
        }
        renaming.files = other.files.keys().map(|path| self.file(path).0).collect();
        renaming.tasks = other.tasks.keys().map(|task| self.task(task).0).collect();
        renaming.phases = other.phases.keys().map(|phase| intern(&mut self.phases, phase).0).collect();
        for metric in other.metrics.values() {
            let MetricId(position) = self.declare(metric);
            self.metrics[position as usize].merge(metric);
            renaming.metrics.push(position);
        }
        for (name, metric) in &other.run_metrics {
            match self.run_metrics.get_mut(name) {
                Some(ours) => ours.merge(metric),
                None => drop(self.run_metrics.insert(name.clone(), metric.clone())),
            }
        }
        for FunctionId(function) in (0..other.functions.len() as u32).map(FunctionId).map(same) {
            let (key, source) = (other.key(FunctionId(function)), &other.functions[function as usize]);
            let (position, ours) = match key.module.renamed(&renaming) {
                module if module == key.module => intern(&mut self.functions, key),
                module => intern(&mut self.functions, &FunctionKey { module, ..key.clone() }),
            };
            ours.absorb(source, &renaming);
            renaming.functions.push(position);
        }
        for node in other.stacks.keys() {
            renaming.stacks.push(self.stack(node.renamed(&renaming)).0);
        }
        renaming.sites =
            other.sites.keys().map(|it| intern(&mut self.sites, &it.renamed(&renaming)).0).collect();
        renaming
    }

    /// The same names in an order that depends only on them, and where each went.
    pub fn sorted(&self) -> (Names, Renaming) {
        let mut to = Renaming::default();
        let mut names = Names {
            modules: sorted(self.modules.clone(), &mut to.modules),
            files: sorted(self.files.clone(), &mut to.files),
            tasks: sorted(self.tasks.clone(), &mut to.tasks),
            phases: sorted(self.phases.clone(), &mut to.phases),
            metrics: sorted(self.metrics.clone(), &mut to.metrics),
            run_metrics: self.run_metrics.clone(),
            ..Names::default()
        };
        let functions = self.functions.iter().map(|(key, source)| {
            let paths = source.paths.iter().map(|path| path.renamed(&to)).collect();
            let source = Source { paths, ..source.clone() };
            (FunctionKey { module: key.module.renamed(&to), ..key.clone() }, source)
        });
        names.functions = sorted(functions.collect::<Vec<_>>(), &mut to.functions);
        names.sites =
            sorted(Vec::from_iter(self.sites.keys().map(|it| (it.renamed(&to), ()))), &mut to.sites);
        names.add_depth_first(&self.stacks, &mut to);
        (names, to)
    }

    /// Siblings go by function.
    fn add_depth_first(&mut self, stacks: &Map<StackKey, ()>, to: &mut Renaming) {
        let keys = stacks.keys().map(|key| StackKey { function: key.function.renamed(to), ..*key });
        let mut by_parent: Vec<(StackKey, u32)> = keys.zip(0..).collect();
        by_parent.sort_unstable();
        let children = |parent: Option<StackId>| {
            let start = by_parent.partition_point(|(key, _)| key.parent < parent);
            let count = by_parent[start..].iter().take_while(|(key, _)| key.parent == parent).count();
            by_parent[start..start + count].iter().rev()
        };
        to.stacks = vec![0; stacks.len()];
        self.stacks.reserve(stacks.len());
        let mut pending: Vec<_> = children(None).collect();
        while let Some(&(key, old)) = pending.pop() {
            to.stacks[old as usize] = self.stack(StackKey { parent: key.parent.renamed(to), ..key }).0;
            pending.extend(children(Some(StackId(old))));
        }
    }
}

fn sorted<K: Ord + Hash, V>(table: impl IntoIterator<Item = (K, V)>, positions: &mut Vec<u32>) -> Map<K, V> {
    let mut entries: Vec<_> = table.into_iter().zip(0..).collect();
    entries.sort_unstable_by(|((one, _), _), ((other, _), _)| one.cmp(other));
    *positions = vec![0; entries.len()];
    entries.iter().zip(0..).for_each(|(&(_, old), new): (&(_, usize), _)| positions[old] = new);
    entries.into_iter().map(|(entry, _)| entry).collect()
}
