//! Work on `Cpu` that a direct plan makes slow: against the grain of memory, tiny, or decided early.

use std::hint::black_box;

use fusemat::prelude::*;
use ndarray::{Array2, Axis};

use crate::measure::{OURS, Table, contender, returning};
use crate::toolbox::both;

const NDARRAY: &str = "ndarray";
const LOOP: &str = "a plain loop";

fn transposed() {
    let mut table = Table::new("Reductions of a transposed view", &[NDARRAY]);
    for n in [1000, 1024] {
        let (ours, theirs) = both(1, (n, n), -0.25);
        let (a, b) = (|| black_box(&ours).t(), || black_box(&theirs).t());
        macro_rules! row {
            ($label:literal, $ours:expr, $theirs:expr) => {
                let contenders = vec![returning(OURS, || $ours), returning(NDARRAY, || $theirs)];
                table.row(&format!("{} {n}²", $label), contenders);
            };
        }
        row!("`sum`", a().sum(), b().sum());
        row!("`max`", a().max(), b().fold(f32::NEG_INFINITY, |max, &x| max.max(x)));
        row!("`variance`", a().variance(0), b().var(0.0));
        row!("`norm_l2`", a().norm_l2(), b().fold(0.0, |sum, &x| sum + x * x).sqrt());
        row!("row sums", a().rowwise().sum(), b().sum_axis(Axis(1)));
        row!("column sums", a().colwise().sum(), b().sum_axis(Axis(0)));
    }
}

/// The plain loops go along memory, a row at a time, so that they vectorise where they can.
fn along_lines() {
    const N: usize = 1024;
    let mut table = Table::new("Scans and places on Cpu", &[LOOP]);
    let x = both(1, (N, N), -0.25).0;
    let rows = || black_box(x.as_slice()).chunks_exact(N);
    let (mut ours, mut theirs) = (x.clone(), x.as_slice().to_vec());

    let cumsum = contender(LOOP, || {
        let mut sums = [0.0; N];
        for (results, row) in black_box(&mut theirs).chunks_exact_mut(N).zip(rows()) {
            sums.iter_mut().zip(row).for_each(|(sum, x)| *sum += x);
            results.copy_from_slice(&sums);
        }
    });
    let contenders = vec![returning(OURS, || x.colwise().cumsum_into(&mut ours)), cumsum];
    table.row("`cumsum` of columns 1024²", contenders);

    let softmax = contender(LOOP, || {
        let (mut tops, mut sums) = ([f32::NEG_INFINITY; N], [0.0; N]);
        rows().for_each(|row| tops.iter_mut().zip(row).for_each(|(top, &x)| *top = top.max(x)));
        for (results, row) in black_box(&mut theirs).chunks_exact_mut(N).zip(rows()) {
            for col in 0..N {
                results[col] = (row[col] - tops[col]).exp();
                sums[col] += results[col];
            }
        }
        for results in theirs.chunks_exact_mut(N) {
            results.iter_mut().zip(&sums).for_each(|(result, sum)| *result /= sum);
        }
    });
    let contenders = vec![returning(OURS, || x.colwise().softmax_into(&mut ours)), softmax];
    table.row("`softmax` of columns 1024²", contenders);

    let place = |row: &[f32]| {
        let better = |best: (usize, f32), (at, &x)| if x > best.1 { (at, x) } else { best };
        row.iter().enumerate().fold((0, f32::NEG_INFINITY), better).0
    };
    let of_rows = returning(LOOP, || Vec::from_iter(rows().map(place)));
    table.row("`argmax` of rows 1024²", vec![returning(OURS, || x.rowwise().argmax()), of_rows]);

    let of_columns = returning(LOOP, || {
        let (mut tops, mut places) = ([f32::NEG_INFINITY; N], vec![0u32; N]);
        for (at, row) in (0..).zip(rows()) {
            for ((top, place), &x) in tops.iter_mut().zip(&mut places).zip(row) {
                (*top, *place) = if x > *top { (x, at) } else { (*top, *place) };
            }
        }
        places
    });
    table.row(
        "`argmax` of columns 1024²",
        vec![returning(OURS, || x.colwise().argmax()), of_columns],
    );
}

fn little_work() {
    let mut table = Table::new("Little work on Cpu", &[NDARRAY]);
    let (ours, theirs) = both(1, (3, 3), 0.1);
    let ours = returning(OURS, || black_box(&ours).sum().unwrap());
    table.row("`sum` 3×3", vec![ours, returning(NDARRAY, || black_box(&theirs).sum())]);

    let (ours, theirs) = both(1, (1024, 1024), 0.1);
    let ours = returning(OURS, || black_box(&ours).greater(0.0).any().unwrap());
    let theirs = returning(NDARRAY, || black_box(&theirs).iter().any(|&x| x > 0.0));
    table.row("`any` whose first element decides 1024²", vec![ours, theirs]);

    let dims = || black_box((8000, 8000));
    let (ours, theirs) =
        (|| Matrix::<f32>::zeros(&Cpu::new(), dims()), || Array2::<f32>::zeros(dims()));
    table.row("`zeros` 8000²", vec![returning(OURS, ours), returning(NDARRAY, theirs)]);
    let (ours, theirs) = (|| black_box(ours().unwrap()) + 1.0, || black_box(theirs()) + 1.0);
    table
        .row("`zeros`, then `+= 1` 8000²", vec![returning(OURS, ours), returning(NDARRAY, theirs)]);
}

pub fn run() {
    transposed();
    along_lines();
    little_work();
}
