//! Pairs lambdas and closures, which compilers number in order, after one has been added or removed.

use std::collections::BTreeMap;

use tallyprof_profile::{Function, MetricFigures};

use super::costs::mean_cost;

/// What comes before the number, for gcc, clang, Rust and OpenMP.
const MARKS: [&str; 6] = [")#", "$_", "{closure#", "'lambda", "._omp_fn.", ".omp_outlined."];
/// More of one name keep their numbers.
const MOST_TO_ALIGN: usize = 300;

type Numbered<'a> = (Vec<u32>, Function<'a>);

/// A name without those numbers, and the numbers. `None` if it has no mark.
fn split(name: &str) -> Option<(String, Vec<u32>)> {
    let (mut rest, mut stem, mut numbers) = (name, String::new(), Vec::new());
    while let Some(end) = MARKS.iter().filter_map(|mark| Some(rest.find(mark)? + mark.len())).min() {
        stem += &rest[..end];
        let after = rest[end..].trim_start_matches(|it: char| it.is_ascii_digit());
        numbers.push(rest[end..rest.len() - after.len()].parse().map_or(0, |it: u32| it.saturating_add(1)));
        rest = after;
    }
    (!numbers.is_empty()).then(|| (stem + rest, numbers))
}

/// Takes those whose numbers differ between the sides out of `functions`.
pub(super) fn pair<'a>(
    metric: [MetricFigures<'_>; 2],
    functions: &mut [Vec<Function<'a>>; 2],
) -> Vec<[Option<Function<'a>>; 2]> {
    let mut families = BTreeMap::<String, [Vec<Numbered<'a>>; 2]>::new();
    for (side, functions) in functions.iter().enumerate() {
        for (function, (stem, numbers)) in functions.iter().filter_map(|&it| Some((it, split(it.name())?))) {
            families.entry(stem).or_default()[side].push((numbers, function));
        }
    }
    families.values_mut().flatten().for_each(|family| family.sort_by(|one, other| one.0.cmp(&other.0)));
    families.retain(|_, [old, new]| {
        (1..=MOST_TO_ALIGN).contains(&old.len().min(new.len()))
            && old.len().max(new.len()) <= MOST_TO_ALIGN
            && !old.iter().map(|it| &it.0).eq(new.iter().map(|it| &it.0))
    });
    for functions in functions.iter_mut().filter(|_| !families.is_empty()) {
        functions.retain(|it| split(it.name()).is_none_or(|(stem, _)| !families.contains_key(&stem)));
    }
    let paired = |family: &[Vec<Numbered<'a>>; 2]| {
        let [old, new] = [0, 1]
            .map(|side| Vec::from_iter(family[side].iter().map(|it| mean_cost(metric[side], Some(it.1)))));
        let keeps_name = |[old, new]: [usize; 2]| family[0][old].0 == family[1][new].0;
        let pairs = align(&old, &new, keeps_name).into_iter();
        Vec::from_iter(pairs.map(|pair| [0, 1].map(|side| Some(family[side][pair[side]?].1))))
    };
    families.values().flat_map(paired).collect()
}

/// The pairing that keeps the order and changes the costs least. Among equals, that which keeps the most names.
fn align(old: &[f64], new: &[f64], keeps_name: impl Fn([usize; 2]) -> bool) -> Vec<[Option<usize>; 2]> {
    const TIE: f64 = 1e-3;
    // For each pair of starts, the least change of what follows, and how far to step.
    let mut best = vec![vec![(0.0, [0, 0]); new.len() + 1]; old.len() + 1];
    for (i, j) in (0..=old.len()).rev().flat_map(|i| (0..=new.len()).rev().map(move |j| (i, j))) {
        let both = old
            .get(i)
            .zip(new.get(j))
            .map(|(a, b)| ((a - b).abs() + TIE * f64::from(!keeps_name([i, j])), [1, 1]));
        let alone =
            [(old.get(i), [1, 0]), (new.get(j), [0, 1])].map(|(cost, step)| Some((cost? + TIE, step)));
        let steps = alone
            .into_iter()
            .chain([both])
            .flatten()
            .map(|(cost, step)| (cost + best[i + step[0]][j + step[1]].0, step));
        best[i][j] = steps.min_by(|one, other| one.0.total_cmp(&other.0)).unwrap_or_default();
    }
    let (mut at, mut pairs) = ([0, 0], Vec::new());
    while let step @ ([1, _] | [_, 1]) = best[at[0]][at[1]].1 {
        pairs.push([0, 1].map(|side| (step[side] == 1).then_some(at[side])));
        at = [at[0] + step[0], at[1] + step[1]];
    }
    pairs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_compilers_numbers_are_found() {
        let numbers = |name| split(name).map(|(_, numbers)| numbers);
        assert_eq!(numbers("f()::{lambda(int)#2}::operator()(int)::{lambda()#10}"), Some(vec![3, 11]));
        assert_eq!(
            [numbers("main::$_0::operator()"), numbers("a::f::{closure#4}")],
            [Some(vec![1]), Some(vec![5])]
        );
        assert_eq!(numbers("sha256_v2"), None);
    }

    #[test]
    fn one_that_is_put_in_front_shifts_the_rest_even_if_one_of_those_got_slower() {
        let pairs = align(&[600.0, 200.0], &[1.0, 600.0, 260.0], |[old, new]| old == new);
        assert_eq!(pairs, [[None, Some(0)], [Some(0), Some(1)], [Some(1), Some(2)]]);
    }
}
