//! Follows calls and returns, and shares out the cycles between them.

use rustc_hash::FxHashMap;

/// The address of the frame that or1ksim opens first and closes last.
pub(super) const OUTSIDE: u64 = 0xffff_ffff;
const OUTSIDE_NAME: &[u8] = b"[outside_functions]";

#[derive(Default)]
pub(super) struct CalledFunction {
    pub address: u64,
    pub name: Box<[u8]>,
    pub self_cycles: u64,
    pub total_cycles: u64,
    /// Only the outermost of its frames adds to the total, so that recursion counts once.
    open_frames: u64,
    outermost_began: u64,
}

struct OpenCall {
    function: usize,
    returns_to: u64,
}

/// Calls, by the indices of caller and callee.
pub(super) type Arcs = FxHashMap<(usize, usize), u64>;

/// Function 0 stands for the code outside all calls. It has no frame.
#[derive(Default)]
pub(super) struct Stack {
    functions: Vec<CalledFunction>,
    by_address: FxHashMap<u64, usize>,
    arcs: Arcs,
    frames: Vec<OpenCall>,
    /// How many frames return to each address, so that a stray return costs no search.
    awaited: FxHashMap<u64, u64>,
    now: Option<u64>,
    /// Whether the last record was the one that ends a simulation.
    pub has_ended: bool,
}

impl Stack {
    pub fn new() -> Stack {
        let outside = CalledFunction { address: OUTSIDE, name: OUTSIDE_NAME.into(), ..<_>::default() };
        Stack { functions: vec![outside], ..Stack::default() }
    }

    fn running(&self) -> usize {
        self.frames.last().map_or(0, |frame| frame.function)
    }

    /// Says whether that is no step back.
    #[inline]
    pub fn advance_to(&mut self, cycle: u64) -> bool {
        let Some(cycles) = cycle.checked_sub(self.now.replace(cycle).unwrap_or(cycle)) else { return false };
        let running = self.running();
        self.functions[running].self_cycles += cycles;
        self.functions[0].total_cycles += cycles;
        true
    }

    #[inline]
    pub fn call(&mut self, address: u64, returns_to: u64, name: &[u8]) {
        self.has_ended = false;
        if address == OUTSIDE {
            return;
        }
        let index = *self.by_address.entry(address).or_insert_with(|| {
            self.functions.push(CalledFunction { address, name: name.into(), ..CalledFunction::default() });
            self.functions.len() - 1
        });
        *self.arcs.entry((self.running(), index)).or_default() += 1;
        *self.awaited.entry(returns_to).or_default() += 1;
        self.frames.push(OpenCall { function: index, returns_to });
        let function = &mut self.functions[index];
        if function.open_frames == 0 {
            function.outermost_began = self.now.unwrap_or(0);
        }
        function.open_frames += 1;
    }

    /// Returns where the frame was to return to.
    #[inline]
    fn close_frame(&mut self) -> Option<u64> {
        let OpenCall { function, returns_to } = self.frames.pop()?;
        *self.awaited.get_mut(&returns_to)? -= 1;
        let function = &mut self.functions[function];
        function.open_frames -= 1;
        if function.open_frames == 0 {
            function.total_cycles += self.now? - function.outermost_began;
        }
        Some(returns_to)
    }

    /// Closes the newest frame that returns there, and those above it. Says whether there was one.
    #[inline]
    pub fn return_to(&mut self, target: u64) -> bool {
        self.has_ended = target == OUTSIDE;
        let is_usual = self.frames.last().is_some_and(|frame| frame.returns_to == target);
        let is_awaited =
            is_usual || self.has_ended || self.awaited.get(&target).is_some_and(|&frames| frames > 0);
        while is_awaited && self.close_frame().is_some_and(|returns_to| returns_to != target) {}
        is_awaited
    }

    pub fn finish(mut self) -> (Vec<CalledFunction>, Arcs) {
        while self.close_frame().is_some() {}
        (self.functions, self.arcs)
    }
}
