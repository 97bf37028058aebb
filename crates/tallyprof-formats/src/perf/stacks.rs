//! From a sample's chain of addresses, or its copy of the stack, to named code.

use linux_perf_data::linux_perf_event_reader::{CpuMode, Regs, SampleRecord};
use tallyprof_profile::{Frame, FunctionId, Placeholder, RunBuilder};
use tallyprof_symbolize::ImportedModule;
use tallyprof_symbols::{Cpu, Registers, StackCopy, Step};

use super::chain::Chain;
use super::generated::GeneratedCode;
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
    Jit(FunctionId),
    /// An address. Where that has no name, the stack goes without.
    Kernel(u64),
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

/// What the names of a sample's addresses depend on.
#[derive(Clone, Copy)]
pub(super) struct Moment<'s> {
    pub process: i32,
    pub time_ns: Option<u64>,
    pub space: &'s Space,
}

pub(super) struct Stacks<'a> {
    pub run: RunBuilder,
    pub generated: GeneratedCode,
    context: &'a Context<'a>,
    /// `None` if its stacks cannot be unwound.
    cpu: Option<Cpu>,
    /// By path and build ID. A file is opened when a sample needs it.
    files: Map<(String, String), Option<ImportedModule>>,
    entries: Map<StackEntry, Box<[Frame]>>,
    /// Of the present sample, innermost first.
    levels: Vec<StackEntry>,
}

impl<'a> Stacks<'a> {
    pub fn new(context: &'a Context<'a>, cpu: Option<Cpu>) -> Self {
        let (run, generated, files, entries, levels) = Default::default();
        Stacks { run, generated, context, cpu, files, entries, levels }
    }

    pub fn file(&mut self, path: String, build_id: String) -> usize {
        let entry = self.files.entry((path, build_id));
        let file = entry.index();
        entry.or_default();
        file
    }

    fn module(&mut self, file: usize) -> (&mut ImportedModule, &mut RunBuilder) {
        let ((path, build_id), module) = self.files.get_index_mut(file).expect("the file was named");
        let module =
            module.get_or_insert_with(|| self.context.binaries.import(path, build_id, &mut self.run));
        (module, &mut self.run)
    }

    /// The entries of the sample's time in the kernel, outermost first. None if it is in user code.
    pub fn in_kernel(&mut self, sample: &SampleRecord<'_>, chain: Option<&Chain>) -> Vec<u32> {
        let addresses =
            chain.map(|chain| &chain.kernel[..]).filter(|it| !it.is_empty()).unwrap_or(sample.ip.as_slice());
        let addresses = if sample.cpu_mode == CpuMode::Kernel { addresses } else { &[] };
        let mut entries: Vec<_> =
            addresses.iter().rev().map(|&address| self.name(StackEntry::Kernel(address))).collect();
        if sample.cpu_mode != CpuMode::User
            && entries.last().is_none_or(|&last| self.entries[last as usize].is_empty())
        {
            entries.push(self.name(KERNEL));
        }
        entries
    }

    /// Those of its user code.
    pub fn in_user_code(
        &mut self,
        sample: &SampleRecord<'_>,
        chain: Option<&Chain>,
        moment: Moment<'_>,
    ) -> (Vec<u32>, StackSource) {
        let source = match (&sample.user_regs, &sample.user_stack, chain) {
            (Some(registers), Some((copy, used)), _) => {
                let copy = copy.as_slice();
                let is_whole = self.unwind(registers, &copy[..copy.len().min(*used as usize)], moment);
                if is_whole { StackSource::Unwound } else { StackSource::Truncated }
            }
            (None, Some(_), _) => StackSource::Unwound,
            (_, _, Some(chain)) => {
                chain.user.iter().for_each(|&address| _ = self.push(address, moment));
                if chain.cookie.is_some() { StackSource::Truncated } else { StackSource::FramePointers }
            }
            _ => StackSource::None,
        };
        if sample.cpu_mode == CpuMode::User && self.levels.is_empty() {
            self.push(sample.ip.unwrap_or(0), moment);
        }
        self.levels.extend((source == StackSource::Truncated).then_some(TRUNCATED));
        (self.name_levels(), source)
    }

    /// Those of a chain that came later.
    pub fn of_deferred(&mut self, chain: &Chain, moment: Moment<'_>) -> Vec<u32> {
        chain.user.iter().for_each(|&address| _ = self.push(address, moment));
        self.name_levels()
    }

    fn push(&mut self, address: u64, Moment { process, time_ns, space }: Moment<'_>) -> StackEntry {
        let made = || {
            self.generated.function(process, address, time_ns, &mut self.run).map_or(UNKNOWN, StackEntry::Jit)
        };
        *self
            .levels
            .push_mut(space.find(address).map_or_else(made, |(&file, offset)| StackEntry::Code(file, offset)))
    }

    fn name_levels(&mut self) -> Vec<u32> {
        std::iter::from_fn(|| self.levels.pop().map(|level| self.name(level))).collect()
    }

    /// Returns whether the outermost frame was reached.
    fn unwind(&mut self, registers: &Regs<'_>, copy: &[u8], moment: Moment<'_>) -> bool {
        let Some(mut registers) =
            self.cpu.and_then(|cpu| Registers::from_perf(cpu, |number| registers.get(number)))
        else {
            return false;
        };
        let (stack, mut address) = (StackCopy::new(registers.sp(), copy), registers.pc());
        let has_jit = self.generated.is_in(moment.process);
        while self.levels.len() < MOST_FRAMES {
            let by_rule = match self.push(address, moment) {
                StackEntry::Code(file, offset) => {
                    let Some(binary) = self.module(file).0.binary() else {
                        return false;
                    };
                    let Some(stated) = binary.address_of_offset(offset) else { return false };
                    (!has_jit || binary.has_unwinding_rule_at(stated))
                        .then(|| binary.unwind(stated, address.wrapping_sub(stated), &mut registers, &stack))
                }
                _ => None,
            };
            address = match by_rule.unwrap_or_else(|| {
                registers.follow_frame_pointer(&stack, |pc| moment.space.find(pc).is_some())
            }) {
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
            StackEntry::Jit(function) => [function.into()].into(),
            StackEntry::Kernel(address) => {
                self.generated.kernel_function(address, &mut self.run).map(Frame::from).into_iter().collect()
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
