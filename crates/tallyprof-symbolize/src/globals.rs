//! Gives accesses to the globals of one module, whatever counted them.
//!
//! Data without a symbol, such as a string literal, goes to an object that is named after its section,
//! like `[.rodata]`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use tallyprof_profile::{Accesses, ObjectKind, ObjectName, ObjectUse, RunBuilder};
use tallyprof_symbols::{Binary, Variable};

use crate::names::object_name;

/// The globals of one module, and their accesses so far.
#[derive(Clone, Debug)]
pub struct Globals {
    path: PathBuf,
    /// The variables, and after them the sections. Each of the two lists is sorted.
    all: Vec<Variable>,
    variables: usize,
    used: BTreeMap<usize, ObjectUse>,
}

/// How much of what happened to a module's data was seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AccessesSeen {
    /// Every access, with its width.
    Everything,
    /// The same, in a library of the system's. Reading all its DWARF for the names of fields is not worth the time.
    EverythingInLibrary,
    /// Every access but those of some functions.
    Most,
    /// Every access, but not its width.
    NoWidths,
    /// The module's own hooks, which compilers leave out for constants.
    OwnHooks,
    /// Its own hooks, in a program where some accesses have none.
    SomeHooks,
    /// The hooks of other modules only. Reading all its DWARF for that is not worth the time.
    OthersHooks,
}

impl Globals {
    /// Reads the symbols of `binary`, which was loaded from `path`.
    pub fn of(binary: &Binary, path: &Path) -> Globals {
        let mut all = binary.variables();
        let variables = all.len();
        number_namesakes(&mut all);
        let mut sections = binary.sections();
        sections.iter_mut().for_each(|section| section.name = format!("[{}]", section.name));
        all.extend(sections);
        Globals { path: path.to_owned(), all, variables, used: BTreeMap::new() }
    }

    /// Stands for the object that holds `address`.
    pub fn index(&self, address: u64) -> Option<usize> {
        let search = |list: &[Variable]| {
            let last_started = list.partition_point(|it| it.addresses.start <= address).checked_sub(1)?;
            list[last_started].addresses.contains(&address).then_some(last_started)
        };
        let (variables, sections) = self.all.split_at(self.variables);
        search(variables).or_else(|| Some(self.variables + search(sections)?))
    }

    fn name(&self, variable: &Variable) -> ObjectName {
        object_name(ObjectKind::Global, variable.name.clone(), &self.path, variable.file.as_deref())
    }

    /// The counts at `address`, to be added to. `None` outside the module's sections.
    pub fn at(&mut self, address: u64) -> Option<&mut Accesses> {
        let index = self.index(address)?;
        Some(self.used.entry(index).or_default().heat.at(address - self.all[index].addresses.start))
    }

    /// The use of the object with this [`Globals::index`], if it was touched.
    pub fn use_of(&mut self, index: usize) -> Option<&mut ObjectUse> {
        self.used.get_mut(&index)
    }

    /// The variables that were touched.
    pub fn touched(&mut self) -> impl Iterator<Item = (&Variable, &mut ObjectUse)> {
        self.used.range_mut(..self.variables).map(|(&index, used)| (&self.all[index], used))
    }

    /// For how many bytes from `address` on [`Globals::at`] surely gives the same counts. At least 1.
    pub fn reach(&self, address: u64) -> u64 {
        let Some(index) = self.index(address) else { return 1 };
        let (addresses, bits) =
            (&self.all[index].addresses, self.used.get(&index).map_or(0, |it| it.heat.bits()));
        let variables = &self.all[..self.variables];
        let next = variables.get(variables.partition_point(|it| it.addresses.start <= address));
        let end = next.map_or(addresses.end, |next| next.addresses.start.min(addresses.end));
        (end - address).min((1 << bits) - (address - addresses.start) % (1 << bits))
    }

    /// The object that holds `address`, and the offset in it.
    pub fn locate(&self, address: u64) -> Option<(ObjectName, u64)> {
        let variable = &self.all[self.index(address)?];
        Some((self.name(variable), address - variable.addresses.start))
    }

    /// Whether `address` lies where the program cannot write, and for how many bytes from there that holds.
    pub fn constancy(&self, address: u64) -> (bool, u64) {
        let section = self.all[self.variables..].iter().find(|section| section.addresses.contains(&address));
        section.map_or((false, 1), |section| (section.is_constant, section.addresses.end - address))
    }

    /// Adds the globals that were touched to `run`. Those whose accesses could not be seen are added
    /// too, since their absence would pass for none.
    pub fn finish(mut self, binary: &Binary, seen: AccessesSeen, run: &mut RunBuilder) {
        if matches!(seen, AccessesSeen::OwnHooks | AccessesSeen::SomeHooks) {
            let is_unseen = |it: &Variable| is_own(it) && (it.is_constant || seen == AccessesSeen::SomeHooks);
            for (index, _) in self.all[..self.variables].iter().enumerate().filter(|(_, it)| is_unseen(it)) {
                self.used.entry(index).or_default();
            }
        }
        for (index, mut used) in std::mem::take(&mut self.used) {
            let variable = &self.all[index];
            let Variable { addresses, is_constant, .. } = variable;
            used.bytes.record(addresses.end - addresses.start);
            let lacks_any =
                matches!(seen, AccessesSeen::Most | AccessesSeen::SomeHooks | AccessesSeen::OthersHooks);
            used.lacks_reads = lacks_any || (*is_constant && seen == AccessesSeen::OwnHooks);
            used.lacks_writes = lacks_any && !is_constant;
            used.lacks_widths = seen == AccessesSeen::NoWidths;
            if !matches!(seen, AccessesSeen::OthersHooks | AccessesSeen::EverythingInLibrary)
                && index < self.variables
            {
                let field = |offset: u64| Some((offset, binary.field_at(addresses.start + offset)?));
                used.fields = used.heat.grouped(0).into_keys().filter_map(field).collect();
            }
            run.object(self.name(variable), &used);
        }
    }
}

/// The symbol table has only the base name of a file, so statics of two files may share all their name.
fn number_namesakes(variables: &mut [Variable]) {
    let mut counts = BTreeMap::<_, u32>::new();
    for variable in variables {
        let number = counts.entry((variable.name.clone(), variable.file.clone())).or_default();
        *number += 1;
        if *number > 1 {
            variable.name += &format!(" #{number}");
        }
    }
}

/// Leaves out what compilers and the C library's start-up code add.
fn is_own(variable: &Variable) -> bool {
    const ADDED: [&str; 9] =
        ["_", ".", "{", "anon.", "typeinfo ", "vtable ", "VTT ", "construction vtable ", "CSWTCH."];
    !ADDED.iter().any(|start| variable.name.starts_with(start))
}
