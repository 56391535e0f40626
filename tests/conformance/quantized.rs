//! Quantised weights, against a plain decoder and sums in `f64`.

#[path = "../common/blocks.rs"]
mod blocks;

use blocks::{TYPES, random_blocks};
use fusemat::prelude::*;
use fusemat::{ErrorKind, Result};

suite!(
    each_block_type_is_decoded_bit_for_bit,
    few_rows_meet_each_block_type,
    many_rows_meet_each_block_type,
    any_left_factor_and_any_epilogue_meet_quantised_weights,
    large_terms_do_not_overflow_before_their_scale,
    quantize_rounds_as_ggml_does,
    what_cannot_be_quantised_is_refused,
);

/// All block types, or on a GPU's sample only those two.
fn types<D: Backend>(sample: [usize; 2]) -> Vec<Quantization> {
    let is_all = std::any::type_name::<D>().ends_with("Cpu")
        || std::env::var_os("FUSEMAT_TEST_FULL").is_some();
    if is_all { TYPES.into() } else { sample.map(|index| TYPES[index]).into() }
}

fn factor<D: Backend>(
    device: &D,
    of: Quantization,
    shape: (usize, usize),
) -> Result<(Quantized<D>, Vec<f32>)> {
    let (blocks, weights) = random_blocks(of, shape);
    Ok((Quantized::from_blocks(device, of, shape, &blocks)?, weights))
}

fn bits(values: &[f32]) -> Vec<u32> {
    values.iter().map(|value| value.to_bits()).collect()
}

/// Values from -1 to 1 that a half float holds exactly.
fn terms(count: usize) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(3);
    (0..count).map(|_| random.i32(-64..=64) as f32 / 64.0).collect()
}

/// Checks each element to within `epsilon` times the sum of its terms' magnitudes.
#[track_caller]
fn assert_product(found: &[f32], (x, w): (&[f32], &[f32]), depth: usize, epsilon: f64) {
    let cols = w.len() / depth;
    assert_eq!(found.len(), x.len() / depth * cols);
    for (at, &found) in found.iter().enumerate() {
        let term =
            |k: usize| f64::from(x[at / cols * depth + k]) * f64::from(w[k * cols + at % cols]);
        let (sum, size) =
            (0..depth).map(term).fold((0.0, 0.0), |(a, b), term| (a + term, b + term.abs()));
        assert!(
            (f64::from(found) - sum).abs() <= epsilon * size,
            "element {at} is {found}, not {sum}"
        );
    }
}

const NEAR: f64 = 1e-6;

fn each_block_type_is_decoded_bit_for_bit<D: Backend>(device: &D) -> Result<()> {
    for of in TYPES {
        let (shape @ (rows, cols), picks) = ((512, 35), [34, 0, 15, 16, 34]);
        let (w, weights) = factor(device, of, shape)?;
        assert!(bits(&w.dequantize()?.to_vec()?) == bits(&weights), "{of}");
        assert!(
            w.clone().to_device(&Cpu::new())?.to_blocks()? == random_blocks(of, shape).0,
            "{of}"
        );
        if types::<D>([0, 4]).contains(&of) {
            let indices = Indices::new(device, 5, &picks, cols)?;
            let expected = Vec::from_iter(
                (0..5 * rows).map(|at| weights[at % rows * cols + picks[at / rows]]),
            );
            assert!(bits(&w.gather_cols(&indices)?.to_vec()?) == bits(&expected), "{of}");
            let mut wider = Matrix::<f32, D>::zeros(device, (rows, 6))?;
            w.gather_cols_into(&indices, wider.view_mut(.., 1..)?.t_mut())?;
            assert!(wider.view(.., 1..)?.t().to_vec()? == expected, "{of}");
        }
    }
    Ok(())
}

fn check_product<D: Backend>(
    device: &D,
    of: Quantization,
    [rows, depth, cols]: [usize; 3],
) -> Result<()> {
    let ((w, weights), x) = (factor(device, of, (depth, cols))?, terms(rows * depth));
    let found = Matrix::from_slice(device, (rows, depth), &x)?.times(&w).eval()?;
    println!("{of}, {rows}×{depth}×{cols}");
    assert_product(&found.to_vec()?, (&x, &weights), depth, NEAR);
    Ok(())
}

fn few_rows_meet_each_block_type<D: Backend>(device: &D) -> Result<()> {
    TYPES.into_iter().try_for_each(|of| check_product(device, of, [1, 4352, 19]))?;
    check_product(device, Quantization::Q4_0, [1, 96, 530])?;
    types::<D>([1, 2]).into_iter().try_for_each(|of| check_product(device, of, [3, 256, 33]))
}

fn many_rows_meet_each_block_type<D: Backend>(device: &D) -> Result<()> {
    // On `Cpu`, the first has two blocks of rows, and the cut between those is inside a block of 256.
    types::<D>([2, 3]).into_iter().try_for_each(|of| check_product(device, of, [5, 1280, 35]))?;
    check_product(device, Quantization::Q5_0, [70, 96, 83])
}

fn any_left_factor_and_any_epilogue_meet_quantised_weights<D: Backend>(device: &D) -> Result<()> {
    let (w, weights) = factor(device, Quantization::Q8_0, (64, 21))?;
    for rows in [2, 6] {
        let x = terms(rows * 64);
        let turned = Matrix::from_fn(device, (64, rows), |k, row| x[row * 64 + k])?;
        let mut y = Matrix::<f32, D>::zeros(device, (21, rows))?;
        y.t_mut().update(|y| turned.t().times(&w) * 0.5 + y)?;
        let doubled = Vec::from_iter(y.t().to_vec()?.iter().map(|half| 2.0 * half));
        assert_product(&doubled, (&x, &weights), 64, NEAR);
        #[cfg(feature = "half")]
        {
            let halves = Vec::from_iter(x.iter().map(|&term| bf16::from_f32(term)));
            let found = Matrix::from_vec(device, (rows / 2, 2, 64), halves)?.times(&w).eval()?;
            let found = Vec::from_iter(found.to_vec()?.into_iter().map(f32::from));
            assert_product(&found, (&x, &weights), 64, 1.0 / 256.0);
        }
    }
    Ok(())
}

fn large_terms_do_not_overflow_before_their_scale<D: Backend>(device: &D) -> Result<()> {
    let (w, weights) = factor(device, Quantization::Q8_0, (64, 17))?;
    let mut x = Vec::from_iter(terms(64).iter().map(|term| term * 1e38));
    let product = |x: &[f32]| Matrix::from_slice(device, (1, 64), x)?.times(&w).eval()?.to_vec();
    assert_product(&product(&x)?, (&x, &weights), 64, NEAR);
    x[40] = f32::INFINITY;
    let expected = Vec::from_iter(weights[40 * 17..][..17].iter().map(|weight| weight * x[40]));
    assert_eq!(format!("{:?}", product(&x)?), format!("{expected:?}"));
    Ok(())
}

fn quantize_rounds_as_ggml_does<D: Backend>(device: &D) -> Result<()> {
    let column = |first: [f32; 5]| {
        Matrix::from_fn(device, (32, 1), |row, _| *first.get(row).unwrap_or(&0.0))
    };
    // Q8_0 puts the greatest magnitude at 127, and rounds halves away from zero.
    let blocks = column([1.0, -254.0, -5.0, 0.999_999_94, 3.0])?
        .quantize(Quantization::Q8_0)?
        .to_blocks()?;
    assert_eq!(blocks[..8], [0x00, 0x40, 1, -127i8 as u8, -3i8 as u8, 0, 2, 0]);
    // Q4_0 puts the first greatest magnitude at -8, so the opposite weight is cut off at 7.
    let w = (&column([1.0, 8.0, -8.0, -2.5, 2.5])? * 2.0).quantize(Quantization::Q4_0)?;
    assert_eq!(w.dequantize()?.to_vec()?[..6], [2.0, 16.0, -14.0, -6.0, 4.0, 0.0]);
    Ok(())
}

fn what_cannot_be_quantised_is_refused<D: Backend>(device: &D) -> Result<()> {
    #[track_caller]
    fn refused<R>(result: Result<R>, kind: ErrorKind, words: &str) {
        let Err(error) = result else { panic!("it was not refused") };
        assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
    }
    let (q4, q8) = (Quantization::Q4_0, Quantization::Q8_0);
    let with = |odd: f32| {
        Matrix::from_fn(device, (64, 3), |row, col| if (row, col) == (40, 2) { odd } else { 1.0 })
    };
    let ones = with(1.0)?;
    refused(
        ones.view(..40, ..)?.quantize(q8),
        ErrorKind::ShapeMismatch,
        "40 is no multiple of the block of 32",
    );
    refused(ones.quantize(Quantization::Q4_K), ErrorKind::Unsupported, "only Q8_0 and Q4_0");
    for (odd, of) in
        [(f32::NAN, q8), (f32::NAN, q4), (f32::NEG_INFINITY, q4), (8.4e6, q8), (5.3e5, q4)]
    {
        refused(with(odd)?.quantize(of), ErrorKind::OutOfRange, "rows 32..64 of column 2");
    }
    refused(
        Quantized::from_blocks(device, q4, (32, 2), &[0; 35]),
        ErrorKind::LengthMismatch,
        "have 36 bytes",
    );
    refused(Quantized::from_blocks(device, q4, (32, usize::MAX), &[]), ErrorKind::Overflow, "");

    let (w, indices) = (ones.quantize(q8)?, Indices::new(device, 1, &[0], 4)?);
    refused(ones.times(&w).eval(), ErrorKind::ShapeMismatch, "64×3 matrix times a 64×3 matrix");
    refused(w.gather_cols(&indices), ErrorKind::OutOfRange, "checked against 4 columns");
    let (no_rows, no_cols) = (ones.view(..0, ..)?, ones.view(.., ..0)?);
    assert_eq!(no_cols.times(&no_rows.quantize(q4)?).eval()?.to_vec()?, [0.0; 64 * 3]);
    assert_eq!(ones.t().times(&no_cols.quantize(q4)?).eval()?.shape(), (3, 0));
    assert_eq!(no_rows.quantize(q8)?.dequantize()?.shape(), (0, 3));
    Ok(())
}
