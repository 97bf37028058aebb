//! Right: `is_prime` 199,998 calls and `give_up` 5; prints "17984 5".

use std::hint::black_box;

#[inline(never)]
fn is_prime(number: u64) -> bool {
    (2..).take_while(|divisor| divisor * divisor <= number).all(|divisor| !number.is_multiple_of(divisor))
}

#[inline(never)]
fn give_up() {
    panic!("as planned");
}

fn main() {
    std::panic::set_hook(Box::new(|_| {}));
    let primes = (2..200_000).filter(|&number| is_prime(black_box(number))).count();
    let caught = (0..5).filter(|_| std::panic::catch_unwind(give_up).is_err()).count();
    println!("{primes} {caught}");
}
