//! Views whose rows overlap, in each kind of operation that reads a view.

use fusemat::prelude::*;
use fusemat::{ErrorKind::*, Result};

use super::errors::refused;
use super::harness::counting;

suite!(
    frames_are_copied_and_computed_with,
    frames_are_reduced,
    frames_are_factors_of_a_product,
    frames_need_a_line_a_length_and_a_hop,
);

fn frames_are_copied_and_computed_with<D: Backend>(device: &D) -> Result<()> {
    let (source, mut target) = (counting::<100, 2, D>(device), counting::<101, 101, D>(device));
    let flat = source.as_view().reshape((1, 200))?;
    // Element `i` of each signal is `first + step * i`.
    for (signal, first, step) in [(flat.view(.., 3..103)?, 3, 1), (source.view(.., 1..)?, 1, 2)] {
        let cuts = [(4, 1, 97), (37, 5, 13), (10, 10, 10), (3, 7, 14), (1, 3, 34)];
        for (len, hop, count) in cuts.into_iter().chain([(100, usize::MAX, 1), (101, 1, 0)]) {
            let frames = signal.frames(len, hop)?;
            let expected: Vec<f32> = (0..count * len)
                .map(|i| (first + step * (i / len * hop + i % len)) as f32)
                .collect();
            assert_eq!((frames.dims(), frames.to_vec()?), ((count, len), expected.clone()));

            let mut y = target.view_mut(..count, ..len)?;
            y.copy_from(frames)?;
            y += frames;
            assert!(y.to_vec()?.into_iter().eq(expected.iter().map(|x| 2.0 * x)), "{len}, {hop}");
            let mut y = target.view_mut(..len, ..count)?;
            y.assign(frames.t())?;
            assert_eq!(y.t().to_vec()?, expected);
        }
    }
    Ok(())
}

fn frames_are_reduced<D: Backend>(device: &D) -> Result<()> {
    let (mut signal, mut sums) = (counting::<1, 9, D>(device), counting::<3, 1, D>(device));
    let frames = signal.frames(Const::<4>, 2)?;
    let mean: Matrix<f32, D, Dim2<1, 4>> = frames.colwise().mean()?;
    assert_eq!((mean.to_vec()?, frames.sum()?), (vec![2.0, 3.0, 4.0, 5.0], 42.0));
    signal.as_view_mut().frames(4, 2)?.rowwise().sum_into(&mut sums)?;
    assert_eq!(sums.to_vec()?, [6.0, 14.0, 22.0]);
    Ok(())
}

fn frames_are_factors_of_a_product<D: Backend>(device: &D) -> Result<()> {
    let signal = counting::<1, 110, D>(device);
    let frames = signal.frames(Const::<32>, 2)?.with_shape((Const::<40>, Const::<32>))?;
    let filters = Matrix::from_fn(device, (Const::<32>, Const::<24>), |k, j| ((k + j) % 5) as f32)?;
    let element = |i: usize, j: usize| (0..32).map(|k| (2 * i + k) * ((k + j) % 5)).sum::<usize>();
    let expected: Vec<f32> = (0..40 * 24).map(|at| element(at / 24, at % 24) as f32).collect();
    assert_eq!(frames.matmul(&filters)?.to_vec()?, expected);
    assert_eq!(filters.t().matmul(frames.t())?.t().to_vec()?, expected);
    Ok(())
}

fn frames_need_a_line_a_length_and_a_hop<D: Backend>(device: &D) -> Result<()> {
    let m = counting::<2, 3, D>(device);
    refused(m.frames(2, 1), ShapeMismatch, "cut a 2×3 matrix into frames");
    refused(m.row(0)?.frames(0, 1), OutOfRange, "frames of 0 elements");
    refused(m.row(0)?.frames(2, 0), OutOfRange, "start 0 apart");
    let endless = m.view(..1, ..1)?.broadcast((1, usize::MAX / 16))?;
    refused(endless.frames(1000, 1), Overflow, "×1000");
    Ok(())
}
