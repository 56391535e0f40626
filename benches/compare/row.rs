//! One piece of work in every library: the same inputs, and a check that the results agree.

use std::hint::black_box;

use candle_core::{DType, Tensor, WithDType};
use fusemat::prelude::*;
use ndarray::{Array, Array2, Dimension};
use rayon::prelude::*;

use crate::foreign::Foreign;
use crate::measure::{Contender, OURS, Table, contender};

pub const OPERATORS: &str = "ndarray operators";
pub const ZIP: &str = "ndarray `Zip`";
pub const NALGEBRA: &str = "nalgebra";
pub const FAER: &str = "faer";
pub const CANDLE: &str = "candle";
pub const CUSTOS: &str = "custos-math";
pub const EIGEN: &str = "Eigen";
pub const EIGEN_SPLIT: &str = "Eigen + OpenMP";
pub const NUMPY: &str = "NumPy";
pub const NUMEXPR: &str = "numexpr";
pub const JAX: &str = "JAX";
pub const TORCH: &str = "PyTorch";
pub const ONNX: &str = "ONNX Runtime";
pub const COPY: &str = "copy";

pub type Dims = (usize, usize);

/// An element type under test. The peers in other languages repeat these formulas.
pub trait Sample: Number {
    const NAME: &str;
    const TOLERANCE: f64 = 1e-4;

    /// An input, from two numbers in 0..0.5 and the least value of its operand.
    fn input(noise: [f32; 2], low: f32) -> Self;
    fn probe(self) -> f64;
}

macro_rules! samples {
    ($($type:ty, $name:literal $(within $tolerance:literal)?: $input:expr, $probe:expr;)*) => {$(
        impl Sample for $type {
            const NAME: &str = $name;
            $(const TOLERANCE: f64 = $tolerance;)?

            fn input(noise: [f32; 2], low: f32) -> Self {
                ($input as fn([f32; 2], f32) -> Self)(noise, low)
            }

            fn probe(self) -> f64 {
                ($probe as fn(Self) -> f64)(self)
            }
        }
    )*};
}
samples! {
    f32, "f32": |[x, _], low| x + low, f64::from;
    f64, "f64": |[x, _], low| (x + low).into(), |x| x;
    f16, "f16" within 5e-3: |[x, _], low| f16::from_f32(x + low), f64::from;
    i32, "i32": |[x, _], _| (x * 512.0) as i32, f64::from;
    u8, "u8": |[x, _], _| (x * 512.0) as u8, f64::from;
    Complex<f32>, "c32": |[re, im], low| Complex::new(re + low, im), |z| (z.re + 2.0 * z.im).into();
}

/// Operand 0, 1 or 2, in row-major order. As floats they start at -0.25, 0 and 0.5.
pub fn input<T: Sample>(operand: usize, (rows, cols): Dims) -> Vec<T> {
    let noise = |index: usize, seed: usize| {
        let mixed = ((index + seed * 7919) as u32).wrapping_mul(2_654_435_761);
        ((mixed ^ mixed >> 15) & 0xffff) as f32 / 131_072.0
    };
    let low = [-0.25, 0.0, 0.5][operand];
    (0..rows * cols)
        .map(|index| T::input([noise(index, operand), noise(index, operand + 3)], low))
        .collect()
}

pub fn matrix<T: Sample>(operand: usize, dims: Dims) -> Matrix<T> {
    Matrix::from_slice(&Cpu::new(), dims, &input(operand, dims)).unwrap()
}

pub fn array<T: Sample>(operand: usize, dims: Dims) -> Array2<T> {
    Array2::from_shape_vec(dims, input(operand, dims)).unwrap()
}

pub fn tensor<T: Sample + WithDType>(operand: usize, dims: Dims) -> Tensor {
    Tensor::from_vec(input::<T>(operand, dims), dims, &candle_core::Device::Cpu).unwrap()
}

/// The three operands in one library.
pub fn operands<M>(make: fn(usize, Dims) -> M, dims: Dims) -> [M; 3] {
    [0, 1, 2].map(|operand| make(operand, dims))
}

/// A result, of which a few scattered elements are compared.
pub trait Probed {
    fn probes(&self) -> Vec<f64>;
}

fn scattered<T: Sample>(len: usize, element: impl Fn(usize) -> T) -> Vec<f64> {
    (1..=16).map(|turn: usize| element(turn * 2_654_435_761 % len).probe()).collect()
}

macro_rules! probed {
    ($($type:ty: |$this:ident| $slice:expr;)*) => {$(
        impl<T: Sample> Probed for $type {
            fn probes(&self) -> Vec<f64> {
                let $this = self;
                scattered($slice.len(), |index| $slice[index])
            }
        }
    )*};
}
probed! {
    nalgebra::DMatrix<T>: |m| m.as_slice();
    custos_math::Matrix<'_, T>: |m| m.as_slice();
}

impl<T: Sample, S: Shape> Probed for Matrix<T, Cpu, S> {
    fn probes(&self) -> Vec<f64> {
        scattered(self.as_slice().len(), |index| self.as_slice()[index])
    }
}

impl<T: Sample, I: Dimension> Probed for Array<T, I> {
    fn probes(&self) -> Vec<f64> {
        let ordered = self.as_standard_layout();
        scattered(self.len(), |index| ordered.as_slice().unwrap()[index])
    }
}

impl<T: Sample> Probed for faer::Mat<T> {
    fn probes(&self) -> Vec<f64> {
        scattered(self.nrows() * self.ncols(), |index| {
            self[(index % self.nrows(), index / self.nrows())]
        })
    }
}

impl Probed for Tensor {
    fn probes(&self) -> Vec<f64> {
        let flat = self.flatten_all().unwrap();
        let element = |index| flat.get(index)?.to_dtype(DType::F64)?.to_scalar::<f64>();
        scattered(flat.elem_count(), |index| element(index).unwrap())
    }
}

/// Collects the contenders of a row; fusemat comes first. Each has a destination of its own.
pub struct Row<'a> {
    contenders: Vec<Contender<'a>>,
    expected: Vec<f64>,
    tolerance: f64,
}

/// A serial and a parallel copy that together read and write `bytes`.
pub fn copies<'a>(bytes: usize) -> Vec<Contender<'a>> {
    // Matrices, so that the copy has the same alignment and page size as a statement.
    let buffers = || [(); 2].map(|()| Matrix::<u8>::ones(&Cpu::new(), (1, bytes / 2)).unwrap());
    let ([from, mut to], [shared_from, mut shared_to]) = (buffers(), buffers());
    let part = (bytes / 2).div_ceil(rayon::current_num_threads()).next_multiple_of(64);
    vec![
        contender(COPY, move || black_box(to.as_mut_slice()).copy_from_slice(from.as_slice())),
        contender(COPY, move || {
            let parts = shared_to
                .as_mut_slice()
                .par_chunks_mut(part)
                .zip(shared_from.as_slice().par_chunks(part));
            parts.for_each(|(to, from)| to.copy_from_slice(from));
        }),
    ]
}

impl<'a> Row<'a> {
    /// A row whose statement reads and writes `per_element` values of `T` at each position.
    pub fn moving<T: Sample>(per_element: usize, (rows, cols): Dims) -> Self {
        Self {
            contenders: copies(per_element * size_of::<T>() * rows * cols),
            ..Self::within(T::TOLERANCE)
        }
    }

    pub fn within(tolerance: f64) -> Self {
        Self { contenders: Vec::new(), expected: Vec::new(), tolerance }
    }

    fn check(&self, column: &str, probes: &[f64]) {
        let close = |(a, b): (&f64, &f64)| (a - b).abs() <= self.tolerance.max(b.abs() * 1e-4);
        let agree =
            probes.len() == self.expected.len() && probes.iter().zip(&self.expected).all(close);
        assert!(agree, "{column} gives {probes:?}, but fusemat {:?}", self.expected);
    }

    pub fn add<Y: Probed + Clone + 'a>(
        &mut self,
        column: &'static str,
        y: &Y,
        mut work: impl FnMut(&mut Y) + 'a,
    ) {
        let mut y = y.clone();
        work(&mut y);
        if column == OURS && self.expected.is_empty() {
            self.expected = y.probes();
        }
        self.check(column, &y.probes());
        self.contenders.push(contender(column, move || work(black_box(&mut y))));
    }

    pub fn candle(
        &mut self,
        y: &Tensor,
        mut work: impl FnMut(&Tensor) -> candle_core::Result<Tensor> + 'a,
    ) {
        self.add(CANDLE, y, move |y| *y = work(y).unwrap());
    }

    /// Adds the peers in other languages, which know the work by that name, and measures.
    pub fn finish<T: Sample>(
        mut self,
        table: &mut Table,
        label: &str,
        foreign: &'a Foreign,
        name: &str,
        dims: Dims,
    ) {
        for (probes, contender) in
            foreign.prepare(&format!("{name} {} {} {}", T::NAME, dims.0, dims.1))
        {
            self.check(&format!("a foreign peer of {label}"), &probes);
            self.contenders.push(contender);
        }
        table.row(label, self.contenders);
    }
}

/// Adds the serial and the parallel form of a hand-fused loop.
macro_rules! zip {
    ($row:ident, $start:expr, |$y:ident| $zip:expr, $body:expr) => {
        $row.add($crate::row::ZIP, $start, move |$y| $zip.for_each($body));
        $row.add($crate::row::ZIP, $start, move |$y| $zip.par_for_each($body));
    };
}
pub(crate) use zip;

pub fn show(dims: Dims) -> String {
    if dims.0 == dims.1 { format!("{}²", dims.0) } else { format!("{}×{}", dims.0, dims.1) }
}
