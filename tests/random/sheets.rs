//! The matrices that statements share, without their element types.

use std::any::Any;

use fastrand::Rng;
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
