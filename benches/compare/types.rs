//! The arithmetic statements in the other element types.

use std::hint::black_box;

use candle_core::Tensor;
use fusemat::prelude::*;
use ndarray::Zip;

use crate::foreign::Foreign;
use crate::measure::{OURS, Table};
use crate::row::*;

/// What differs between the types' rows.
struct Type<T: Sample> {
    /// A factor that keeps magnitudes, or wraps, however often it is applied.
    unit: T,
    s: T,
    tensor: Option<fn(usize, Dims) -> Tensor>,
    /// `1/(exp(-a) + 1)` for a float, `a / s` for an integer.
    special: Option<(&'static str, &'static str, Special<T>)>,
}

type Special<T> = for<'a> fn(&mut Row<'a>, &'a Matrix<T>, &'a ndarray::Array2<T>, T);

fn sigmoid<'a, T: Sample + Float>(
    row: &mut Row<'a>,
    ours: &'a Matrix<T>,
    a: &'a ndarray::Array2<T>,
    _: T,
) {
    let one = T::one();
    row.add(OURS, ours, move |y| y.assign(scalar(one) / ((-ours).exp() + one)).unwrap());
    row.add(OPERATORS, a, move |y| {
        *y = a.mapv(T::neg).mapv_into(T::exp).mapv_into(|x| x + one).mapv_into(T::recip)
    });
    zip!(row, a, |y| Zip::from(y).and(a), move |y, &a| *y = one / ((-a).exp() + one));
}

fn divide<'a, T: Sample>(row: &mut Row<'a>, ours: &'a Matrix<T>, a: &'a ndarray::Array2<T>, s: T) {
    row.add(OURS, ours, move |y| y.assign(ours / s).unwrap());
    row.add(OPERATORS, a, move |y| *y = a.mapv(|a| a / s));
    zip!(row, a, |y| Zip::from(y).and(a), move |y, &a| *y = a / s);
}

impl<T: Sample + std::ops::MulAssign> Type<T> {
    fn row(&self, table: &mut Table, foreign: &Foreign, (text, name): (&str, &str), n: usize) {
        let (label, dims) = (format!("`{text}` {} {n}²", T::NAME), (n, n));
        if !table.wants(&label) {
            return;
        }
        let (unit, s) = black_box((self.unit, self.s));
        let (ours, theirs) = (operands(matrix::<T>, dims), operands(array::<T>, dims));
        let (candle, factor) = (self.tensor.map(|tensor| operands(tensor, dims)), s.probe());
        let ([x, v, w], [a, b, c]) = (&ours, &theirs);
        let mut row = Row::moving::<T>(
            match name {
                "axpy" => 3,
                "long" => 4,
                _ => 2,
            },
            dims,
        );
        // ndarray's `a * s` is this `mapv`, but it takes no `f16`.
        let times = move |a: &ndarray::Array2<T>| a.mapv(|a| a * s);
        match name {
            "scale" => {
                row.add(OURS, x, move |y| *y *= unit);
                row.add(OPERATORS, a, move |y| y.map_inplace(|y| *y *= unit));
                zip!(row, a, |y| Zip::from(y), move |y| *y *= unit);
                candle.iter().for_each(|[a, ..]| row.candle(a, move |y| y * unit.probe()));
            }
            "axpy" => {
                row.add(OURS, x, move |y| y.assign(x * s + v).unwrap());
                row.add(OPERATORS, a, move |y| *y = times(a) + b);
                zip!(row, a, |y| Zip::from(y).and(a).and(b), move |y, &a, &b| *y = a * s + b);
                candle.iter().for_each(|[a, b, _]| row.candle(a, move |_| a * factor + b));
            }
            "long" => {
                row.add(OURS, x, move |y| y.assign((x * v + w) * (x - v) + w * s + x).unwrap());
                row.add(OPERATORS, a, move |y| *y = (a * b + c) * (a - b) + times(c) + a);
                zip!(row, a, |y| Zip::from(y).and(a).and(b).and(c), move |y, &a, &b, &c| *y =
                    (a * b + c) * (a - b) + c * s + a);
                candle.iter().for_each(|[a, b, c]| {
                    row.candle(a, move |_| ((a * b + c)? * (a - b)? + (c * factor)?)? + a)
                });
            }
            _ => self.special.unwrap().2(&mut row, x, a, s),
        }
        row.finish::<T>(table, &label, foreign, name, dims);
    }

    fn rows(&self, table: &mut Table, foreign: &Foreign) {
        self.row(table, foreign, ("y *= s", "scale"), 255);
        for n in [32, 723, 4096] {
            self.row(table, foreign, ("y = a*s + b", "axpy"), n);
        }
        self.row(table, foreign, ("y = (a*b + c)*(a - b) + c*s + a", "long"), 255);
        if let Some((text, name, _)) = self.special {
            self.row(table, foreign, (text, name), 255);
        }
    }
}

pub fn run(foreign: &Foreign) {
    let table = &mut Table::new(
        "Other element types",
        &[OPERATORS, ZIP, CANDLE, EIGEN, EIGEN_SPLIT, NUMPY, NUMEXPR, JAX, COPY],
    );
    let (logistic, quotient) = ("y = 1/(exp(-a) + 1)", "y = a / s");
    Type {
        unit: -1.0,
        s: 1.5,
        tensor: Some(tensor::<f64>),
        special: Some((logistic, "sigmoid", sigmoid::<f64>)),
    }
    .rows(table, foreign);
    let (unit, s) = (f16::NEG_ONE, f16::from_f32(1.5));
    Type { unit, s, tensor: Some(tensor::<f16>), special: Some((logistic, "sigmoid", sigmoid)) }
        .rows(table, foreign);
    Type {
        unit: 3,
        s: 3,
        tensor: Some(tensor::<i32>),
        special: Some((quotient, "divide", divide::<i32>)),
    }
    .rows(table, foreign);
    Type {
        unit: 3,
        s: 3,
        tensor: Some(tensor::<u8>),
        special: Some((quotient, "divide", divide::<u8>)),
    }
    .rows(table, foreign);
    Type { unit: Complex::i(), s: Complex::new(1.5f32, 0.5), tensor: None, special: None }
        .rows(table, foreign);
}
