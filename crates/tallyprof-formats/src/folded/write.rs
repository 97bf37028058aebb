//! Writes folded stacks.

use std::collections::BTreeMap;

use tallyprof_profile::{Kind, MetricFigures};

use crate::exported::ExportError;
use crate::naming::one_line;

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
            text += if !text.is_empty() {
                ";"
            } else if name.trim_start().starts_with('#') {
                "_"
            } else {
                ""
            };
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
