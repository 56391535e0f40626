//! Small static matrices: `Stack` against nalgebra's `SMatrix`.

use std::array;
use std::hint::black_box;

use fusemat::prelude::*;
use nalgebra::{Matrix2, Matrix2x4, Matrix4, SMatrix, Vector2, Vector4};

use crate::measure::{Contender, OURS, Table, contender, noise};

const NALGEBRA: &str = "nalgebra `SMatrix`";

/// How many sets of operands one timed call works through; a single one is too brief to time.
const BATCH: usize = 16;

/// Both libraries get their operands at the same alignment.
#[repr(align(64))]
struct Operands<M>([[M; 4]; BATCH]);

/// Runs `statement(y, a, b, c, s)` on each set of operands.
fn each<'a, M: 'a, const N: usize>(
    column: &'static str,
    hold: impl Fn([[f32; N]; N]) -> M,
    statement: impl Fn(&mut M, &M, &M, &M, f32) + 'a,
) -> Contender<'a> {
    let matrix =
        |seed| hold(array::from_fn(|row| noise(seed + row as u64, N, 0.1).try_into().unwrap()));
    let mut operands = Box::new(Operands(array::from_fn(|_| [10, 20, 30, 40].map(matrix))));
    contender(column, move || {
        let s = black_box(-1.0);
        for operands in &mut operands.0 {
            let [y, a, b, c] = black_box(operands);
            statement(y, a, b, c, s);
        }
    })
}

fn rows<const N: usize>(table: &mut Table) {
    let peer = SMatrix::<f32, N, N>::from;
    table.row(
        &format!("`y *= s` {N}×{N}"),
        vec![
            each(OURS, Matrix::<f32, _, Dim2<N, N>>::new, |y, _, _, _, s| *y *= s),
            each(NALGEBRA, peer, |y, _, _, _, s| *y *= s),
        ],
    );
    table.row(
        &format!("`y = a*s + b` {N}×{N}"),
        vec![
            each(OURS, Matrix::<f32, _, Dim2<N, N>>::new, |y, a, b, _, s| {
                y.assign(a * s + b).unwrap()
            }),
            each(NALGEBRA, peer, |y, a, b, _, s| *y = a * s + b),
            each(NALGEBRA, peer, |y, a, b, _, s| y.zip_zip_apply(a, b, |y, a, b| *y = a * s + b)),
        ],
    );
    table.row(
        &format!("`y = (a*b + c)*(a - b) + c*s + a` {N}×{N}"),
        vec![
            each(OURS, Matrix::<f32, _, Dim2<N, N>>::new, |y, a, b, c, s| {
                y.assign((a * b + c) * (a - b) + c * s + a).unwrap()
            }),
            each(NALGEBRA, peer, |y, a, b, c, s| {
                *y = (a.component_mul(b) + c).component_mul(&(a - b)) + c * s + a
            }),
            each(NALGEBRA, peer, |y, a, b, c, s| {
                *y = a.zip_zip_map(b, c, |a, b, c| (a * b + c) * (a - b) + c * s + a)
            }),
        ],
    );
}

type Ours<const R: usize, const C: usize> = Matrix<f32, Stack, Dim2<R, C>>;

/// Seeded values in both libraries' types, with `diagonal` added to the diagonal.
fn both<const R: usize, const C: usize>(
    seed: u64,
    diagonal: f32,
) -> (Ours<R, C>, SMatrix<f32, R, C>) {
    let values = noise(seed, R * C, -0.25);
    let element = |row, col| values[row * C + col] + if row == col { diagonal } else { 0.0 };
    (Matrix::from_fn(&Stack, (Const, Const), element).unwrap(), SMatrix::from_fn(element))
}

#[track_caller]
fn assert_near<const R: usize, const C: usize>(ours: Ours<R, C>, theirs: SMatrix<f32, R, C>) {
    let ours = SMatrix::<f32, R, C>::from_row_slice(ours.as_slice());
    assert!((ours - theirs).amax() <= 1e-4 * theirs.amax(), "{ours} is not {theirs}");
}

/// Runs `work` on each set of operands, which hold its result too.
fn on_each<'a, X: 'a>(
    column: &'static str,
    operands: impl Fn(u64) -> X,
    work: impl Fn(&mut X) + 'a,
) -> Contender<'a> {
    #[repr(align(64))]
    struct Aligned<X>([X; BATCH]);
    let mut all = Box::new(Aligned(array::from_fn(|index| operands(index as u64))));
    contender(column, move || all.0.iter_mut().for_each(|operands| work(black_box(operands))))
}

fn inverse<const N: usize>(table: &mut Table) {
    let operand = |seed| both::<N, N>(seed, 1.0);
    for (ours, theirs) in (0..BATCH as u64).map(operand) {
        assert_near(ours.inverse().unwrap(), theirs.try_inverse().unwrap());
    }
    let (ours, theirs) = (|seed| [operand(seed).0; 2], |seed| [operand(seed).1; 2]);
    table.row(
        &format!("`inverse` {N}×{N}"),
        vec![
            on_each(OURS, ours, |[y, a]| *y = a.inverse().unwrap()),
            on_each(NALGEBRA, theirs, |[y, a]| *y = a.try_inverse().unwrap()),
        ],
    );
}

/// A macro, because nalgebra's `lu` needs bounds that only literal sizes have at hand.
macro_rules! solve {
    ($table:expr, $n:literal) => {{
        let operands = |seed| (both::<$n, $n>(seed, 1.0), both::<$n, 1>(seed + 100, 0.0));
        for (a, b) in (0..BATCH as u64).map(operands) {
            assert_near(a.0.solve(b.0).unwrap(), a.1.lu().solve(&b.1).unwrap());
        }
        let ours = |seed| (operands(seed).0.0, [operands(seed).1.0; 2]);
        let theirs = |seed| (operands(seed).0.1, [operands(seed).1.1; 2]);
        $table.row(
            concat!("`solve` ", $n, "×", $n),
            vec![
                on_each(OURS, ours, |(a, [x, b])| *x = a.solve(&*b).unwrap()),
                on_each(NALGEBRA, theirs, |(a, [x, b])| *x = a.lu().solve(b).unwrap()),
            ],
        );
    }};
}

/// A filter with four states and two measurements, as in examples/firmware.
#[derive(Clone, Copy)]
struct Filter<Square, Sensor, State, Fix> {
    motion: Square,
    sensor: Sensor,
    fix: Fix,
    state: State,
    covariance: Square,
}

type OurFilter = Filter<Ours<4, 4>, Ours<2, 4>, Ours<4, 1>, Ours<2, 1>>;
type TheirFilter = Filter<Matrix4<f32>, Matrix2x4<f32>, Vector4<f32>, Vector2<f32>>;

fn our_step(filter: &mut OurFilter) -> fusemat::Result<()> {
    let Filter { motion, sensor, fix, state, covariance } = filter;
    *state = motion.matmul(*state)?;
    *covariance = motion.matmul(*covariance)?.matmul(motion.t())?;
    covariance.diagonal_mut().try_add_assign(0.01)?;
    let seen = sensor.matmul(*covariance)?;
    let mut spread = seen.matmul(sensor.t())?;
    spread.diagonal_mut().try_add_assign(0.25)?;
    let gain = spread.solve(seen)?;
    let surprise = *fix - sensor.matmul(*state)?;
    state.gemm(1.0, gain.t(), surprise, 1.0)?;
    covariance.gemm(-1.0, gain.t(), seen, 1.0)
}

fn their_step(filter: &mut TheirFilter) {
    let Filter { motion, sensor, fix, state, covariance } = filter;
    *state = *motion * *state;
    *covariance = *motion * *covariance * motion.transpose() + Matrix4::identity() * 0.01;
    let seen = *sensor * *covariance;
    let spread = seen * sensor.transpose() + Matrix2::identity() * 0.25;
    let gain = seen.transpose() * spread.try_inverse().unwrap();
    *state += gain * (*fix - *sensor * *state);
    *covariance -= gain * seen;
}

fn kalman(table: &mut Table) {
    let filters = |seed| {
        // This motion shrinks, so the filter settles however long it is timed.
        let (motion, sensor, fix) = (both(seed, 0.3), both(seed + 100, 1.0), both(seed + 200, 1.0));
        let (state, covariance) = (both(seed + 300, 0.0), Matrix4::identity());
        let identity = Matrix::identity(&Stack, (Const, Const)).unwrap();
        (
            Filter {
                motion: motion.0,
                sensor: sensor.0,
                fix: fix.0,
                state: state.0,
                covariance: identity,
            },
            Filter { motion: motion.1, sensor: sensor.1, fix: fix.1, state: state.1, covariance },
        )
    };
    let (mut ours, mut theirs) = filters(0);
    for _ in 0..100 {
        our_step(&mut ours).unwrap();
        their_step(&mut theirs);
        assert_near(ours.state, theirs.state);
        assert_near(ours.covariance, theirs.covariance);
    }
    table.row(
        "a Kalman filter's step",
        vec![
            on_each(OURS, |seed| filters(seed).0, |filter| our_step(filter).unwrap()),
            on_each(NALGEBRA, |seed| filters(seed).1, their_step),
        ],
    );
}

fn solvers() {
    let mut table = Table::new("Solvers on Stack, 16 at a time", &[NALGEBRA]);
    inverse::<3>(&mut table);
    inverse::<4>(&mut table);
    inverse::<6>(&mut table);
    solve!(table, 3);
    solve!(table, 6);
    kalman(&mut table);
}

pub fn run() {
    let mut table = Table::new("Statements on Stack, 16 at a time", &[NALGEBRA]);
    rows::<3>(&mut table);
    rows::<4>(&mut table);
    rows::<5>(&mut table);
    rows::<6>(&mut table);
    rows::<7>(&mut table);
    rows::<8>(&mut table);
    drop(table);
    let mut table = Table::new("Products on Stack, 16 at a time", &[NALGEBRA]);
    let (ours, peer) = (Matrix::<f32, _, Dim2<4, 4>>::new, SMatrix::<f32, 4, 4>::from);
    let by_peer = || each(NALGEBRA, peer, |y, a, b, _, _| *y = a * b);
    table.row(
        "`matmul` 4×4",
        vec![each(OURS, ours, |y, a, b, _, _| *y = a.matmul(b).unwrap()), by_peer()],
    );
    table.row(
        "`matmul_into` 4×4",
        vec![each(OURS, ours, |y, a, b, _, _| a.matmul_into(b, y).unwrap()), by_peer()],
    );
    drop(table);
    solvers();
}
