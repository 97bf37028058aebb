//! The parts of a function's cost.

/// A function's self, leaf, total and own cost, as [`Costs`](crate::Costs) defines them.
pub(crate) type Amounts = [u64; PARTS];
pub(crate) const PARTS: usize = 4;
pub(crate) const SELF: usize = 0;
pub(crate) const LEAF: usize = 1;
pub(crate) const TOTAL: usize = 2;
pub(crate) const OWN: usize = 3;

/// Those of a cost that is known by physical function alone.
pub(crate) fn flat(amount: u64) -> Amounts {
    [amount, amount, 0, amount]
}

pub(crate) fn add(amounts: &mut Amounts, more: Amounts) {
    *amounts = std::array::from_fn(|part| amounts[part].saturating_add(more[part]));
}
