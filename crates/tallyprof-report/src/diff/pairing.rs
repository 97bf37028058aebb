//! Tells from their start times whether two sets of runs were taken as pairs.

/// Whether the runs, in order of time, come two by two with one from each side. Each list ascends.
pub(super) fn are_pairs([old, new]: [Vec<u64>; 2]) -> bool {
    let pairs: Vec<_> = old.iter().zip(&new).map(|(&old, &new)| [old.min(new), old.max(new)]).collect();
    let is_in_turn = pairs.as_flattened().is_sorted_by(|earlier, later| 0 < *earlier && earlier < later);
    old.len() == new.len() && pairs.len() > 1 && is_in_turn
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn either_side_may_lead_a_pair() {
        assert!(are_pairs([vec![1, 3, 5], vec![2, 4, 6]]));
        assert!(are_pairs([vec![1, 4, 5], vec![2, 3, 6]]));
    }

    #[test]
    fn blocks_extra_runs_and_unknown_times_are_not_pairs() {
        assert!(!are_pairs([vec![1, 2], vec![3, 4]]));
        assert!(!are_pairs([vec![1, 3, 4], vec![2, 5, 6]]));
        assert!(!are_pairs([vec![1, 3, 5], vec![2, 4]]));
        assert!(!are_pairs([vec![1, 3], vec![1, 3]]));
        assert!(!are_pairs([vec![0, 2], vec![1, 3]]));
        assert!(!are_pairs([vec![1], vec![2]]));
    }
}
