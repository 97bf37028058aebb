//! Machine code as text, and the arrows that show its jumps.

use std::ops::Range;

use iced_x86::{Decoder, DecoderOptions, FlowControl, Formatter, GasFormatter};
use tallyprof_profile::MachineCode;

/// ELF's numbers for CPUs, each with the bits of its addresses.
const X86: [(u32, u32); 2] = [(62, 64), (3, 32)];
const MOST_LANES: usize = 5;

pub(crate) struct Instruction {
    pub addresses: Range<u64>,
    pub text: String,
    pub jumps_to: Option<u64>,
}

/// In order of address, and in the syntax that objdump has by default. `None` for a CPU whose code cannot be read.
pub(crate) fn disassemble(code: &MachineCode) -> Option<Vec<Instruction>> {
    let &(_, bits) = X86.iter().find(|(machine, _)| *machine == code.machine)?;
    let mut formatter = GasFormatter::new();
    let options = formatter.options_mut();
    options.set_uppercase_hex(false);
    options.set_first_operand_char_index(7);
    options.set_branch_leading_zeros(false);
    options.set_small_hex_numbers_in_decimal(false);
    options.set_rip_relative_addresses(true);
    let decoded = code
        .pieces
        .iter()
        .flat_map(|(start, bytes)| Decoder::with_ip(bits, bytes, *start, DecoderOptions::NONE));
    let describe = |instruction: iced_x86::Instruction| {
        let (mut text, target) = (String::new(), instruction.near_branch_target());
        formatter.format(&instruction, &mut text);
        let slot = instruction.is_ip_rel_memory_operand().then(|| instruction.ip_rel_memory_address());
        text = text.replacen("callq  ", "call   ", 1).replacen("jmpq   ", "jmp    ", 1);
        text.extend(code.target(slot.unwrap_or(target)).map(|name| format!(" <{name}>")));
        let is_jump = matches!(
            instruction.flow_control(),
            FlowControl::ConditionalBranch | FlowControl::UnconditionalBranch
        );
        Instruction {
            addresses: instruction.ip()..instruction.next_ip(),
            text,
            jumps_to: (is_jump && code.target(target).is_none()).then_some(target),
        }
    };
    Some(decoded.map(describe).collect())
}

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
