//! Works out what a seccomp filter may do to a system call.

/// `struct sock_filter`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Rule {
    pub code: u16,
    pub if_true: u8,
    pub if_false: u8,
    pub constant: u32,
}

pub const MOST_RULES: usize = 4096;

/// The worst that may come of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Allowed,
    /// It returns an error.
    Refused,
    /// It kills, raises a signal, or is reported to a supervisor.
    Forbidden,
}

/// What the accumulator holds on all the paths to a rule.
#[derive(Clone, Copy, PartialEq)]
enum Value {
    Unreached,
    Known(u32),
    Any,
}

const LOAD_WORD: u16 = 0x20;
const AND_CONSTANT: u16 = 0x54;
const RETURN_CONSTANT: u16 = 0x06;
const JUMP_ALWAYS: u16 = 0x05;
const CLASS: u16 = 7;
const JUMPS: u16 = 5;
const RETURNS: u16 = 6;

/// `word_at` gives the word at an offset in `struct seccomp_data`, if that is the same in every such call.
/// A filter only jumps forwards, so one pass follows all its paths.
pub fn verdict(rules: &[Rule], word_at: impl Fn(u32) -> Option<u32>) -> Verdict {
    let mut values = [Value::Unreached; MOST_RULES];
    values[0] = Value::Known(0);
    let mut worst = Verdict::Allowed;
    for (index, rule) in rules.iter().enumerate().take(MOST_RULES) {
        let value = values[index];
        let mut go = |skipped: usize, value: Value| {
            if let Some(there) = values.get_mut(index + 1 + skipped) {
                *there = if [Value::Unreached, value].contains(there) { value } else { Value::Any };
            }
        };
        match (rule.code, value) {
            (_, Value::Unreached) => {}
            (LOAD_WORD, _) => go(0, word_at(rule.constant).map_or(Value::Any, Value::Known)),
            (AND_CONSTANT, Value::Known(word)) => go(0, Value::Known(word & rule.constant)),
            (RETURN_CONSTANT, _) => worst = worst.max(action(rule.constant)),
            (JUMP_ALWAYS, _) => go(rule.constant as usize, value),
            (code, _) if code & CLASS == RETURNS => return Verdict::Forbidden,
            (code, _) if code & CLASS == JUMPS => {
                for (outcome, skipped) in [(true, rule.if_true), (false, rule.if_false)] {
                    if condition(rule, value) != Some(!outcome) {
                        go(skipped.into(), value);
                    }
                }
            }
            _ => go(0, Value::Any),
        }
    }
    worst
}

fn condition(rule: &Rule, value: Value) -> Option<bool> {
    let Value::Known(word) = value else { return None };
    match rule.code {
        0x15 => Some(word == rule.constant),
        0x25 => Some(word > rule.constant),
        0x35 => Some(word >= rule.constant),
        0x45 => Some(word & rule.constant != 0),
        _ => None,
    }
}

fn action(result: u32) -> Verdict {
    const ALLOW: u32 = 0x7fff;
    const LOG: u32 = 0x7ffc;
    const ERROR: u32 = 0x0005;
    match (result >> 16, result as u16) {
        (ALLOW | LOG, _) => Verdict::Allowed,
        // With an error of 0, the call would seem to have worked.
        (ERROR, 1..) => Verdict::Refused,
        _ => Verdict::Forbidden,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Runs the filter on one call, as the kernel does.
    fn run(rules: &[Rule], data: [u32; 3]) -> Verdict {
        let (mut at, mut word) = (0, 0);
        loop {
            let Rule { code, if_true, if_false, constant } = rules[at];
            let branch = |is_met| usize::from(if is_met { if_true } else { if_false });
            at += 1;
            match code {
                0x20 => word = data[constant as usize / 4],
                0x54 => word &= constant,
                0x04 => word += constant,
                0x05 => at += constant as usize,
                0x15 => at += branch(word == constant),
                0x25 => at += branch(word > constant),
                0x35 => at += branch(word >= constant),
                0x45 => at += branch(word & constant != 0),
                _ if constant == libc::SECCOMP_RET_ALLOW => return Verdict::Allowed,
                _ if constant == libc::SECCOMP_RET_ERRNO | 1 => return Verdict::Refused,
                _ => return Verdict::Forbidden,
            }
        }
    }

    fn filters(codes: &'static [u16]) -> impl Strategy<Value = Vec<Rule>> {
        let results = [libc::SECCOMP_RET_ALLOW, libc::SECCOMP_RET_ERRNO | 1, libc::SECCOMP_RET_TRAP];
        let rule = move |codes: &'static [u16]| {
            (prop::sample::select(codes), 0..3u8, 0..3u8, 0..3u32).prop_map(
                move |(code, if_true, if_false, k)| {
                    let constant =
                        [(0x20, 4 * k), (0x06, results[k as usize])].into_iter().find(|it| it.0 == code);
                    Rule { code, if_true, if_false, constant: constant.map_or(k, |it| it.1) }
                },
            )
        };
        (prop::collection::vec(rule(codes), 0..12), prop::collection::vec(rule(&[0x06]), 3))
            .prop_map(|(body, ends)| [body, ends].concat())
    }

    proptest! {
        #![proptest_config(crate::testing::cases(2000))]

        #[test]
        fn no_argument_fares_worse_than_the_verdict(
            rules in filters(&[0x20, 0x20, 0x54, 0x04, 0x05, 0x15, 0x25, 0x35, 0x45, 0x06]),
            data in [0..4u32, 0..4u32, 0..4u32],
        ) {
            prop_assert!(run(&rules, data) <= verdict(&rules, |offset| (offset == 0).then_some(data[0])));
        }

        #[test]
        fn a_call_that_is_known_in_full_gets_its_own_verdict(
            rules in filters(&[0x20, 0x20, 0x54, 0x05, 0x15, 0x25, 0x35, 0x45, 0x06]),
            data in [0..4u32, 0..4u32, 0..4u32],
        ) {
            prop_assert_eq!(run(&rules, data), verdict(&rules, |offset| Some(data[offset as usize / 4])));
        }
    }
}
