//! Folded stacks, as flame graph tools use them: a line is `outer;inner;innermost COUNT`.

mod counts;

use std::collections::BTreeMap;
use std::path::Path;

use rustc_hash::FxHashMap;
use tallyprof_profile::metrics::CPU;
use tallyprof_profile::{
    Definition, Fact, Frame, FunctionId, Kind, MetricFigures, ModuleId, Origin, Placeholder, Profile,
    RunBuilder, ThreadCosts,
};
use tallyprof_symbolize::add_module;

use self::counts::{Count, Counts};
use crate::error::Fault;
use crate::exported::ExportError;
use crate::format::{Context, Format, Reader};
use crate::input::{FileStart, Input, LINE_ENDS, Line, is_blank_or_comment};
use crate::naming::{one_line, placeholder_named};
pub use counts::check_folded_units;

pub(crate) static FORMAT: Format = Format {
    name: "folded",
    description: "Folded stacks, as for flame graphs",
    recognises,
    reader: Reader::EachFile(read),
};

const EXTENSIONS: [&str; 2] = ["folded", "collapsed"];
/// The format names no modules.
const MODULE: &str = "[folded]";

fn recognises(start: &FileStart<'_>) -> bool {
    let text = start.text();
    let lines: Vec<_> =
        text.split(LINE_ENDS).map(str::as_bytes).filter(|line| !is_blank_or_comment(line)).collect();
    let stacks: Vec<_> = lines.iter().filter_map(|line| split(line)).map(|(stack, _)| stack).collect();
    let has_calls = |stack: &&[u8]| stack.windows(2).any(|pair| pair[0] == b';' && pair[1] != b' ');
    let is_one_long_stack = !text.contains(['\n', '\0']) && text.matches(';').count() > 100;
    !text.contains('\0')
        && (start.has_extension(&EXTENSIONS)
            || is_one_long_stack
            || (stacks.len() * 2 >= lines.len() && stacks.iter().any(has_calls)))
}

/// The stack, and its count as written.
fn split(line: &[u8]) -> Option<(&[u8], &[u8])> {
    let line = line.trim_ascii();
    let (stack, count) = line.split_at(line.iter().rposition(u8::is_ascii_whitespace)? + 1);
    Count::is_written(count).then(|| (stack.trim_ascii_end(), count))
}

struct Stacks {
    run: RunBuilder,
    threads: ThreadCosts,
    module: ModuleId,
    functions: FxHashMap<Box<[u8]>, FunctionId>,
    frames: Vec<Frame>,
    counts: Counts,
    /// The lines with a stack, and those of them that end in two numbers.
    found: u64,
    with_two_counts: u64,
    first_foreign: Option<u64>,
}

impl Stacks {
    fn new(counts: Counts) -> Stacks {
        let mut run = RunBuilder::default();
        let module = add_module(Path::new(MODULE), "", &mut run);
        run.module_is_command(module);
        run.measured(&CPU);
        let (threads, functions, frames, found, with_two_counts, first_foreign) = Default::default();
        Stacks { run, threads, module, functions, frames, counts, found, with_two_counts, first_foreign }
    }

    fn add(&mut self, line: Line<'_>) -> Result<(), Fault> {
        if is_blank_or_comment(line.bytes) {
            return Ok(());
        }
        let Some((stack, count)) = split(line.bytes) else {
            if !line.is_ended && line.bytes.contains(&b';') {
                return Err(line.fault("the file is cut short in this stack", "copy or write it again"));
            }
            self.first_foreign.get_or_insert(line.number);
            return Ok(());
        };
        let count = Count::parse(&line, count)?;
        if let Some(factor) = self.counts.fit_unit(count) {
            self.threads.scale(factor);
        }
        self.found += 1;
        self.with_two_counts += u64::from(split(stack).is_some());
        self.frames.clear();
        let names = stack.split(|&byte| byte == b';').map(<[u8]>::trim_ascii);
        for name in names.filter(|name| !name.is_empty()) {
            let function = self.function(name);
            self.frames.push(function.into());
        }
        if self.frames.is_empty() {
            self.frames.push(self.run.placeholder(Placeholder::Unknown).into());
        }
        let too_long =
            || line.fault("the counts add up to more than 2^64 nanoseconds", "check them, and --folded-unit");
        let ns = self.counts.add(count, self.frames[self.frames.len() - 1].function).ok_or_else(too_long)?;
        self.run.sample(&mut self.threads, &CPU, &self.frames, ns);
        Ok(())
    }

    fn function(&mut self, name: &[u8]) -> FunctionId {
        if let Some(&function) = self.functions.get(name) {
            return function;
        }
        let text = String::from_utf8_lossy(name);
        let function = match placeholder_named(&text) {
            Some(placeholder) => self.run.placeholder(placeholder),
            None => self.run.function(&Definition::physical(self.module, &text)),
        };
        self.functions.insert(name.into(), function);
        function
    }
}

fn read(input: &mut Input, context: &Context<'_>) -> Result<Profile, Fault> {
    let mut stacks = Stacks::new(Counts::new(context.options));
    input.refuse_endless_expansion();
    input.for_each_line(|line| stacks.add(line))?;
    let Stacks { mut run, threads, counts, found, with_two_counts, first_foreign, .. } = stacks;
    if found == 0 {
        return Err(Fault::whole("it holds no folded stack", "each line must be like `main;parse 12`"));
    }
    if with_two_counts == found {
        let remedy = "if it compares two profiles, give those to `tallyprof diff`";
        return Err(Fault::whole("each line ends in two counts", remedy));
    }
    if let Some(line) = first_foreign {
        let text = format!("lines that do not end in a count were skipped, from line {line}");
        run.fact(Fact::Warning, &format!("{}: {text}", input.path.display()));
    }
    counts.finish(&mut run)?;
    run.end_all_threads(threads);
    Ok(run.finish(Origin::Imported))
}

/// Sorted, with each stack once, as flame graph tools like them.
pub(crate) fn write(metric: MetricFigures<'_>, inlines: bool) -> Result<Vec<u8>, ExportError> {
    let mut stacks = BTreeMap::<String, u128>::new();
    // The tree comes depth first, so the text of a node's parent is always a start of the latest text.
    let (mut text, mut ends) = (String::new(), Vec::new());
    for stack in metric.stacks() {
        text.truncate(stack.parent.map_or(0, |parent| ends[parent]));
        if inlines || stack.function.kind() != Kind::Inlined || text.is_empty() {
            let name = one_line(stack.function.name()).replace(';', ":");
            // A line that starts with `#` would pass for a remark.
            if !text.is_empty() {
                text.push(';');
            } else if name.trim_start().starts_with('#') {
                text.push('_');
            }
            text += &name;
        }
        ends.push(text.len());
        if stack.self_cost > 0 {
            *stacks.entry(text.clone()).or_default() += stack.self_cost;
        }
    }
    if stacks.is_empty() {
        return Err(ExportError::Empty("samples"));
    }
    Ok(stacks.into_iter().map(|(stack, cost)| format!("{stack} {cost}\n")).collect::<String>().into_bytes())
}
