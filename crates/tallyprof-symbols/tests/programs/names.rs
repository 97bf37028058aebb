mod engine {
    #[inline(always)]
    fn spark(x: usize) -> usize {
        std::hint::black_box(x) * 3
    }

    #[inline(never)]
    pub fn run(x: usize) -> usize {
        spark(x) + 1
    }
}

fn main() {
    std::hint::black_box(engine::run(std::env::args().count()));
}
