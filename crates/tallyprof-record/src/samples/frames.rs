//! Names the levels of an unwound stack, and leaves the runtime's out.

use tallyprof_profile::{Frame, FunctionId, Placeholder, RunBuilder};

use super::unwind::StackLevel;
use crate::modules::code::{Code, CodeRole};

/// Whose time a stack is.
#[derive(Clone, Copy, PartialEq)]
pub enum Charged {
    Program,
    /// Either's: it was counting a call of this function.
    Counter(FunctionId),
    Profiler,
}

/// `levels` has the innermost first, and `frames`, which must be empty, gets the outermost first.
pub fn name_frames(
    (levels, is_whole): (&[StackLevel], bool),
    frames: &mut Vec<Frame>,
    code: &mut Code,
    run: &mut RunBuilder,
) -> Charged {
    let (mut charged, mut function, mut is_runtimes) = (Charged::Profiler, None, false);
    for &level in levels.iter().rev() {
        let role = match level {
            // A handler is the program's, whatever it interrupts.
            StackLevel::Signal => {
                is_runtimes = false;
                continue;
            }
            _ if is_runtimes => continue,
            StackLevel::Jit(place) => {
                frames.push(code.generated.frame(place, run));
                charged = Charged::Program;
                continue;
            }
            StackLevel::Module(place) => code.role(place, run),
            StackLevel::Counter => &CodeRole::Counter,
            StackLevel::Nowhere => &CodeRole::Unknown,
        };
        is_runtimes = matches!(role, CodeRole::RuntimeWork);
        charged = match role {
            CodeRole::Program(named) => {
                function = named.first().map(|frame| frame.function);
                frames.extend_from_slice(named);
                Charged::Program
            }
            CodeRole::Unknown | CodeRole::Exec => {
                let is_exec = matches!(role, CodeRole::Exec);
                let placeholder = if is_exec { Placeholder::Kernel } else { Placeholder::Unknown };
                frames.push(run.placeholder(placeholder).into());
                Charged::Program
            }
            CodeRole::Counter => function.map_or(Charged::Profiler, Charged::Counter),
            CodeRole::Hook | CodeRole::RuntimeWork => Charged::Profiler,
        };
    }
    // A stack of the runtime's own ends in the timer's handler, or where the runtime changed to it.
    if !is_whole && !frames.is_empty() {
        frames.insert(0, run.placeholder(Placeholder::Truncated).into());
    }
    charged
}
