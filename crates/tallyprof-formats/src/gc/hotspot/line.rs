//! One line of a unified log: `[decorator]... GC(7) message`.

use std::sync::LazyLock;

use memchr::memmem::Finder;
use tallyprof_profile::WorkerTimes;

use crate::gc::rotation::Timestamp;
use crate::gc::{millionths, wall_clock_ms, whole_number};

/// A phase that the JVM may sum up with a colon, just before its own line.
pub const REFERENCES: &str = "Reference Processing";
/// Larger than any uptime in milliseconds, and smaller than any date.
const YEAR_2000_MS: u64 = 946_684_800_000;

/// What a line says of a collection.
#[derive(Debug, PartialEq)]
pub enum Message<'a> {
    PauseBegins,
    /// `causes` is what follows the kind, with its brackets.
    Pause {
        kind: &'a str,
        causes: &'a str,
        ns: u64,
    },
    DamagedPause,
    /// Of the four of a full collection, or of [`REFERENCES`].
    PhaseBegins(&'a str),
    Phase {
        name: &'a str,
        ns: u64,
    },
    ReferencesSummed {
        ns: u64,
    },
    /// One worker's time in the present phase.
    Task {
        name: &'a str,
        ns: u64,
    },
    Workers {
        name: &'a str,
        worker_times: WorkerTimes,
    },
    Other,
}

/// The decorators, the collection's number and the message. Anything may come first, as from syslog.
pub fn split(line: &[u8]) -> Option<(&[u8], u64, &[u8])> {
    static MARK: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(b"GC("));
    let (before, after) = line.split_at(MARK.find(line)?);
    let close = memchr::memchr(b')', after)?;
    let is_set_off = before.last().is_none_or(|byte| b"] \t".contains(byte));
    Some((before, whole_number(&after[3..close]).filter(|_| is_set_off)?, after[close + 1..].trim_ascii()))
}

/// The decorators and the message of a line that belongs to no collection.
pub fn split_plain(line: &[u8]) -> (&[u8], &[u8]) {
    let end = line.windows(2).position(|pair| pair == b"] ").filter(|_| line.starts_with(b"["));
    line.split_at(end.map_or(0, |end| end + 2))
}

pub fn decorators(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|&byte| byte == b'[')
        .skip(1)
        .filter_map(|it| Some(it[..memchr::memchr(b']', it)?].trim_ascii()))
}

pub fn stamp(text: &[u8]) -> Timestamp {
    let (mut stamp, mut numbers) = (Timestamp::default(), Vec::new());
    for decorator in decorators(text) {
        let in_unit = |unit: &[u8]| decorator.strip_suffix(unit);
        match in_unit(b"ms").and_then(whole_number) {
            Some(ms @ YEAR_2000_MS..) => stamp.wall_ms = stamp.wall_ms.or(Some(ms)),
            Some(ms) => stamp.uptime_ms = Some(ms),
            None => stamp.wall_ms = wall_clock_ms(decorator).or(stamp.wall_ms),
        }
        // Either clock in nanoseconds will do, since only differences matter.
        let fine_ms = in_unit(b"ns").and_then(whole_number).map(|ns| ns / 1_000_000);
        stamp.uptime_ms =
            stamp.uptime_ms.or(in_unit(b"s").and_then(millionths).map(|us| us / 1000)).or(fine_ms);
        numbers.extend(whole_number(decorator));
    }
    // A lone number may be the thread's.
    Timestamp { pid: if let [pid, _] = numbers[..] { Some(pid) } else { None }, ..stamp }
}

/// The collector that the first line of a log names.
pub fn collector(message: &[u8]) -> Option<&'static str> {
    let names = ["Serial", "Parallel", "G1", "Shenandoah", "Epsilon", "Concurrent Mark Sweep"];
    match message.trim_ascii().strip_prefix(b"Using ")? {
        b"The Z Garbage Collector" => Some("ZGC"),
        name => names.into_iter().find(|known| known.as_bytes() == name),
    }
}

pub fn message(text: &[u8]) -> Message<'_> {
    let Ok(text) = str::from_utf8(text) else { return Message::Other };
    // Generational ZGC says first which generation a line is about.
    let plain = ["Y: ", "O: ", "y: "].iter().find_map(|lead| text.strip_prefix(lead)).unwrap_or(text);
    if let Some(rest) = plain.strip_prefix("Pause ") {
        return pause(rest);
    }
    let Some((label, ns)) = timed(text) else {
        let begins = (text.starts_with("Phase ") || text == REFERENCES).then_some(Message::PhaseBegins(text));
        return workers(text).or(begins).unwrap_or(Message::Other);
    };
    match label.split_once(" (") {
        Some((name, rest)) if name.ends_with(" task") && is_name(name) && is_worker(rest) => {
            Message::Task { name, ns }
        }
        None if label == REFERENCES && text.contains(':') => Message::ReferencesSummed { ns },
        None if is_name(label) => Message::Phase { name: label, ns },
        Some((name, rest)) if name.starts_with("Concurrent ") && is_name(name) && is_variant(rest) => {
            Message::Phase { name: label, ns }
        }
        _ => Message::Other,
    }
}

fn pause(text: &str) -> Message<'_> {
    let (label, ns) = timed(text).map_or((text, None), |(label, ns)| (label, Some(ns)));
    let (kind, causes) = label.split_at(label.find(" (").unwrap_or(label.len()));
    // Shenandoah's tables repeat the pauses, and ZGC names their parts with the thread that ran each.
    let is_repeat =
        text.ends_with(" us") || text.contains(" = ") || causes.contains('#') || causes.contains("Thread");
    let is_whole = kind.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b' ')
        && (causes.is_empty() || causes.ends_with(')'))
        && !causes.contains(['[', '>']);
    match ns {
        _ if is_repeat => Message::Other,
        _ if !is_whole => Message::DamagedPause,
        Some(ns) => Message::Pause { kind, causes: causes.trim_start(), ns },
        None => Message::PauseBegins,
    }
}

/// From `label: 1.5ms` or `label 29M->18M(61M) (0.1s, 0.2s) 9.815ms`.
fn timed(text: &str) -> Option<(&str, u64)> {
    let (label, number) = text.strip_suffix("ms")?.rsplit_once(' ')?;
    let ns = millionths(number.as_bytes()).filter(|_| number.contains(['.', ',']))?;
    let is_times = |it: &str| it.ends_with("s)") && it.starts_with(|first: char| first.is_ascii_digit());
    let label = label.trim_end();
    let label = label.rsplit_once(" (").filter(|(_, rest)| is_times(rest)).map_or(label, |(label, _)| label);
    let is_sizes = |it: &str| it.contains("->") && it.starts_with(|first: char| first.is_ascii_digit());
    let label = label.rsplit_once(' ').filter(|(_, rest)| is_sizes(rest)).map_or(label, |(label, _)| label);
    Some((label.trim_end_matches(':'), ns))
}

/// Turns down the sentences that merely end in a time, such as predictions.
fn is_name(label: &str) -> bool {
    let after_letter = label.split_once(": ").filter(|it| it.0.len() == 1).map(|it| it.1);
    let after_number = label.strip_prefix("Phase ").and_then(|it| it.get(2..));
    let words = after_number.or(after_letter).unwrap_or(label).as_bytes();
    label.starts_with(|first: char| first.is_ascii_alphabetic())
        && words.iter().all(|byte| byte.is_ascii_alphanumeric() || b" -/&".contains(byte))
        && !words.windows(2).any(|pair| pair.iter().all(u8::is_ascii_digit))
}

fn is_worker(in_brackets: &str) -> bool {
    in_brackets.strip_suffix(')').is_some_and(|number| whole_number(number.as_bytes()).is_some())
}

/// Anything else in brackets is the name of a thread.
fn is_variant(in_brackets: &str) -> bool {
    let words = in_brackets.split([' ', '(', ')', ',']);
    let known = ["", "unload", "classes", "process", "weakrefs", "update", "refs", "Young", "Old", "Global"];
    words.into_iter().all(|word| known.contains(&word))
}

/// From `Object Copy (ms): Min: 6.0, Avg: 7.0, Max: 8.1, Diff: 2.1, Sum: 14.0, Workers: 2`.
fn workers(text: &str) -> Option<Message<'_>> {
    let open = memchr::memchr(b'(', text.as_bytes())?;
    let (name, figures) = (text[..open].trim_end(), text[open..].strip_prefix("(ms):")?);
    let mut words = figures.split_ascii_whitespace().map(|word| word.trim_end_matches(',').as_bytes());
    let mut figure = |key: &[u8]| words.next().filter(|&word| word == key).and_then(|_| words.next());
    let [least, _, most, _, sum, workers] =
        ["Min:", "Avg:", "Max:", "Diff:", "Sum:", "Workers:"].map(|key| figure(key.as_bytes()));
    let worker_times = WorkerTimes {
        workers: whole_number(workers?)?,
        busy_ns: millionths(sum?)?,
        least_ns: millionths(least?)?,
        most_ns: millionths(most?)?,
    };
    is_name(name).then_some(Message::Workers { name, worker_times })
}
