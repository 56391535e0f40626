//! The layouts that go through tiles, in each size of element and across the edges of tiles.

use fusemat::Result;
use fusemat::prelude::*;

use crate::value::{Sample, Value};

suite!(
    staged_layouts_move_each_element_to_its_place,
    short_rows_reduce_like_a_plain_loop,
    integer_quotients_are_exact,
    a_variance_survives_a_large_mean
);

fn staged_layouts_move_each_element_to_its_place<D: Host>(device: &D) -> Result<()> {
    fn check<T: Sample + Number, D: Host>(device: &D) -> Result<()> {
        let value =
            |row: usize, col: usize| T::nearest(Value::Int(((row * 31 + col * 7) % 41) as i128));
        for dims @ (rows, cols) in [
            (1, 1),
            (5, 3),
            (2100, 3),
            (700, 15),
            (33, 2),
            (9, 16),
            (40, 33),
            (70, 256),
            (150, 290),
            (18, 4500),
        ] {
            let (x, turned) = (
                Matrix::from_fn(device, (rows, cols + 1), value)?,
                Matrix::from_fn(device, (cols, rows), value)?,
            );
            let (row, column) = (x.view(..1, ..cols)?.broadcast(dims)?, x.col(1)?.broadcast(dims)?);
            let (mut y, mut z) = (x.clone(), turned.clone());
            y.view_mut(.., 1..)?.update(|y| y + column)?;
            y.view_mut(.., 1..)?.try_add_assign(row)?.try_add_assign(turned.t())?;
            let mut copy = Matrix::zeros(device, dims)?;
            (&mut copy, z.t_mut()).update(|_, _| (x.view(.., ..cols).unwrap(), column + row))?;
            let sum = |r, c| {
                if c == 0 {
                    value(r, 0)
                } else {
                    value(r, c) + value(r, 1) + value(0, c - 1) + value(c - 1, r)
                }
            };
            assert!(y == Matrix::from_fn(device, y.shape(), sum)?, "{dims:?}");
            assert!(
                z == Matrix::from_fn(device, z.shape(), |c, r| value(r, 1) + value(0, c))?,
                "{dims:?}"
            );
            assert!(copy == x.view(.., ..cols)?, "{dims:?}");
            // A plain copy goes straight to its destination.
            copy.assign(turned.t())?;
            assert!(copy == Matrix::from_fn(device, dims, |r, c| value(c, r))?, "{dims:?}");
            z.t_mut().assign(copy.flip(1)?)?;
            assert!(
                z == Matrix::from_fn(device, z.shape(), |c, r| value(cols - 1 - c, r))?,
                "{dims:?}"
            );
            copy.assign(x.view(.., 1..)?.flip(1)?.flip(0)?)?;
            assert!(
                copy == Matrix::from_fn(device, dims, |r, c| value(rows - 1 - r, cols - c))?,
                "{dims:?}"
            );
            copy.assign(x.view(.., ..cols)?)?;
            // Beside dense matrices, the rows of a tile are joined.
            copy.update(|copy| copy + column + turned.t())?;
            let sum = |r, c| value(r, c) + value(r, 1) + value(c, r);
            assert!(copy == Matrix::from_fn(device, dims, sum)?, "{dims:?}");
        }
        Ok(())
    }
    each!(check(device): u8 i16 f32 f64);
    each!(complex: check(device));
    Ok(())
}

fn short_rows_reduce_like_a_plain_loop<D: Host>(device: &D) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(3);
    for cols in 1..=5 {
        let x = Matrix::from_fn(device, (1100, cols), |_, _| f32::from(random.i8(..)))?;
        // The rows follow on from each other, or have gaps, or are computed into a buffer.
        let first = x.view(.., ..cols.div_ceil(2))?;
        let (sums, pitched, squares) =
            (x.rowwise().sum()?, first.rowwise().sum()?, (&x * &x).rowwise().sum()?);
        let places = x.rowwise().argmax()?;
        for (index, row) in x.as_slice().chunks(cols).enumerate() {
            let sum = |values: &[f32], power| values.iter().map(|x| x.powi(power)).sum::<f32>();
            let place = row.iter().position(|x| row.iter().all(|other| x >= other)).unwrap();
            let at = (index, 0);
            assert_eq!(
                (sums[at], pitched[at], squares[at], places[at]),
                (sum(row, 1), sum(&row[..cols.div_ceil(2)], 1), sum(row, 2), place as u64)
            );
        }
    }
    Ok(())
}

/// They are computed in floats, where the multiples of the divisor and their neighbours are hardest.
fn integer_quotients_are_exact<D: Host>(device: &D) -> Result<()> {
    fn check<T: Sample + Integer, D: Host>(device: &D) -> Result<()> {
        let (mut random, wrap) =
            (fastrand::Rng::with_seed(5), |x| T::nearest(Value::Int(x)).value().int());
        let mut draw = || wrap(T::random(&mut random).int());
        let pairs =
            (0..10_000).map(|turn| (draw(), draw(), turn % 3 - 1)).filter(|&(_, b, _)| b != 0);
        let pairs: Vec<_> = pairs.map(|(a, b, nudge)| [wrap(a / b * b + nudge), b]).collect();
        let x = Matrix::from_fn(device, (2, pairs.len()), |row, col| {
            T::nearest(Value::Int(pairs[col][row]))
        })?;
        let (quotients, rests) = ((x.row(0)? / x.row(1)?).eval()?, (x.row(0)? % x.row(1)?).eval()?);
        for ([a, b], (quotient, rest)) in pairs.into_iter().zip(quotients.iter().zip(rests.iter()))
        {
            assert_eq!(
                (quotient.value().int(), rest.value().int()),
                (wrap(a / b), a % b),
                "{a} by {b}"
            );
        }
        Ok(())
    }
    each!(integer: check(device));
    Ok(())
}

fn a_variance_survives_a_large_mean<D: Host>(device: &D) -> Result<()> {
    assert_eq!(Matrix::from_slice(device, (1, 2), &[3e38f32, -3e38])?.variance(0)?, f32::INFINITY);
    let steps = Matrix::from_fn(device, (1, 2000), |_, col| 1e7 + (col % 2) as f32)?;
    assert_eq!(
        (steps.variance(0)?, Matrix::full(device, (3, 3000), 3e38f32)?.variance(0)?),
        (0.25, 0.0)
    );
    Ok(())
}
