//! The place of an extreme.

use core::hint::select_unpredictable;
use core::marker::PhantomData;

use super::{Block, Fold, Monoid, Recipe, Reduction, WIDEST};
use crate::element::op::{Op, Predicate};
use crate::element::{Element, cast, ops};

/// The index of the first NaN, else of the first value that no other beats by the predicate `P`.
/// The operation `O` gives that value.
#[derive(Clone, Copy, Debug)]
pub struct Locate<P, O, T> {
    worst: f32,
    types: PhantomData<(P, O, T)>,
}

impl<P: Predicate, O, T: Element> Locate<P, O, T> {
    #[inline(always)]
    pub fn new(worst: f32) -> Self {
        Self { worst, types: PhantomData }
    }

    #[inline(always)]
    fn beats(a: T, b: T) -> bool {
        T::apply_predicate::<P>([a, b]) | (is_nan(a) & !is_nan(b))
    }
}

#[inline(always)]
fn is_nan<T: Element>(value: T) -> bool {
    T::apply_predicate::<ops::NotEqual>([value, value])
}

impl<P: Predicate, O: Op, T: Element> Fold for Locate<P, O, T> {
    type In = T;
    type Summary = (T, u64);
    type Out = u64;
    type Careful = Self;
    const INDEXED: bool = true;
    const DEPTH: usize = 32;

    fn careful(&self) -> Self {
        *self
    }

    #[inline(always)]
    fn nothing(&self) -> (T, u64) {
        (cast(self.worst), u64::MAX)
    }

    #[inline(always)]
    fn lift(value: T, index: usize) -> (T, u64) {
        (value, index as u64)
    }

    #[inline(always)]
    fn merge(a: (T, u64), b: (T, u64)) -> (T, u64) {
        let wins = Self::beats(b.0, a.0) | (!Self::beats(a.0, b.0) & (b.1 < a.1));
        // Choosing a float by `wins` would become a branch.
        (Monoid::<O, T>::merge(a.0, b.0), select_unpredictable(wins, b.1, a.1))
    }

    #[inline(always)]
    fn finish(&self, (_, index): (T, u64), _: usize) -> u64 {
        index
    }

    #[inline(always)]
    fn renumber((value, index): (T, u64), step: usize, first: usize) -> (T, u64) {
        (value, index.saturating_mul(step as u64).saturating_add(first as u64))
    }

    /// Finds the extreme and then its place. Each of the two vectorises, and together they do not.
    #[inline(always)]
    fn run(&self, values: &[T], first: usize) -> (T, u64) {
        let best = Monoid::<O, T>::new(self.worst).run(values, 0);
        let (mut place, mut index) = (u32::MAX, 0);
        for &value in values {
            place = place.min(if (value == best) | is_nan(value) { index } else { u32::MAX });
            index += 1;
        }
        Self::lift(best, first + place as usize)
    }

    /// Values and places vectorise only in arrays of their own.
    #[inline(always)]
    fn columns(&self, block: Block<'_, T>, first: usize, summaries: &mut [(T, u64)]) {
        let (rows, cols) = block.dims();
        let (bests, places) = (&mut [T::NIL; WIDEST][..cols], &mut [0u32; WIDEST][..cols]);
        bests.copy_from_slice(block.row(0));
        // With one row a turn these become masked stores, which are slow on AMD's processors
        // before Zen 4. A repeated row never wins.
        for top in (1..rows).step_by(4) {
            let group = [top, top + 1, top + 2, top + 3].map(|row| row.min(rows - 1));
            let values = group.map(|row| block.row(row));
            for col in 0..cols {
                let (mut best, mut place) = (bests[col], places[col]);
                for turn in 0..4 {
                    let wins = Self::beats(values[turn][col], best);
                    best = select_unpredictable(wins, values[turn][col], best);
                    place = select_unpredictable(wins, group[turn] as u32, place);
                }
                (bests[col], places[col]) = (best, place);
            }
        }
        for (col, summary) in summaries[..cols].iter_mut().enumerate() {
            let best = Self::lift(bests[col], first + places[col] as usize);
            *summary = if first == 0 { best } else { Self::merge(*summary, best) };
        }
    }
}

impl<P: Predicate, O: Op, T: Element> Reduction for Locate<P, O, T> {
    fn recipe(&self) -> (Recipe, f32, usize) {
        (Recipe::Locate { better: P::SPEC, of: T::KIND }, self.worst, 0)
    }
}
