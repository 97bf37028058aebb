//! Other tools' formats, in and out.

mod by_hand;
mod callgrind;
mod consumers;
mod damage;
mod exports;
mod fractions;
mod gmon;
mod gperftools;
mod gprof;
mod inputs;
mod perf;
mod pprof;
mod producers;
mod scale;
mod support;
