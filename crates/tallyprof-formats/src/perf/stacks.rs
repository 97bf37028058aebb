//! From a sample's chain of addresses, or its copy of the stack, to named code.

use linux_perf_data::linux_perf_event_reader::constants::{PERF_CONTEXT_MAX, PERF_CONTEXT_USER};
use linux_perf_data::linux_perf_event_reader::{CpuMode, Regs, SampleRecord};
use tallyprof_profile::{Frame, Placeholder, RunBuilder};
use tallyprof_symbolize::ImportedModule;
use tallyprof_symbols::{Registers, StackCopy, Step};

use super::tasks::Space;
use crate::Map;
use crate::context::Context;

/// The position of each of DWARF's x86-64 registers among perf's.
const X86_64_REGISTERS: [u64; 17] = [0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8];
/// More than a copy of 64 kB can hold.
const MOST_FRAMES: usize = 10_000;

/// One level of a stack.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Site {
    /// A file, and an offset in it.
    Code(usize, u64),
    Placeholder(Placeholder),
}

/// How a stack was found.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Method {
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
    sites: Map<Site, Box<[Frame]>>,
    /// Of the present sample, innermost first.
    levels: Vec<Site>,
}

impl<'a> Stacks<'a> {
    pub fn new(context: &'a Context<'a>, is_x86_64: bool) -> Self {
        let (run, files, sites, levels) = Default::default();
        Stacks { run, context, is_x86_64, files, sites, levels }
    }

    pub fn file(&mut self, path: String, build_id: String) -> usize {
        let entry = self.files.entry((path, build_id));
        let file = entry.index();
        entry.or_default();
        file
    }

    fn module(&mut self, file: usize) -> (&mut ImportedModule, &mut RunBuilder) {
        let ((path, build_id), module) = self.files.get_index_mut(file).expect("the file was named");
        (
            module.get_or_insert_with(|| self.context.binaries.open(path, build_id, &mut self.run)),
            &mut self.run,
        )
    }

    /// The sample's sites, outermost first.
    pub fn of(&mut self, sample: &SampleRecord<'_>, space: &Space) -> (Box<[u32]>, Method) {
        self.levels.clear();
        let is_in_user_code = sample.cpu_mode == CpuMode::User;
        self.levels.extend((!is_in_user_code).then_some(Site::Placeholder(Placeholder::Kernel)));
        let (site, kernel_levels) = (|address| site(space, address), self.levels.len());
        let method = match (&sample.user_regs, &sample.user_stack, &sample.callchain) {
            (Some(registers), Some((copy, used)), _) => {
                let copy = copy.as_slice();
                let is_whole =
                    self.is_x86_64 && self.unwind(registers, &copy[..copy.len().min(*used as usize)], space);
                if is_whole { Method::Unwound } else { Method::Truncated }
            }
            (None, Some(_), _) => Method::Unwound,
            (_, _, Some(chain)) => {
                let all = (0..chain.len()).filter_map(|index| chain.get(index));
                let user = all
                    .skip_while(|&it| it != PERF_CONTEXT_USER)
                    .skip(1)
                    .take_while(|&it| it < PERF_CONTEXT_MAX);
                // A return address is past its call, and perhaps on another line or in another function.
                self.levels
                    .extend(user.enumerate().map(|(depth, it)| site(it.wrapping_sub((depth > 0).into()))));
                Method::FramePointers
            }
            _ => Method::None,
        };
        if is_in_user_code && self.levels.len() == kernel_levels {
            self.levels.push(sample.ip.map_or(Site::Placeholder(Placeholder::Unknown), site));
        }
        self.levels
            .extend((method == Method::Truncated).then_some(Site::Placeholder(Placeholder::Truncated)));
        ((0..self.levels.len()).rev().map(|level| self.name(self.levels[level])).collect(), method)
    }

    /// Returns whether the outermost frame was reached.
    fn unwind(&mut self, registers: &Regs<'_>, copy: &[u8], space: &Space) -> bool {
        let values = X86_64_REGISTERS.map(|register| registers.get(register));
        let (Some(start), Some(mut address)) = (values[7], values[16]) else { return false };
        let mut registers = Registers::x86_64(values.map(|value| value.unwrap_or(0)));
        while self.levels.len() < MOST_FRAMES {
            let site = site(space, address);
            self.levels.push(site);
            let Site::Code(file, offset) = site else { return false };
            let binary = self.module(file).0.binary().filter(|binary| binary.is_x86_64());
            let Some((binary, stated)) = binary.and_then(|it| Some((it, it.address_of_offset(offset)?)))
            else {
                return false;
            };
            let stack = StackCopy::new(start, copy);
            address = match binary.unwind(stated, address.wrapping_sub(stated), &mut registers, &stack) {
                Step::Caller => registers.pc().wrapping_sub(1),
                Step::Interrupted => registers.pc(),
                Step::Outermost => return true,
                Step::Stuck => return false,
            };
        }
        false
    }

    fn name(&mut self, site: Site) -> u32 {
        if let Some(index) = self.sites.get_index_of(&site) {
            return index as u32;
        }
        let frames = match site {
            Site::Code(file, offset) => {
                let (module, run) = self.module(file);
                module.frames(offset, run)
            }
            Site::Placeholder(placeholder) => [self.run.placeholder(placeholder).into()].into(),
        };
        self.sites.insert_full(site, frames).0 as u32
    }

    pub fn frames(&self, sites: &[u32]) -> Vec<Frame> {
        sites.iter().flat_map(|&site| &self.sites[site as usize]).copied().collect()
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

fn site(space: &Space, address: u64) -> Site {
    space
        .find(address)
        .map_or(Site::Placeholder(Placeholder::Unknown), |(&file, offset)| Site::Code(file, offset))
}
