//! From a sample's chain of addresses, or its copy of the stack, to named code.

use linux_perf_data::linux_perf_event_reader::constants::{PERF_CONTEXT_MAX, PERF_CONTEXT_USER};
use linux_perf_data::linux_perf_event_reader::{CpuMode, Regs, SampleRecord};
use tallyprof_profile::{Frame, Placeholder, RunBuilder};
use tallyprof_symbolize::ImportedModule;
use tallyprof_symbols::{Registers, StackCopy, Step};

use super::processes::Space;
use crate::Map;
use crate::format::Context;

/// More than a copy of 64 kB can hold.
const MOST_FRAMES: usize = 10_000;

/// One level of a stack.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum StackEntry {
    /// A file, and an offset in it.
    Code(usize, u64),
    Placeholder(Placeholder),
}

const KERNEL: StackEntry = StackEntry::Placeholder(Placeholder::Kernel);
const TRUNCATED: StackEntry = StackEntry::Placeholder(Placeholder::Truncated);
const UNKNOWN: StackEntry = StackEntry::Placeholder(Placeholder::Unknown);

/// How a stack was found.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum StackSource {
    /// There is none but the sampled place.
    None,
    FramePointers,
    Unwound,
    Truncated,
}

pub(super) struct Stacks<'a> {
    pub run: RunBuilder,
    context: &'a Context<'a>,
    is_x86_64: bool,
    /// By path and build ID. A file is opened when a sample needs it.
    files: Map<(String, String), Option<ImportedModule>>,
    entries: Map<StackEntry, Box<[Frame]>>,
    /// Of the present sample, innermost first.
    levels: Vec<StackEntry>,
}

impl<'a> Stacks<'a> {
    pub fn new(context: &'a Context<'a>, is_x86_64: bool) -> Self {
        let (run, files, entries, levels) = Default::default();
        Stacks { run, context, is_x86_64, files, entries, levels }
    }

    pub fn file(&mut self, path: String, build_id: String) -> usize {
        let entry = self.files.entry((path, build_id));
        let file = entry.index();
        entry.or_default();
        file
    }

    fn module(&mut self, file: usize) -> (&mut ImportedModule, &mut RunBuilder) {
        let ((path, build_id), module) = self.files.get_index_mut(file).expect("the file was named");
        let module = module.get_or_insert_with(|| self.context.binaries.open(path, build_id, &mut self.run));
        (module, &mut self.run)
    }

    /// The sample's entries, outermost first.
    pub fn of(&mut self, sample: &SampleRecord<'_>, space: &Space) -> (Box<[u32]>, StackSource) {
        self.levels.clear();
        let is_in_user_code = sample.cpu_mode == CpuMode::User;
        self.levels.extend((!is_in_user_code).then_some(KERNEL));
        let (entry_at, kernel_levels) = (|address| entry_at(space, address), self.levels.len());
        let source = match (&sample.user_regs, &sample.user_stack, &sample.callchain) {
            (Some(registers), Some((copy, used)), _) => {
                let copy = copy.as_slice();
                let is_whole =
                    self.is_x86_64 && self.unwind(registers, &copy[..copy.len().min(*used as usize)], space);
                if is_whole { StackSource::Unwound } else { StackSource::Truncated }
            }
            (None, Some(_), _) => StackSource::Unwound,
            (_, _, Some(chain)) => {
                let all = (0..chain.len()).filter_map(|index| chain.get(index));
                let user = all.skip_while(|&it| it != PERF_CONTEXT_USER).skip(1);
                let user = user.take_while(|&it| it < PERF_CONTEXT_MAX).enumerate();
                // A return address is past its call, and perhaps on another line or in another function.
                self.levels.extend(user.map(|(depth, it)| entry_at(it.wrapping_sub((depth > 0).into()))));
                StackSource::FramePointers
            }
            _ => StackSource::None,
        };
        if is_in_user_code && self.levels.len() == kernel_levels {
            self.levels.push(sample.ip.map_or(UNKNOWN, entry_at));
        }
        self.levels.extend((source == StackSource::Truncated).then_some(TRUNCATED));
        ((0..self.levels.len()).rev().map(|level| self.name(self.levels[level])).collect(), source)
    }

    /// Returns whether the outermost frame was reached.
    fn unwind(&mut self, registers: &Regs<'_>, copy: &[u8], space: &Space) -> bool {
        let Some(mut registers) = Registers::from_perf(|number| registers.get(number)) else { return false };
        let (stack, mut address) = (StackCopy::new(registers.sp(), copy), registers.pc());
        while self.levels.len() < MOST_FRAMES {
            let entry = entry_at(space, address);
            self.levels.push(entry);
            let StackEntry::Code(file, offset) = entry else { return false };
            let Some(binary) = self.module(file).0.binary().filter(|it| it.is_x86_64()) else { return false };
            let Some(stated) = binary.address_of_offset(offset) else { return false };
            address = match binary.unwind(stated, address.wrapping_sub(stated), &mut registers, &stack) {
                Step::Caller => registers.pc().wrapping_sub(1),
                Step::Interrupted => registers.pc(),
                Step::Outermost => return true,
                Step::Stuck => return false,
            };
        }
        false
    }

    fn name(&mut self, entry: StackEntry) -> u32 {
        if let Some(index) = self.entries.get_index_of(&entry) {
            return index as u32;
        }
        let frames = match entry {
            StackEntry::Code(file, offset) => {
                let (module, run) = self.module(file);
                module.frames(offset, run)
            }
            StackEntry::Placeholder(placeholder) => [self.run.placeholder(placeholder).into()].into(),
        };
        self.entries.insert_full(entry, frames).0 as u32
    }

    pub fn frames(&self, entries: &[u32]) -> Vec<Frame> {
        entries.iter().flat_map(|&entry| &self.entries[entry as usize]).copied().collect()
    }

    /// `command` is the file of the recorded command's executable.
    pub fn finish(mut self, command: Option<usize>) -> RunBuilder {
        for (file, module) in self.files.values().enumerate() {
            let Some(module) = module else { continue };
            module.finish(&mut self.run);
            if Some(file) == command {
                self.run.module_is_command(module.id());
            }
        }
        self.run
    }
}

fn entry_at(space: &Space, address: u64) -> StackEntry {
    space.find(address).map_or(UNKNOWN, |(&file, offset)| StackEntry::Code(file, offset))
}
