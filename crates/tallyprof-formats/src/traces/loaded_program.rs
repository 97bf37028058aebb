//! Gives the addresses of a trace to the functions and globals of the program that `--exe` names.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use tallyprof_profile::{Direction, Placeholder, RunBuilder};
use tallyprof_symbolize::{AccessesSeen, Globals, Symbolizer};

use super::access_cache::Executions;
use crate::format::Program;

/// The program, taken to lie at one address.
pub(super) struct LoadedProgram<'a> {
    program: &'a Program,
    /// The address in the trace, less the one that the file states.
    bias: u64,
    addresses: Range<u64>,
    globals: Globals,
    has_data: bool,
    /// By stated address.
    instructions: FxHashMap<u64, Executions>,
    elsewhere: Executions,
}

/// What is to be added to the program's stated addresses, if it was loaded at `load_address`.
pub(super) fn bias(program: &Program, load_address: u64) -> u64 {
    load_address.wrapping_sub(program.binary.image().addresses.start)
}

impl<'a> LoadedProgram<'a> {
    pub fn candidates(program: &'a Program, given: Option<u64>, usual: &[u64]) -> Vec<LoadedProgram<'a>> {
        let image = program.binary.image();
        let biases = match given {
            Some(address) => vec![bias(program, address)],
            None if image.is_relocatable && !usual.is_empty() => usual.to_vec(),
            None => vec![0],
        };
        let candidate = |bias| LoadedProgram {
            program,
            bias,
            addresses: image.addresses.clone(),
            globals: Globals::of(&program.binary, &program.path),
            has_data: false,
            instructions: FxHashMap::default(),
            elsewhere: Executions::default(),
        };
        biases.into_iter().map(candidate).collect()
    }

    fn stated(&self, address: u64) -> Option<u64> {
        Some(address.wrapping_sub(self.bias)).filter(|address| self.addresses.contains(address))
    }

    pub fn instruction(&mut self, address: u64, executions: Executions) {
        match self.stated(address) {
            Some(address) => self.instructions.entry(address).or_default().add(executions),
            None => self.elsewhere.add(executions),
        }
    }

    pub fn data(&mut self, address: u64, direction: Direction, width: u32, count: u64) {
        if let Some(accesses) = self.stated(address).and_then(|address| self.globals.at(address)) {
            accesses.add(direction, width.into(), count);
            self.has_data = true;
        }
    }

    pub fn was_entered(&self) -> bool {
        self.instructions.contains_key(&self.program.binary.image().entry)
    }

    /// Code lies in sections, and a function is entered at its start. In another program's trace,
    /// both are a matter of chance.
    fn fits(&self) -> bool {
        let entry = |&address| self.program.binary.entry_at(address);
        let entries: FxHashSet<_> = self.instructions.keys().filter_map(entry).collect();
        let missed = entries.iter().filter(|entry| !self.instructions.contains_key(entry)).count();
        let sections = self.program.binary.sections();
        let is_stray = |address: &&u64| !sections.iter().any(|section| section.addresses.contains(address));
        let strays = self.instructions.keys().filter(is_stray).count();
        match self.instructions.is_empty() {
            true => self.elsewhere.fetches == 0 && self.has_data,
            // The trace may have begun inside one.
            false => missed <= 1.max(entries.len() / 4) && strays <= self.instructions.len() / 20,
        }
    }

    fn mismatch_warning(&self) -> Option<String> {
        (!self.fits()).then(|| {
            format!(
                "its addresses do not fit {} at {:#x}, so names may be wrong or missing; give --exe the very \
                 program that was traced, and --load-address if it was loaded elsewhere",
                self.program.name,
                self.addresses.start.wrapping_add(self.bias)
            )
        })
    }

    /// Returns the warnings about the names.
    pub fn finish(
        mut self,
        before_any_fetch: Executions,
        seen: AccessesSeen,
        run: &mut RunBuilder,
    ) -> Vec<String> {
        let (Program { binary, path, .. }, mismatch_warning) = (self.program, self.mismatch_warning());
        let mut symbolizer = Symbolizer::new(path, &binary.identity(), run);
        run.module_is_command(symbolizer.module());
        let mut counts = Vec::new();
        for (&address, &executions) in &self.instructions {
            match symbolizer.function_or_section_at(binary, address, run) {
                Some(function) => counts.push((function, executions)),
                None => self.elsewhere.add(executions),
            }
        }
        // Without any fetch, nothing tells which function made an access.
        if !self.instructions.is_empty() || self.elsewhere.fetches > 0 {
            self.elsewhere.add(before_any_fetch);
            counts.push((run.placeholder(Placeholder::Unknown), self.elsewhere));
            let counts =
                counts.into_iter().map(|(function, it)| (function, [it.fetches, it.data[0], it.data[1]]));
            run.executions(counts);
        }
        self.globals.finish(binary, seen, run);
        mismatch_warning.into_iter().chain(binary.problems()).collect()
    }
}
