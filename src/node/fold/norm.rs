//! The Euclidean norm.

use core::marker::PhantomData;

use num_traits::Float as _;

use super::{Fold, Recipe, Reduction};
use crate::element::range::{Part, grown, larger_part, shrunk};
use crate::element::{Element, Native, Repr, cast, combine, ops};

#[inline(always)]
fn square<T: Element>(value: T) -> Part<T> {
    cast(combine::<ops::NormSqr, T>(value, value))
}

#[derive(Clone, Copy, Debug)]
pub struct Norm<T, Out>(PhantomData<(T, Out)>);

impl<T, Out> Norm<T, Out> {
    #[inline(always)]
    pub fn new() -> Self {
        Self(PhantomData)
    }
}

impl<T: Element, Out: Element> Fold for Norm<T, Out> {
    type In = T;
    type Summary = Part<T>;
    type Out = Out;
    type Careful = SplitNorm<T, Out>;
    const DOUBTS: bool = true;

    fn careful(&self) -> SplitNorm<T, Out> {
        SplitNorm(PhantomData)
    }

    /// Above this bound, even 2^46 squares that underflow cost no more than one rounding.
    #[inline(always)]
    fn is_suspect(&self, result: Out) -> bool {
        let result: Part<T> = cast(result);
        !((result > Native::two_to(23 - Part::<T>::BIAS / 2)) & (result < Part::<T>::infinity()))
    }

    #[inline(always)]
    fn nothing(&self) -> Part<T> {
        Repr::NIL
    }

    #[inline(always)]
    fn lift(value: T, _: usize) -> Part<T> {
        square(value)
    }

    #[inline(always)]
    fn merge(a: Part<T>, b: Part<T>) -> Part<T> {
        a + b
    }

    #[inline(always)]
    fn finish(&self, squares: Part<T>, _: usize) -> Out {
        cast(squares.sqrt())
    }
}

impl<T: Element, Out: Element> Reduction for Norm<T, Out> {
    fn recipe(&self) -> (Recipe, f32, usize) {
        (Recipe::Norm { of: T::KIND }, 0.0, 0)
    }
}

/// Adds up the squares of tiny, moderate and large values apart, each at a scale of its own
/// (Blue's method).
#[derive(Clone, Copy, Debug)]
pub struct SplitNorm<T, Out>(PhantomData<(T, Out)>);

impl<T: Element, Out: Element> Fold for SplitNorm<T, Out> {
    type In = T;
    type Summary = [Part<T>; 3];
    type Out = Out;
    type Careful = Self;
    const STOPS: bool = true;

    fn careful(&self) -> Self {
        *self
    }

    #[inline(always)]
    fn nothing(&self) -> [Part<T>; 3] {
        [Repr::NIL; 3]
    }

    #[inline(always)]
    fn lift(value: T, _: usize) -> [Part<T>; 3] {
        let (size, bias) = (larger_part(value), Part::<T>::BIAS);
        let (tiny, large) = (size < Native::two_to(1 - bias / 2), size > Native::two_to(bias / 4));
        // Choosing first spares the processor subnormal squares, which are slow.
        let only = |chosen: bool| if chosen { value } else { T::NIL };
        [square(grown(only(tiny))), square(only(!tiny & !large)), square(shrunk(only(large)))]
    }

    #[inline(always)]
    fn merge(a: [Part<T>; 3], b: [Part<T>; 3]) -> [Part<T>; 3] {
        [a[0] + b[0], a[1] + b[1], a[2] + b[2]]
    }

    #[inline(always)]
    fn finish(&self, [tiny, moderate, large]: [Part<T>; 3], _: usize) -> Out {
        cast(if large != Repr::NIL {
            grown((large + shrunk(shrunk(moderate))).sqrt())
        } else if moderate != Repr::NIL {
            (moderate + shrunk(shrunk(tiny))).sqrt()
        } else {
            shrunk(tiny.sqrt())
        })
    }

    #[inline(always)]
    fn is_final(&self, [_, moderate, _]: [Part<T>; 3]) -> bool {
        moderate.is_nan()
    }
}
