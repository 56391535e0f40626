//! Element-wise `f32` statements on `Cpu`, each peer in its best idiom. The column-major libraries
//! hold the transposes, so that all walk the same memory.

use std::hint::black_box;

use candle_core::{DType, Tensor};
use custos_math::custos::{self, CPU};
use faer::{Mat, unzip};
use fusemat::prelude::*;
use nalgebra::DMatrix;
use ndarray::{Array2, Zip, s};

use crate::foreign::Foreign;
use crate::measure::{OURS, Table};
use crate::row::*;

/// The operands of one size in each library, and operand 1 as bytes.
struct Data<'a> {
    dims: Dims,
    ours: ([Matrix<f32>; 3], Matrix<u8>),
    ndarray: ([Array2<f32>; 3], Array2<u8>),
    nalgebra: ([DMatrix<f32>; 3], DMatrix<u8>),
    faer: ([Mat<f32>; 3], Mat<u8>),
    candle: ([Tensor; 3], Tensor),
    custos: [custos_math::Matrix<'a, f32>; 3],
}

fn by_columns<T: Sample>(operand: usize, dims: Dims) -> DMatrix<T> {
    DMatrix::from_vec(dims.1, dims.0, input(operand, dims))
}

fn mat<T: Sample>(operand: usize, dims: Dims) -> Mat<T> {
    let values = input(operand, dims);
    Mat::from_fn(dims.1, dims.0, |row, col| values[col * dims.1 + row])
}

impl<'a> Data<'a> {
    fn new(dims: Dims, device: &'a CPU) -> Self {
        Self {
            dims,
            ours: (operands(matrix, dims), matrix(1, dims)),
            ndarray: (operands(array, dims), array(1, dims)),
            nalgebra: (operands(by_columns, dims), by_columns(1, dims)),
            faer: (operands(mat, dims), mat(1, dims)),
            candle: (operands(tensor::<f32>, dims), tensor::<u8>(1, dims)),
            custos: operands(input, dims)
                .map(|values| (device, dims.0, dims.1, values.as_slice()).into()),
        }
    }
}

/// Runs a custos-math statement where its allocation cache applies.
fn cached(mut statement: impl FnMut()) {
    for _ in custos::range(1) {
        statement();
    }
}

fn scale<'a>(data: &'a Data<'a>) -> Row<'a> {
    let (mut row, s) = (Row::moving::<f32>(2, data.dims), black_box(-1.0));
    row.add(OURS, &data.ours.0[0], move |y| *y *= s);
    row.add(OPERATORS, &data.ndarray.0[0], move |y| *y *= s);
    zip!(row, &data.ndarray.0[0], |y| Zip::from(y), move |y| *y *= s);
    row.add(NALGEBRA, &data.nalgebra.0[0], move |y| *y *= s);
    row.add(FAER, &data.faer.0[0], move |y| faer::zip!(y).for_each(|unzip!(y)| *y *= s));
    row.candle(&data.candle.0[0], move |y| y * f64::from(s));
    row.add(CUSTOS, &data.custos[0], move |y| *y *= s);
    row
}

fn axpy<'a>(data: &'a Data<'a>) -> Row<'a> {
    let (mut row, s) = (Row::moving::<f32>(3, data.dims), black_box(1.5));
    let [a, b, _] = &data.ours.0;
    row.add(OURS, a, move |y| y.assign(a * s + b).unwrap());
    let [a, b, _] = &data.ndarray.0;
    row.add(OPERATORS, a, move |y| *y = a * s + b);
    zip!(row, a, |y| Zip::from(y).and(a).and(b), move |y, &a, &b| *y = a * s + b);
    let [a, b, _] = &data.nalgebra.0;
    row.add(NALGEBRA, a, move |y| y.zip_zip_apply(a, b, |y, a, b| *y = a * s + b));
    let [a, b, _] = &data.faer.0;
    row.add(FAER, a, move |y| faer::zip!(y, a, b).for_each(|unzip!(y, a, b)| *y = a * s + b));
    let [a, b, _] = &data.candle.0;
    row.candle(a, move |_| a * f64::from(s) + b);
    let [a, b, _] = &data.custos;
    row.add(CUSTOS, a, move |y| cached(|| *y = a * s + b));
    row
}

fn long<'a>(data: &'a Data<'a>) -> Row<'a> {
    let (mut row, s) = (Row::moving::<f32>(4, data.dims), black_box(1.5));
    let formula = move |a: f32, b: f32, c: f32| (a * b + c) * (a - b) + c * s + a;
    let [a, b, c] = &data.ours.0;
    row.add(OURS, a, move |y| y.assign((a * b + c) * (a - b) + c * s + a).unwrap());
    let [a, b, c] = &data.ndarray.0;
    row.add(OPERATORS, a, move |y| *y = (a * b + c) * (a - b) + c * s + a);
    zip!(row, a, |y| Zip::from(y).and(a).and(b).and(c), move |y, &a, &b, &c| *y = formula(a, b, c));
    let [a, b, c] = &data.nalgebra.0;
    row.add(NALGEBRA, a, move |y| *y = a.zip_zip_map(b, c, formula));
    row.add(NALGEBRA, a, move |y| {
        y.copy_from(a);
        y.zip_zip_apply(b, c, |y, b, c| *y = formula(*y, b, c));
    });
    let [a, b, c] = &data.faer.0;
    row.add(FAER, a, move |y| {
        faer::zip!(y, a, b, c).for_each(|unzip!(y, a, b, c)| *y = formula(*a, *b, *c))
    });
    let [a, b, c] = &data.candle.0;
    row.candle(a, move |_| ((a * b + c)? * (a - b)? + (c * f64::from(s))?)? + a);
    let [a, b, c] = &data.custos;
    row.add(CUSTOS, a, move |y| cached(|| *y = (a * b + c) * (a - b) + c * s + a));
    row
}

fn sigmoid<'a>(data: &'a Data<'a>) -> Row<'a> {
    let mut row = Row::moving::<f32>(2, data.dims);
    let formula = |a: f32| 1.0 / ((-a).exp() + 1.0);
    let a = &data.ours.0[0];
    row.add(OURS, a, move |y| y.assign(1.0 / ((-a).exp() + 1.0)).unwrap());
    let a = &data.ndarray.0[0];
    row.add(OPERATORS, a, move |y| *y = 1.0 / ((-a).mapv_into(f32::exp) + 1.0));
    zip!(row, a, |y| Zip::from(y).and(a), move |y, &a| *y = formula(a));
    let a = &data.nalgebra.0[0];
    row.add(NALGEBRA, a, move |y| y.zip_apply(a, |y, a| *y = formula(a)));
    let a = &data.faer.0[0];
    row.add(FAER, a, move |y| faer::zip!(y, a).for_each(|unzip!(y, a)| *y = formula(*a)));
    let a = &data.candle.0[0];
    row.candle(a, |_| candle_nn::ops::sigmoid(a));
    let a = &data.custos[0];
    let mut ones = a.clone();
    ones.fill(1.0);
    row.add(CUSTOS, a, move |y| cached(|| *y = &ones / &(&a.neg().exp() + 1.0)));
    row
}

fn update<'a>(data: &'a Data<'a>) -> Row<'a> {
    let mut row = Row::moving::<f32>(3, data.dims);
    let [a, b, _] = &data.ours.0;
    row.add(OURS, a, move |y| y.update(|y| y * y - b).unwrap());
    let [a, b, _] = &data.ndarray.0;
    row.add(OPERATORS, a, move |y| *y = &*y * &*y - b);
    zip!(row, a, |y| Zip::from(y).and(b), |y, &b| *y = *y * *y - b);
    let [a, b, _] = &data.nalgebra.0;
    row.add(NALGEBRA, a, move |y| y.zip_apply(b, |y, b| *y = *y * *y - b));
    let [a, b, _] = &data.faer.0;
    row.add(FAER, a, move |y| faer::zip!(y, b).for_each(|unzip!(y, b)| *y = *y * *y - b));
    let [a, b, _] = &data.candle.0;
    row.candle(a, move |y| y.sqr() - b);
    let [a, b, _] = &data.custos;
    row.add(CUSTOS, a, move |y| cached(|| *y = &(&*y * &*y) - b));
    row
}

fn leaky<'a>(data: &'a Data<'a>) -> Row<'a> {
    let (mut row, s) = (Row::moving::<f32>(2, data.dims), black_box(0.01));
    let formula = move |a: f32| if a > 0.0 { a } else { a * s };
    let a = &data.ours.0[0];
    row.add(OURS, a, move |y| y.assign(if_positive(a, a, a * s)).unwrap());
    let a = &data.ndarray.0[0];
    row.add(OPERATORS, a, move |y| *y = a.mapv(formula));
    zip!(row, a, |y| Zip::from(y).and(a), move |y, &a| *y = formula(a));
    let a = &data.nalgebra.0[0];
    row.add(NALGEBRA, a, move |y| y.zip_apply(a, |y, a| *y = formula(a)));
    let a = &data.faer.0[0];
    row.add(FAER, a, move |y| faer::zip!(y, a).for_each(|unzip!(y, a)| *y = formula(*a)));
    let a = &data.candle.0[0];
    row.candle(a, move |_| a.maximum(&(a * f64::from(s))?));
    row
}

fn bytes<'a>(data: &'a Data<'a>) -> Row<'a> {
    let (mut row, s) = (Row::moving::<u8>(2, data.dims), black_box(1.25));
    let formula = move |p: u8| (f32::from(p) * s + 4.0) as u8;
    let p = &data.ours.1;
    row.add(OURS, p, move |y| y.assign((p.cast::<f32>() * s + 4.0).cast::<u8>()).unwrap());
    let p = &data.ndarray.1;
    row.add(OPERATORS, p, move |y| *y = (p.mapv(f32::from) * s + 4.0).mapv(|x| x as u8));
    zip!(row, p, |y| Zip::from(y).and(p), move |y, &p| *y = formula(p));
    let p = &data.nalgebra.1;
    row.add(NALGEBRA, p, move |y| y.zip_apply(p, |y, p| *y = formula(p)));
    let p = &data.faer.1;
    row.add(FAER, p, move |y| faer::zip!(y, p).for_each(|unzip!(y, p)| *y = formula(*p)));
    let p = &data.candle.1;
    row.candle(p, move |_| p.to_dtype(DType::F32)?.affine(s.into(), 4.0)?.to_dtype(DType::U8));
    row
}

fn pitched<'a>(data: &'a Data<'a>) -> Row<'a> {
    let m = data.dims.0 - 2;
    let (mut row, s) = (Row::moving::<f32>(3, (m, m)), black_box(1.5));
    let [a, ..] = &data.ours.0;
    row.add(OURS, a, move |y| {
        let mut inner = y.view_mut(1..=m, 1..=m).unwrap();
        inner += a.view(..m, ..m).unwrap() * s;
    });
    let [a, ..] = &data.ndarray.0;
    row.add(OPERATORS, a, move |y| {
        y.slice_mut(s![1..=m, 1..=m]).scaled_add(s, &a.slice(s![..m, ..m]))
    });
    zip!(
        row,
        a,
        |y| Zip::from(y.slice_mut(s![1..=m, 1..=m])).and(a.slice(s![..m, ..m])),
        move |y, &a| *y += a * s
    );
    let [a, ..] = &data.nalgebra.0;
    row.add(NALGEBRA, a, move |y| {
        y.view_mut((1, 1), (m, m)).zip_apply(&a.view((0, 0), (m, m)), |y, a| *y += a * s)
    });
    let [a, ..] = &data.faer.0;
    row.add(FAER, a, move |y| {
        faer::zip!(y.submatrix_mut(1, 1, m, m), a.submatrix(0, 0, m, m))
            .for_each(|unzip!(y, a)| *y += a * s)
    });
    // candle and custos-math cannot write to a view.
    row
}

fn allocating<'a>(data: &'a Data<'a>) -> Row<'a> {
    let (mut row, s) = (Row::moving::<f32>(3, data.dims), black_box(1.5));
    let [a, b, _] = &data.ours.0;
    row.add(OURS, a, move |y| *y = (a * s + b).eval().unwrap());
    let [a, b, _] = &data.ndarray.0;
    row.add(OPERATORS, a, move |y| *y = a * s + b);
    row.add(ZIP, a, move |y| *y = Zip::from(a).and(b).map_collect(|&a, &b| a * s + b));
    row.add(ZIP, a, move |y| *y = Zip::from(a).and(b).par_map_collect(|&a, &b| a * s + b));
    let [a, b, _] = &data.nalgebra.0;
    row.add(NALGEBRA, a, move |y| *y = a.zip_map(b, |a, b| a * s + b));
    let [a, b, _] = &data.faer.0;
    row.add(FAER, a, move |y| *y = faer::zip!(a, b).map(|unzip!(a, b)| a * s + b));
    let [a, b, _] = &data.candle.0;
    row.candle(a, move |_| a * f64::from(s) + b);
    // custos-math's cached mode allocates nothing, so its figure is in the row that assigns.
    row
}

type Statement = for<'a> fn(&'a Data<'a>) -> Row<'a>;

const STATEMENTS: [(&str, &str, Statement); 9] = [
    ("y *= s", "scale", scale),
    ("y = a*s + b", "axpy", axpy),
    ("y = (a*b + c)*(a - b) + c*s + a", "long", long),
    ("y = 1/(exp(-a) + 1)", "sigmoid", sigmoid),
    ("y = y*y - b", "update", update),
    ("y = if_positive(a, a, a*s)", "leaky", leaky),
    ("q = u8(f32(p)*s + 4)", "bytes", bytes),
    ("pitched y += a*s", "pitched", pitched),
    ("(a*s + b).eval()", "eval", allocating),
];

pub fn run(foreign: &Foreign) {
    let columns = &[
        OPERATORS,
        ZIP,
        NALGEBRA,
        FAER,
        CANDLE,
        CUSTOS,
        EIGEN,
        EIGEN_SPLIT,
        NUMPY,
        NUMEXPR,
        JAX,
        COPY,
    ];
    let mut table = Table::new("Statements on Cpu", columns);
    for n in [3, 32, 255, 1024, 4096] {
        for (text, name, statement) in STATEMENTS {
            let label = format!("`{text}` {n}²");
            if table.wants(&label) {
                let device = CPU::new();
                let data = &Data::new((n, n), &device);
                match name {
                    "bytes" => {
                        statement(data).finish::<u8>(&mut table, &label, foreign, name, (n, n))
                    }
                    _ => statement(data).finish::<f32>(&mut table, &label, foreign, name, (n, n)),
                }
            }
        }
    }
}
