//! Which of a sample's values are time, which are calls, and which count samples.

use super::tables::Tables;
use super::wire::ValueType;
use crate::error::{Fault, Position};

const CPU_TIMES: [&str; 7] = ["cpu", "cpu-time", "cpu_time", "cpu-clock", "task-clock", "samples", "time"];
const WALL_TIMES: [&str; 3] = ["wall", "wall-time", "wall_time"];

/// Positions among a sample's values.
pub(super) struct Columns {
    pub count: usize,
    /// With the nanoseconds in its unit.
    pub time: Option<(usize, u64)>,
    pub is_wall_time: bool,
    pub calls: Option<usize>,
    pub samples: Option<usize>,
    /// What one sample stands for.
    pub period_ns: Option<u64>,
}

fn unit_ns(unit: &str) -> Option<u64> {
    match unit.to_lowercase().as_str() {
        "nanoseconds" | "nanosecond" | "ns" => Some(1),
        "microseconds" | "microsecond" | "us" => Some(1_000),
        "milliseconds" | "millisecond" | "ms" => Some(1_000_000),
        "seconds" | "second" | "s" => Some(1_000_000_000),
        _ => None,
    }
}

impl Columns {
    pub fn of(tables: &Tables<'_>) -> Result<Columns, Fault> {
        let texts =
            |it: &ValueType| Ok::<_, Fault>((tables.text(it.name)?.to_lowercase(), tables.text(it.unit)?));
        let types: Vec<_> = tables.sample_types.iter().map(texts).collect::<Result<_, _>>()?;
        let period_type = tables.period_type.as_ref().map(texts).transpose()?;
        let counting =
            |wanted: &str| types.iter().position(|(name, unit)| name == wanted && unit_ns(unit).is_none());
        let period_of = |names: &[&str]| {
            let (_, unit) = period_type.as_ref().filter(|(name, _)| names.contains(&name.as_str()))?;
            unit_ns(unit)?.checked_mul(tables.period).filter(|&ns| ns > 0)
        };
        let time_of = |names: &[&str]| {
            let mut named = types.iter().enumerate().filter(|(_, (name, _))| names.contains(&name.as_str()));
            let stated = named.find_map(|(position, (_, unit))| Some((position, unit_ns(unit)?)));
            stated.or_else(|| counting("samples").zip(period_of(names)))
        };
        let (cpu, calls) = (time_of(&CPU_TIMES), counting("calls"));
        let time = cpu.or_else(|| time_of(&WALL_TIMES));
        if time.is_none() && calls.is_none() {
            let names: Vec<_> = types.iter().map(|(name, unit)| format!("{name} ({unit})")).collect();
            let held = if names.is_empty() { "no values".to_owned() } else { names.join(", ") };
            let problem = format!("it holds {held}, and neither CPU time nor calls");
            return Err(Fault::at(
                Position::Whole,
                problem,
                "give a CPU profile, as from `go test -cpuprofile`",
            ));
        }
        let (samples, period_ns) =
            (counting("samples"), period_of(&CPU_TIMES).or_else(|| period_of(&WALL_TIMES)));
        Ok(Columns {
            count: types.len(),
            time,
            is_wall_time: cpu.is_none() && time.is_some(),
            calls,
            samples,
            period_ns,
        })
    }
}
