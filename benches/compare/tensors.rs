//! Work on three or more axes. The peers in other languages know it as `tensor-WORK-SIZES`.

use std::hint::black_box;

use fusemat::prelude::*;
use ndarray::parallel::prelude::*;
use ndarray::{Array, Array1, Axis, Dimension, IntoDimension, Zip, s};

use crate::foreign::Foreign;
use crate::measure::{OURS, Table};
use crate::row::{COPY, NUMPY, Row, TORCH, ZIP, input, zip};

const EIGEN: &str = "Eigen Tensor";

type Rank4 = (usize, usize, usize, usize);

fn tensor<S: Shape>(operand: usize, shape: S) -> Matrix<f32, Cpu, S> {
    Matrix::from_slice(&Cpu::new(), shape, &input(operand, shape.dims())).unwrap()
}

fn array<S: Shape + IntoDimension<Dim: Dimension>>(operand: usize, shape: S) -> Array<f32, S::Dim> {
    Array::from_shape_vec(shape, input(operand, shape.dims())).unwrap()
}

fn joined(shape: impl Shape, separator: &str) -> String {
    shape.sizes().as_ref().iter().map(usize::to_string).collect::<Vec<_>>().join(separator)
}

/// Measures the row that `fill` makes for a shape, if the command line asks for it.
fn measure<'a, S: Shape>(
    (table, foreign): (&mut Table, &'a Foreign),
    (label, work): (&str, &str),
    shape: S,
    fill: impl FnOnce() -> Row<'a>,
) {
    let label = format!("{label} {}", joined(shape, "×"));
    if table.wants(&label) {
        fill().finish::<f32>(
            table,
            &label,
            foreign,
            &format!("tensor-{work}-{}", joined(shape, "-")),
            shape.dims(),
        );
    }
}

fn stencil<'a>(n: usize) -> Row<'a> {
    let (m, mut row) = (n - 2, Row::moving::<f32>(2, (n * n, n)));
    let x = tensor(0, (n, n, n));
    row.add(OURS, &tensor(0, (m, m, m)), move |y| {
        let at = |i: usize, j: usize, k: usize| {
            black_box(&x).slice((i..i + m, j..j + m, k..k + m)).unwrap()
        };
        let around =
            at(0, 1, 1) + at(2, 1, 1) + at(1, 0, 1) + at(1, 2, 1) + at(1, 1, 0) + at(1, 1, 2);
        y.assign(around - at(1, 1, 1) * 6.0).unwrap();
    });
    // `Zip` takes six arrays, so each line is zipped by hand.
    let (start, x) = (array(0, (m, m, m)), &*Box::leak(Box::new(array(0, (n, n, n)))));
    let at = move |i: usize, j: usize| x.slice(s![i..i + m, j..j + m, ..]);
    let [a, b, c, d, e] = *Box::leak(Box::new([at(0, 1), at(2, 1), at(1, 0), at(1, 2), at(1, 1)]));
    zip!(
        row,
        &start,
        |y| Zip::from(y.rows_mut())
            .and(a.rows())
            .and(b.rows())
            .and(c.rows())
            .and(d.rows())
            .and(e.rows()),
        |y, a, b, c, d, e| {
            let [a, b, c, d, e] = [a, b, c, d, e].map(|line| &line.to_slice().unwrap()[..m + 2]);
            let y = &mut y.into_slice().unwrap()[..m];
            for k in 0..m {
                y[k] = a[k + 1] + b[k + 1] + c[k + 1] + d[k + 1] + e[k] + e[k + 2] - e[k + 1] * 6.0;
            }
        }
    );
    row
}

fn bias_and_scale<'a>(shape: Rank4) -> Row<'a> {
    let (line, mut row) = ((shape.1, 1, 1), Row::moving::<f32>(2, shape.dims()));
    let (x, scale, bias) = (tensor(0, shape), tensor(2, line), tensor(1, line));
    row.add(OURS, &tensor(0, shape), move |y| {
        y.assign(&x * scale.broadcast(shape).unwrap() + bias.broadcast(shape).unwrap()).unwrap();
    });
    let [x, scale, bias] = [(0, shape), (2, (1, line.0, 1, 1)), (1, (1, line.0, 1, 1))]
        .map(|(operand, shape)| &*Box::leak(Box::new(array(operand, shape))));
    zip!(row, x, |y| Zip::from(y).and(x).and_broadcast(scale).and_broadcast(bias), |y, x, s, b| {
        *y = x * s + b
    });
    // A plane at a time, with its two numbers in registers.
    let planes = (shape.0, shape.1, shape.2 * shape.3);
    let [flat, scale, bias] = [
        x.view().into_shape_with_order(planes),
        scale.view().into_shape_with_order((1, line.0, 1)),
        bias.view().into_shape_with_order((1, line.0, 1)),
    ]
    .map(Result::unwrap);
    zip!(
        row,
        &array(0, planes),
        |y| Zip::from(y.rows_mut())
            .and(flat.rows())
            .and_broadcast(scale.index_axis_move(Axis(2), 0))
            .and_broadcast(bias.index_axis_move(Axis(2), 0)),
        |y, x, &s, &b| Zip::from(y).and(x).for_each(|y, x| *y = x * s + b)
    );
    row
}

fn channel_sums<'a>(shape: Rank4) -> Row<'a> {
    let (x, mut row) = (tensor(0, shape), Row::within(0.05));
    row.add(OURS, &tensor(0, (1, shape.1, 1, 1)), move |y| x.along([0, 2, 3]).sum_into(y).unwrap());
    let (start, x) = (Array1::<f32>::zeros(shape.1), &*Box::leak(Box::new(array(0, shape))));
    zip!(row, &start, |y| Zip::from(y).and(x.axis_iter(Axis(1))), |y, images| *y =
        images.outer_iter().map(|plane| plane.sum()).sum());
    row.add(ZIP, &start, move |y| {
        let images = x
            .outer_iter()
            .into_par_iter()
            .map(|image| image.outer_iter().map(|plane| plane.sum()).collect::<Array1<f32>>());
        *y = images.reduce(|| Array1::zeros(shape.1), |a, b| a + b);
    });
    row
}

fn permuted<'a>(shape: Rank4, order: [usize; 4]) -> Row<'a> {
    let (x, mut row) = (tensor(0, shape), Row::moving::<f32>(2, shape.dims()));
    let turned = order.map(|axis| shape.sizes()[axis]).into();
    row.add(OURS, &tensor::<Rank4>(0, turned), move |y| {
        y.assign(x.permute(order).unwrap()).unwrap()
    });
    row
}

fn products<'a>((count, rows, inner, cols): Rank4) -> Row<'a> {
    let (a, b, mut row) =
        (tensor(0, (count, rows, inner)), tensor(1, (count, inner, cols)), Row::within(1e-4));
    row.add(OURS, &tensor(0, (count, rows, cols)), move |y| a.batch_matmul_into(&b, y).unwrap());
    row
}

pub fn run(foreign: &Foreign) {
    let table = &mut Table::new("Statements on tensors", &[ZIP, EIGEN, COPY]);
    measure((table, foreign), ("7-point stencil", "stencil"), (128, 128, 128), || stencil(128));
    for shape in [(32, 64, 56, 56), (8, 256, 14, 14)] {
        measure((table, foreign), ("bias and scale", "bias"), shape, || bias_and_scale(shape));
        measure((table, foreign), ("sums along (0, 2, 3)", "sums"), shape, || channel_sums(shape));
    }
    *table = Table::new("Permuted copies", &[NUMPY, COPY]);
    for (label, shape, order) in [
        ("NCHW to NHWC", (8, 3, 224, 224), [0, 2, 3, 1]),
        ("NHWC to NCHW", (8, 224, 224, 3), [0, 3, 1, 2]),
        ("NCHW to NHWC", (8, 64, 56, 56), [0, 2, 3, 1]),
        ("NHWC to NCHW", (8, 56, 56, 64), [0, 3, 1, 2]),
        ("heads out of tokens", (8, 128, 12, 32), [0, 2, 1, 3]),
    ] {
        let work = format!("permute{}", joined(Rank4::from(order), ""));
        measure((table, foreign), (label, &work), shape, || permuted(shape, order));
    }
    *table = Table::new("Batched products", &[NUMPY, TORCH]);
    for shape in [(96, 128, 32, 128), (10_000, 4, 4, 4)] {
        measure((table, foreign), ("`batch_matmul`", "products"), shape, || products(shape));
    }
}
