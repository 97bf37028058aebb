//! Reads folded stacks.

use rustc_hash::FxHashMap;
use tallyprof_profile::{
    Definition, Fact, Frame, FunctionId, ModuleId, Origin, Profile, RunBuilder, ThreadTally,
};

use crate::context::Context;
use crate::error::{Fault, Place};
use crate::format::Start;
use crate::input::Input;
use crate::lines::Line;

const EXTENSIONS: [&str; 2] = ["folded", "collapsed"];
/// The format names no modules.
const MODULE: &str = "[folded]";
const NO_UNIT: &str = "folded stacks state no unit, so a count of 1 is taken for 1 ns: shares are right, but \
    times only if the counts are nanoseconds; give --folded-unit, such as 10ms for samples at 100 Hz";

pub(super) fn recognises(start: &Start<'_>) -> bool {
    let name = start.path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let is_named_so = name.split('.').skip(1).any(|extension| EXTENSIONS.contains(&extension));
    let text = start.text();
    let lines: Vec<_> = text.lines().map(str::as_bytes).filter(|line| !is_remark(line)).collect();
    let stacks: Vec<_> = lines.iter().filter_map(|line| split(line)).map(|(stack, _)| stack).collect();
    let has_calls = |stack: &&[u8]| stack.windows(2).any(|pair| pair[0] == b';' && pair[1] != b' ');
    let is_one_long_stack = !text.contains(['\n', '\0']) && text.matches(';').count() > 100;
    !text.contains('\0')
        && (is_named_so
            || is_one_long_stack
            || (stacks.len() * 2 >= lines.len() && stacks.iter().any(has_calls)))
}

fn is_remark(line: &[u8]) -> bool {
    matches!(line.trim_ascii_start().first(), None | Some(b'#'))
}

/// The stack, and its count as written.
fn split(line: &[u8]) -> Option<(&[u8], &[u8])> {
    let line = line.trim_ascii();
    let (stack, count) = line.split_at(line.iter().rposition(u8::is_ascii_whitespace)? + 1);
    let is_number =
        count.iter().any(u8::is_ascii_digit) && count.iter().all(|it| b"0123456789.,-".contains(it));
    is_number.then(|| (stack.trim_ascii_end(), count))
}

fn nanoseconds(line: &Line<'_>, count: &[u8], unit_ns: u64) -> Result<u64, Fault> {
    let count = String::from_utf8_lossy(count);
    let fault = |problem: &str, remedy| line.fault(format!("the count {count} {problem}"), remedy);
    let ns = match count.parse::<u64>() {
        Ok(whole) => whole.checked_mul(unit_ns),
        Err(_) => match count.parse::<f64>() {
            Ok(value) if value < 0.0 => {
                return Err(fault("is negative", "give each side to `tallyprof diff`"));
            }
            Ok(value) => {
                Some((value * unit_ns as f64).round()).filter(|&ns| ns < u64::MAX as f64).map(|ns| ns as u64)
            }
            Err(_) => return Err(fault("is ambiguous", "write it with no separator but a decimal point")),
        },
    };
    ns.ok_or_else(|| fault("is more than 2^64 nanoseconds", "check it, and --folded-unit"))
}

struct Stacks {
    run: RunBuilder,
    thread: ThreadTally,
    module: ModuleId,
    functions: FxHashMap<Box<[u8]>, FunctionId>,
    frames: Vec<Frame>,
}

impl Stacks {
    fn add(&mut self, stack: &[u8], ns: u64) {
        self.frames.clear();
        for name in stack.split(|&byte| byte == b';').map(<[u8]>::trim_ascii).filter(|name| !name.is_empty())
        {
            let function = self.functions.get(name).copied().unwrap_or_else(|| {
                let function =
                    self.run.function(&Definition::physical(self.module, &String::from_utf8_lossy(name)));
                self.functions.insert(name.into(), function);
                function
            });
            self.frames.push(function.into());
        }
        self.run.sample(&mut self.thread, &self.frames, ns);
    }
}

pub(super) fn read(input: &mut Input, context: &Context<'_>) -> Result<Profile, Fault> {
    let mut run = RunBuilder::default();
    let module = run.module(MODULE, "");
    run.module_is_command(module);
    run.timed();
    let mut stacks =
        Stacks { run, thread: <_>::default(), module, functions: <_>::default(), frames: Vec::new() };
    let (unit_ns, mut found, mut first_foreign) = (context.options.folded_unit_ns, false, None);
    input.for_each_line(|line| {
        match split(line.bytes) {
            _ if is_remark(line.bytes) => {}
            Some((stack, count)) => {
                stacks.add(stack, nanoseconds(&line, count, unit_ns.unwrap_or(1))?);
                found = true;
            }
            None => drop(first_foreign.get_or_insert(line.number)),
        }
        Ok(())
    })?;
    if !found {
        return Err(Fault::at(
            Place::Whole,
            "it holds no folded stack",
            "each line must be like `main;parse 12`",
        ));
    }
    let Stacks { mut run, thread, .. } = stacks;
    if let Some(line) = first_foreign {
        let path = input.path().display();
        run.fact(
            Fact::Warning,
            &format!("{path}: lines that do not end in a count were skipped, from line {line}"),
        );
    }
    if unit_ns.is_none() {
        run.fact(Fact::Warning, NO_UNIT);
    }
    run.end_thread(thread, "", 0);
    Ok(run.finish(Origin::Imported))
}
