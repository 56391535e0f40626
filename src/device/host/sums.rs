//! Folds with the error of pairwise summation, and no recursion, so that they can be inlined.

use core::mem::MaybeUninit;

use crate::node::Fold;

/// Merges summaries as a balanced tree while they arrive, like a binary counter.
pub struct Cascade<F: Fold> {
    /// Level `n` holds the summary of 2^n inputs, if bit `n` of the count is set.
    levels: [MaybeUninit<F::Summary>; usize::BITS as usize],
    count: usize,
}

impl<F: Fold> Cascade<F> {
    #[inline(always)]
    pub fn new() -> Self {
        Self { levels: [const { MaybeUninit::uninit() }; usize::BITS as usize], count: 0 }
    }

    #[inline(always)]
    pub fn push(&mut self, mut summary: F::Summary) {
        let carries = self.count.trailing_ones() as usize;
        for level in &self.levels[..carries] {
            // SAFETY: this level's bit is set.
            summary = F::merge(unsafe { level.assume_init() }, summary);
        }
        self.levels[carries].write(summary);
        self.count += 1;
    }

    #[inline(always)]
    pub fn total(&self, fold: &F) -> F::Summary {
        let (mut total, mut rest) = (fold.nothing(), self.count);
        while rest != 0 {
            // SAFETY: this level's bit is set.
            total = F::merge(
                unsafe { self.levels[rest.trailing_zeros() as usize].assume_init() },
                total,
            );
            rest &= rest - 1;
        }
        total
    }
}
