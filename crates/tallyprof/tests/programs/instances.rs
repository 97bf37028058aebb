//! Right: 3 calls of the instance of `sum` for `u32`, 5 of that for `f64`, and 1 of the only instance of `single`.

use std::hint::black_box;

#[inline(never)]
fn sum<T: Copy + std::iter::Sum>(values: &[T]) -> T {
    values.iter().copied().sum()
}

#[inline(never)]
fn single<T>(value: T) -> T {
    black_box(value)
}

fn main() {
    (0..3).for_each(|_| _ = black_box(sum(black_box(&[1_u32, 2][..]))));
    (0..5).for_each(|_| _ = black_box(sum(black_box(&[1.0_f64, 2.0][..]))));
    single(black_box(1_u8));
}
