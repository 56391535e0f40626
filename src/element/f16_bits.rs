//! Conversions between `f32` and the bits of an `f16`, with no branches.

use super::Native;
use super::op::Machine;

#[inline(always)]
pub fn widen_f16<M: Machine>(bits: u16) -> f32 {
    #[cfg(target_arch = "x86_64")]
    if M::F16C {
        use core::arch::x86_64::*;
        // SAFETY: the machine has F16C. The compiler sees that one lane is used, and vectorises.
        return unsafe { _mm_cvtss_f32(_mm_cvtph_ps(_mm_set1_epi16(bits as i16))) };
    }
    let shifted = u32::from(bits & 0x7fff) << 13;
    let normal = shifted + (112 << 23);
    // A subnormal reads as 2^-14 × (1 + fraction), less 2^-14. Multiplying a subnormal `f32`
    // would also work, but takes a microcode assist on many processors.
    let subnormal = (f32::from_bits(shifted + (113 << 23)) - f32::two_to(-14)).to_bits();
    let magnitude = if shifted < 1 << 23 { subnormal } else { normal };
    let special = if shifted >= 31 << 23 { 0x7f80_0000 } else { 0 };
    f32::from_bits(magnitude | special | u32::from(bits & 0x8000) << 16)
}

#[inline(always)]
pub fn narrow_f16(value: f32) -> u16 {
    let bits = value.abs().to_bits().min(65536f32.to_bits());
    let exponent = (bits & 0x7f80_0000).max(113 << 23);
    // Beside a number 2^13 times as large, the last place of an `f32` is that of this `f16`, so
    // the sum rounds, and its low bits count such places. The even number that they start from
    // cancels the difference of the two biases, modulo 2^16.
    let larger = f32::from_bits(exponent + (13 << 23) + 0x3c00);
    let magnitude = (f32::from_bits(bits) + larger).to_bits() + (exponent >> 13);
    let quiet = if value.is_nan() { 0x200 } else { 0 };
    (magnitude | quiet | value.to_bits() >> 16 & 0x8000) as u16
}
