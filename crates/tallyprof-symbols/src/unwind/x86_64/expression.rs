//! Evaluates the DWARF expressions of unwinding rules.

use gimli::{EndianSlice, EvaluationResult, LittleEndian, Location, Value};

use super::registers::Registers;
use crate::unwind::StackCopy;

const ENCODING: gimli::Encoding =
    gimli::Encoding { address_size: 8, format: gimli::Format::Dwarf32, version: 4 };

/// Expressions can loop; real ones have about ten operations.
const MOST_OPERATIONS: u32 = 256;

/// What an expression may read.
pub(super) struct ExpressionInputs<'a> {
    pub registers: &'a Registers,
    pub stack: &'a StackCopy<'a>,
    pub bias: u64,
}

impl ExpressionInputs<'_> {
    pub fn evaluate(&self, code: &[u8], initial: Option<u64>) -> Option<u64> {
        let mut evaluation = gimli::Expression(EndianSlice::new(code, LittleEndian)).evaluation(ENCODING);
        evaluation.set_max_iterations(MOST_OPERATIONS);
        if let Some(value) = initial {
            evaluation.set_initial_value(value);
        }
        let mut state = evaluation.evaluate();
        loop {
            state =
                match state.ok()? {
                    EvaluationResult::Complete => break,
                    EvaluationResult::RequiresMemory { address, size, .. } => evaluation
                        .resume_with_memory(Value::Generic(self.stack.integer(address, size.into())?)),
                    EvaluationResult::RequiresRegister { register, .. } => evaluation
                        .resume_with_register(Value::Generic(self.registers.get(register.0.into())?)),
                    EvaluationResult::RequiresRelocatedAddress(stated) => {
                        evaluation.resume_with_relocated_address(stated.wrapping_add(self.bias))
                    }
                    _ => return None,
                };
        }
        match evaluation.as_result() {
            [gimli::Piece { location: Location::Address { address }, .. }] => Some(*address),
            _ => None,
        }
    }
}
