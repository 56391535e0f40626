//! Folds that are one operation, and stay between their elements or only grow.

use core::marker::PhantomData;

use super::{Fold, Recipe, Reduction};
use crate::element::op::Op;
use crate::element::{Element, Kind, cast, combine};

/// Combines values of `T` by the operation `O`, starting from `start` cast to `T`.
#[derive(Clone, Copy, Debug)]
pub struct Monoid<O, T, Out = T> {
    start: f32,
    types: PhantomData<(O, T, Out)>,
}

impl<O, T, Out> Monoid<O, T, Out> {
    #[inline(always)]
    pub fn new(start: f32) -> Self {
        Self { start, types: PhantomData }
    }
}

impl<O: Op, T: Element, Out: Element> Fold for Monoid<O, T, Out> {
    type In = T;
    type Summary = T;
    type Out = Out;
    type Careful = Self;
    const STOPS: bool = matches!(T::KIND, Kind::Bool);

    fn careful(&self) -> Self {
        *self
    }

    #[inline(always)]
    fn nothing(&self) -> T {
        cast(self.start)
    }

    #[inline(always)]
    fn lift(value: T, _: usize) -> T {
        value
    }

    #[inline(always)]
    fn merge(a: T, b: T) -> T {
        combine::<O, T>(a, b)
    }

    #[inline(always)]
    fn finish(&self, summary: T, _: usize) -> Out {
        cast(summary)
    }

    /// Of the two values of a `bool`, one is the start and the other decides.
    #[inline(always)]
    fn is_final(&self, summary: T) -> bool {
        Self::STOPS && summary != self.nothing()
    }
}

impl<O: Op, T: Element, Out: Element> Reduction for Monoid<O, T, Out> {
    fn recipe(&self) -> (Recipe, f32, usize) {
        (Recipe::Monoid { merge: O::SPEC, of: T::KIND }, self.start, 0)
    }
}
