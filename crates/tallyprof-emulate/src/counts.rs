//! From the plugin's records to the figures of a run.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use rustc_hash::FxHashMap;
use tallyprof_profile::metrics::{FETCHES, READS, WRITES};
use tallyprof_profile::{Direction, Fact, Placeholder, RunBuilder, Statistic};
use zerocopy::IntoBytes;

use crate::area::Area;
use crate::areas::Areas;
use crate::cpu::Cpu;
use crate::layout::{Class, DIGIT_BITS, TILE_COUNTERS, state};
use crate::records::{Block, Record, Records, Tile};
use crate::unseen::Unseen;

/// That of the file in which the plugin counts.
pub const COUNTS_NAME: &str = "tallyprof-emulated-counts";

const LOST: &str = "some accesses were not counted for lack of memory, so counts are too low; \
    raise the limits on address space and file size (ulimit -v, ulimit -f)";
const DAMAGED: &str =
    "the program overwrote the emulator's counters, so counts are wrong; look for a stray pointer";
const EXEC: &str = "the program called exec, and QEMU does not follow it, so what ran after that is not counted; \
    record that program on its own";
const SURVIVOR: &str = "a child was still running when the program ended, so its later accesses are not counted; \
    make the program wait for it";

pub struct Counts<'a> {
    records: Records,
    areas: Areas<'a>,
    blocks: Vec<Block>,
    /// The tiles of all threads, added up, by their first counter.
    code: FxHashMap<u64, Box<Tile>>,
}

fn first_used(cells: &[u8]) -> Option<usize> {
    let unused = 16 * cells.as_chunks().0.iter().take_while(|&&chunk: &&[u8; 16]| chunk == [0; 16]).count();
    cells[unused..].iter().position(|&cell| cell > 0).map(|index| unused + index)
}

/// Where much memory was touched, buckets are large, and many cells are added at once.
fn add_data(areas: &mut Areas<'_>, (owner, page): (u64, u64), class: Class, weight_bits: u32, cells: &[u8]) {
    let direction = if class.is_write() { Direction::Write } else { Direction::Read };
    let (width, address) = (1 << class.width_bits(), |index: usize| page.wrapping_add(index as u64));
    let mut next = 0;
    while let Some(low) = first_used(&cells[next..]).map(|gap| next + gap) {
        let (area, offset) = areas.locate(owner, address(low));
        let more = area.counted_with(offset).min((cells.len() - 1 - low) as u64) as usize;
        let mut high = low + cells[low..=low + more].iter().rposition(|&cell| cell > 0).unwrap_or(0);
        let first_area = std::ptr::from_ref(area);
        let (mut area, mut last) = areas.locate(owner, address(high));
        // The heap may begin or end within a bucket.
        if !std::ptr::eq(area, first_area) {
            (high, (area, last)) = (low, areas.locate(owner, address(low)));
        }
        let sum: u32 = cells[low..=high].iter().copied().map(u32::from).sum();
        area.add_data(offset, direction, width, u64::from(sum) << weight_bits);
        area.add_data(last, direction, width, 0);
        next = high + 1;
    }
}

fn add_up(totals: &mut [u64], counts: &[u64]) {
    totals.iter_mut().zip(counts).for_each(|(total, &more)| *total = total.saturating_add(more));
}

fn add_code(code: &mut FxHashMap<u64, Box<Tile>>, first_counter: u64, tiles: &[Tile]) {
    for (index, tile) in tiles.iter().enumerate().filter(|(_, it)| **it != [0; TILE_COUNTERS]) {
        let first = first_counter.wrapping_add((index * TILE_COUNTERS) as u64);
        add_up(&mut code.entry(first).or_insert_with(|| Box::new([0; TILE_COUNTERS]))[..], tile);
    }
}

fn is_still_counting(process: u64) -> bool {
    let maps = fs::read(format!("/proc/{process}/maps")).unwrap_or_default();
    memchr::memmem::find(&maps, COUNTS_NAME.as_bytes()).is_some()
}

impl<'a> Counts<'a> {
    pub fn new(records: Records, debug_folders: &'a [PathBuf]) -> Self {
        let heap = records.header[state::HEAP_START]..records.header[state::HEAP_END];
        let areas = Areas::new(heap, debug_folders);
        Counts { records, areas, blocks: Vec::new(), code: FxHashMap::default() }
    }

    /// Says whether the program got as far as its first instruction.
    pub fn read(&mut self, program: (&Path, Area), run: &mut RunBuilder) -> io::Result<bool> {
        let mut program = Some(program);
        while let Some(record) = self.records.next()? {
            match record {
                Record::Start { host_base, first_address, maps } => {
                    if let Some(program) = program.take() {
                        self.areas.start(&maps, [host_base, first_address], program, run);
                    }
                }
                Record::Process { id } => {
                    run.account(Statistic::Processes, 1);
                    is_still_counting(id).then(|| run.fact(Fact::Warning, SURVIVOR));
                }
                Record::File { owner, file } => self.areas.add_file(owner, &file, run),
                Record::Block(block) => self.blocks.push(block),
                Record::Code { first_counter, tiles } => add_code(&mut self.code, first_counter, tiles),
                Record::Data { owner, offset, class, counter_pages } => {
                    for (page, weight_bits) in counter_pages.iter().zip((0..).step_by(DIGIT_BITS as usize)) {
                        add_data(&mut self.areas, (owner, offset), class, weight_bits, page[1..].as_bytes());
                    }
                }
                Record::Digits | Record::Unfinished => {}
                Record::Damaged => run.fact(Fact::Warning, DAMAGED),
            }
        }
        run.account(Statistic::EmulatorTableBytes, self.records.bytes_in_use()?);
        Ok(program.is_none())
    }

    /// Fetches, reads and writes, by owner and offset. An instruction may be in several blocks.
    fn instructions(&self) -> BTreeMap<(u64, u64), [u64; 3]> {
        let mut instructions = BTreeMap::<_, [u64; 3]>::new();
        for Block { owner, first_counter, offsets } in &self.blocks {
            let count = |index: u64| {
                let counter = first_counter.wrapping_add(index);
                let slot = counter % TILE_COUNTERS as u64;
                self.code.get(&(counter - slot)).map_or(0, |tile| tile[slot as usize])
            };
            for (&offset, reads) in offsets.iter().zip((1..).step_by(2)).filter(|_| count(0) > 0) {
                add_up(instructions.entry((*owner, offset)).or_default(), &[0, reads, reads + 1].map(count));
            }
        }
        instructions
    }

    pub fn finish(mut self, cpu: Cpu, run: &mut RunBuilder) {
        let (mut by_function, mut totals, mut unseen) = (Vec::new(), [0; 3], Unseen::new(cpu));
        let (all, mut executed) = (self.instructions(), Vec::new());
        for (&(owner, place), &counts) in &all {
            let (area, offset) = self.areas.locate(owner, place);
            let function = area.add_fetches(offset, counts[0], run);
            let function = function.unwrap_or_else(|| run.placeholder(Placeholder::Unknown));
            area.binary().into_iter().for_each(|binary| unseen.check(binary, offset, counts));
            by_function.push((function, counts));
            let next = area
                .end_of_repeated(offset)
                .filter(|_| counts[0] > 1)
                .and_then(|end| all.get(&(owner, place + (end - offset))));
            executed.push((
                area.frames_at(offset, function, run),
                offset,
                next.map_or(counts[0], |next| next[0].min(counts[0])),
            ));
            add_up(&mut totals, &counts);
        }
        [&FETCHES, &READS, &WRITES].into_iter().zip(totals).for_each(|(it, total)| run.run_metric(it, total));
        run.executions(by_function);
        run.executed_instructions(&executed);
        self.areas.all.into_iter().for_each(|area| area.finish(run));
        let header = &self.records.header;
        run.account(Statistic::Threads, header[state::THREADS]);
        (header[state::HAS_LOST] != 0).then(|| run.fact(Fact::Warning, LOST));
        (header[state::EXECS] != 0).then(|| run.fact(Fact::Warning, EXEC));
        unseen.add_to(run);
    }
}
