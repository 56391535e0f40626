//! What a device from another crate gets by `Device` and the traits that it may add.

use std::collections::VecDeque;

use fusemat::device::ArrayStorage;
use fusemat::prelude::*;
use fusemat::{CloneMatrix, Error, ErrorKind, Result};

/// Saturates, so its results cannot come from fusemat's own arithmetic.
#[derive(Clone)]
struct Saturating;

impl Device for Saturating {
    type Storage<T: Element, S: Shape> = VecDeque<T>;
}

fn each<S: Shape>(m: &mut Matrix<u8, Saturating, S>, change: impl Fn(u8) -> u8) -> Result<()> {
    m.storage_mut().iter_mut().for_each(|x| *x = change(*x));
    Ok(())
}

impl<S: Shape> ScalarAssign<u8, S> for Saturating {
    fn adds_assign(&self, lhs: &mut Matrix<u8, Self, S>, rhs: u8) -> Result<()> {
        each(lhs, |x| x.saturating_add(rhs))
    }
    fn subs_assign(&self, lhs: &mut Matrix<u8, Self, S>, rhs: u8) -> Result<()> {
        each(lhs, |x| x.saturating_sub(rhs))
    }
    fn muls_assign(&self, lhs: &mut Matrix<u8, Self, S>, rhs: u8) -> Result<()> {
        each(lhs, |x| x.saturating_mul(rhs))
    }
    fn divs_assign(&self, _: &mut Matrix<u8, Self, S>, _: u8) -> Result<()> {
        Err(Error::new(ErrorKind::Unsupported, "this device has no divider"))
    }
}

#[test]
fn scalar_operators_reach_an_outside_device() {
    let mut m = Matrix::from_storage(&Saturating, (1, Const::<3>), [0u8, 100, 250].into());
    m += 10;
    assert_eq!(m.storage(), &[10, 110, 255]);
    m -= 20;
    m *= 2;
    let mut m = m + 1;
    assert_eq!(m.storage(), &[1, 181, 255]);
    assert_eq!(m.try_div_assign(2).err().unwrap().to_string(), "this device has no divider");
}

/// Has no heap.
#[derive(Clone)]
struct Bare;

impl Device for Bare {
    type Storage<T: Element, S: Shape> = ArrayStorage<T, S>;
}

impl CloneMatrix for Bare {
    fn clone_matrix<T: Element, S: Shape>(matrix: &Matrix<T, Self, S>) -> Matrix<T, Self, S> {
        Matrix::from_storage(&Bare, matrix.shape(), *matrix.storage())
    }
}

fn bare() -> Matrix<u16, Bare, Dim2<2, 3>> {
    let shape = (Const, Const);
    Matrix::from_storage(&Bare, shape, ArrayStorage::from_fn(shape, |i, j| (10 * i + j) as u16))
}

#[test]
fn array_storage_is_exactly_the_elements_in_row_major_order() {
    assert_eq!((size_of_val(&bare()), bare().nrows(), bare().ncols()), (12, 2, 3));
    assert_eq!(*bare().into_storage(), [0, 1, 2, 10, 11, 12]);
    assert!(ArrayStorage::from_fn((Const::<3>, Const::<0>), |_, _| 1.0).is_empty());
}

#[test]
fn a_clone_has_storage_of_its_own() {
    let mut original = bare();
    let copy = original.clone();
    original.storage_mut()[4] = 7;
    assert_eq!((original.storage()[4], copy.storage()[4]), (7, 11));
}
