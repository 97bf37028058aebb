//! HotSpot's unified log, as `-Xlog:gc*` writes it from JDK 9 on, and the log of earlier JDKs.

mod legacy;
mod line;

use tallyprof_profile::{MarkSource, Occurrence, WorkerTimes};

use self::legacy::LegacyReader;
use self::line::Message;
use super::log_stats::{LogFlaw, lasting};
use super::rotation::{self, LogPart};
use crate::error::Fault;
use crate::format::{Format, Reader};
use crate::input::{FileStart, Input, LINE_ENDS, Line};

pub(crate) static FORMAT: Format = Format {
    name: "hotspot",
    description: "HotSpot's GC log, from -Xlog:gc* or -Xloggc",
    recognises,
    reader: Reader::AllFiles(|inputs, _| rotation::read_runs(inputs, MarkSource::HotSpot, read)),
};

/// Pauses do not overlap, so more open ones than this have lost their ends.
const MOST_OPEN_PAUSES: usize = 4;

fn recognises(start: &FileStart<'_>) -> bool {
    let is_of_log = |text: &[u8]| {
        let (decorators, message) = line::split_plain(text);
        let of_collection = |before: &[u8]| before.is_empty() || before.ends_with(b"] ");
        line::split(text).is_some_and(|(before, ..)| of_collection(before))
            || line::collector(message).is_some()
            || line::decorators(decorators).any(|tags| tags == b"gc" || tags.starts_with(b"gc,"))
            || is_exit(message)
    };
    // Sources and notes quote such lines.
    let is_of_legacy_log = |text: &str| {
        let pause = text.split_once('[').filter(|(before, _)| before.is_empty() || before.ends_with(": "));
        pause.is_some_and(|(_, rest)| legacy::starts_pause(rest) && rest.contains(" secs]"))
            || legacy::is_header(text)
    };
    start.text().split(LINE_ENDS).any(|text| {
        (!text.contains(['"', '`']) && is_of_log(text.as_bytes()))
            || (!text.contains('`') && is_of_legacy_log(text))
    })
}

/// The last line of what a JVM says of its heap as it exits.
fn is_exit(message: &[u8]) -> bool {
    message.trim_ascii_start().starts_with(b"class space    used ")
}

fn read(input: &mut Input) -> Result<Vec<LogPart>, Fault> {
    let (mut parts, mut reader) = (Vec::new(), HotSpotReader::default());
    input.for_each_line(|line| {
        if let Some(collector) = reader.read(line) {
            // A second JVM was appended.
            if reader.part.is_first || reader.part.ids.is_some() || reader.part.log.has_pauses() {
                parts.push(std::mem::take(&mut reader).finish());
            }
            reader.start(collector, line);
        }
        Ok(())
    })?;
    parts.push(reader.finish());
    Ok(parts)
}

#[derive(Default)]
struct HotSpotReader {
    part: LogPart,
    /// The decorators of the first and the latest line that had any.
    decorators: [Vec<u8>; 2],
    /// The number and duration of the last pause, if it was a full collection.
    last_full: Option<(u64, u64)>,
    begun_phase: String,
    legacy: LegacyReader,
    /// The workers of a phase of a full collection, and its name.
    tasks: Option<(String, WorkerTimes)>,
}

impl HotSpotReader {
    fn start(&mut self, collector: &str, line: Line<'_>) {
        self.part.is_first = true;
        self.part.log.collector = Some(collector.to_owned()).filter(|name| !name.is_empty());
        self.part.log.records += 1;
        self.part.log.records_used += 1;
        self.note_decorators(line::split_plain(line.bytes).0);
    }

    fn note_decorators(&mut self, text: &[u8]) {
        if self.decorators[0].is_empty() {
            text.clone_into(&mut self.decorators[0]);
        }
        text.clone_into(&mut self.decorators[1]);
    }

    /// Returns the collector, or nothing for it, if the line is a JVM's first, and then leaves it unread.
    fn read(&mut self, line: Line<'_>) -> Option<&'static str> {
        let Some((decorators, id, text)) = line::split(line.bytes) else {
            return self.read_plain(line.bytes);
        };
        self.part.log.records += 1;
        // A last line that does not end in a unit of time may have lost digits.
        if !line.is_ended && !text.ends_with(b"s") {
            self.part.log.flaw(LogFlaw::Cut);
            return None;
        }
        self.note_decorators(decorators);
        self.part.saw_id(id);
        let message = line::message(text);
        self.part.log.records_used += u64::from(!matches!(message, Message::Other | Message::DamagedPause));
        self.follow(id, message);
        None
    }

    fn read_plain(&mut self, text: &[u8]) -> Option<&'static str> {
        let (decorators, message) = line::split_plain(text);
        if let Some(collector) = line::collector(message) {
            return Some(collector);
        }
        self.part.log.records += u64::from(!text.trim_ascii().is_empty());
        if self.part.ids.is_none() {
            let text = String::from_utf8_lossy(text);
            if legacy::is_header(&text) && !std::mem::take(&mut self.legacy.is_rotated) {
                self.part.log.records -= 1;
                return Some("");
            }
            let is_used = self.legacy.read(&text, &mut self.part);
            self.part.log.records_used += u64::from(is_used && !text.trim().is_empty());
        }
        // A program's own output may start with brackets too.
        if memchr::memmem::find(decorators, b"[gc").is_some() || is_exit(message) {
            self.note_decorators(decorators);
        }
        self.part.is_last |= is_exit(message);
        None
    }

    fn follow(&mut self, id: u64, message: Message<'_>) {
        let log = &mut self.part.log;
        match message {
            Message::PauseBegins => self.begin_pause(id),
            Message::Pause { kind, causes, ns } => self.end_pause(id, kind, causes, ns),
            Message::DamagedPause => log.flaw(LogFlaw::Damaged),
            Message::PhaseBegins(name) => name.clone_into(&mut self.begun_phase),
            Message::ReferencesSummed { .. } if self.begun_phase == line::REFERENCES => {}
            Message::ReferencesSummed { ns } => log.phase(line::REFERENCES, &lasting(ns)),
            Message::Phase { name, ns } => {
                if name == line::REFERENCES {
                    self.begun_phase.clear();
                }
                let worker_times =
                    self.tasks.take_if(|(phase, _)| phase == name).map(|(_, worker_times)| worker_times);
                log.phase(name, &Occurrence { worker_times, ..lasting(ns) });
            }
            Message::Task { name, ns } => {
                let one = WorkerTimes { workers: 1, busy_ns: ns, least_ns: ns, most_ns: ns };
                log.phase(name, &Occurrence { worker_times: Some(one), ..lasting(ns) });
                self.add_task(one);
            }
            Message::Workers { name, worker_times } => {
                log.phase(name, &Occurrence { worker_times: Some(worker_times), ..Occurrence::default() });
            }
            Message::Other => {}
        }
    }

    fn add_task(&mut self, task: WorkerTimes) {
        self.tasks.take_if(|(phase, _)| *phase != self.begun_phase);
        let (_, all) = self.tasks.get_or_insert_with(|| {
            (self.begun_phase.clone(), WorkerTimes { workers: 0, busy_ns: 0, ..task })
        });
        all.workers += 1;
        all.busy_ns = all.busy_ns.saturating_add(task.busy_ns);
        (all.least_ns, all.most_ns) = (all.least_ns.min(task.least_ns), all.most_ns.max(task.most_ns));
    }

    fn begin_pause(&mut self, id: u64) {
        if self.part.open_pauses.len() == MOST_OPEN_PAUSES {
            self.part.open_pauses.remove(0);
            self.part.log.flaw(LogFlaw::UnfinishedPause);
        }
        self.part.open_pauses.push(id);
    }

    fn end_pause(&mut self, id: u64, kind: &str, causes: &str, ns: u64) {
        let LogPart { open_pauses, ended_pauses, log, .. } = &mut self.part;
        match open_pauses.iter().rposition(|&open| open == id) {
            Some(index) => drop(open_pauses.remove(index)),
            None if ended_pauses.len() < MOST_OPEN_PAUSES => ended_pauses.push(id),
            None => {}
        }
        // In older JDKs a young pause may hold a full one, which has the next number and ends first.
        let inner =
            self.last_full.take().filter(|&(full, _)| kind == "Young" && Some(full) == id.checked_add(1));
        let ns = ns.saturating_sub(inner.map_or(0, |(_, ns)| ns));
        self.last_full = (kind == "Full").then_some((id, ns));
        self.tasks = None;
        let causes =
            causes.strip_prefix('(').and_then(|it| it.strip_suffix(')')).map(|it| it.replace(") (", ", "));
        log.pause(kind, causes.as_deref().map(|text| ("reason", text)), ns);
    }

    fn finish(mut self) -> LogPart {
        self.legacy.finish(&mut self.part);
        LogPart {
            stamps: self.legacy.stamps.unwrap_or(self.decorators.map(|text| line::stamp(&text))),
            id_step: 1,
            ..self.part
        }
    }
}
