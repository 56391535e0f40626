//! Sums and means.

use core::marker::PhantomData;

use super::{Fold, Recipe, Reduction};
use crate::element::op::Described;
use crate::element::range::{self, grown, is_finite, is_nan, shrunk};
use crate::element::{Element, cast, combine, ops};

/// What is added up, and what becomes of the total.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Summed {
    Terms,
    Mean,
    /// The last step of the tree is a product, which may overflow by itself.
    Products,
}

impl Summed {
    #[inline(always)]
    fn finish<T: Element>(self, total: T, count: usize) -> T {
        if const { range::is_inexact::<T>() } && self == Self::Mean {
            combine::<ops::Div, T>(total, cast(count as u64))
        } else {
            total
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Sum<T, Out = T>(Summed, PhantomData<(T, Out)>);

impl<T, Out> Sum<T, Out> {
    #[inline(always)]
    pub fn new(summed: Summed) -> Self {
        Self(summed, PhantomData)
    }
}

impl<T: Element, Out: Element> Fold for Sum<T, Out> {
    type In = T;
    type Summary = T;
    type Out = Out;
    type Careful = SplitSum<T, Out>;
    const DOUBTS: bool = range::is_inexact::<T>();

    fn careful(&self) -> SplitSum<T, Out> {
        SplitSum(*self)
    }

    #[inline(always)]
    fn is_suspect(&self, result: Out) -> bool {
        Self::DOUBTS && !is_finite(result)
    }

    #[inline(always)]
    fn nothing(&self) -> T {
        range::neutral()
    }

    #[inline(always)]
    fn lift(value: T, _: usize) -> T {
        value
    }

    #[inline(always)]
    fn merge(a: T, b: T) -> T {
        combine::<ops::Add, T>(a, b)
    }

    #[inline(always)]
    fn finish(&self, total: T, count: usize) -> Out {
        cast(self.0.finish(total, count))
    }
}

impl<T: Element, Out: Element> Reduction for Sum<T, Out> {
    #[inline(always)]
    fn of_nothing(&self) -> Out {
        Out::NIL
    }

    fn recipe(&self) -> (Recipe, f32, usize) {
        match Self::DOUBTS {
            true => (Recipe::Sum { summed: self.0, of: T::KIND }, 0.0, 0),
            false => (Recipe::Monoid { merge: ops::Add::SPEC, of: T::KIND }, 0.0, 0),
        }
    }
}

/// Adds up the moderate terms as they are, and beside them the large ones [`shrunk`] twice,
/// with what the rounding of those has lost.
#[derive(Clone, Copy, Debug)]
pub struct SplitSum<T, Out>(Sum<T, Out>);

impl<T: Element, Out: Element> SplitSum<T, Out> {
    /// The summary of the term `a * b`, even if that overflows.
    #[inline(always)]
    pub fn lift_product(a: T, b: T) -> [T; 3] {
        match combine::<ops::Mul, T>(a, b) {
            term if is_finite(term) => Self::lift(term, 0),
            _ => [T::NIL, combine::<ops::Mul, T>(shrunk(a), shrunk(b)), T::NIL],
        }
    }
}

impl<T: Element, Out: Element> Fold for SplitSum<T, Out> {
    type In = T;
    type Summary = [T; 3];
    type Out = Out;
    type Careful = Self;
    const STOPS: bool = true;

    fn careful(&self) -> Self {
        *self
    }

    #[inline(always)]
    fn nothing(&self) -> [T; 3] {
        [T::NIL; 3]
    }

    #[inline(always)]
    fn lift(value: T, _: usize) -> [T; 3] {
        let moderate = range::moderate(value);
        [moderate, shrunk(shrunk(combine::<ops::Sub, T>(value, moderate))), T::NIL]
    }

    #[inline(always)]
    fn merge(a: [T; 3], b: [T; 3]) -> [T; 3] {
        let (add, sub) = (combine::<ops::Add, T>, combine::<ops::Sub, T>);
        let large = add(a[1], b[1]);
        let arrived = sub(large, a[1]);
        let lost = add(sub(a[1], sub(large, arrived)), sub(b[1], arrived));
        [add(a[0], b[0]), large, add(add(a[2], b[2]), lost)]
    }

    /// Beside an infinity, what was lost is NaN, and so not moderate.
    #[inline(always)]
    fn finish(&self, [moderate, large, lost]: [T; 3], count: usize) -> Out {
        let (share, add) = (|total| self.0.0.finish(total, count), combine::<ops::Add, T>);
        let large = add(share(grown(large)), share(grown(range::moderate(lost))));
        cast(add(grown(large), share(moderate)))
    }

    #[inline(always)]
    fn is_final(&self, [_, large, _]: [T; 3]) -> bool {
        is_nan(large)
    }
}
