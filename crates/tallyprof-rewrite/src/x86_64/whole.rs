//! Writes the copies of whole functions, with a counter in each basic block.
//!
//! A call is made from its place in the module, and returns to a jump back into the copy. So every return address is
//! real, and exceptions, `longjmp` and backtraces need no help. Indirect jumps come back through the module likewise.

use std::ops::Range;

use tallyprof_runtime::plan_layout::{Hook, RETURNING};

use super::blocks::{Block, Exit};
use super::body::Body;
use super::counters::{self, INCREMENT_BYTES};
use super::entrances::Entrance;
use super::entry::EntryWriter;
use super::jumps;
use super::probe_sites::ProbeSite;
use super::probes::Probe;
use super::relocate::{self, Source};
use crate::counters::Counted;
use crate::writer::{Label, PlanWriter, Target};

pub struct Copies<'a> {
    entries: &'a EntryWriter<'a>,
    bodies: &'a [Body],
    /// For each range: whether it is a function whose calls are counted.
    counts_calls: &'a [bool],
    /// For each body, the first of a label for its entry and one for each block.
    labels: Vec<Label>,
    /// Where each body's range starts.
    starts: Vec<u64>,
}

impl<'a> Copies<'a> {
    pub fn new(
        out: &mut PlanWriter,
        entries: &'a EntryWriter<'a>,
        bodies: &'a [Body],
        counts_calls: &'a [bool],
    ) -> Self {
        let labels = bodies.iter().map(|body| out.new_labels(1 + body.blocks.len())).collect();
        let starts =
            bodies.iter().map(|body| entries.xrefs.patchable.ranges[body.index].range.start).collect();
        Copies { entries, bodies, counts_calls, labels, starts }
    }

    pub fn write(&self, out: &mut PlanWriter, entrances: &[Entrance]) {
        (0..self.bodies.len()).for_each(|body| self.write_body(out, body));
        for &Entrance { address, block: (body, block), bytes, springboard } in entrances {
            let is_entry = self.is_entry(body as usize, address);
            let label = self.labels[body as usize].nth(if is_entry { 0 } else { 1 + block as usize });
            jumps::lead(out, self.entries.xrefs.patchable, address, (bytes.into(), springboard), label);
        }
    }

    fn is_entry(&self, body: usize, address: u64) -> bool {
        self.starts[body] == address && self.counts_calls[self.bodies[body].index]
    }

    /// The body that holds `address`, if any does. `near` is the likeliest.
    fn body_at(&self, address: u64, near: usize) -> Option<usize> {
        let is_near =
            self.starts[near] <= address && self.starts.get(near + 1).is_none_or(|&next| address < next);
        if is_near {
            Some(near)
        } else {
            self.starts.partition_point(|&start| start <= address).checked_sub(1)
        }
    }

    /// Past the counter at its entry, if it has one.
    fn block_at(&self, address: u64, body: Option<usize>) -> Target {
        let copy = body.and_then(|body| {
            let blocks = &self.bodies[body].blocks;
            let index = blocks.binary_search_by_key(&address, |block| block.start).ok()?;
            (!blocks[index].stays_in_place).then(|| self.labels[body].nth(1 + index))
        });
        copy.map_or(Target::Module(address), Target::Label)
    }

    /// A jump to the entry of another function is a call of it.
    fn jump_target(&self, address: u64, from: usize) -> Target {
        let function = self.entries.xrefs.patchable.ranges[self.bodies[from].index].entry;
        match self.body_at(address, from) {
            Some(body) if self.is_entry(body, address) && function != Some(address) => {
                Target::Label(self.labels[body])
            }
            body => self.block_at(address, body),
        }
    }

    /// With the callee, if the block's counter stands for its calls too.
    fn call_target(&self, address: u64, from: usize) -> (Target, Option<u64>) {
        match self.body_at(address, from) {
            Some(body)
                if self.is_entry(body, address) && self.entries.opens_total(self.bodies[body].index) =>
            {
                (Target::Label(self.labels[body]), None)
            }
            body => {
                (self.block_at(address, body), body.filter(|&it| self.is_entry(it, address)).map(|_| address))
            }
        }
    }

    fn write_body(&self, out: &mut PlanWriter, number: usize) {
        let (Body { index, blocks, fields, accesses, .. }, labels) =
            (&self.bodies[number], self.labels[number]);
        let (code, start) = (self.entries.xrefs.patchable, self.starts[number]);
        let source = Source::new(code, start, fields);
        let mut probed =
            Probed { source, sites: &accesses.probes, has_room: accesses.has_room, written: Vec::new() };
        if self.counts_calls[*index] {
            self.entries.write(out, *index, labels);
        }
        let is_named = self
            .entries
            .within
            .is_some_and(|it| code.ranges[*index].entry.is_some_and(|entry| it.contains(&entry)));
        for (at, block) in blocks.iter().enumerate() {
            let (target, callee) = match block.exit {
                Exit::Call(address) | Exit::LeafCall(address) => self.call_target(address, number),
                Exit::Jump(address) | Exit::Branch(address) => (self.jump_target(address, number), None),
                _ => (Target::Module(block.end()), None),
            };
            let place = out.new_counter(Counted::Block { code: block.start..block.end(), callee });
            out.bind(labels.nth(1 + at));
            if block.stays_in_place {
                counters::increment(out.stands_for(block.exit_code().start, 1, false), place);
                relocate::jump(out, target);
                jumps::redirect(out, code, block.end(), labels.nth(1 + at));
                continue;
            }
            self.write_counted(out, &mut probed, block, place);
            if is_named && block.exit == Exit::Returns {
                relocate::call_hook(out, block.exit_code().start, Hook::Within, Some(RETURNING));
            }
            let is_next_here =
                blocks.get(at + 1).is_some_and(|it| it.start == block.end() && !it.stays_in_place);
            let next = if is_next_here {
                Target::Label(labels.nth(2 + at))
            } else {
                self.jump_target(block.end(), number)
            };
            if source.write_exit(out, block, target, next) && !is_next_here {
                // The next function's unwinding rules may not hold yet.
                let stands_for = if at + 1 < blocks.len() { block.end() } else { block.end() - 1 };
                relocate::jump(out.stands_for(stands_for, 0, false), next);
            }
            if let (Exit::Call(_), true, Target::Label(label)) = (block.exit, block.exits_in_place, target) {
                jumps::redirect(out, code, block.end(), label);
            }
        }
        probed.written.iter().for_each(|probe| probe.write_slow_path(out));
    }

    /// All but its exit.
    fn write_counted(&self, out: &mut PlanWriter, probed: &mut Probed<'_>, block: &Block, place: u32) {
        let (counter, is_within) = (block.start + u64::from(block.counter_at), self.entries.within.is_some());
        if is_within && block.is_entrance && block.starts_free {
            counters::check_stack(out, block.start);
        }
        probed.copy(out.copies(block.start, 0), block.start..counter, counter);
        if is_within || block.keeps_flags {
            counters::count_block(out, block, counter, place, is_within);
            out.copies(counter, 0);
        } else {
            counters::increment(out.copies(counter, INCREMENT_BYTES), place);
        }
        probed.copy(out, counter..block.exit_code().start, block.end());
    }
}

/// A body's code, with the probes that are yet to be written.
struct Probed<'a> {
    source: Source<'a>,
    sites: &'a [ProbeSite],
    has_room: bool,
    written: Vec<Probe<'a>>,
}

impl Probed<'_> {
    /// With the probes that come before `limit`.
    fn copy(&mut self, out: &mut PlanWriter, Range { mut start, end }: Range<u64>, limit: u64) {
        for site in
            self.sites.split_off(..self.sites.partition_point(|it| it.before < limit)).unwrap_or_default()
        {
            self.source.copy(out, start..site.before);
            self.written.extend(Probe::write(out, site, self.has_room));
            start = site.before;
            out.copies(start, 0);
        }
        self.source.copy(out, start..end);
    }
}
