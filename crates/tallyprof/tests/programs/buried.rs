//! Nearly all of its time is in iterators and `HashMap`, under two lines of its own.

use std::collections::HashMap;
use std::hint::black_box;

fn count_distinct(numbers: &[u64]) -> usize {
    let mut seen = HashMap::<u64, u32>::new();
    for &number in numbers {
        *seen.entry(number >> 48).or_default() += 1; // hottest
    }
    seen.len()
}

fn total(numbers: &[u64]) -> u64 {
    numbers.iter().copied().map(u64::isqrt).fold(0, u64::wrapping_add) // second
}

fn main() {
    let numbers = Vec::from_iter((0..1_000_000_u64).map(|at| at.wrapping_mul(0x9e37_79b9_7f4a_7c15)));
    let distinct: usize = (0..16).map(|_| count_distinct(black_box(&numbers))).sum();
    println!("{distinct} {}", (0..4).fold(0, |all, _| all ^ total(black_box(&numbers))));
}
