//! Powers and integer division by a scalar, on one thread.
//!
//! ndarray's loops are compiled with the scalar as a literal, which is its best case.

use std::hint::black_box;

use fusemat::prelude::*;
use ndarray::Array2;

use crate::measure::{OURS, Table, contender, noise};

const NDARRAY: &str = "ndarray";
const DIMS: (usize, usize) = (256, 256);

fn both<T: Element>(element: impl Fn(f32) -> T) -> (Matrix<T>, Array2<T>) {
    let values: Vec<T> = noise(1, DIMS.0 * DIMS.1, -0.25).into_iter().map(element).collect();
    (
        Matrix::from_slice(&Cpu::new(), DIMS, &values).unwrap(),
        Array2::from_shape_vec(DIMS, values).unwrap(),
    )
}

/// Values from the whole range of any integer type.
fn scattered(seed: f32) -> u128 {
    fastrand::Rng::with_seed(seed.to_bits().into()).u128(..)
}

fn rows() {
    let mut table = Table::new("Scalar operands on one thread, 256²", &[NDARRAY]);
    macro_rules! row {
        ($label:expr, $operands:expr, |$x:ident| $work:expr) => {{
            let (ours, theirs) = $operands;
            let by_us = contender(OURS, || {
                let $x = black_box(&ours);
                let expression = $work;
                black_box(expression.eval().unwrap());
            });
            let by_peer = contender(NDARRAY, || {
                black_box(black_box(&theirs).mapv(|$x| $work));
            });
            table.row($label, vec![by_us, by_peer]);
        }};
    }
    macro_rules! powers {
        ($type:ident: $($n:literal),*) => {$(
            let label = format!("`{}` `powi({})`", stringify!($type), $n);
            row!(&label, both(|x| $type::from(x) + 1.0), |x| x.powi($n));
        )*};
    }
    macro_rules! divisions {
        ($type:ident: $($operator:tt $divisor:literal),*) => {$(
            let label = format!("`{} {} {}`", stringify!($type), stringify!($operator), $divisor);
            row!(&label, both(|x| scattered(x) as $type), |x| x $operator $divisor);
        )*};
    }
    powers!(f32: 2, 3, 4, 7, -1, -3);
    powers!(f64: 3, 7);
    divisions!(i64: % 2, / 2, % 10, / 7);
    divisions!(u64: % 10);
    divisions!(i32: % 2, / 7);
    divisions!(i16: / 10);
    divisions!(u8: / 3);
}

pub fn run() {
    rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap().install(rows);
}
