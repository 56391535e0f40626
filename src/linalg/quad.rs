//! Four floats that are computed alike, which is what one vector register holds.

use core::ops::{Add, Div, Mul, Sub};

use num_traits::{One, WrappingSub};

use crate::element::{Native, Repr, cast};

#[derive(Clone, Copy)]
pub struct Quad<F>(pub [F; 4]);

cfg_if::cfg_if! {
    if #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))] {
        use core::arch::x86_64::*;
        use core::mem::transmute_copy;

        /// The first form for `f32`, else the second. Left to itself, the compiler vectorises only
        /// parts of code with this many shuffles.
        macro_rules! either {
            (|$($quad:ident),+| $sse:expr, $portable:expr) => {
                if F::SINGLE {
                    // SAFETY: the target has SSE2. Four `f32` and a register have one size, and any
                    // bits are valid for both. A result of another type is copied as itself.
                    unsafe {
                        $(let $quad = transmute_copy(&$quad);)+
                        transmute_copy(&$sse)
                    }
                } else {
                    $portable
                }
            };
        }
    } else {
        macro_rules! either {
            (|$($quad:ident),+| $sse:expr, $portable:expr) => { $portable };
        }
    }
}

impl<F: Native> Quad<F> {
    #[inline(always)]
    pub fn splat(value: F) -> Self {
        Self([value; 4])
    }

    /// The four values from `start` on.
    #[inline(always)]
    pub fn load<T: Repr>(values: &[T], start: usize) -> Self {
        let four = &values[start..start + 4];
        if const { T::KIND as u8 == F::KIND as u8 } {
            // SAFETY: each kind has one type, so these are four `F`. They are read as one vector.
            return Self(unsafe { *four.as_ptr().cast() });
        }
        Self(core::array::from_fn(|lane| cast(four[lane])))
    }

    /// Writes the four values from `start` on.
    #[inline(always)]
    pub fn store<T: Repr>(self, values: &mut [T], start: usize) {
        let [a, b, c, d] = self.0;
        values[start..start + 4].copy_from_slice(&[cast(a), cast(b), cast(c), cast(d)]);
    }

    /// Those lanes, in that order.
    #[inline(always)]
    pub fn pick(self, [a, b, c, d]: [usize; 4]) -> Self {
        Self([self.0[a], self.0[b], self.0[c], self.0[d]])
    }

    #[inline(always)]
    fn zip(self, Self(b): Self, f: impl Fn(F, F) -> F) -> Self {
        let Self(a) = self;
        Self([f(a[0], b[0]), f(a[1], b[1]), f(a[2], b[2]), f(a[3], b[3])])
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        let a = self;
        either!(|a| _mm_andnot_ps(_mm_set1_ps(-0.0), a), a.zip(a, |a, _| a.abs()))
    }

    /// The smaller of each pair, or `b`'s if either is NaN.
    #[inline(always)]
    pub fn min(self, b: Self) -> Self {
        let a = self;
        either!(|a, b| _mm_min_ps(a, b), a.zip(b, |a, b| if a < b { a } else { b }))
    }

    /// The next smaller magnitudes, and NaN for zeros.
    #[inline(always)]
    pub fn step_down(self) -> Self {
        let a = self;
        either!(
            |a| _mm_sub_epi32(a, _mm_set1_epi32(1)),
            a.zip(a, |a, _| F::of_word(a.word().wrapping_sub(&F::Word::one())))
        )
    }

    /// A bit for each lane that is less than `b`'s.
    #[inline(always)]
    pub fn less(self, b: Self) -> i32 {
        let a = self;
        either!(
            |a, b| _mm_movemask_ps(_mm_cmplt_ps(a, b)),
            (0..4).fold(0, |bits, lane| bits | i32::from(a.0[lane] < b.0[lane]) << lane)
        )
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $sse:ident),*) => {$(
        impl<F: Native> $trait for Quad<F> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, b: Self) -> Self {
                let a = self;
                either!(|a, b| $sse(a, b), a.zip(b, F::$method))
            }
        }
    )*};
}
operators!(Add add _mm_add_ps, Sub sub _mm_sub_ps, Mul mul _mm_mul_ps, Div div _mm_div_ps);
