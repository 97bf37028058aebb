//! The columns of each part of the model, in their order. Changing them needs a new format version.

use std::sync::Arc;

use tallyprof_stats::{Counter, Floor, Histogram, Peak, Summary};

use super::check::{Checked, bounded, heat, histogram, narrow, one_of, summary, within};
use super::columns::{Packed, Reader, Sizes, Writer};
use crate::account::Account;
use crate::amounts::Amounts;
use crate::breakdown::{Breakdown, InstructionKey, LineKey};
use crate::coverage::{Coverage, CoverageCounts};
use crate::definition::Kind;
use crate::heap_sizes::HeapSizes;
use crate::ids::{Count, FileId, FunctionId, MetricId, ModuleId, PhaseId, SiteId, StackId, TaskId};
use crate::loads::Load;
use crate::machine_code::MachineCode;
use crate::marks::{Amount, CounterKind, CounterStats, Marks, Measure, OverRuns, PhaseStats, RunMarks};
use crate::memory::{
    Accesses, Accessor, ContendedLine, Contention, Memory, ObjectHeat, ObjectKind, ObjectName, ObjectSpreads,
    ObjectUse, Part, PartUse, Region, RegionHeat, RunObjects, Sharing, Waste,
};
use crate::metric::{BaseUnit, Detail, Method, Metric, Resolution};
use crate::names::{FunctionKey, Module, ModuleKey, Names, Source, StackKey, Symbols, Task};
use crate::profile::{OpenJob, Profile, RunId};
use crate::site::Site;
use crate::summaries::{FunctionSummary, Slowest, Summaries, TaskSummaries};
use crate::timeline::{Life, PhaseSpan, Span, Track};
use crate::totals::{FunctionTotals, RunValues, Totals};

const DETAILS: [Detail; 6] =
    [Detail::Stacks, Detail::Totals, Detail::Lines, Detail::Functions, Detail::Pairs, Detail::ChosenTotals];

macro_rules! structs {
    ($($type:ident { $($field:tt),* })*) => {$(
        impl Packed for $type {
            fn pack(&self, row: &mut Writer) {
                $(self.$field.pack(row);)*
            }

            fn unpack(row: &mut Reader) -> Checked<Self> {
                Ok($type { $($field: row.read()?),* })
            }
        }
    )*};
}

structs! {
    Profile {
        names, recordings, open_jobs, last_periods, runs, ranks, threads, tasks, breakdowns, without_callers,
        run_metrics, loads, marks, kept_runs, kept_values, memory, object_spreads, facts, account, sites,
        timeline, timelines, heap_sizes
    }
    Names { modules, files, functions, stacks, tasks, phases, metrics, run_metrics, sites }
    Site { function, file, line, reason, object, is_idle }
    ModuleKey { name, builds }
    Module { is_command, labels, shares_a_run, path, symbols }
    StackKey { parent, function, address }
    MachineCode { machine, pieces, files, lines, targets }
    FunctionKey { module, kind, file, name, build }
    Source { paths, symbol_keys, why_uncounted, is_own, entry, code, has_only_sums }
    Task { process, thread }
    Metric {
        name, unit, detail, is_peak, method, more_is_worse, order, label, title, self_field, total_field, period,
        is_on_request, resolution
    }

    OpenJob { size, arrived, totals }
    Totals { run, coverage, functions, threads, marks, objects, sites }
    RunValues { started_unix_ns, values }
    Coverage { everywhere, modules, functions }
    CoverageCounts { anywhere, by_task, everywhere, modules, functions }
    Summaries { count, coverage, functions }
    TaskSummaries { runs, threads, costs }
    Breakdown { threads, stacks, arcs, lines, instructions, sites, sizes }
    HeapSizes { doublings, bytes }
    LineKey { host, function, file, line }
    InstructionKey { line, address, lengths }
    Slowest { amount, name }
    Load { summary, rank, host, totals }
    Account { sums, peaks, floors }
    Count { 0 }

    Track { life, spans, phases }
    Life { start_ns, end_ns, pid, tid, process, thread, command }
    Span { start_ns, length_ns, metric, stack, amount }
    PhaseSpan { start_ns, length_ns, name }

    Marks { phases, counters, watched, over_runs }
    PhaseStats {
        occurrences, span_ns, covered_ns, busy_ns, workers, least_worker_ns, most_worker_ns, spans, offered_ns,
        used_ns, paced_ns
    }
    CounterStats { values, distribution, per_cycle, cycle_ns, cycles }
    OverRuns { summary, without_source, sources }
    RunMarks { sources, amounts }

    Memory { regions, objects, lines }
    Region { name, has_all_reads, has_fetches, has_widths }
    Accesses { data, other_bytes, fetches, unseen }
    ObjectName { kind, name, module, file, line }
    ObjectUse { bytes, allocations, allocated_bytes, lacks_reads, lacks_writes, lacks_widths, heat, fields, accessors, waste }
    Accessor { function, file, line }
    Waste { bytes, bytes_read, blocks, blocks_used }
    ObjectSpreads { runs, objects }
    RunObjects { 0 }
    ContendedLine { object, offset, sharing }
    Contention { threads, transfers, reads, writes, parts }
    Part { line_offset, bytes, object, offset, field }
    PartUse { threads, writers, written_by }
}

/// Types that are stored as another: how to get that, and how to get them back.
macro_rules! stored_as {
    ($($type:ty = $stored:ty: |$value:ident| $pack:expr, |$read:pat_param $(, $sizes:ident)?| $unpack:expr;)*) => {$(
        impl Packed for $type {
            fn pack(&self, row: &mut Writer) {
                let $value = self;
                <$stored>::pack(&$pack, row);
            }

            fn unpack(row: &mut Reader) -> Checked<Self> {
                $(let $sizes = row.sizes;)?
                let $read: $stored = row.read()?;
                $unpack
            }
        }
    )*};
}

stored_as! {
    u8 = u64: |it| (*it).into(), |number| narrow(number);
    u32 = u64: |it| (*it).into(), |number| narrow(number);
    Option<u32> = u32: |size| size.unwrap_or(0), |size| Ok((size > 0).then_some(size));
    u128 = [u64; 2]: |it| [*it as u64, (*it >> 64) as u64], |[low, high]| Ok(u128::from(high) << 64 | u128::from(low));
    Counter = u128: |it| it.get(), |total| bounded(total);
    RunId = u128: |it| it.0, |id| Ok(RunId(id));
    Amount = (Counter, u32): |it| (Counter::new(it.value), it.sources),
        |(total, sources)| Ok(Amount { value: total.get(), sources });
    Peak = (bool, u64): |it| (it.get().is_some(), it.get().unwrap_or(0)),
        |(is_set, value)| Ok(if is_set { Peak::new(value) } else { Peak::default() });
    Floor = Peak: |it| it.get().map(Peak::new).unwrap_or_default(),
        |it| Ok(it.get().map(Floor::new).unwrap_or_default());
    Histogram = Vec<(u64, u64)>: |it| it.buckets().map(|it| (it.lowest, it.count)).collect(), |it| histogram(it);
    RegionHeat = (u32, Vec<(u64, Accesses)>): |it| (it.bits, Vec::from_iter(it.grouped(0))), |it| heat(it.0, it.1);
    ObjectHeat = (u32, Vec<(u64, Accesses)>): |it| (it.bits, Vec::from_iter(it.grouped(0))), |it| heat(it.0, it.1);
    Option<RunObjects> = Vec<RunObjects>: |it| it.as_slice().to_vec(), |list| Ok(list.into_iter().next());
    BaseUnit = u64: |it| *it as u64, |at| one_of(at, [BaseUnit::Count, BaseUnit::Nanoseconds, BaseUnit::Bytes]);
    Detail = u64: |it| *it as u64, |at| one_of(at, DETAILS);
    Method = u64: |it| *it as u64, |at| one_of(at, [Method::Sampled, Method::Measured, Method::Exact]);
    Resolution = u64: |it| *it as u64, |at| one_of(at, [Resolution::Phase, Resolution::Thread, Resolution::Process]);
    Option<u64> = u64: |it| it.map_or(0, |it| it.wrapping_add(1)), |number| Ok(number.checked_sub(1));
    Symbols = u64: |it| *it as u64, |at| one_of(at, [Symbols::Exported, Symbols::All, Symbols::WithLines]);
    Option<Arc<MachineCode>> = Vec<MachineCode>: |it| it.as_deref().cloned().into_iter().collect(),
        |list| Ok(list.into_iter().next().map(Arc::new));
    Kind = u64: |it| *it as u64, |at| one_of(at, Kind::ALL);
    CounterKind = u64: |it| *it as u64, |at| one_of(at, CounterKind::ALL);
    Measure = u64: |it| *it as u64, |at| one_of(at, Measure::ALL);
    ObjectKind = u64: |it| *it as u64, |at| one_of(at, ObjectKind::ALL);
    Sharing = u64: |it| *it as u64, |at| one_of(at, Sharing::ALL);
}

/// Positions in the tables of names. One that may be missing counts from 1.
macro_rules! references {
    ($($id:ident $what:literal in $table:ident = $at:literal,)*) => {
        /// The sizes of those tables. They come first in a file, since the tables refer to each other.
        pub(super) fn sizes(names: &Names) -> Sizes {
            [$(names.$table.len() as u64),*]
        }

        stored_as! {$(
            $id = u64: |it| it.0.into(), |at, sizes| within(at, sizes[$at] as usize, $what).map($id);
            Option<$id> = u64: |it| it.map_or(0, |it| u64::from(it.0) + 1),
                |at, sizes| at.checked_sub(1).map(|at| within(at, sizes[$at] as usize, $what).map($id)).transpose();
        )*}
    };
}

references! {
    ModuleId "module" in modules = 0,
    FileId "file" in files = 1,
    FunctionId "function" in functions = 2,
    StackId "stack" in stacks = 3,
    TaskId "task" in tasks = 4,
    PhaseId "phase" in phases = 5,
    MetricId "metric" in metrics = 6,
    SiteId "site" in sites = 7,
}

impl Packed for Summary {
    fn pack(&self, row: &mut Writer) {
        let rest = if self.count() > 1 { *self } else { Summary::default() };
        [self.count(), self.min().unwrap_or(0), rest.max().unwrap_or(0)].pack(row);
        (Counter::new(rest.sum()), rest.sum_of_squares()).pack(row);
    }

    fn unpack(row: &mut Reader) -> Checked<Summary> {
        summary(row.read()?, row.read()?, row.read()?)
    }
}

/// The leaf cost is as a rule the self cost, and the own cost the leaf cost. They are then left out.
impl Packed for FunctionSummary {
    fn pack(&self, row: &mut Writer) {
        let [self_cost, leaf_cost, total_cost, own_cost] = self.costs;
        let unless_equal =
            |cost, other| if cost == other { (false, Summary::default()) } else { (true, cost) };
        ([self_cost, total_cost], [unless_equal(leaf_cost, self_cost), unless_equal(own_cost, leaf_cost)])
            .pack(row);
        self.slowest.pack(row);
    }

    fn unpack(row: &mut Reader) -> Checked<FunctionSummary> {
        let ([self_cost, total_cost], [leaf, own]): ([Summary; 2], [(bool, Summary); 2]) = row.read()?;
        let leaf_cost = if leaf.0 { leaf.1 } else { self_cost };
        let costs = [self_cost, leaf_cost, total_cost, if own.0 { own.1 } else { leaf_cost }];
        Ok(FunctionSummary { costs, slowest: row.read()? })
    }
}

/// For the same reason, those two are stored as the bits in which they differ.
impl Packed for FunctionTotals {
    fn pack(&self, row: &mut Writer) {
        row.nest(self.rows(), |(key, [cost, leaf, total, own]), row| {
            (key, [cost, leaf ^ cost, total, own ^ leaf]).pack(row)
        });
    }

    fn unpack(row: &mut Reader) -> Checked<FunctionTotals> {
        let rows: Vec<(_, Amounts)> = row.nested()?.collect::<Checked<_>>()?;
        let mut totals = FunctionTotals::default();
        totals.extend(
            rows.into_iter()
                .map(|(key, [cost, leaf, total, own])| (key, [cost, leaf ^ cost, total, own ^ leaf ^ cost])),
        );
        Ok(totals)
    }
}
