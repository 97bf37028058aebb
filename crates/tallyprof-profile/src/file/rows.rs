//! The columns of each part of the model, in their order. Changing them needs a new format version.

use tallyprof_stats::{Counter, Summary};

use super::columns::{Packed, Reader, Writer};
use super::numbers::{Checked, bounded, summary_of, within};
use crate::breakdown::{Breakdown, LineKey};
use crate::coverage::{Coverage, CoverageCounts};
use crate::ids::{Count, FileId, FunctionId, MetricId, ModuleId, PhaseId, StackId, TaskId};
use crate::metric::{BaseUnit, Detail, Method, Metric};
use crate::names::Task;
use crate::summaries::{FunctionSummary, Slowest, Summaries, TaskSummaries};
use crate::totals::FunctionTotals;

macro_rules! structs {
    ($($type:ident { $($field:tt),* })*) => {$(
        impl Packed for $type {
            fn pack(&self, row: &mut Writer) {
                $(self.$field.pack(row);)*
            }

            fn unpack(row: &mut Reader<'_>) -> Checked<Self> {
                Ok($type { $($field: row.read()?),* })
            }
        }
    )*};
}

structs! {
    Metric { name, unit, detail, is_peak, method, more_is_worse, order, label, title, self_field, total_field, period }
    Task { process, thread }
    Coverage { everywhere, modules, functions }
    CoverageCounts { anywhere, by_task, everywhere, modules, functions }
    Summaries { count, coverage, functions }
    TaskSummaries { runs, threads, costs }
    Breakdown { threads, stacks, arcs, lines }
    LineKey { host, function, file, line }
    Slowest { amount, name }
    Count { 0 }
}

/// Values that are one number: how to get it, and how to get them back.
macro_rules! numbers {
    ($($type:ty: |$value:ident| $pack:expr, |$number:ident, $names:pat_param| $unpack:expr;)*) => {$(
        impl Packed for $type {
            fn pack(&self, row: &mut Writer) {
                let $value = *self;
                u64::from($pack).pack(row);
            }

            fn unpack(row: &mut Reader<'_>) -> Checked<Self> {
                let ($number, $names): (u64, _) = (row.read()?, row.names);
                $unpack
            }
        }
    )*};
}

numbers! {
    u8: |it| it, |number, _| within(number, 1 << 8, "order").map(|it| it as u8);
    u32: |it| it, |number, _| u32::try_from(number).or(Err(format!("there is no line {number}")));
    BaseUnit: |it| it as u8, |at, _| one_of(at, [BaseUnit::Count, BaseUnit::Nanoseconds, BaseUnit::Bytes]);
    Detail: |it| it as u8, |at, _| one_of(at, [Detail::Stacks, Detail::Totals, Detail::Functions, Detail::Pairs]);
    Method: |it| it as u8, |at, _| one_of(at, [Method::Sampled, Method::Measured, Method::Exact]);
    ModuleId: |it| it.0, |at, names| within(at, names.modules.len(), "module").map(ModuleId);
    FunctionId: |it| it.0, |at, names| within(at, names.functions.len(), "function").map(FunctionId);
    StackId: |it| it.0, |at, names| within(at, names.stacks.len(), "stack").map(StackId);
    TaskId: |it| it.0, |at, names| within(at, names.tasks.len(), "task").map(TaskId);
    MetricId: |it| it.0, |at, names| within(at, names.metrics.len(), "metric").map(MetricId);
    Option<FileId>: |it| it.map_or(0, |it| it.0 + 1),
        |at, names| Ok(within(at, names.files.len() + 1, "file")?.checked_sub(1).map(FileId));
    Option<PhaseId>: |it| it.map_or(0, |it| it.0 + 1),
        |at, names| Ok(within(at, names.phases.len() + 1, "phase")?.checked_sub(1).map(PhaseId));
}

fn one_of<T: Copy, const N: usize>(position: u64, all: [T; N]) -> Checked<T> {
    Ok(all[within(position, N, "kind of metric")? as usize])
}

impl Packed for Counter {
    fn pack(&self, row: &mut Writer) {
        [self.get() as u64, (self.get() >> 64) as u64].pack(row);
    }

    fn unpack(row: &mut Reader<'_>) -> Checked<Counter> {
        let [low, high]: [u64; 2] = row.read()?;
        bounded(u128::from(high) << 64 | u128::from(low))
    }
}

impl Packed for Summary {
    fn pack(&self, row: &mut Writer) {
        let rest = if self.count() > 1 { *self } else { Summary::default() };
        [self.count(), self.min().unwrap_or(0), rest.max().unwrap_or(0)].pack(row);
        (Counter::new(rest.sum()), rest.sum_of_squares()).pack(row);
    }

    fn unpack(row: &mut Reader<'_>) -> Checked<Summary> {
        summary_of(row.read()?, row.read()?, row.read()?)
    }
}

/// The leaf cost is as a rule the self cost, and is then left out.
impl Packed for FunctionSummary {
    fn pack(&self, row: &mut Writer) {
        let [self_cost, leaf_cost, total_cost] = self.costs;
        let differs = leaf_cost != self_cost;
        (differs, [self_cost, if differs { leaf_cost } else { Summary::default() }, total_cost]).pack(row);
        self.slowest.pack(row);
    }

    fn unpack(row: &mut Reader<'_>) -> Checked<FunctionSummary> {
        let (differs, [self_cost, leaf_cost, total_cost]): (bool, [Summary; 3]) = row.read()?;
        let costs = [self_cost, if differs { leaf_cost } else { self_cost }, total_cost];
        Ok(FunctionSummary { costs, slowest: row.read()? })
    }
}

/// For the same reason, the leaf cost is stored as the bits in which it differs.
impl Packed for FunctionTotals {
    fn pack(&self, row: &mut Writer) {
        row.nest(self.rows(), |(key, [own, leaf, total]), row| (key, [own, leaf ^ own, total]).pack(row));
    }

    fn unpack(row: &mut Reader<'_>) -> Checked<FunctionTotals> {
        let rows: Vec<(_, [u64; 3])> = row.nested()?.collect::<Checked<_>>()?;
        let mut totals = FunctionTotals::default();
        totals.extend(rows.into_iter().map(|(key, [own, bits, total])| (key, [own, bits ^ own, total])));
        Ok(totals)
    }
}
