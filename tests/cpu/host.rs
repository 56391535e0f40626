//! Direct access to host memory.

use std::panic::{Location, catch_unwind};
use std::sync::Mutex;

use fusemat::prelude::*;
use fusemat::{ErrorKind, Result};

fn sample() -> Matrix<i32> {
    Matrix::from_slice(&Cpu::new(), (2, 3), &[1, 2, 3, 4, 5, 6]).unwrap()
}

#[test]
fn indexing_slices_and_rows_see_the_same_elements() -> Result<()> {
    let mut m = sample();
    m[(0, 1)] = 20;
    m.t_mut()[(2, 1)] = 60;
    m.as_mut_slice()[0] = 10;
    m.rows_mut().for_each(|row| row[2] += 1);
    m.view_mut(.., ..1)?.rows_mut()?.for_each(|row| row[0] += 2);
    assert_eq!(m.as_slice(), [12, 20, 4, 6, 5, 61]);
    assert_eq!(m.rows().rev().collect::<Vec<_>>(), [[6, 5, 61], [12, 20, 4]]);
    assert_eq!(m.view(.., 1..)?.rows()?.collect::<Vec<_>>(), [[20, 4], [5, 61]]);
    assert_eq!((m.row(1)?.as_slice(), m.col(1)?.as_slice()), (Some(&[6, 5, 61][..]), None));
    assert_eq!(m.t().iter().collect::<Vec<_>>(), [12, 6, 20, 5, 4, 61]);
    assert_eq!(m.t().rows().err().map(|error| error.kind()), Some(ErrorKind::Unsupported));
    assert_eq!(m.get((0, 3)).unwrap_err().to_string(), "index (0, 3) is outside a 2×3 matrix");
    Ok(())
}

#[test]
fn equality_compares_shapes_and_elements() -> Result<()> {
    assert_eq!(sample(), Matrix::new([[1, 2, 3], [4, 5, 6]]));
    assert_eq!(sample().t(), Matrix::new([[1, 4], [2, 5], [3, 6]]));
    assert_ne!(sample(), sample().reshape((3, 2))?);
    assert_ne!(sample(), sample() + 1);
    assert_ne!(Matrix::new([[f32::NAN]]), Matrix::new([[f32::NAN]]));
    Ok(())
}

#[test]
fn a_camera_frame_is_updated_between_its_padding() -> Result<()> {
    let (cpu, mut frame) = (Cpu::new(), [1u8, 2, 99, 99, 3, 4]);
    ViewMut::from_pitched(&cpu, (2, 2), 4, &mut frame)?.update(|pixel| 255 - pixel)?;
    assert_eq!(frame, [254, 253, 99, 99, 252, 251]);

    let message = |shape: (usize, usize), pitch| {
        View::from_pitched(&cpu, shape, pitch, &frame).unwrap_err().to_string()
    };
    assert_eq!(message((2, 3), 2), "a pitch of 2 elements is too short for rows of 3");
    assert_eq!(
        message((2, 3), 4),
        "a 2×3 view with a pitch of 4 needs 7 elements, but the slice has 6"
    );
    assert!(message((3, 1), usize::MAX / 2 + 1).contains("but the slice has 6"));
    Ok(())
}

#[test]
fn new_matrices_start_on_a_cache_line() -> Result<()> {
    for n in 17..40 {
        let m = Matrix::from_fn(&Cpu::new(), (1, n), |_, col| col as f32)?;
        assert_eq!(m.as_slice().as_ptr().addr() % 64, 0);
        assert!(m.into_vec()?.into_iter().eq((0..n).map(|col| col as f32)));
    }
    Ok(())
}

#[test]
fn operators_and_indexing_panic_at_the_callers_line() {
    static PLACES: Mutex<Vec<(String, u32)>> = Mutex::new(Vec::new());
    let (previous, this) = (std::panic::take_hook(), std::thread::current().id());
    std::panic::set_hook(Box::new(move |info| {
        if std::thread::current().id() == this {
            PLACES
                .lock()
                .unwrap()
                .extend(info.location().map(|at| (at.file().to_owned(), at.line())));
        }
        previous(info);
    }));
    let here = Location::caller();
    let first = line!() + 1;
    catch_unwind(|| sample() / 0).unwrap_err();
    catch_unwind(|| sample()[(2, 0)]).unwrap_err();
    catch_unwind(|| *sample().as_view_mut().try_add_assign(1).unwrap() %= 0).unwrap_err();
    let places = PLACES.lock().unwrap().clone();
    assert_eq!(places, [0, 1, 2].map(|line| (here.file().to_owned(), first + line)));
}

#[test]
fn a_sum_of_dynamic_matrices_has_their_shape() {
    assert_eq!(
        [sample(), sample()].iter().sum::<Matrix<i32>>(),
        Matrix::new([[2, 4, 6], [8, 10, 12]])
    );
    assert_eq!(std::iter::empty::<Matrix<i32>>().sum::<Matrix<i32>>().dims(), (0, 0));
    let unequal = || [sample(), sample().reshape((3, 2)).unwrap()].into_iter().sum::<Matrix<i32>>();
    let message: Box<String> = catch_unwind(unequal).unwrap_err().downcast().unwrap();
    assert!(message.contains("cannot add a 2×3 matrix and a 3×2 matrix"), "{message}");
}

#[test]
fn a_statement_has_at_most_32_different_per_row_parts() -> fusemat::Result<()> {
    let x = Matrix::from_slice(&Cpu::new(), (1, 2), &[0, 1])?;
    let one = |n: i32| (&x + n).per_row().max();
    let four = |n| one(n) + one(n + 1) + (one(n + 2) + one(n + 3));
    let sixteen = |n| four(n) + four(n + 4) + (four(n + 8) + four(n + 12));
    let all = |last| (sixteen(0) + sixteen(16) + one(last)).eval();
    assert_eq!(all(0)?.as_slice(), [(1..=32).sum::<i32>() + 1; 2]);
    assert!(all(32).unwrap_err().to_string().contains("at most 32 different per_row parts"));
    Ok(())
}
