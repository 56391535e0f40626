//! The vectors that sums of products are kept in.

use core::mem::MaybeUninit;

use crate::element::{Element, Number, Repr, cast_on, combine, ops};
use crate::simd::{Baseline, Level};

/// The lanes that fill one register of a SIMD level. Any bits are a valid vector.
///
/// Each unsafe method needs a machine that has that level.
pub(super) trait Vector: Copy {
    type Lane: Number;
    type Level: Level;
    const LANES: usize = size_of::<Self>() / size_of::<Self::Lane>();

    unsafe fn splat(value: Self::Lane) -> Self;

    /// `self * factor + sum`, fused where that is no slower.
    unsafe fn mul_add(self, factor: Self, sum: Self) -> Self;

    /// Adds the terms that two lanes of the factors make.
    #[inline(always)]
    unsafe fn add_terms(self, factor: Self, sum: Self) -> Self {
        // SAFETY: the machine has this vector's level.
        unsafe { self.mul_add(factor, sum) }
    }

    /// The start of a sum: adding to -0.0 changes nothing, not even the sign of a zero.
    #[inline(always)]
    unsafe fn negative_zero() -> Self {
        // SAFETY: the machine has this vector's level.
        unsafe { Self::splat(combine::<ops::Neg, _>(Repr::NIL, Repr::NIL)) }
    }

    /// Loads and widens one element for each lane. `first` must point to that many values.
    #[inline(always)]
    unsafe fn load<U: Element>(first: *const U) -> Self {
        // SAFETY: `first` points to a value for each lane, and each lane is written before the
        // vector is read.
        unsafe {
            if const { size_of::<U>() == size_of::<Self::Lane>() } {
                return first.cast::<Self>().read_unaligned();
            }
            let mut vector = MaybeUninit::<Self>::uninit();
            for lane in 0..Self::LANES {
                let wide = cast_on::<U, Self::Lane, Self::Level>(*first.add(lane));
                vector.as_mut_ptr().cast::<Self::Lane>().add(lane).write(wide);
            }
            vector.assume_init()
        }
    }

    /// The sum of the lanes.
    #[inline(always)]
    fn total(mut self) -> Self::Lane {
        // SAFETY: a vector is its lanes.
        let lanes: &mut [Self::Lane] =
            unsafe { core::slice::from_raw_parts_mut((&raw mut self).cast(), Self::LANES) };
        for half in (0..Self::LANES.ilog2()).rev().map(|level| 1 << level) {
            for lane in 0..half {
                lanes[lane] = combine::<ops::Add, _>(lanes[lane], lanes[lane + half]);
            }
        }
        lanes[0]
    }
}

/// A vector with no intrinsics, which the compiler may vectorise.
pub(super) struct Plain<W, L, const N: usize>([W; N], core::marker::PhantomData<L>);

impl<W: Copy, L, const N: usize> Clone for Plain<W, L, N> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<W: Copy, L, const N: usize> Copy for Plain<W, L, N> {}

impl<W: Number, L: Level, const N: usize> Vector for Plain<W, L, N> {
    type Lane = W;
    type Level = L;

    #[inline(always)]
    unsafe fn splat(value: W) -> Self {
        Self([value; N], core::marker::PhantomData)
    }

    #[inline(always)]
    unsafe fn mul_add(self, factor: Self, mut sum: Self) -> Self {
        for lane in 0..N {
            let term = combine::<ops::Mul, W>(self.0[lane], factor.0[lane]);
            sum.0[lane] = combine::<ops::Add, W>(sum.0[lane], term);
        }
        sum
    }
}

/// A type that sums are kept in, and its vector at each level.
pub(super) trait Lane: Number {
    type Baseline: Vector<Lane = Self, Level = Baseline>;
    #[cfg(target_arch = "x86_64")]
    type Avx2: Vector<Lane = Self, Level = Avx2>;
    #[cfg(target_arch = "x86_64")]
    type Avx512: Vector<Lane = Self, Level = Avx512>;
}

macro_rules! lanes {
    ($($lane:ty: $baseline:ty $(, $avx2:ty, $avx512:ty)?;)*) => {$(
        impl Lane for $lane {
            type Baseline = $baseline;
            $(type Avx2 = $avx2; type Avx512 = $avx512;)?
        }
    )*};
}

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! vectors {
    ($($vector:ty: $lane:ty, $level:ty, $splat:ident, |$a:ident, $b:ident, $sum:ident| $mul_add:expr;)*) => {$(
        impl Vector for $vector {
            type Lane = $lane;
            type Level = $level;

            #[inline(always)]
            unsafe fn splat(value: $lane) -> Self {
                // SAFETY: the machine has this vector's level, which includes the intrinsic.
                unsafe { $splat(value) }
            }

            #[inline(always)]
            unsafe fn mul_add(self, $b: Self, $sum: Self) -> Self {
                let $a = self;
                // SAFETY: the machine has this vector's level, which includes the intrinsic.
                unsafe { $mul_add }
            }
        }
    )*};
}

cfg_if::cfg_if! {
    if #[cfg(target_arch = "x86_64")] {
        use core::arch::x86_64::*;

        use crate::simd::{Avx2, Avx512};

        vectors! {
            __m128: f32, Baseline, _mm_set1_ps, |a, b, sum| _mm_add_ps(_mm_mul_ps(a, b), sum);
            __m128d: f64, Baseline, _mm_set1_pd, |a, b, sum| _mm_add_pd(_mm_mul_pd(a, b), sum);
            __m256: f32, Avx2, _mm256_set1_ps, |a, b, sum| _mm256_fmadd_ps(a, b, sum);
            __m256d: f64, Avx2, _mm256_set1_pd, |a, b, sum| _mm256_fmadd_pd(a, b, sum);
            __m256i: i32, Avx2, _mm256_set1_epi32, |a, b, sum| _mm256_add_epi32(_mm256_mullo_epi32(a, b), sum);
            __m512: f32, Avx512, _mm512_set1_ps, |a, b, sum| _mm512_fmadd_ps(a, b, sum);
            __m512d: f64, Avx512, _mm512_set1_pd, |a, b, sum| _mm512_fmadd_pd(a, b, sum);
            __m512i: i32, Avx512, _mm512_set1_epi32, |a, b, sum| _mm512_add_epi32(_mm512_mullo_epi32(a, b), sum);
        }

        /// A vector of `i32` sums, whose factors have two `i16`s in each lane.
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        pub(super) struct Paired<V>(V);

        macro_rules! paired {
            ($($vector:ty: $multiply:ident, $add:ident;)*) => {$(
                impl Vector for Paired<$vector> {
                    type Lane = i32;
                    type Level = <$vector as Vector>::Level;

                    #[inline(always)]
                    unsafe fn splat(value: i32) -> Self {
                        // SAFETY: the machine has this vector's level.
                        Self(unsafe { <$vector>::splat(value) })
                    }

                    #[inline(always)]
                    unsafe fn mul_add(self, factor: Self, sum: Self) -> Self {
                        // SAFETY: the machine has this vector's level.
                        Self(unsafe { self.0.mul_add(factor.0, sum.0) })
                    }

                    #[inline(always)]
                    unsafe fn add_terms(self, factor: Self, sum: Self) -> Self {
                        // SAFETY: the machine has this vector's level, which includes the intrinsics.
                        Self(unsafe { $add($multiply(self.0, factor.0), sum.0) })
                    }
                }
            )*};
        }
        paired! {
            __m256i: _mm256_madd_epi16, _mm256_add_epi32;
            __m512i: _mm512_madd_epi16, _mm512_add_epi32;
        }
        lanes! {
            f32: __m128, __m256, __m512;
            f64: __m128d, __m256d, __m512d;
            i32: Plain<i32, Baseline, 4>, __m256i, __m512i;
            i64: Plain<i64, Baseline, 2>, Plain<i64, Avx2, 4>, Plain<i64, Avx512, 8>;
        }
    } else if #[cfg(target_arch = "aarch64")] {
        use core::arch::aarch64::*;

        vectors! {
            float32x4_t: f32, Baseline, vdupq_n_f32, |a, b, sum| vfmaq_f32(sum, a, b);
            float64x2_t: f64, Baseline, vdupq_n_f64, |a, b, sum| vfmaq_f64(sum, a, b);
            int32x4_t: i32, Baseline, vdupq_n_s32, |a, b, sum| vmlaq_s32(sum, a, b);
        }
        lanes! {
            f32: float32x4_t;
            f64: float64x2_t;
            i32: int32x4_t;
            i64: Plain<i64, Baseline, 2>;
        }
    } else {
        lanes! {
            f32: Plain<f32, Baseline, 4>;
            f64: Plain<f64, Baseline, 2>;
            i32: Plain<i32, Baseline, 4>;
            i64: Plain<i64, Baseline, 2>;
        }
    }
}
