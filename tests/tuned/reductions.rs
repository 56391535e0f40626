//! Each way that `Cpu` cuts up a reduction or a scan, on hard inputs.

use fastrand::Rng;
use fusemat::Result;
use fusemat::prelude::*;

use crate::hard::{self, Draw};

suite!(
    each_plan_is_right_on_hard_inputs,
    operands_may_lie_across_each_other,
    any_stops_only_when_it_knows
);

/// One run, short and long rows, narrow and wide columns, and several strips and leaves of each.
const SHAPES: [(usize, usize); 12] = [
    (3, 3),
    (5, 9),
    (1, 4500),
    (1100, 3),
    (601, 7),
    (150, 31),
    (70, 33),
    (300, 40),
    (20, 130),
    (5, 1100),
    (2, 2100),
    (9000, 1),
];

/// Calls `test` with values of that size in each layout.
fn in_layouts<T: Element>(
    dims: (usize, usize),
    values: &[T],
    mut test: impl FnMut(usize, View<'_, T>) -> Result<()>,
) -> Result<()> {
    let (cpu, (rows, cols)) = (&Cpu::new(), dims);
    let spaced = |step: usize, gap: usize| {
        let value = |row, col: usize| values[row * cols + (col / step).min(cols - 1)];
        Matrix::from_fn(cpu, (rows, step * cols + gap), value)
    };
    let (dense, pitched, stepped) = (spaced(1, 0)?, spaced(1, 3)?, spaced(2, 0)?);
    let (pitched, stepped) = (pitched.view(.., ..cols)?, stepped.step_by(1, 2)?);
    let views = [dense.as_view(), dense.t(), pitched, pitched.t(), stepped];
    views.into_iter().enumerate().try_for_each(|(number, view)| test(number, view))
}

fn each_plan_is_right_on_hard_inputs(cpu: &Cpu) -> Result<()> {
    let mut random = Rng::with_seed(6);
    // Without optimisation, each draw gets one layout in five.
    let sampled = |turn: usize| !cfg!(debug_assertions) || turn.is_multiple_of(5);
    for (shape, dims) in SHAPES.into_iter().enumerate() {
        let room = (1, 1 + dims.0 + dims.1);
        for (turn, draw) in (shape..).zip(Draw::ALL).filter(|(turn, _)| turn % 3 == 0) {
            let (mut single, mut double) = (Matrix::zeros(cpu, room)?, Matrix::zeros(cpu, room)?);
            let label = |layout| format!("{draw:?} in layout {layout}");
            in_layouts::<f32>(dims, &draw.values(dims, &mut random), |layout, x| {
                match sampled(turn + layout) {
                    true => hard::check(x, single.as_view_mut(), &label(layout)),
                    false => Ok(()),
                }
            })?;
            in_layouts::<f64>(dims, &draw.values(dims, &mut random), |layout, x| {
                match sampled(turn + layout + 2) {
                    true => hard::check(x, double.as_view_mut(), &label(layout)),
                    false => Ok(()),
                }
            })?;
        }
        let draw = [Draw::Large, Draw::Cancelling, Draw::Scattered][shape % 3];
        in_layouts::<f32>(dims, &draw.values(dims, &mut random), |layout, x| {
            match sampled(shape + layout) {
                true => hard::check_cumsum(x, Matrix::zeros(cpu, x.dims())?.as_view_mut()),
                false => Ok(()),
            }
        })?;
        let ties: Vec<f32> = (0..dims.0 * dims.1).map(|_| random.u8(..).into()).collect();
        in_layouts(dims, &ties, |_, x| {
            hard::check_argmax(x, Matrix::zeros(cpu, room)?.as_view_mut())
        })?;
    }
    Ok(())
}

fn operands_may_lie_across_each_other(cpu: &Cpu) -> Result<()> {
    let mut random = Rng::with_seed(7);
    for (rows, cols) in [(40, 300), (300, 40), (7, 9), (3, 700), (700, 3)] {
        let a = Matrix::from_fn(cpu, (rows, cols), |_, _| i32::from(random.i8(..)))?;
        let b = Matrix::from_fn(cpu, (cols, rows), |_, _| i32::from(random.i8(..)))?;
        let term = |index: usize| {
            i64::from(a[(index / cols, index % cols)] * b[(index % cols, index / cols)])
        };
        let sum =
            |first: usize, step: usize, len: usize| (0..len).map(|k| term(first + k * step)).sum();
        let place = (0..rows * cols).rev().max_by_key(|&index| term(index)).unwrap();
        let product = &a * b.t();
        assert_eq!(
            (product.sum()?, product.argmax()?),
            (sum(0, 1, rows * cols), (place / cols, place % cols))
        );
        assert_eq!(
            product.rowwise().sum()?.to_vec()?,
            Vec::from_iter((0..rows).map(|row| sum(row * cols, 1, cols)))
        );
        assert_eq!(
            product.colwise().sum()?.to_vec()?,
            Vec::from_iter((0..cols).map(|col| sum(col, cols, rows)))
        );
    }
    Ok(())
}

fn any_stops_only_when_it_knows(cpu: &Cpu) -> Result<()> {
    let dims = (70, 1000);
    for place in [(0, 0), (0, 1), (2, 48), (35, 0), (69, 999)] {
        let x = Matrix::from_fn(cpu, dims, |row, col| (row, col) == place)?;
        assert!(x.any()? && x.t().any()? && !(!&x).all()?, "{place:?}");
        let per_line = |len: usize, at: usize| Vec::from_iter((0..len).map(|line| line == at));
        assert_eq!(x.rowwise().any()?.to_vec()?, per_line(dims.0, place.0));
        assert_eq!(x.colwise().any()?.to_vec()?, per_line(dims.1, place.1));
    }
    assert!(!Matrix::<bool>::zeros(cpu, dims)?.any()?);
    Ok(())
}
