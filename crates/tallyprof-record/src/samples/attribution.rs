//! Names the frames of each sample, and accounts for the time of all.

use tallyprof_profile::metrics::CPU;
use tallyprof_profile::{Frame, Placeholder, RunBuilder, Statistic, ThreadCosts};

use super::frames::{Charged, name_frames};
use super::unwind::StackLevel;
use super::weights::Samplers;
use crate::event::Sample;
use crate::modules::code::Code;
use crate::thread_costs::RunningCosts;

/// For time that is no single thread's.
fn add_threadless(placeholder: Placeholder, ns: u64, run: &mut RunBuilder) {
    if ns > 0 {
        let (frames, mut all_threads) = ([run.placeholder(placeholder).into()], ThreadCosts::default());
        run.sample(&mut all_threads, &CPU, &frames, ns);
        run.end_all_threads(all_threads);
    }
}

#[derive(Default)]
pub struct Samples {
    in_user_code: u64,
    in_kernel: u64,
    in_hooks: u64,
    in_no_module: u64,
    /// Of those in user code.
    in_counted_code: u64,
    truncated: u64,
    sampled_ns: u64,
    paused_ns: u64,
    /// The part of `sampled_ns` that is the runtime's own work, outside any stack, and has no row yet.
    runtime_ns: u64,
    addresses: Option<(u64, u64)>,
    /// Reused for every sample.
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

    /// `levels` has the innermost first.
    pub fn add(
        &mut self,
        sample: &Sample,
        (levels, is_whole): (&[StackLevel], bool),
        code: &mut Code,
        (thread, track): (&mut RunningCosts, u64),
        run: &mut RunBuilder,
    ) {
        let is_in_module = levels.first().is_some_and(|&level| level != StackLevel::Nowhere);
        let is_generated = matches!(levels.first(), Some(StackLevel::Jit(_))) && !sample.in_kernel;
        let mut charged = Charged::Program;
        self.frames.clear();
        // In `exec` and `exit` the kernel runs while the process has no code, or no stack.
        if sample.in_kernel && (!is_in_module || sample.has_lost_its_stack()) {
            self.frames.push(run.placeholder(Placeholder::Kernel).into());
            self.in_kernel += 1;
        } else {
            charged = name_frames((levels, is_whole), &mut self.frames, code, run);
            self.truncated += u64::from(!is_whole && !self.frames.is_empty());
            *match charged {
                Charged::Counter(_) | Charged::Profiler => &mut self.in_hooks,
                Charged::Program if !is_in_module || is_generated => &mut self.in_no_module,
                Charged::Program if sample.in_kernel => &mut self.in_kernel,
                Charged::Program => &mut self.in_user_code,
            } += 1;
            let is_counted =
                matches!(levels.first(), Some(&StackLevel::Module(at)) if code.counts_instructions_at(at));
            self.in_counted_code += u64::from(is_counted && charged == Charged::Program && !sample.in_kernel);
        }
        if let Some(pc) = sample.registers.as_ref().map(|registers| registers.pc()) {
            self.addresses = Some(self.addresses.map_or((pc, pc), |(low, high)| (low.min(pc), high.max(pc))));
        }
        let Sample { phases, weight_ns, .. } = sample;
        self.sampled_ns = self.sampled_ns.saturating_add(*weight_ns);
        let times = sample.time_ns.saturating_sub(*weight_ns)..sample.time_ns;
        match charged {
            Charged::Program if sample.in_kernel => {
                code.generated.add_kernel_frames(&sample.kernel_stack, &mut self.frames, run)
            }
            Charged::Program => {}
            Charged::Counter(function) if thread.defer_sample(function, &self.frames, phases, *weight_ns) => {
                return run.place_in_time(track, &CPU, &self.frames, times, *weight_ns);
            }
            _ if self.frames.is_empty() && phases.is_empty() => return self.runtime_ns += weight_ns,
            _ => self.frames.push(run.placeholder(Placeholder::Overhead).into()),
        }
        run.place_in_time(track, &CPU, &self.frames, times, *weight_ns);
        thread.add_sample(&self.frames, phases, *weight_ns, run);
    }

    /// Makes the rows add up to the kernel's account. Returns by how much they still exceed it.
    ///
    /// Perf counts the time that a virtual machine's host takes to supply pages, and the kernel does not.
    /// Patching takes many, so an excess comes off the runtime's own work first.
    pub fn reconcile(
        &mut self,
        cpu_ns: u64,
        surplus_ns: u64,
        unseen_kernel_ns: u64,
        run: &mut RunBuilder,
    ) -> u64 {
        let seen_ns = self.seen_ns().saturating_add(surplus_ns);
        let excess_ns = seen_ns.saturating_sub(cpu_ns).min(self.runtime_ns);
        (self.runtime_ns, self.sampled_ns) = (self.runtime_ns - excess_ns, self.sampled_ns - excess_ns);
        self.add_rest(cpu_ns.saturating_sub(seen_ns), unseen_kernel_ns, run);
        (seen_ns - excess_ns).saturating_sub(cpu_ns)
    }

    fn seen_ns(&self) -> u64 {
        self.sampled_ns.saturating_add(self.paused_ns)
    }

    /// Gives rows to CPU time that no sample stands for, but for the share of it that fell in pauses. Up to
    /// `unseen_kernel_ns` of it is known to be the kernel's.
    fn add_rest(&self, rest_ns: u64, unseen_kernel_ns: u64, run: &mut RunBuilder) {
        let paused_ns =
            (u128::from(rest_ns) * u128::from(self.paused_ns) / u128::from(self.seen_ns().max(1))) as u64;
        let kernel_ns = (rest_ns - paused_ns).min(unseen_kernel_ns);
        add_threadless(Placeholder::Kernel, kernel_ns, run);
        add_threadless(Placeholder::Unsampled, rest_ns - paused_ns - kernel_ns, run);
        run.account(Statistic::SampledNs, kernel_ns);
        run.account(Statistic::UnsampledNs, rest_ns - paused_ns - kernel_ns);
        run.account(Statistic::PausedNs, paused_ns);
    }

    pub fn count(&self) -> u64 {
        self.in_user_code + self.in_kernel + self.in_hooks + self.in_no_module
    }

    pub fn finish(&self, samplers: Samplers, counts_blocks: bool, run: &mut RunBuilder) {
        add_threadless(Placeholder::Overhead, self.runtime_ns, run);
        run.account(Statistic::Samples, self.count());
        run.account(Statistic::SamplesInUserCode, self.in_user_code);
        if samplers.sees_kernel() || !samplers.has_perf {
            run.account(Statistic::SamplesInKernel, self.in_kernel);
        }
        run.account(Statistic::SamplesInHooks, self.in_hooks);
        run.account(Statistic::SamplesInNoModule, self.in_no_module);
        if counts_blocks {
            run.account(Statistic::SamplesInCountedCode, self.in_counted_code);
            run.account(
                Statistic::SamplesInUncountedCode,
                self.in_user_code + self.in_no_module - self.in_counted_code,
            );
        }
        run.account(Statistic::SamplesTruncated, self.truncated);
        run.account(Statistic::SampledNs, self.sampled_ns);
        run.account(Statistic::PausedNs, self.paused_ns);
        if let Some((lowest, highest)) = self.addresses {
            run.account(Statistic::LowestAddress, lowest);
            run.account(Statistic::HighestAddress, highest);
        }
    }
}
