//! Half floats stay in `f32` between operations, and must round there as if they were stored.

use fusemat::Result;
use fusemat::prelude::*;

/// Each value of `H`, with `b`, in operations whose results the next one takes.
fn check<H: Float + Into<f32>>(narrow: fn(f32) -> H, all: &Matrix<H>, b: H) -> Result<()> {
    let bits = |x: H| (!x.is_nan()).then(|| x.into().to_bits());
    let round = |x: f32| narrow(x).into();
    let compare = |got: Matrix<H>, expected: &dyn Fn(f32, f32) -> f32| {
        for (&got, &a) in got.as_slice().iter().zip(all.as_slice()) {
            assert_eq!(bits(got), bits(narrow(expected(a.into(), b.into()))), "{a} and {b}");
        }
    };
    // The second operation undoes the first, and so shows what its rounding lost.
    compare((all * b / b).eval()?, &|a, b| round(a * b) / b);
    compare((all + b - all).eval()?, &|a, b| round(a + b) - a);
    Ok(())
}

pub fn check_with(chosen: impl Iterator<Item = u16>) -> Result<()> {
    let shape = (1, 1 << 16);
    let narrow = Matrix::from_fn(&Cpu::new(), shape, |_, bits| f16::from_bits(bits as u16))?;
    let brain = Matrix::from_fn(&Cpu::new(), shape, |_, bits| bf16::from_bits(bits as u16))?;
    for bits in chosen {
        check(f16::from_f32, &narrow, f16::from_bits(bits))?;
        check(bf16::from_f32, &brain, bf16::from_bits(bits))?;
    }
    Ok(())
}

#[test]
fn each_operation_in_a_chain_rounds() {
    // As `f16`: -0, the least, a half, just above 1, -3, 16, the largest, infinity and NaN.
    let chosen = [0x8000, 0x0001, 0x3800, 0x3c01, 0xc200, 0x4c00, 0x7bff, 0x7c00, 0x7e00];
    crate::on_device(|_| check_with(chosen.into_iter()).unwrap());
}
