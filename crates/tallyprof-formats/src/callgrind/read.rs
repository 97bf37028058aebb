//! The lines of a callgrind file: headers, names, and costs at positions that may be relative to the last.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use tallyprof_profile::{Fact, FunctionId, Profile};

use super::costs::{Costs, FunctionName};
use crate::error::Fault;
use crate::format::Context;
use crate::input::{FileStart, Input, LINE_ENDS};

const MOST_EVENTS: usize = 100;
const MOST_POSITIONS: usize = 8;
const REMEDY: &str = "copy or write the file again";
const OVERFLOW: &str = "the figures add up to more than 2^64";

type Problem = &'static str;

pub(super) fn recognises(start: &FileStart<'_>) -> bool {
    let text = start.text();
    let lines = text.split(LINE_ENDS).map(str::trim).filter(|it| !it.is_empty() && !it.starts_with('#'));
    let keys: Vec<_> =
        lines.map_while(|line| Some(line.split_once(':')?.0)).take_while(|key| is_key(key)).collect();
    keys.contains(&"events") && text.contains("fn=")
}

fn is_key(text: &str) -> bool {
    text.starts_with(|it: char| it.is_ascii_alphabetic()) && text.bytes().all(|it| it.is_ascii_alphanumeric())
}

fn number(word: &str) -> Option<u64> {
    word.strip_prefix("0x").map_or_else(|| word.parse(), |digits| u64::from_str_radix(digits, 16)).ok()
}

/// `(7) name` gives a name a number, for which `(7)` then stands.
#[derive(Default)]
struct Names(FxHashMap<u64, Rc<str>>);

impl Names {
    fn take(&mut self, text: &str) -> Result<Rc<str>, Problem> {
        let numbered = text.strip_prefix('(').and_then(|rest| rest.split_once(')'));
        match numbered.and_then(|(id, name)| Some((number(id)?, name.trim()))) {
            None => Ok(text.into()),
            Some((id, "")) => self.0.get(&id).cloned().ok_or("no name was given this number"),
            Some((id, name)) => Ok(self.0.entry(id).insert_entry(name.into()).get().clone()),
        }
    }
}

#[derive(Default)]
struct CallgrindReader {
    costs: Costs,
    objects: Names,
    files: Names,
    functions: Names,
    function: FunctionName,
    id: Option<FunctionId>,
    /// That of the next costs, which is another than the function's where code was inlined.
    file: Rc<str>,
    /// The parts that are not given are the caller's.
    callee_object: Option<Rc<str>>,
    callee_file: Option<Rc<str>>,
    callee_name: Rc<str>,
    /// The last of each kind, and which of those is the line.
    positions: Vec<u64>,
    line_position: Option<usize>,
    /// The next line has the cost of a call, which its callee has too.
    follows_call: bool,
    /// Valgrind ends each part with its totals.
    is_valgrinds: bool,
    /// An export has stand-ins for the calls that were not counted.
    is_export: bool,
    has_open_part: bool,
}

impl CallgrindReader {
    fn add(&mut self, line: &str) -> Result<(), Problem> {
        if line.starts_with(|it: char| it.is_ascii_digit() || "+-*".contains(it)) {
            return self.add_costs(line);
        }
        let Some(at) = line.find(['=', ':']).filter(|&at| is_key(&line[..at])) else {
            return if line.is_empty() || line.starts_with('#') {
                Ok(())
            } else {
                Err("this is no line of callgrind's format")
            };
        };
        let (key, value) = (&line[..=at], line[at + 1..].trim());
        match key {
            "events:" => {
                let events: Vec<_> = value.split_whitespace().collect();
                if !(1..=MOST_EVENTS).contains(&events.len()) || !self.costs.set_events(&events) {
                    return Err("there must be 1 to 100 different events, the same in each part");
                }
            }
            "positions:" => {
                self.positions = vec![0; value.split_whitespace().count().clamp(1, MOST_POSITIONS)];
                self.line_position =
                    value.split_whitespace().take(MOST_POSITIONS).position(|it| it == "line");
            }
            "cmd:" => self.costs.set_command(value),
            "creator:" => self.is_export = value.starts_with("tallyprof"),
            "desc:" => self.is_valgrinds = true,
            "totals:" | "summary:" => self.has_open_part = false,
            "ob=" => self.function.object = self.objects.take(value)?,
            "fl=" => self.function.file = self.files.take(value)?,
            "fn=" => self.function.name = self.functions.take(value)?,
            "fi=" | "fe=" => self.file = self.files.take(value)?,
            "cob=" => self.callee_object = Some(self.objects.take(value)?),
            "cfi=" | "cfl=" => self.callee_file = Some(self.files.take(value)?),
            "cfn=" => self.callee_name = self.functions.take(value)?,
            // The targets of jumps are not kept, but may be where a name gets its number.
            "jfi=" => drop(self.files.take(value)?),
            "jfn=" => drop(self.functions.take(value)?),
            "calls=" => self.add_calls(value)?,
            _ => {}
        }
        if ["ob=", "fl=", "fn="].contains(&key) {
            (self.id, self.file) = (None, self.function.file.clone());
        }
        Ok(())
    }

    fn current(&mut self) -> Result<FunctionId, Problem> {
        if self.function.name.is_empty() || self.costs.sums.is_empty() {
            return Err("costs come before `events:` or the first `fn=`");
        }
        Ok(*self.id.get_or_insert_with(|| self.costs.function(&self.function)))
    }

    fn add_calls(&mut self, value: &str) -> Result<(), Problem> {
        let calls = value.split_whitespace().next().and_then(number).filter(|_| !self.callee_name.is_empty());
        let calls = calls.ok_or("a call lacks its count or its `cfn=`")?;
        let callee = FunctionName {
            object: self.callee_object.take().unwrap_or_else(|| self.function.object.clone()),
            file: self.callee_file.take().unwrap_or_else(|| self.file.clone()),
            name: self.callee_name.clone(),
        };
        let pair = (self.current()?, self.costs.function(&callee));
        self.follows_call = true;
        self.costs.add_calls(pair, if self.is_export { 0 } else { calls }).ok_or(OVERFLOW)
    }

    fn add_costs(&mut self, line: &str) -> Result<(), Problem> {
        let (function, mut words) = (self.current()?, line.split_whitespace());
        for last in &mut self.positions {
            let moved = words.next().and_then(|word| match word.split_at_checked(1)? {
                ("*", "") => Some(*last),
                ("+", step) => last.checked_add(number(step)?),
                ("-", step) => last.checked_sub(number(step)?),
                _ => number(word),
            });
            *last = moved.ok_or("a position is missing, or is no line or address")?;
        }
        let amounts: Option<Vec<_>> =
            words.map(|word| if word == "." { Some(0) } else { number(word) }).collect();
        let amounts = amounts.filter(|it| it.len() <= self.costs.sums.len());
        let amounts = amounts.ok_or("the costs are not whole numbers, at most one for each event")?;
        self.has_open_part = true;
        if std::mem::take(&mut self.follows_call) {
            return Ok(());
        }
        let line = self.line_position.map_or(0, |at| self.positions[at]);
        self.costs.add(function, &self.file, line, &amounts).ok_or(OVERFLOW)
    }
}

pub(super) fn read(input: &mut Input, _: &Context<'_>) -> Result<Profile, Fault> {
    let mut reader =
        CallgrindReader { positions: vec![0], line_position: Some(0), ..CallgrindReader::default() };
    input.refuse_endless_expansion();
    input.for_each_line(|line| {
        reader
            .add(&String::from_utf8_lossy(line.bytes.trim_ascii()))
            .map_err(|problem| line.fault(problem, REMEDY))
    })?;
    if reader.costs.sums.is_empty() {
        return Err(Fault::whole("it has no line `events:`", REMEDY));
    }
    if reader.is_valgrinds && reader.has_open_part {
        let text =
            format!("{} ends before its totals, so it is cut short and lacks costs", input.path.display());
        reader.costs.run.fact(Fact::Warning, &text);
    }
    Ok(reader.costs.finish())
}
