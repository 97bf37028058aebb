//! Two threads each do this 1,000 times. The last loop is one that would be vectorised.

use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering};

#[repr(C)]
struct Pair {
    small: u16,
    large: u64,
}

static HITS: AtomicU64 = AtomicU64::new(0);
static mut PAIRS: [Pair; 2] = [const { Pair { small: 0, large: 0 } }; 2];
static mut WIDE: [u32; 4096] = [0; 4096];

#[inline(never)]
fn make_vector() -> Vec<u32> {
    Vec::with_capacity(100)
}

fn work(side: usize) {
    let mut numbers = make_vector();
    for _ in 0..1000 {
        HITS.fetch_add(1, Ordering::Relaxed);
        // SAFETY: each thread has its own pair, and the vector has room.
        unsafe {
            let small = (&raw const PAIRS[side].small).read_volatile();
            (&raw mut PAIRS[side].large).write_volatile(small.into());
            numbers.as_mut_ptr().add(7).write_volatile(1);
        }
    }
}

fn main() {
    let other = std::thread::spawn(|| work(1));
    work(0);
    other.join().unwrap();
    // SAFETY: no other thread is left.
    let wide = unsafe { &mut *black_box(&raw mut WIDE) };
    wide.iter_mut().for_each(|number| *number += 3);
    black_box(wide);
    println!("{}", HITS.load(Ordering::Relaxed));
}
