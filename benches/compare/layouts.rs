//! `f32` statements whose operands are transposed, broadcast or narrow.

use std::hint::black_box;

use ndarray::{Zip, s};

use crate::foreign::Foreign;
use crate::measure::{OURS, Table};
use crate::row::*;

const NARROW: &[Dims] = &[(1000, 3), (100_000, 3)];

const LAYOUTS: [(&str, &str, &[Dims]); 6] = [
    ("y = a + b.t()", "transposed", &[(32, 32), (255, 255), (1024, 1024), (4096, 4096)]),
    ("y = a * row", "row", &[(32, 32), (255, 255), (1024, 1024)]),
    ("y = a * row", "row", NARROW),
    ("y = a * column", "column", &[(32, 32), (255, 255), (1024, 1024)]),
    ("y = a * column", "column", NARROW),
    ("y[.., ..3] += a[.., ..3]*s", "narrow", &[(1000, 4), (100_000, 4)]),
];

fn measure(table: &mut Table, foreign: &Foreign, label: &str, name: &str, dims: Dims) {
    let other = match name {
        "row" => (1, dims.1),
        "column" => (dims.0, 1),
        _ => dims,
    };
    let (x, v) = (&matrix::<f32>(0, dims), &matrix::<f32>(1, other));
    let (a, b) = (&array::<f32>(0, dims), &array::<f32>(1, other));
    let (p, q) = (&tensor::<f32>(0, dims), &tensor::<f32>(1, other));
    let mut row = Row::moving::<f32>(if other == dims { 3 } else { 2 }, dims);
    match name {
        "transposed" => {
            row.add(OURS, x, |y| y.assign(x + v.t()).unwrap());
            row.add(OPERATORS, a, |y| *y = a + &b.t());
            zip!(row, a, |y| Zip::from(y).and(a).and(b.t()), |y, &a, &b| *y = a + b);
            row.candle(p, move |_| p + q.t());
        }
        "narrow" => {
            let s = black_box(1.5);
            row.add(OURS, x, move |y| {
                let mut part = y.view_mut(.., ..3).unwrap();
                part += x.view(.., ..3).unwrap() * s;
            });
            row.add(OPERATORS, a, move |y| {
                y.slice_mut(s![.., ..3]).scaled_add(s, &a.slice(s![.., ..3]))
            });
            zip!(
                row,
                a,
                |y| Zip::from(y.slice_mut(s![.., ..3])).and(a.slice(s![.., ..3])),
                move |y, &a| *y += a * s
            );
        }
        _ => {
            row.add(OURS, x, move |y| y.assign(x * v.broadcast(dims).unwrap()).unwrap());
            row.add(OPERATORS, a, move |y| *y = a * b);
            zip!(row, a, |y| Zip::from(y).and(a).and_broadcast(b), |y, &a, &b| *y = a * b);
            if name == "column" {
                zip!(
                    row,
                    a,
                    |y| Zip::from(y.rows_mut()).and(a.rows()).and(b.column(0)),
                    |y, a, &b| Zip::from(y).and(a).for_each(|y, &a| *y = a * b)
                );
            }
            row.candle(p, |_| p.broadcast_mul(q));
        }
    }
    row.finish::<f32>(table, label, foreign, name, dims);
}

pub fn run(foreign: &Foreign) {
    let mut table = Table::new(
        "Other layouts",
        &[OPERATORS, ZIP, CANDLE, EIGEN, EIGEN_SPLIT, NUMPY, NUMEXPR, JAX, COPY],
    );
    for (text, name, sizes) in LAYOUTS {
        for &dims in sizes {
            let label = format!("`{text}` {}", show(dims));
            if table.wants(&label) {
                measure(&mut table, foreign, &label, name, dims);
            }
        }
    }
}
