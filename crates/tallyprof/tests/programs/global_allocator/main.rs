//! A comment gives each function's allocations, bytes, peak and leak.

#![allow(unexpected_cfgs)]

use std::hint::black_box;

#[cfg(feature = "jemalloc")]
#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

#[cfg(feature = "mimalloc")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[repr(align(256))]
struct Wide(#[allow(dead_code)] [u8; 256]);

/// 1, 800, 800, 800.
#[inline(never)]
fn leaks() {
    black_box(Box::leak(Box::new([1_u64; 100])));
}

/// 11, 65504, 32768, 0: capacities of 4 to 4096.
#[inline(never)]
fn pushes() {
    let mut numbers = Vec::new();
    for number in 0..4096_u64 {
        numbers.push(black_box(number));
    }
    black_box(&numbers);
}

/// 1, 1000, 0, 0.
#[inline(never)]
fn zeros() {
    black_box(&vec![0_u8; 1000]);
}

/// 1, 256, 0, 0.
#[inline(never)]
fn aligns() {
    black_box(&Box::new(Wide([1; 256])));
}

fn main() {
    leaks();
    pushes();
    zeros();
    aligns();
    if std::env::args().count() > 1 {
        println!("{}", std::backtrace::Backtrace::force_capture());
    }
    println!("done");
}
