//! Chooses and sets up the samplers of one run.

use std::sync::atomic::Ordering::Relaxed;
use std::{fs, io};

use nix::sys::resource::{Resource, getrlimit};
use nix::time::ClockId;
use tallyprof_launch::Error;
use tallyprof_launch::procfs::Pid;
use tallyprof_profile::{Fact, RunBuilder, Statistic};

use super::perf::sizes::{DEFAULT_FREQUENCY, NS_PER_SECOND};
use super::perf::{PerfScope, PerfSource, PerfTarget};
use super::weights::Samplers;
use crate::layout::{self, Header};
use crate::options::{Options, Sampler};

/// What samples one run.
pub struct Sampling {
    /// `None` if the timer does all the sampling.
    pub perf_scope: Option<PerfScope>,
    pub samplers: Samplers,
    period_ns: u64,
    stack_bytes: u64,
    warnings: Vec<String>,
}

fn tick_ns() -> u64 {
    let resolution = ClockId::CLOCK_MONOTONIC_COARSE.res();
    resolution.map_or(0, |tick| std::time::Duration::from(tick).as_nanos() as u64)
}

/// Before Linux 5.9, a CPU timer that expires in a system call interrupts it. One that follows only the
/// time in user code never expires there.
fn timers_spare_system_calls() -> bool {
    let system = nix::sys::utsname::uname().map(|system| system.release().to_string_lossy().into_owned());
    let version =
        |release: String| Vec::from_iter(release.split('.').map_while(|it| layout::decimal(it.as_bytes())));
    system.is_ok_and(|release| version(release)[..] >= [5, 9][..])
}

/// A factor for one run's rate, from its random `id`.
///
/// Perf counts its periods from the start of each thread. At one rate, every run would be sampled at
/// the same points, and its error would repeat where it should average out. A single run has no others
/// to average with, so it keeps clear of round periods, which a program's work may have too.
pub fn rate_factor(id: u128, is_repeat: bool) -> f64 {
    let (middle, spread) = if is_repeat { (1.0, 0.2) } else { (1.014, 0.006) };
    middle + spread * f64::from(id as i32) / f64::from(i32::MAX)
}

fn set_timers(header: &Header, period_ns: u64, perf_scope: Option<PerfScope>, sees_kernel: bool) {
    let perf_sees = perf_scope.map_or(0, |scope| match scope {
        PerfScope::UserOnly => layout::PERF_SEES_USER,
        PerfScope::UserAndKernel => layout::PERF_SEES_USER | layout::PERF_SEES_KERNEL,
    });
    header.timer_period_ns.store(period_ns, Relaxed);
    header.tick_ns.store(tick_ns(), Relaxed);
    header.most_timers.store(getrlimit(Resource::RLIMIT_SIGPENDING).map_or(0, |it| it.0 / 4), Relaxed);
    header.perf_sees.store(perf_sees, Relaxed);
    header.timer_user_only.store((!sees_kernel).into(), Relaxed);
}

fn rate_of(period_ns: u64) -> u64 {
    (NS_PER_SECOND + period_ns / 2) / period_ns
}

/// `fallback` is why `auto` could not use perf.
fn timer_warnings(rate: u64, wanted: Option<u64>, fallback: Option<String>) -> Vec<String> {
    let without_perf = fallback.map(|cause| {
        format!(
            "perf_event_open is not available ({cause}), so the timer sampler was used, at {rate} Hz; \
             --sampler timer chooses it without this note"
        )
    });
    let slower =
        |wanted| format!("the timer fires on the kernel's tick, so it sampled at {rate} Hz and not {wanted}");
    without_perf.into_iter().chain(wanted.filter(|&wanted| wanted > rate).map(slower)).collect()
}

impl Sampling {
    /// Attaches perf to the waiting child, and tells the runtime how to set its timers.
    pub fn start(
        options: &Options,
        rate_factor: f64,
        child: Pid,
        has_runtime: bool,
        header: &Header,
    ) -> Result<(Sampling, Option<PerfSource>), Error> {
        let frequency = options.frequency.map(|hz| u64::from(hz.get()));
        let timer_may_stand_in = has_runtime && options.sampler == Sampler::Auto;
        let sampled = PerfTarget::Child { pid: child, timer_may_stand_in };
        let opened =
            (options.sampler != Sampler::Timer).then(|| PerfSource::open(sampled, options, rate_factor));
        let (perf, fallback) = match opened {
            Some(Err(cause)) if options.sampler == Sampler::Perf => {
                let (cause, remedy) = (explain(&cause), "use --sampler timer, or --sampler auto");
                return Err(Error::Unavailable(format!(
                    "perf_event_open is not available ({cause}); {remedy}"
                )));
            }
            Some(Err(cause)) => (None, Some(explain(&cause))),
            opened => (opened.and_then(Result::ok), None),
        };
        let timer_period_ns = (NS_PER_SECOND / frequency.unwrap_or(DEFAULT_FREQUENCY)).max(1);
        let perf_scope = perf.as_ref().map(|perf| perf.scope);
        let timer_sees_kernel = timers_spare_system_calls();
        set_timers(header, timer_period_ns, perf_scope, timer_sees_kernel);
        let (period_ns, stack_bytes) = match &perf {
            Some(perf) => (perf.nominal_period_ns, perf.stack_bytes),
            None => (timer_period_ns.max(tick_ns()), layout::STACK_COPY_BYTES),
        };
        let samplers = Samplers {
            has_perf: perf.is_some(),
            perf_sees_kernel: perf_scope == Some(PerfScope::UserAndKernel),
            timer_sees_kernel,
            period_ns: period_ns.max(tick_ns()),
        };
        let warnings =
            if perf.is_some() { Vec::new() } else { timer_warnings(rate_of(period_ns), frequency, fallback) };
        Ok((Sampling { perf_scope, samplers, period_ns, stack_bytes, warnings }, perf))
    }

    /// For a process that was running already, and so has no timer.
    pub fn by_perf_alone(perf: &PerfSource) -> Sampling {
        let (period_ns, stack_bytes) = (perf.nominal_period_ns, perf.stack_bytes);
        let perf_sees_kernel = perf.scope == PerfScope::UserAndKernel;
        let samplers = Samplers { has_perf: true, perf_sees_kernel, timer_sees_kernel: false, period_ns };
        Sampling { perf_scope: Some(perf.scope), samplers, period_ns, stack_bytes, warnings: Vec::new() }
    }

    pub fn describe(&self, run: &mut RunBuilder) {
        let name = match self.perf_scope {
            Some(PerfScope::UserOnly) if self.samplers.timer_sees_kernel => "perf+timer",
            Some(_) => "perf",
            None => "timer",
        };
        run.fact(Fact::Sampler, name);
        run.account(Statistic::SamplingRate, rate_of(self.period_ns));
        run.account(Statistic::StackCopyBytes, self.stack_bytes);
        self.warnings.iter().for_each(|text| run.fact(Fact::Warning, text));
    }
}

pub fn explain(cause: &io::Error) -> String {
    let paranoia = fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").unwrap_or_default();
    match (cause.kind(), paranoia.trim().parse::<i32>()) {
        (io::ErrorKind::PermissionDenied, Ok(level @ 3..)) => {
            format!("kernel.perf_event_paranoid is {level}")
        }
        (io::ErrorKind::PermissionDenied, _) => "denied, as is usual in containers".to_owned(),
        _ => cause.to_string(),
    }
}
