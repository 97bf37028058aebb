//! Each run's value of a metric.

use serde::Serialize;
use tallyprof_stats::Summary;

use super::{Blocks, Text};
use crate::precision::relative_margin;
use crate::units::Unit;
use crate::views::runs;

#[derive(Serialize)]
pub(crate) struct Runs {
    pub plots: Vec<Plot>,
    pub tables: Blocks,
}

#[derive(Serialize)]
pub(crate) struct Plot {
    label: Text,
    unit: &'static str,
    series: Vec<Series>,
}

#[derive(Serialize)]
struct Series {
    name: &'static str,
    /// Earliest first.
    values: Vec<f64>,
    mean: f64,
    /// Half the width of the mean's 95% interval.
    margin: Option<f64>,
}

impl Plot {
    /// `None` unless some series has several values, and not all are 0.
    pub fn new(
        metric: &str,
        unit: Unit,
        series: impl IntoIterator<Item = (&'static str, Summary, Vec<f64>)>,
    ) -> Option<Plot> {
        let one = |(name, summary, values): (_, Summary, _)| {
            let mean = summary.mean().unwrap_or(0.0);
            Series { name, values, mean, margin: relative_margin(&summary).map(|margin| margin * mean) }
        };
        let series: Vec<_> = series.into_iter().map(one).collect();
        let unit = super::values::unit_name(unit);
        let is_telling = series.iter().any(|it| it.values.len() > 1) && series.iter().any(|it| it.mean > 0.0);
        is_telling.then(|| Plot { label: runs::label(metric).trim_end_matches("_ns").into(), unit, series })
    }
}
