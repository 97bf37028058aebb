//! Gets along with the limits that the process was given, or says which one is in the way.

use nix::errno::Errno;

/// The usual size of a main thread's stack.
const STACK_BYTES: usize = 8 << 20;
/// What arguments and environment may have taken of it.
const STACK_SLACK_BYTES: usize = 2 << 20;

const REMEDIES: [(Errno, &str); 3] = [
    (Errno::EMFILE, "raise ulimit -n"),
    (Errno::EAGAIN, "raise ulimit -u, or ulimit -v"),
    (Errno::ENOMEM, "raise ulimit -v"),
];

/// Runs `work` on a stack of its own if `ulimit -s` is low. The limit stays, for the program to inherit.
pub fn with_enough_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(STACK_BYTES - STACK_SLACK_BYTES, STACK_BYTES, work)
}

/// Adds the remedy to a message that quotes the system's refusal. Most have lost the error itself by now.
pub fn with_remedy(message: String) -> String {
    let is_quoted = |error: Errno| {
        [format!("(os error {})", error as i32), error.to_string()]
            .iter()
            .any(|words| message.contains(words))
    };
    match REMEDIES.iter().find(|&&(error, _)| is_quoted(error) && !message.contains("ulimit")) {
        Some((_, remedy)) => format!("{message}; {remedy}"),
        None => message,
    }
}
