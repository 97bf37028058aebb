//! From registers and a copy of the stack to named frames.

use tallyprof_profile::{Frame, Placeholder, RunBuilder, Statistic, ThreadTally};
use tallyprof_symbols::{StackCopy, Step};

use super::code::{Code, Site};
use super::space::{Place, Space};
use crate::event::Sample;

/// More than the largest copy can hold. Only signal frames that point at each other get this far.
const MOST_FRAMES: usize = 40_000;

#[derive(Clone, Copy, PartialEq)]
enum Level {
    Module(Place),
    /// The part of a trampoline that counts. The next level is the function that it counts.
    Counter,
    Nowhere,
}

#[derive(Default)]
pub struct Samples {
    in_user_code: u64,
    in_kernel: u64,
    in_hooks: u64,
    in_no_module: u64,
    truncated: u64,
    sampled_ns: u64,
    paused_ns: u64,
    addresses: Option<(u64, u64)>,
    /// Reused for every sample: innermost first.
    levels: Vec<Level>,
    frames: Vec<Frame>,
}

impl Samples {
    pub fn skip_paused(&mut self, sample: &Sample) {
        self.paused_ns = self.paused_ns.saturating_add(sample.weight_ns);
    }

    /// The time so far still has to be accounted for, so it counts as paused.
    pub fn reset(&mut self) {
        *self = Samples { paused_ns: self.paused_ns.saturating_add(self.sampled_ns), ..Samples::default() };
    }

    pub fn add(
        &mut self,
        sample: &Sample,
        space: &Space,
        code: &mut Code,
        thread: &mut ThreadTally,
        run: &mut RunBuilder,
    ) {
        let is_whole = self.unwind(sample, space, code);
        let is_in_module = self.levels.first().is_some_and(|&level| level != Level::Nowhere);
        self.frames.clear();
        // In `exec` and `exit` the kernel runs while the process has no code, or no stack.
        if sample.in_kernel && (!is_in_module || sample.stack.is_empty()) {
            self.frames.push(run.placeholder(Placeholder::Kernel).into());
            self.in_kernel += 1;
        } else {
            *match self.name_frames(is_whole, code, run) {
                true => &mut self.in_hooks,
                false if !is_in_module => &mut self.in_no_module,
                false if sample.in_kernel => &mut self.in_kernel,
                false => &mut self.in_user_code,
            } += 1;
        }
        if let Some(pc) = sample.registers.as_ref().map(|registers| registers.pc()) {
            self.addresses = Some(self.addresses.map_or((pc, pc), |(low, high)| (low.min(pc), high.max(pc))));
        }
        self.sampled_ns = self.sampled_ns.saturating_add(sample.weight_ns);
        run.sample(thread, &self.frames, sample.weight_ns);
        sample
            .phases
            .iter()
            .for_each(|phase| run.sample_in_phase(thread, phase, &self.frames, sample.weight_ns));
    }

    /// Fills `levels`. Returns whether the outermost frame was reached.
    fn unwind(&mut self, sample: &Sample, space: &Space, code: &mut Code) -> bool {
        self.levels.clear();
        let Some(mut registers) = sample.registers.clone() else {
            self.levels.push(Level::Nowhere);
            return false;
        };
        let stack = StackCopy { start: registers.sp(), bytes: &sample.stack };
        let mut address = registers.pc();
        while self.levels.len() < MOST_FRAMES {
            if let Some(origin) = space.trampolines.origin(address) {
                self.levels.extend(origin.is_counting.then_some(Level::Counter));
                address = origin.address;
                registers.move_to(address, registers.sp().wrapping_add(origin.bytes_pushed));
            }
            let found =
                space.find(address).and_then(|(file, offset)| Some((file, code.place(file, offset)?)));
            self.levels.push(found.map_or(Level::Nowhere, |(_, place)| Level::Module(place)));
            let Some((file, place)) = found else { return false };
            let bias = address.wrapping_sub(place.address);
            let step = file.binary().map(|binary| binary.unwind(place.address, bias, &mut registers, &stack));
            address = match step {
                // The call, and not the instruction after it, which may be on another line or in another function.
                Ok(Step::Caller) => registers.pc().wrapping_sub(1),
                Ok(Step::Interrupted) => registers.pc(),
                Ok(Step::Outermost) => return true,
                _ => return false,
            };
        }
        false
    }

    /// Fills `frames`, outermost first. Returns whether the sample is the profiler's own overhead.
    fn name_frames(&mut self, is_whole: bool, code: &mut Code, run: &mut RunBuilder) -> bool {
        let mut is_overhead = false;
        for &level in self.levels.iter().rev() {
            let site = match level {
                Level::Module(place) => code.site(place, run),
                Level::Counter => &Site::Hook,
                Level::Nowhere => &Site::Unknown,
            };
            match site {
                Site::Program(frames) => self.frames.extend_from_slice(frames),
                Site::Unknown => self.frames.push(run.placeholder(Placeholder::Unknown).into()),
                Site::Hook => {
                    is_overhead = true;
                    continue;
                }
                Site::RuntimeWork => {
                    is_overhead = true;
                    break;
                }
            }
            is_overhead = false;
        }
        // The timer's handler is where a stack of the runtime's own ends.
        if !is_whole && !self.frames.is_empty() {
            self.frames.insert(0, run.placeholder(Placeholder::Truncated).into());
            self.truncated += 1;
        }
        if is_overhead || self.frames.is_empty() {
            self.frames.push(run.placeholder(Placeholder::Overhead).into());
        }
        is_overhead
    }

    /// Returns whether there was any sample.
    pub fn finish(&self, samples_kernel: bool, run: &mut RunBuilder) -> bool {
        let samples = self.in_user_code + self.in_kernel + self.in_hooks + self.in_no_module;
        run.account(Statistic::Samples, samples);
        run.account(Statistic::SamplesInUserCode, self.in_user_code);
        if samples_kernel {
            run.account(Statistic::SamplesInKernel, self.in_kernel);
        }
        run.account(Statistic::SamplesInHooks, self.in_hooks);
        run.account(Statistic::SamplesInNoModule, self.in_no_module);
        run.account(Statistic::SamplesTruncated, self.truncated);
        run.account(Statistic::SampledNs, self.sampled_ns);
        run.account(Statistic::PausedNs, self.paused_ns);
        if let Some((lowest, highest)) = self.addresses {
            run.account(Statistic::LowestAddress, lowest);
            run.account(Statistic::HighestAddress, highest);
        }
        samples > 0
    }
}
