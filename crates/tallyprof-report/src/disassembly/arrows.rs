//! The arrows that show jumps in a listing.

const MOST_LANES: usize = 5;

/// A margin for each row. `jumps` has, for a row that jumps, whether that is backwards, and the row that it leads to if that is
/// among them. The shortest jumps get lines, and the others only their direction.
pub(crate) fn arrows(jumps: &[Option<(bool, Option<usize>)>]) -> Vec<String> {
    let mut drawn: Vec<_> =
        jumps.iter().enumerate().filter_map(|(from, jump)| Some((from, jump.as_ref()?.1?))).collect();
    drawn.sort_by_key(|&(from, to)| from.abs_diff(to));
    // From the text outwards: the arrow's head, then the lanes.
    let (mut cells, mut lanes) = (vec![[' '; MOST_LANES + 1]; jumps.len()], 0);
    let mut taken = vec![[false; MOST_LANES + 1]; jumps.len()];
    for (row, &(is_backwards, _)) in
        jumps.iter().enumerate().filter_map(|(row, jump)| Some((row, jump.as_ref()?)))
    {
        cells[row][0] = if is_backwards { '↑' } else { '↓' };
    }
    for (from, to) in drawn.into_iter().filter(|(from, to)| from != to) {
        let (top, bottom) = (from.min(to), from.max(to));
        let Some(lane) = (1..=MOST_LANES).find(|&lane| taken[top..=bottom].iter().all(|row| !row[lane]))
        else {
            continue;
        };
        lanes = lanes.max(lane);
        for row in top..=bottom {
            (taken[row][lane], cells[row][lane]) = (true, '│');
        }
        for (row, corner) in [(top, '╭'), (bottom, '╰')] {
            cells[row][lane] = corner;
            cells[row][1..lane].iter_mut().filter(|cell| **cell == ' ').for_each(|cell| *cell = '─');
        }
        cells[to][0] = '→';
        cells[from][0] = if cells[from][0] == '→' { '→' } else { '─' };
    }
    cells.iter().map(|row| row[..=lanes].iter().rev().collect()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_inner_loop_gets_the_inner_lane() {
        let jumps = [None, None, Some((true, Some(1))), Some((false, None)), Some((true, Some(0)))];
        assert_eq!(arrows(&jumps), ["╭─→", "│╭→", "│╰─", "│ ↓", "╰──"]);
    }
}
