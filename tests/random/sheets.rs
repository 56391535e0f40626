//! The matrices that statements share, without their element types, and the views of them.

use std::any::Any;

use fastrand::Rng;
use fusemat::Result;
use fusemat::prelude::*;

use crate::reference::Arithmetic;
use crate::value::{Sample, Value};

pub const SIDE: usize = 44;
pub type Dims = (usize, usize);
/// Static, so that `Stack` has it too.
pub type Sheet<T, D> = Matrix<T, D, Dim2<SIDE, SIDE>>;
pub type Erased = Box<dyn Any>;

/// What can be done with an element type that is known by its number.
pub struct Type<D> {
    pub arithmetic: Arithmetic,
    /// A special value or a random one.
    pub pick: fn(&mut Rng, usize) -> Vec<Value>,
    pub sheet: fn(&D, &[Value]) -> Erased,
    pub dense: fn(&D, Dims, &[Value]) -> Erased,
    /// The elements of either.
    pub read: fn(&Erased) -> Vec<Value>,
}

pub fn dense<T: Element, D: Backend>(matrix: &Erased) -> &Matrix<T, D> {
    matrix.downcast_ref().unwrap()
}

impl<D: Backend> Type<D> {
    fn of<T: Sample>() -> Self {
        fn upload<T: Sample, D: Backend, S: Shape>(
            device: &D,
            shape: S,
            values: &[Value],
        ) -> Erased {
            Box::new(
                Matrix::from_vec(
                    device,
                    shape,
                    values.iter().map(|&value| T::nearest(value)).collect(),
                )
                .unwrap(),
            )
        }
        Self {
            arithmetic: Arithmetic {
                bytes: size_of::<T>(),
                nearest: |value| T::nearest(value).value(),
            },
            pick: |random, count| {
                let specials = T::specials();
                let mut pick = || {
                    if random.u8(..4) == 0 {
                        specials[random.usize(..specials.len())]
                    } else {
                        T::random(random)
                    }
                };
                (0..count).map(|_| T::nearest(pick()).value()).collect()
            },
            sheet: |device, values| {
                upload::<T, D, Dim2<SIDE, SIDE>>(device, (Const, Const), values)
            },
            dense: upload::<T, D, Dims>,
            read: |matrix| {
                let sheet = matrix.downcast_ref::<Sheet<T, D>>();
                sheet
                    .map_or_else(|| dense::<T, D>(matrix).to_vec(), Sheet::to_vec)
                    .unwrap()
                    .into_iter()
                    .map(T::value)
                    .collect()
            },
        }
    }
}

pub const BOOL: usize = 0;
pub const U64: usize = 8;

pub fn types<D: Backend>() -> Vec<Type<D>> {
    macro_rules! all {
        ($($type:ty)*) => { vec![$(Type::of::<$type>()),*] };
    }
    all!(bool i8 i16 i32 i64 u8 u16 u32 u64 f16 bf16 f32 f64 Complex<f32> Complex<f64>)
}

/// Which elements of a sheet a view has. Each starts at the row and the column of its number.
#[derive(Clone, Copy, Debug)]
pub enum Layout {
    Dense(usize),
    Block(usize),
    Turned(usize),
    Stepped,
    RepeatedRow(usize),
    RepeatedColumn(usize),
}

impl Layout {
    /// A destination cannot repeat, and half of all statements are dense throughout.
    pub fn pick(random: &mut Rng, (rows, cols): Dims, written: bool, dense: bool) -> Self {
        let (room, start) = (SIDE.saturating_sub(rows.max(cols)), 4 * random.usize(..2));
        match random.u8(..if written { 5 } else { 7 }) {
            _ if dense || room < 2 => Self::Dense(start),
            1 | 2 => Self::Block(random.usize(..room)),
            3 => Self::Turned(random.usize(..room)),
            4 if room >= SIDE / 2 => Self::Stepped,
            5 => Self::RepeatedRow(random.usize(..room)),
            6 => Self::RepeatedColumn(random.usize(..room)),
            _ => Self::Dense(random.usize(..SIDE)),
        }
    }

    /// Where in the sheet each element of the view is.
    pub fn places(self, (rows, cols): Dims) -> impl Iterator<Item = usize> {
        let (start, down, across) = match self {
            Self::Dense(start) => (start, cols, 1),
            Self::Block(at) => (at * (SIDE + 1), SIDE, 1),
            Self::Turned(at) => (at * (SIDE + 1), 1, SIDE),
            Self::Stepped => (0, 2 * SIDE, 2),
            Self::RepeatedRow(at) => (at * (SIDE + 1), 0, 1),
            Self::RepeatedColumn(at) => (at * (SIDE + 1), SIDE, 0),
        };
        (0..rows * cols).map(move |index| start + index / cols * down + index % cols * across)
    }

    pub fn view<T: Element, D: Backend>(
        self,
        sheet: &Sheet<T, D>,
        dims: Dims,
    ) -> Result<View<'_, T, D>> {
        match self {
            Self::Dense(start) => sheet
                .as_view()
                .reshape((1, SIDE * SIDE))?
                .block((0, start), (1, dims.0 * dims.1))?
                .reshape(dims),
            Self::Block(at) => sheet.block((at, at), dims),
            Self::Turned(at) => sheet.t().block((at, at), dims),
            Self::Stepped => sheet.step_by(2, 2)?.block((0, 0), dims),
            Self::RepeatedRow(at) => sheet.block((at, at), (1, dims.1))?.broadcast(dims),
            Self::RepeatedColumn(at) => sheet.block((at, at), (dims.0, 1))?.broadcast(dims),
        }
    }

    pub fn write<T: Element, D: Backend>(
        self,
        sheet: &mut Sheet<T, D>,
        dims: Dims,
        work: &dyn Fn(ViewMut<'_, T, D>) -> Result<()>,
    ) -> Result<()> {
        match self {
            Self::Dense(start) => work(
                sheet
                    .as_view_mut()
                    .reshape((1, SIDE * SIDE))?
                    .block_mut((0, start), (1, dims.0 * dims.1))?
                    .reshape(dims)?,
            ),
            Self::Block(at) => work(sheet.block_mut((at, at), dims)?),
            Self::Turned(at) => work(sheet.t_mut().block_mut((at, at), dims)?),
            _ => work(sheet.step_by_mut(2, 2)?.block_mut((0, 0), dims)?),
        }
    }
}
