//! The messages for fetches, data accesses and cycles by function. Lists go by `Work::ALL`.

use super::decode::{self, Checked, all};
use super::{encode, wire};
use crate::names::FunctionId;
use crate::population::Members;
use crate::work::{KINDS, RunWork, WorkSpreads};

#[derive(prost::Message)]
pub struct Run {
    #[prost(bool, repeated, tag = "1")]
    measured: Vec<bool>,
    #[prost(message, repeated, tag = "2")]
    functions: Vec<Counts>,
}

#[derive(prost::Message)]
struct Counts {
    #[prost(uint32, tag = "1")]
    function: u32,
    #[prost(uint64, repeated, tag = "2")]
    counts: Vec<u64>,
}

#[derive(prost::Message)]
pub struct Spreads {
    #[prost(uint64, repeated, tag = "1")]
    measured: Vec<u64>,
    #[prost(message, repeated, tag = "2")]
    functions: Vec<Summaries>,
}

#[derive(prost::Message)]
struct Summaries {
    #[prost(uint32, tag = "1")]
    function: u32,
    #[prost(message, repeated, tag = "2")]
    summaries: Vec<wire::Summary>,
}

/// Kinds that a later release adds are passed over.
fn by_kind<T: Copy + Default>(list: &[T]) -> [T; KINDS] {
    std::array::from_fn(|kind| list.get(kind).copied().unwrap_or_default())
}

impl Run {
    pub(super) fn encode(run: &RunWork) -> Option<Run> {
        let functions = run.functions.iter().map(|(id, it)| Counts { function: id.0, counts: it.to_vec() });
        (*run != RunWork::default())
            .then(|| Run { measured: run.measured.to_vec(), functions: functions.collect() })
    }

    pub(super) fn decode(self, function: impl Fn(u32) -> Checked<FunctionId>) -> Checked<RunWork> {
        let functions = all(self.functions, |it| Ok((function(it.function)?, by_kind(&it.counts))))?;
        Ok(RunWork { measured: by_kind(&self.measured), functions })
    }
}

impl Spreads {
    pub(super) fn encode(spreads: &WorkSpreads) -> Option<Spreads> {
        let measured = spreads.measured.map(|members| members.0);
        let functions = spreads.functions.iter().map(|(id, summaries)| Summaries {
            function: id.0,
            summaries: summaries.iter().map(encode::summary).collect(),
        });
        (measured != [0; KINDS])
            .then(|| Spreads { measured: measured.to_vec(), functions: functions.collect() })
    }

    pub(super) fn decode(
        self,
        members: u64,
        function: impl Fn(u32) -> Checked<FunctionId>,
    ) -> Checked<WorkSpreads> {
        let measured = by_kind(&self.measured);
        if measured.iter().any(|&count| count > members) {
            return Err("fetches or cycles were counted in more runs than it has".to_owned());
        }
        let functions = all(self.functions, |listed| {
            let summaries = by_kind(&all::<_, _, Vec<_>>(&listed.summaries, decode::summary)?);
            if summaries.iter().zip(measured).any(|(summary, count)| summary.count() > count) {
                return Err(format!("function {} was seen more often than it was measured", listed.function));
            }
            Ok((function(listed.function)?, summaries))
        })?;
        Ok(WorkSpreads { measured: measured.map(Members), functions })
    }
}
