//! Vectors of 32-bit words, in which blocks are decoded.

use super::super::vector::Vector;
use crate::element::f16_bits::widen_f16;

/// As many words as a vector of `f32` has lanes. Any bits are valid.
///
/// Each method needs a machine that has the level of that vector.
pub(super) trait Words: Copy {
    type Floats: Vector<Lane = f32>;

    unsafe fn splat(word: u32) -> Self;
    unsafe fn and(self, other: Self) -> Self;
    unsafe fn or(self, other: Self) -> Self;
    /// Shifts each word by less than 32 bits.
    unsafe fn shl(self, bits: usize) -> Self;
    unsafe fn shr(self, bits: usize) -> Self;
    /// Converts each word as an `i32`.
    unsafe fn to_floats(self) -> Self::Floats;

    /// Keeps the bits that `byte` has, in each byte.
    #[inline(always)]
    unsafe fn mask(self, byte: u8) -> Self {
        // SAFETY: the machine has this vector's level.
        unsafe { self.and(Self::splat(u32::from_ne_bytes([byte; 4]))) }
    }

    /// One byte of each word, taken as an `i8`, times 2²⁴. That needs no sign extension.
    #[inline(always)]
    unsafe fn byte(self, byte: usize) -> Self::Floats {
        // SAFETY: the machine has this vector's level.
        unsafe { self.shl(24 - 8 * byte).and(Self::splat(0xff00_0000)).to_floats() }
    }

    /// Widens the bits of an `f16` for each lane. `first` must point to that many.
    #[inline(always)]
    unsafe fn load_halves(first: *const u16) -> Self::Floats {
        let mut lanes = [0.0f32; 16];
        // SAFETY: there is a value for each lane, and no vector has more than 16 lanes.
        unsafe {
            for (lane, float) in lanes.iter_mut().enumerate().take(Self::Floats::LANES) {
                let bits = first.add(lane).read_unaligned();
                *float = widen_f16::<<Self::Floats as Vector>::Level>(bits);
            }
            Self::Floats::load(lanes.as_ptr())
        }
    }
}

/// Implements the required methods, each by an expression of intrinsics.
macro_rules! words {
    ($words:ty, $floats:ty, $(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty = $body:expr;)*) => {
        impl Words for $words {
            type Floats = $floats;
            $(
                #[inline(always)]
                #[allow(unused_unsafe, reason = "plain arrays need no intrinsics")]
                unsafe fn $name($($argument: $type),*) -> $result {
                    // SAFETY: the machine has this vector's level, which includes the intrinsics.
                    unsafe { $body }
                }
            )*
        }
    };
}

cfg_if::cfg_if! {
    if #[cfg(target_arch = "x86_64")] {
        use core::arch::x86_64::*;

        pub type Baseline = __m128i;
        pub type Avx2 = __m256i;
        pub type Avx512 = __m512i;

        /// The byte shuffle that moves one byte of each word to its top, and clears the rest.
        #[inline(always)]
        fn to_top(byte: usize) -> __m128i {
            let word = |word: usize| ((4 * word + byte) << 24 | 0x80_8080) as i32;
            // SAFETY: every x86-64 has SSE2.
            unsafe { _mm_setr_epi32(word(0), word(1), word(2), word(3)) }
        }

        words! { __m128i, __m128,
            fn splat(word: u32) -> Self = _mm_set1_epi32(word as i32);
            fn and(self: Self, other: Self) -> Self = _mm_and_si128(self, other);
            fn or(self: Self, other: Self) -> Self = _mm_or_si128(self, other);
            fn shl(self: Self, bits: usize) -> Self = _mm_sll_epi32(self, _mm_cvtsi32_si128(bits as i32));
            fn shr(self: Self, bits: usize) -> Self = _mm_srl_epi32(self, _mm_cvtsi32_si128(bits as i32));
            fn to_floats(self: Self) -> __m128 = _mm_cvtepi32_ps(self);
        }
        words! { __m256i, __m256,
            fn splat(word: u32) -> Self = _mm256_set1_epi32(word as i32);
            fn and(self: Self, other: Self) -> Self = _mm256_and_si256(self, other);
            fn or(self: Self, other: Self) -> Self = _mm256_or_si256(self, other);
            fn shl(self: Self, bits: usize) -> Self = _mm256_sllv_epi32(self, _mm256_set1_epi32(bits as i32));
            fn shr(self: Self, bits: usize) -> Self = _mm256_srlv_epi32(self, _mm256_set1_epi32(bits as i32));
            fn to_floats(self: Self) -> __m256 = _mm256_cvtepi32_ps(self);
            fn byte(self: Self, byte: usize) -> __m256 =
                _mm256_shuffle_epi8(self, _mm256_broadcastsi128_si256(to_top(byte))).to_floats();
            fn load_halves(first: *const u16) -> __m256 = _mm256_cvtph_ps(_mm_loadu_si128(first.cast()));
        }
        words! { __m512i, __m512,
            fn splat(word: u32) -> Self = _mm512_set1_epi32(word as i32);
            fn and(self: Self, other: Self) -> Self = _mm512_and_si512(self, other);
            fn or(self: Self, other: Self) -> Self = _mm512_or_si512(self, other);
            fn shl(self: Self, bits: usize) -> Self = _mm512_sllv_epi32(self, _mm512_set1_epi32(bits as i32));
            fn shr(self: Self, bits: usize) -> Self = _mm512_srlv_epi32(self, _mm512_set1_epi32(bits as i32));
            fn to_floats(self: Self) -> __m512 = _mm512_cvtepi32_ps(self);
            fn byte(self: Self, byte: usize) -> __m512 =
                _mm512_shuffle_epi8(self, _mm512_broadcast_i32x4(to_top(byte))).to_floats();
            fn load_halves(first: *const u16) -> __m512 = _mm512_cvtph_ps(_mm256_loadu_si256(first.cast()));
        }
    } else if #[cfg(target_arch = "aarch64")] {
        use core::arch::aarch64::*;

        pub type Baseline = uint32x4_t;

        words! { uint32x4_t, float32x4_t,
            fn splat(word: u32) -> Self = vdupq_n_u32(word);
            fn and(self: Self, other: Self) -> Self = vandq_u32(self, other);
            fn or(self: Self, other: Self) -> Self = vorrq_u32(self, other);
            fn shl(self: Self, bits: usize) -> Self = vshlq_u32(self, vdupq_n_s32(bits as i32));
            fn shr(self: Self, bits: usize) -> Self = vshlq_u32(self, vdupq_n_s32(-(bits as i32)));
            fn to_floats(self: Self) -> float32x4_t = vcvtq_f32_s32(vreinterpretq_s32_u32(self));
        }
    } else {
        pub type Baseline = [u32; 4];

        words! { [u32; 4], <f32 as super::super::vector::Lane>::Baseline,
            fn splat(word: u32) -> Self = [word; 4];
            fn and(self: Self, other: Self) -> Self = core::array::from_fn(|lane| self[lane] & other[lane]);
            fn or(self: Self, other: Self) -> Self = core::array::from_fn(|lane| self[lane] | other[lane]);
            fn shl(self: Self, bits: usize) -> Self = self.map(|word| word << bits);
            fn shr(self: Self, bits: usize) -> Self = self.map(|word| word >> bits);
            fn to_floats(self: Self) -> Self::Floats = Self::Floats::load(self.map(|word| word as i32 as f32).as_ptr());
        }
    }
}
