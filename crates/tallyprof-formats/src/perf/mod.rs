//! The `perf.data` of `perf record`, as a file or in its form for pipes.

mod chain;
mod container;
mod events;
mod generated;
mod processes;
mod stacks;

use std::collections::BTreeMap;

use linux_perf_data::linux_perf_event_reader::{
    ClockId, CpuMode, EventRecord, Mmap2FileId, PerfClock, RawData, SampleRecord,
};
use linux_perf_data::{Endianness, PerfFile, PerfFileRecord};
use rustc_hash::FxHashMap;
use tallyprof_profile::metrics::CPU;
use tallyprof_profile::{Fact, Origin, Profile, RunBuilder, Statistic, ThreadCosts};
use tallyprof_symbolize::{Mapping, is_jitdump};
use tallyprof_symbols::hex;

use self::chain::{Chain, DEFERRED_RECORD};
use self::container::damaged;
use self::events::{PerfEvent, Role};
use self::processes::Processes;
use self::stacks::{Moment, StackSource, Stacks};
use crate::Map;
use crate::error::{Fault, Position};
use crate::format::{Context, Format, Reader};
use crate::input::Input;

pub(crate) static FORMAT: Format = Format {
    name: "perf",
    description: "The perf.data of `perf record`",
    recognises: |start| container::MAGICS.iter().any(|magic| start.bytes.starts_with(magic)),
    reader: Reader::EachFile(read),
};

const EXECUTABLE: u32 = 4;
/// The process of a processor that has nothing to do.
const IDLE: i32 = 0;
const TRUNCATED_SHARE: f64 = 0.01;
const NO_STACKS: &str = "perf took no stacks, so total time is not known; record with --call-graph dwarf";
const FRAME_POINTERS: &str = "perf followed frame pointers, so callers are missing wherever code was built without \
    them; if it was, record with --call-graph dwarf";
const TRUNCATED: &str = "over 1% of perf's stacks could not be finished, so outer functions' total time is too low \
    (see [truncated]); record with --call-graph dwarf,65528 on x86-64 and aarch64, and with -g on other CPUs";
const CYCLES: &str = "perf sampled cycles, so times are estimated from its frequency; record with -e cpu-clock to measure them";
const IDLED: &str = "perf's samples of idle processors are left out, so totals are lower than perf's own; --view recorder counts them";
const AMBIGUOUS: &str = "some code that was made at run time had the address of other code, and the later name is shown for both; \
    have the runtime write a jitdump, and record with -k mono";
const THROTTLED: &str = "the kernel throttled perf's sampling, so times are too low; record with a lower -F";

struct PerfReader<'a> {
    events: Vec<PerfEvent>,
    stacks: Stacks<'a>,
    processes: Processes,
    /// In hex, by path.
    build_ids: FxHashMap<String, String>,
    /// The first file that was mapped.
    command: Option<usize>,
    /// By thread, event and stack entries. What a period stands for is known only at the end.
    periods: Map<(usize, usize, Box<[u32]>), u64>,
    /// By thread, the samples that wait for the user's part of their chains, with its cookie.
    deferred: FxHashMap<i32, (u64, Vec<HeldSample>)>,
    truncated: u64,
    idle: u64,
    lost: u64,
    warnings: Vec<&'static str>,
}

/// Its stack is in two parts, each with the outermost first.
struct HeldSample {
    process: i32,
    time_ns: Option<u64>,
    thread: usize,
    event: usize,
    period: u64,
    user: Vec<u32>,
    kernel: Vec<u32>,
}

fn read(input: &mut Input, context: &Context<'_>) -> Result<Profile, Fault> {
    let (mut file, mut records) = container::open(input)?;
    let fault =
        |error: &dyn std::fmt::Display| damaged(Position::Whole, format!("a record is damaged ({error})"));
    let mut reader = PerfReader::new(&file, context)?;
    while let Some(record) = records.next_record(&mut file).map_err(|error| fault(&error))? {
        let PerfFileRecord::EventRecord { attr_index, record } = record else { continue };
        if record.record_type == DEFERRED_RECORD {
            let (thread, chain) =
                Chain::of_deferred(&record).ok_or_else(|| fault(&"a deferred call chain is cut short"))?;
            reader.end_deferred(thread, Some(&chain));
        } else {
            reader.add(record.parse().map_err(|error| fault(&error))?, attr_index);
        }
    }
    let mut run = reader.finish();
    describe(&file, &mut run);
    Ok(run.finish(Origin::Imported))
}

fn text(bytes: &RawData<'_>) -> String {
    String::from_utf8_lossy(&bytes.as_slice()).into_owned()
}

fn build_id(file: &Mmap2FileId) -> Option<String> {
    if let Mmap2FileId::BuildId(id) = file { Some(hex(id)) } else { None }
}

impl<'a> PerfReader<'a> {
    fn new(file: &PerfFile, context: &'a Context<'a>) -> Result<Self, Fault> {
        let ids = file.build_ids().unwrap_or_default().into_values();
        let cpu = match (file.endian(), file.arch().ok().flatten()) {
            (Endianness::LittleEndian, None | Some("x86_64")) => Some(tallyprof_symbols::Cpu::X86_64),
            (Endianness::LittleEndian, Some("aarch64" | "arm64")) => Some(tallyprof_symbols::Cpu::Aarch64),
            _ => None,
        };
        let build_ids: FxHashMap<String, _> =
            ids.map(|it| (String::from_utf8_lossy(&it.path).into(), hex(&it.build_id))).collect();
        let (events, mut stacks) = (events::choose(file.event_attributes())?, Stacks::new(context, cpu));
        let is_monotonic = |clock| matches!(clock, PerfClock::ClockId(ClockId::Monotonic));
        stacks.generated.is_monotonic = file.event_attributes().iter().any(|it| is_monotonic(it.attr.clock));
        stacks.generated.kernel_build = build_ids.get(generated::KERNEL).cloned().unwrap_or_default();
        let (processes, command, periods, deferred, truncated, idle, lost, warnings) = Default::default();
        Ok(PerfReader {
            events,
            stacks,
            processes,
            build_ids,
            command,
            periods,
            deferred,
            truncated,
            idle,
            lost,
            warnings,
        })
    }

    fn add(&mut self, record: EventRecord<'_>, event: usize) {
        match record {
            EventRecord::Sample(sample) if sample.pid == Some(IDLE) => self.idle += 1,
            EventRecord::Mmap(it) if it.cpu_mode == CpuMode::Kernel => {
                self.map_kernel(&text(&it.path), it.page_offset, None)
            }
            EventRecord::Mmap2(it) if it.cpu_mode == CpuMode::Kernel => {
                self.map_kernel(&text(&it.path), it.page_offset, build_id(&it.file_id))
            }
            EventRecord::Sample(sample) => self.add_sample(&sample, event),
            EventRecord::Mmap(it) if it.is_executable && it.cpu_mode == CpuMode::User => {
                self.map(it.pid, [it.address, it.length, it.page_offset], text(&it.path), None);
            }
            EventRecord::Mmap2(it) if it.protection & EXECUTABLE != 0 && it.cpu_mode == CpuMode::User => {
                self.map(
                    it.pid,
                    [it.address, it.length, it.page_offset],
                    text(&it.path),
                    build_id(&it.file_id),
                );
            }
            EventRecord::Fork(it) => self.processes.fork((it.ppid, it.ptid), (it.pid, it.tid)),
            EventRecord::Comm(it) if it.is_execve => self.processes.exec((it.pid, it.tid), text(&it.name)),
            EventRecord::Comm(it) => self.processes.rename((it.pid, it.tid), text(&it.name)),
            EventRecord::Lost(it) => self.lost = self.lost.saturating_add(it.count),
            EventRecord::Throttle(_) => self.warn(THROTTLED),
            _ => {}
        }
    }

    fn warn(&mut self, warning: &'static str) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    fn map_kernel(&mut self, name: &str, address: u64, build_id: Option<String>) {
        if let Some(symbol) = name.strip_prefix(generated::KERNEL) {
            self.stacks.generated.kernel_mark = Some((symbol.to_owned(), address));
            build_id.into_iter().for_each(|id| self.stacks.generated.kernel_build = id);
        }
    }

    fn map(&mut self, process: i32, range: [u64; 3], path: String, build_id: Option<String>) {
        if is_jitdump(path.as_ref()) {
            return self.stacks.generated.add_dump(process, path.into());
        }
        let [start, length, file_offset] = range;
        let is_anonymous = ["//", "/anon_hugepage", "/dev/zero", "/memfd:doublemapper"]
            .iter()
            .any(|it| path.starts_with(it));
        let is_file = (path.starts_with('/') && !is_anonymous) || path == "[vdso]";
        let build_id = build_id.or_else(|| self.build_ids.get(&path).cloned()).unwrap_or_default();
        let file = is_file.then(|| self.stacks.file(path, build_id));
        self.command = self.command.or(file);
        self.processes.map(process, Mapping { start, end: start.saturating_add(length), file_offset, file });
    }

    fn add_sample(&mut self, sample: &SampleRecord<'_>, event: usize) {
        let (process, tid, chain) =
            (sample.pid.unwrap_or(-1), sample.tid.unwrap_or(-1), Chain::of_sample(sample));
        let moment = Moment { process, time_ns: sample.timestamp, space: self.processes.space(process) };
        let (user, source) = self.stacks.in_user_code(sample, chain.as_ref(), moment);
        let (kernel, period) = (
            self.stacks.in_kernel(sample, chain.as_ref()),
            sample.period.unwrap_or(self.events[event].usual_period),
        );
        self.events[event].samples += 1;
        self.events[event].periods += u128::from(period);
        let thread = self.processes.sampled((process, tid));
        let held = HeldSample { process, time_ns: sample.timestamp, thread, event, period, user, kernel };
        let Some(cookie) = chain.and_then(|chain| chain.cookie) else { return self.count(held, source) };
        if self.deferred.get(&tid).is_some_and(|(awaited, _)| *awaited != cookie) {
            self.end_deferred(tid, None);
        }
        self.deferred.entry(tid).or_insert((cookie, Vec::new())).1.push(held);
    }

    /// Without their chain, as when the thread has ended in the kernel, a thread's samples count as truncated.
    fn end_deferred(&mut self, thread: i32, chain: Option<&Chain>) {
        let Some((cookie, samples)) = self.deferred.remove(&thread) else { return };
        for mut sample in samples {
            let Some(chain) = chain.filter(|chain| chain.cookie == Some(cookie) && !chain.user.is_empty())
            else {
                self.count(sample, StackSource::Truncated);
                continue;
            };
            let moment = Moment {
                process: sample.process,
                time_ns: sample.time_ns,
                space: self.processes.space(sample.process),
            };
            sample.user = self.stacks.of_deferred(chain, moment);
            self.count(sample, StackSource::FramePointers);
        }
    }

    fn count(
        &mut self,
        HeldSample { thread, event, period, user, kernel, .. }: HeldSample,
        source: StackSource,
    ) {
        match source {
            StackSource::None => self.warn(NO_STACKS),
            StackSource::FramePointers => self.warn(FRAME_POINTERS),
            StackSource::Truncated => self.truncated += 1,
            StackSource::Unwound => {}
        }
        let sum = self.periods.entry((thread, event, user.into_iter().chain(kernel).collect())).or_default();
        *sum = sum.saturating_add(period);
    }

    fn finish(mut self) -> RunBuilder {
        Vec::from_iter(self.deferred.keys().copied())
            .into_iter()
            .for_each(|thread| self.end_deferred(thread, None));
        self.warnings.extend((self.idle > 0).then_some(IDLED));
        self.warnings.extend(self.stacks.generated.is_ambiguous.then_some(AMBIGUOUS));
        let (mut threads, mut all_ns) = (BTreeMap::<_, ThreadCosts>::new(), 0u64);
        let metrics: Vec<_> = self.events.iter().map(PerfEvent::metric).collect();
        for ((thread, event, entries), &periods) in &self.periods {
            let (frames, amount) = (self.stacks.frames(entries), self.events[*event].amount(periods));
            self.stacks.run.sample(threads.entry(*thread).or_default(), &metrics[*event], &frames, amount);
            all_ns = all_ns.saturating_add(if self.events[*event].role == Role::Other { 0 } else { amount });
        }
        let mut run = self.stacks.finish(self.command);
        for (thread, costs) in threads {
            let thread = &self.processes.threads[thread];
            run.end_thread(costs, &thread.process, &thread.name, thread.id.unsigned_abs().into());
        }
        let (used, others): (Vec<_>, Vec<_>) =
            self.events.iter().partition(|event| event.role != Role::Other);
        let [samples, other_samples] =
            [&used, &others].map(|events| events.iter().map(|event| event.samples).sum::<u64>());
        used.iter().for_each(|_| run.measured(&CPU));
        run.account(Statistic::Samples, samples);
        run.account(Statistic::SamplesLost, self.lost);
        run.account(Statistic::IdleSamples, self.idle);
        run.account(Statistic::OtherSamples, other_samples);
        run.account(Statistic::SampledNs, all_ns);
        used.iter().filter_map(|it| it.rate).for_each(|rate| run.account(Statistic::SamplingRate, rate));
        self.warnings.extend(used.iter().any(|event| event.role != Role::Clock).then_some(CYCLES));
        let is_truncated =
            self.truncated as f64 > ((samples + other_samples) as f64 * TRUNCATED_SHARE).max(2.0);
        self.warnings.extend(is_truncated.then_some(TRUNCATED));
        self.warnings.iter().for_each(|warning| run.fact(Fact::Warning, warning));
        if self.warnings.contains(&NO_STACKS) {
            let sampled = metrics.iter().zip(&self.events).filter(|(_, event)| event.samples > 0);
            sampled.for_each(|(metric, _)| run.lacks_callers(metric));
        }
        run
    }
}

fn describe(file: &PerfFile, run: &mut RunBuilder) {
    run.fact(Fact::Sampler, "perf.data");
    let command = file.cmdline().ok().flatten().and_then(|words| shlex::try_join(words).ok());
    command.inspect(|text| run.fact(Fact::Command, text));
    file.hostname().ok().flatten().inspect(|text| run.fact(Fact::Host, text));
    file.cpu_desc().ok().flatten().inspect(|text| run.fact(Fact::Cpu, text));
}
