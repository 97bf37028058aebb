//! The log of JDK 8: `[GC (cause) [parts]... sizes, 0.0038720 secs]`. A pause may span lines, and hold other threads' records.

use crate::gc::log_stats::{LogFlaw, lasting};
use crate::gc::rotation::{LogPart, Timestamp};
use crate::gc::{millionths, wall_clock_ms};

const DEEPEST: usize = 16;
/// Of a record's own text, without the records in it. Past this, only its end is kept.
const LONGEST_TEXT: usize = 2048;
const CONCURRENT: [&str; 2] = ["GC concurrent-", "CMS-concurrent-"];
/// The names of the young generation, each with its collector.
const COLLECTORS: [(&str, &str); 4] = [
    ("DefNew", "Serial"),
    ("PSYoungGen", "Parallel"),
    ("ParNew", "Concurrent Mark Sweep"),
    ("GC pause", "G1"),
];

/// The text between a pair of brackets.
#[derive(Default)]
struct Record {
    text: String,
    collects_old: bool,
}

#[derive(Default)]
pub struct LegacyReader {
    open: Vec<Record>,
    /// Of the first and the latest record that had any.
    pub stamps: Option<[Timestamp; 2]>,
    /// The next header repeats the JVM's first.
    pub is_rotated: bool,
}

/// `text` follows a bracket.
pub fn starts_pause(text: &str) -> bool {
    let Some(rest) = text.strip_prefix("Full GC").or_else(|| text.strip_prefix("GC")) else { return false };
    let rest = rest.trim_start();
    rest.is_empty()
        || rest.starts_with(|first: char| first.is_ascii_digit() || "([-#".contains(first))
        || ["pause", "remark", "cleanup"].iter().any(|kind| rest.starts_with(kind))
}

/// The first line of a file from `-Xloggc`.
pub fn is_header(text: &str) -> bool {
    ["OpenJDK ", "Java HotSpot(TM) "].iter().any(|start| text.starts_with(start)) && text.contains(" JRE (")
}

impl LegacyReader {
    /// Returns whether the line was of use.
    pub fn read(&mut self, line: &str, part: &mut LogPart) -> bool {
        let (mut rest, mut is_used, mut has_begun) = (line, false, false);
        self.is_rotated |= line.contains("GC log file created");
        while let Some(at) = rest.find(['[', ']']) {
            let (before, after) = (&rest[..at], &rest[at + 1..]);
            self.add_text(before);
            if rest[at..].starts_with(']') {
                is_used |= self.close(part);
            } else if starts_pause(after) && !std::mem::replace(&mut has_begun, true) {
                self.finish(part);
                self.note_stamp(before);
                self.open.push(Record::default());
            } else if self.open.len() < DEEPEST
                && !after.starts_with("0x")
                && (!self.open.is_empty() || CONCURRENT.iter().any(|it| after.starts_with(it)))
            {
                self.open.push(Record::default());
            }
            rest = after;
        }
        self.add_text(rest);
        is_used || !self.open.is_empty()
    }

    /// A pause that is open has lost its end.
    pub fn finish(&mut self, part: &mut LogPart) {
        if self.open.drain(..).any(|record| starts_pause(&record.text)) {
            part.log.flaw(LogFlaw::UnfinishedPause);
        }
    }

    fn add_text(&mut self, text: &str) {
        if let Some(Record { text: own, .. }) = self.open.last_mut() {
            own.push_str(text);
            if own.len() > 2 * LONGEST_TEXT {
                own.drain(
                    own.floor_char_boundary(LONGEST_TEXT / 2)
                        ..own.floor_char_boundary(own.len() - LONGEST_TEXT / 2),
                );
            }
        }
    }

    /// From `DATE: UPTIME: #ID: `, each of which may be missing.
    fn note_stamp(&mut self, text: &str) {
        let words = || text.split(": ").map(|word| word.trim().as_bytes());
        let uptime_ms = words()
            .filter(|word| word.iter().any(|it| b".,".contains(it)))
            .find_map(millionths)
            .map(|us| us / 1000);
        let stamp = Timestamp { uptime_ms, wall_ms: words().find_map(wall_clock_ms), pid: None };
        if stamp.uptime_ms.or(stamp.wall_ms).is_some() {
            self.stamps.get_or_insert([stamp; 2])[1] = stamp;
        }
    }

    fn close(&mut self, LogPart { log, .. }: &mut LogPart) -> bool {
        let Some(Record { text, collects_old }) = self.open.pop() else { return false };
        if let Some((_, name)) =
            COLLECTORS.iter().find(|(start, _)| text.starts_with(start)).filter(|_| log.collector.is_none())
        {
            log.collector = Some((*name).to_owned());
        }
        let is_old = text.starts_with("Tenured")
            || text
                .strip_prefix("CMS")
                .is_some_and(|rest| !rest.starts_with(['-', ' ']) || rest.starts_with(" ("));
        self.open.last_mut().into_iter().for_each(|outer| outer.collects_old |= is_old);
        let concurrent = CONCURRENT.iter().find_map(|start| text.strip_prefix(start));
        match (seconds_ns(&text), concurrent) {
            (Some(ns), Some(name)) => {
                let name = name.split([',', ':']).next().unwrap_or_default();
                log.phase(&format!("concurrent-{}", name.trim_end_matches("-end")), &lasting(ns));
            }
            // CMS may collect the young generation within its remark.
            _ if !starts_pause(&text) || self.open.iter().any(|outer| starts_pause(&outer.text)) => {
                return false;
            }
            (Some(ns), None) => {
                let (kind, causes) = kind_and_causes(&text, collects_old);
                log.pause(kind, Some(("reason", &*causes)).filter(|_| !causes.is_empty()), ns);
            }
            (None, _) => log.flaw(LogFlaw::Damaged),
        }
        true
    }
}

/// From a text that ends in `0.0038720 secs`, or in `CPU/WALL secs`.
fn seconds_ns(text: &str) -> Option<u64> {
    let number = text.strip_suffix(" secs")?.rsplit([' ', '/']).next()?;
    let (whole, fraction) = number.split_once(['.', ','])?;
    let nanoseconds: u64 =
        Some(fraction).filter(|it| it.len() <= 9).and_then(|it| format!("{it:0<9}").parse().ok())?;
    whole.parse::<u64>().ok()?.checked_mul(1_000_000_000)?.checked_add(nanoseconds)
}

/// The kinds are those of later JDKs.
fn kind_and_causes(text: &str, collects_old: bool) -> (&'static str, String) {
    let kinds = [
        ("GC remark", "Remark"),
        ("GC cleanup", "Cleanup"),
        ("(CMS Initial Mark)", "Initial Mark"),
        ("(CMS Final Remark)", "Remark"),
        ("(mixed)", "Mixed"),
    ];
    let kind = kinds.iter().find(|(mark, _)| text.contains(mark)).map_or("Young", |&(_, kind)| kind);
    let mut rest =
        text.trim_start_matches("Full ").trim_start_matches("GC").trim_start_matches(" pause").trim_start();
    let mut causes = Vec::new();
    while let Some(inside) = rest.strip_prefix('(')
        && let Some((end, _)) = inside.match_indices(')').find(|&(at, _)| !inside[..at].ends_with('('))
    {
        causes.extend(Some(&inside[..end]).filter(|cause| !["young", "mixed"].contains(cause)));
        rest = inside[end + 1..].trim_start();
    }
    (if collects_old || text.starts_with("Full") { "Full" } else { kind }, causes.join(", "))
}
