//! OpenJ9's verbose GC log, and that of IBM's J9 before it.

mod j9;
mod pause;
mod tags;

use tallyprof_profile::MarkSource;

use self::j9::J9Reader;
use self::pause::{Compaction, MOVED, Pause};
use self::tags::{Tag, TagKind};
use super::log_stats::{LogFlaw, lasting};
use super::rotation::{self, LogPart, Timestamp};
use super::{millionths, wall_clock_ms, whole_number};
use crate::error::Fault;
use crate::format::{Format, Reader};
use crate::input::{FileStart, Input};

pub(crate) static FORMAT: Format = Format {
    name: "openj9",
    description: "OpenJ9's or J9's verbose GC log, from -Xverbosegclog",
    recognises,
    reader: Reader::AllFiles(|inputs, _| rotation::read_runs(inputs, MarkSource::OpenJ9, read)),
};

/// Every record takes a number, and a few may come between two pauses.
const ID_STEP: u64 = 16;
/// That of a JVM's first pause, which follows only its header.
const FIRST_ID: u64 = 2;
/// Those that hold figures.
const VITAL: [&[u8]; 7] =
    [b"exclusive-end", b"gc-op", b"compact-info", b"warning", b"time", b"timesms", b"compaction"];

fn recognises(start: &FileStart<'_>) -> bool {
    let opens_log = |line: &str| {
        let declared = line.strip_prefix("<?xml").and_then(|it| it.split_once("?>"));
        let line = declared.map_or(line, |(_, rest)| rest).trim_start();
        ["<verbosegc ", "<verbosegc>", "<exclusive-start id="].iter().any(|tag| line.starts_with(tag))
            || line == "<verbosegc"
    };
    start.text().lines().any(opens_log)
}

fn read(input: &mut Input) -> Result<Vec<LogPart>, Fault> {
    let (mut parts, mut reader) = (Vec::new(), OpenJ9Reader::default());
    tags::for_each_tag(input.text(), |tag| {
        // Files were joined, or a restored JVM appended to its log.
        let is_root = tag.name == b"verbosegc" && tag.kind == TagKind::Start;
        if is_root && (reader.has_root || reader.part.ids.is_some()) {
            parts.push(std::mem::take(&mut reader).finish());
        }
        reader.read(tag)
    })?;
    parts.push(reader.finish());
    Ok(parts)
}

/// A `gc-op`, which counts only once it is closed.
struct Operation {
    name: String,
    ns: Option<u64>,
    compaction: Option<Compaction>,
}

#[derive(Default)]
struct OpenJ9Reader {
    part: LogPart,
    has_root: bool,
    is_closed: bool,
    /// The warning comes just before the element that it is about.
    has_clock_error: bool,
    is_after_broken_tag: bool,
    pause: Pause,
    operation: Option<Operation>,
    j9: J9Reader,
}

impl OpenJ9Reader {
    fn read(&mut self, tag: &Tag<'_>) -> Result<(), Fault> {
        // At the very end, it is the cut.
        if std::mem::take(&mut self.is_after_broken_tag) && tag.name != b"verbosegc" {
            self.part.log.flaw(LogFlaw::Damaged);
        }
        match (tag.kind, tag.name) {
            (TagKind::Broken, name) => self.is_after_broken_tag = VITAL.contains(&name),
            (TagKind::End, b"gc-op") => self.end_operation(),
            (TagKind::End, b"verbosegc") => self.is_closed = true,
            (TagKind::End, name) => self.j9.end(name, &mut self.part),
            (TagKind::Start | TagKind::Empty, _) => {
                let has_clock_error = std::mem::take(&mut self.has_clock_error);
                let is_used = self.begin(tag, has_clock_error)?;
                self.part.log.records += 1;
                self.part.log.records_used += u64::from(is_used);
            }
        }
        Ok(())
    }

    /// Returns false for an element that is skipped.
    fn begin(&mut self, tag: &Tag<'_>, has_clock_error: bool) -> Result<bool, Fault> {
        let duration = |attribute| {
            let ns = tag.number(attribute, millionths)?.ok_or_else(|| tag.fault(attribute, "is missing"))?;
            Ok::<_, Fault>((!has_clock_error).then_some(ns))
        };
        let mut trigger = |text: &str| _ = self.pause.trigger.get_or_insert_with(|| text.to_owned());
        match tag.name {
            b"af-start" => trigger("allocation failure"),
            b"sys-start" => trigger(tag.text("reason").as_deref().unwrap_or("explicit")),
            b"allocation-taxation" => trigger("allocation taxation"),
            b"concurrent-collection-start" | b"concurrent-global-final" => {
                trigger("end of concurrent marking")
            }
            b"verbosegc" => self.has_root = true,
            b"attribute" if tag.text("name").as_deref() == Some("gcPolicy") => {
                let policy = tag.text("value").unwrap_or_default();
                self.part.log.collector = policy.strip_prefix("-Xgcpolicy:").map(str::to_owned);
            }
            b"exclusive-start" => self.begin_pause(tag),
            b"gc-end" => self.pause.add_collection(tag.text("type")),
            b"exclusive-end" => {
                self.note_time_and_id(tag);
                self.part.open_pauses.clear();
                std::mem::take(&mut self.pause).end(duration("durationms")?, &mut self.part.log);
            }
            b"gc-op" => self.begin_operation(tag, duration("timems")?)?,
            b"compact-info" => {
                let compaction = Some(Compaction::read(tag)?);
                self.operation = self.operation.take().map(|operation| Operation { compaction, ..operation });
            }
            b"warning" => self.warning(&tag.text("details").unwrap_or_default()),
            _ => return self.j9.begin(tag, has_clock_error, &mut self.part),
        }
        Ok(true)
    }

    fn note_time_and_id(&mut self, tag: &Tag<'_>) {
        let wall_ms = tag.text("timestamp").and_then(|it| wall_clock_ms(it.as_bytes()));
        let stamp = Timestamp { wall_ms, ..Timestamp::default() };
        let id = tag.text("id").and_then(|id| whole_number(id.as_bytes()));
        if self.part.ids.is_none() {
            (self.part.stamps[0], self.part.is_first) = (stamp, id.is_none_or(|id| id <= FIRST_ID));
        }
        self.part.stamps[1] = stamp;
        self.part.saw_id(id.unwrap_or(0));
    }

    fn begin_pause(&mut self, tag: &Tag<'_>) {
        self.note_time_and_id(tag);
        if self.part.open_pauses.pop().is_some() {
            self.part.log.flaw(LogFlaw::UnfinishedPause);
        }
        self.part.open_pauses.push(0);
        self.pause = Pause::default();
    }

    fn begin_operation(&mut self, tag: &Tag<'_>, ns: Option<u64>) -> Result<(), Fault> {
        let name = tag.text("type").ok_or_else(|| tag.fault("type", "is missing"))?;
        if self.operation.replace(Operation { name, ns, compaction: None }).is_some() {
            self.part.log.flaw(LogFlaw::Damaged);
        }
        if tag.kind == TagKind::Empty {
            self.end_operation();
        }
        Ok(())
    }

    fn end_operation(&mut self) {
        let Some(Operation { name, ns, compaction }) = self.operation.take() else { return };
        let log = &mut self.part.log;
        // A compaction that was prevented is none.
        if compaction.as_ref().is_some_and(|it| it.moved == [None; 2]) && ns.unwrap_or(0) == 0 {
            return;
        }
        compaction.into_iter().for_each(|compaction| compaction.add_to(log, ns));
        match ns {
            Some(ns) => log.phase(&name, &lasting(ns)),
            None => log.flaw(LogFlaw::ClockErrorInOperation),
        }
    }

    fn warning(&mut self, details: &str) {
        self.has_clock_error = details.starts_with("clock error");
        let Some(cause) = details.strip_prefix("compaction prevented due to ") else {
            return self.part.log.tag(&format!("warning={details}"), None);
        };
        self.part.log.tag(&format!("compact/prevented={cause}"), None);
        self.operation.take_if(|operation| operation.name == "compact");
    }

    fn finish(mut self) -> LogPart {
        self.j9.finish(&mut self.part);
        MOVED.iter().for_each(|(_, counter)| self.part.log.count(counter, None));
        if !self.is_closed {
            self.part.log.flaw(LogFlaw::Cut);
        }
        LogPart { id_step: ID_STEP, ..self.part }
    }
}
