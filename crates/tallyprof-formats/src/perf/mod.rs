//! The `perf.data` of `perf record`, as a file or in its form for pipes.

mod container;
mod events;
mod processes;
mod stacks;

use std::collections::BTreeMap;

use linux_perf_data::linux_perf_event_reader::{
    CpuMode, EventRecord, Mmap2FileId, RawData, RecordType, SampleRecord,
};
use linux_perf_data::{Endianness, PerfFile, PerfFileRecord};
use rustc_hash::FxHashMap;
use tallyprof_profile::metrics::CPU;
use tallyprof_profile::{Fact, Origin, Profile, RunBuilder, Statistic, ThreadCosts};
use tallyprof_symbolize::Mapping;
use tallyprof_symbols::hex;

use self::container::damaged;
use self::events::{PerfEvent, Role};
use self::processes::Processes;
use self::stacks::{StackSource, Stacks};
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
    (see [truncated]); record with --call-graph dwarf,65528 on x86-64, and with -g on other CPUs";
const CYCLES: &str = "perf sampled cycles, so times are estimated from its frequency; record with -e cpu-clock to measure them";
const IDLED: &str = "perf's samples of idle processors are left out";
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
    truncated: u64,
    lost: u64,
    warnings: Vec<&'static str>,
}

fn read(input: &mut Input, context: &Context<'_>) -> Result<Profile, Fault> {
    let (mut file, mut records) = container::open(input)?;
    let fault =
        |error: &dyn std::fmt::Display| damaged(Position::Whole, format!("a record is damaged ({error})"));
    let mut reader = PerfReader::new(&file, context)?;
    while let Some(record) = records.next_record(&mut file).map_err(|error| fault(&error))? {
        let PerfFileRecord::EventRecord { attr_index, record } = record else { continue };
        if record.record_type != RecordType::SAMPLE || reader.events[attr_index].role != Role::Other {
            reader.add(record.parse().map_err(|error| fault(&error))?, attr_index);
        } else {
            reader.events[attr_index].samples += 1;
        }
    }
    let mut run = reader.finish();
    describe(&file, &mut run);
    Ok(run.finish(Origin::Imported))
}

fn text(bytes: &RawData<'_>) -> String {
    String::from_utf8_lossy(&bytes.as_slice()).into_owned()
}

impl<'a> PerfReader<'a> {
    fn new(file: &PerfFile, context: &'a Context<'a>) -> Result<Self, Fault> {
        let ids = file.build_ids().unwrap_or_default().into_values();
        let is_x86_64 = file.endian() == Endianness::LittleEndian
            && file.arch().ok().flatten().is_none_or(|name| name == "x86_64");
        let build_ids = ids.map(|it| (String::from_utf8_lossy(&it.path).into(), hex(&it.build_id))).collect();
        let (events, stacks) = (events::choose(file.event_attributes())?, Stacks::new(context, is_x86_64));
        let (processes, command, periods, truncated, lost, warnings) = Default::default();
        Ok(PerfReader { events, stacks, processes, build_ids, command, periods, truncated, lost, warnings })
    }

    fn add(&mut self, record: EventRecord<'_>, event: usize) {
        match record {
            EventRecord::Sample(sample) if sample.pid == Some(IDLE) => self.warn(IDLED),
            EventRecord::Sample(sample) => self.add_sample(&sample, event),
            EventRecord::Mmap(it) if it.is_executable && it.cpu_mode == CpuMode::User => {
                self.map(it.pid, [it.address, it.length, it.page_offset], text(&it.path), None);
            }
            EventRecord::Mmap2(it) if it.protection & EXECUTABLE != 0 && it.cpu_mode == CpuMode::User => {
                let build_id = if let Mmap2FileId::BuildId(id) = &it.file_id { Some(hex(id)) } else { None };
                self.map(it.pid, [it.address, it.length, it.page_offset], text(&it.path), build_id);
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

    fn map(&mut self, process: i32, range: [u64; 3], path: String, build_id: Option<String>) {
        let [start, length, file_offset] = range;
        let is_file = (path.starts_with('/') && !path.starts_with("//")) || path == "[vdso]";
        let build_id = build_id.or_else(|| self.build_ids.get(&path).cloned()).unwrap_or_default();
        let file = is_file.then(|| self.stacks.file(path, build_id));
        self.command = self.command.or(file);
        self.processes.map(process, Mapping { start, end: start.saturating_add(length), file_offset, file });
    }

    fn add_sample(&mut self, sample: &SampleRecord<'_>, event: usize) {
        let (entries, source) = self.stacks.of(sample, self.processes.space(sample.pid.unwrap_or(-1)));
        match source {
            StackSource::None => self.warn(NO_STACKS),
            StackSource::FramePointers => self.warn(FRAME_POINTERS),
            StackSource::Truncated => self.truncated += 1,
            StackSource::Unwound => {}
        }
        let period = sample.period.unwrap_or(self.events[event].usual_period);
        self.events[event].samples += 1;
        self.events[event].periods += u128::from(period);
        let thread = self.processes.sampled((sample.pid.unwrap_or(-1), sample.tid.unwrap_or(-1)));
        let sum = self.periods.entry((thread, event, entries)).or_default();
        *sum = sum.saturating_add(period);
    }

    fn finish(mut self) -> RunBuilder {
        let (mut threads, mut all_ns) = (BTreeMap::<_, ThreadCosts>::new(), 0u64);
        for ((thread, event, entries), &periods) in &self.periods {
            let (frames, ns) = (self.stacks.frames(entries), self.events[*event].nanoseconds(periods));
            self.stacks.run.sample(threads.entry(*thread).or_default(), &CPU, &frames, ns);
            all_ns = all_ns.saturating_add(ns);
        }
        let mut run = self.stacks.finish(self.command);
        for (thread, costs) in threads {
            let thread = &self.processes.threads[thread];
            run.end_thread(costs, &thread.process, &thread.name, thread.id.unsigned_abs().into());
        }
        let (used, others): (Vec<_>, Vec<_>) =
            self.events.iter().partition(|event| event.role != Role::Other);
        let samples = used.iter().map(|event| event.samples).sum();
        run.measured(&CPU);
        run.account(Statistic::Samples, samples);
        run.account(Statistic::SamplesLost, self.lost);
        run.account(Statistic::SampledNs, all_ns);
        used.iter().filter_map(|it| it.rate).for_each(|rate| run.account(Statistic::SamplingRate, rate));
        self.warnings.extend(used.iter().any(|event| event.role != Role::Clock).then_some(CYCLES));
        let is_truncated = self.truncated as f64 > (samples as f64 * TRUNCATED_SHARE).max(2.0);
        self.warnings.extend(is_truncated.then_some(TRUNCATED));
        self.warnings.iter().for_each(|warning| run.fact(Fact::Warning, warning));
        if self.warnings.contains(&NO_STACKS) {
            run.lacks_callers(&CPU);
        }
        for event in others.iter().filter(|event| event.samples > 0) {
            let text = format!("perf's samples of {} are left out; `perf report` shows them", event.name);
            run.fact(Fact::Warning, &text);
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
