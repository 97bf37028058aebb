//! Reads from a function's start how far below its frame pointer it keeps its stack pointer.

use iced_x86::{Code, Decoder, DecoderOptions, FlowControl, Register};

/// At least so many bytes lie between the two. Aligning the stack, `alloca` and pushed arguments add more.
pub(crate) fn least_frame_bytes(code: &[u8]) -> u64 {
    let instructions = Decoder::new(64, code, DecoderOptions::NONE).into_iter();
    let mut after_setting = instructions.skip_while(|it| {
        !matches!(it.code(), Code::Mov_rm64_r64 | Code::Mov_r64_rm64)
            || (it.op0_register(), it.op1_register()) != (Register::RBP, Register::RSP)
    });
    let straight = after_setting.by_ref().take_while(|it| it.flow_control() == FlowControl::Next);
    let growth = straight.map(|it| match it.code() {
        Code::Push_r64 => 8,
        Code::Sub_rm64_imm8 | Code::Sub_rm64_imm32 if it.op0_register() == Register::RSP => {
            it.immediate(1) as i64
        }
        Code::Add_rm64_imm8 | Code::Add_rm64_imm32 if it.op0_register() == Register::RSP => {
            -(it.immediate(1) as i64)
        }
        _ => 0,
    });
    growth.take_while(|&bytes| bytes >= 0).sum::<i64>() as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pushes_and_locals_count_up_to_the_first_branch() {
        let set = [0x55, 0x48, 0x89, 0xe5];
        let (push_rbx, sub_40, add_minus_128, call) =
            ([0x53], [0x48, 0x83, 0xec, 40], [0x48, 0x83, 0xc4, 0x80], [0xe8, 0, 0, 0, 0]);
        assert_eq!(least_frame_bytes(&[&set[..], &push_rbx, &sub_40, &call, &sub_40].concat()), 48);
        assert_eq!(least_frame_bytes(&[&set[..], &add_minus_128].concat()), 128);
        assert_eq!(least_frame_bytes(&sub_40), 0);
    }
}
