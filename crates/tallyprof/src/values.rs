//! Parsers for the values that several commands' options take.

use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser, ValueParser};

pub fn one_of<T: Copy + Send + Sync>(all: &'static [T], describe: fn(T) -> PossibleValue) -> ValueParser {
    by_name(all.iter().map(|&value| (value, describe(value))))
}

pub fn by_name<T: Copy + Send + Sync + 'static>(
    all: impl IntoIterator<Item = (T, PossibleValue)>,
) -> ValueParser {
    let (values, names): (Vec<_>, Vec<_>) = all.into_iter().unzip();
    let parser = PossibleValuesParser::new(names.clone());
    let find = move |name: String| names.iter().position(|it| it.matches(&name, true)).map(|at| values[at]);
    parser.try_map(move |name| find(name).ok_or("it is not one of the choices")).into()
}

pub fn address(text: &str) -> Result<u64> {
    let number = match text.trim().to_ascii_lowercase().strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16),
        None => text.trim().parse(),
    };
    number.map_err(|_| anyhow!("give a number of at most 64 bits, decimal or with 0x"))
}

pub fn label(text: &str) -> Result<String> {
    match text.split_once('=') {
        Some((key, _)) if !key.is_empty() => Ok(text.to_owned()),
        _ => bail!("a label has the form KEY=VALUE, such as branch=main"),
    }
}

pub fn duration(text: &str) -> Result<Duration> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    match seconds.or_else(|| humantime::parse_duration(text).ok()) {
        Some(duration) if !duration.is_zero() => Ok(duration),
        _ => bail!("give a time above 0, such as 30s, 5min or 2h"),
    }
}
