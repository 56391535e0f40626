//! Steps of simulations in `f64`, of the kinds that NPBench has, beside plain loops in Numba.

use fusemat::Result;
use fusemat::prelude::*;

use crate::foreign::Foreign;
use crate::measure::{OURS, Table};
use crate::row::{Dims, Row, matrix, operands, show};

type Step = Box<dyn FnMut(&mut Matrix<f64>) -> Result<()>>;

/// Two steps, there and back.
fn jacobi(dims @ (rows, cols): Dims) -> (Matrix<f64>, Step) {
    let (inner, mut other) = ((rows - 2, cols - 2), matrix(1, dims));
    let smooth = move |from: &Matrix<f64>, to: &mut Matrix<f64>| {
        let at = |row, col| from.block((row, col), inner);
        let sum = at(1, 1)? + at(1, 0)? + at(1, 2)? + at(2, 1)? + at(0, 1)?;
        to.block_mut((1, 1), inner)?.assign(sum * 0.2)
    };
    (matrix(0, dims), Box::new(move |grid| smooth(grid, &mut other).and(smooth(&other, grid))))
}

/// One step of a plane electromagnetic wave on Yee's grid.
fn fdtd(dims @ (rows, cols): Dims) -> (Matrix<f64>, Step) {
    let [hz, mut ex, mut ey] = operands(matrix::<f64>, dims);
    let step = move |hz: &mut Matrix<f64>| {
        ey.row_mut(0)?.assign(1.0)?;
        ey.view_mut(1.., ..)?
            .try_sub_assign((hz.view(1.., ..)? - hz.view(..rows - 1, ..)?) * 0.5)?;
        ex.view_mut(.., 1..)?
            .try_sub_assign((hz.view(.., 1..)? - hz.view(.., ..cols - 1)?) * 0.5)?;
        let inner = (rows - 1, cols - 1);
        let curl = ex.block((0, 1), inner)? - ex.block((0, 0), inner)? + ey.block((1, 0), inner)?
            - ey.block((0, 0), inner)?;
        hz.block_mut((0, 0), inner)?.try_sub_assign(curl * 0.7).map(drop)
    };
    (hz, Box::new(step))
}

/// The acceleration of each body, with a row for each axis.
fn bodies(pairs @ (count, _): Dims) -> (Matrix<f64>, Step) {
    let (places, masses) = (matrix::<f64>(0, (3, count)), matrix::<f64>(2, (1, count)));
    let mut pull = matrix(0, pairs);
    let step = move |accelerations: &mut Matrix<f64>| {
        let apart = |axis| -> Result<_> {
            let line = places.row(axis)?;
            Ok(line.broadcast(pairs)? - line.t().broadcast(pairs)?)
        };
        let (all @ [dx, dy, dz], masses) =
            ([apart(0)?, apart(1)?, apart(2)?], masses.broadcast(pairs)?);
        let square = dx * dx + dy * dy + dz * dz + 0.01;
        pull.assign(square.bind(|square| masses / (square * square.sqrt())))?;
        for (axis, distance) in all.into_iter().enumerate() {
            distance.rowwise().dot_into(&pull, accelerations.row_mut(axis)?.t_mut())?;
        }
        Ok(())
    };
    (matrix(0, (3, count)), Box::new(step))
}

pub fn run(foreign: &Foreign) {
    let table = &mut Table::new("Simulations", &["Numba", "Numba with `fastmath`"]);
    let works: [(_, _, _, fn(_) -> _); 3] = [
        ("two Jacobi steps", "loops-jacobi", (700, 700), jacobi),
        ("an FDTD step", "loops-fdtd", (400, 500), fdtd),
        ("forces among bodies", "loops-bodies", (500, 500), bodies),
    ];
    for (text, name, dims, make) in works {
        let label = format!("{text} {}", show(dims));
        if table.wants(&label) {
            let ((start, mut step), mut row) = (make(dims), Row::within(1e-9));
            row.add(OURS, &start, move |state| step(state).unwrap());
            row.finish::<f64>(table, &label, foreign, name, dims);
        }
    }
}
