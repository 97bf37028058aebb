//! Finds the functions that `--within` names.

use tallyprof_symbols::{Binary, demangle};

fn fits(pattern: &str, name: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = name.strip_prefix(start).and_then(|name| name.strip_suffix(end));
    between
        .and_then(|name| middle.split('*').try_fold(name, |name, part| Some(name.split_once(part)?.1)))
        .is_some()
}

/// By its symbol or its name, with or without its parameters and what marks it as a compiler's clone.
fn is_called(pattern: &str, symbol: &str, name: &str) -> bool {
    let cuts = name.match_indices(['(', '.']).map(|(at, _)| &name[..at]).filter(|cut| !cut.is_empty());
    let original = name.split(" [clone ").take(1);
    [symbol, name].into_iter().chain(original).chain(cuts).any(|name| fits(pattern, name))
}

/// Each entry, with the index of a pattern that fits it. Sorted.
pub fn find(binary: &Binary, patterns: &[String]) -> Vec<(u64, usize)> {
    let pieces = if patterns.is_empty() { Vec::new() } else { binary.code_map().pieces };
    let mut found = Vec::new();
    for (entry, symbol) in pieces.iter().filter_map(|piece| Some((piece.entry, piece.symbol.as_deref()?))) {
        let name = demangle(symbol);
        let fitting = patterns.iter().enumerate().filter(|(_, pattern)| is_called(pattern, symbol, &name));
        found.extend(fitting.map(|(index, _)| (entry, index)));
    }
    found.sort_unstable();
    found.dedup();
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_names_whole_functions_and_their_clones() {
        let names = |pattern, symbol| is_called(pattern, symbol, &demangle(symbol));
        for pattern in ["grid::solve", "grid::solve(int)", "*::solve", "g*d*ve", "*", "_ZN4grid5solveEi*"] {
            assert!(
                names(pattern, "_ZN4grid5solveEi") && names(pattern, "_ZN4grid5solveEi.isra.0"),
                "{pattern}"
            );
        }
        for pattern in ["solve", "grid::sol", "grid::solve(long)", "*::solve_*", "grid::solve*solve", ""] {
            assert!(!names(pattern, "_ZN4grid5solveEi"), "{pattern}");
        }
        assert!(names("step", "step.constprop.0") && !names("step", "step_all") && !names("a*a", "a"));
    }
}
