//! Other ranks than two in files, in serde and in ndarray.

use fusemat::ErrorKind::{ShapeMismatch, Unsupported};
use fusemat::Result;
use fusemat::io::Stored;
use fusemat::prelude::*;
use ndarray::{Array1, Array3, Array6, ArrayView3, ArrayView4, ArrayViewMut3, Axis, s};
use serde_json::{from_str, to_string};

use crate::{CPU, counting, refused};

type Rank3 = (usize, usize, usize);

#[test]
fn npy_files_keep_their_axes() -> Result<()> {
    let (cube, mut bytes) = (counting(6, 4).reshape((2, 3, 4))?, Vec::new());
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("cube.npy");
    cube.write_npy(&path)?;
    assert_eq!(Stored::open_npy(&path)?.axes(), [2, 3, 4]);
    assert_eq!(Matrix::<f32, _, (usize, usize, usize)>::read_npy(CPU, &path)?, cube);
    assert_eq!(Matrix::<f32, _, Dim3<2, 3, 4>>::read_npy(&Stack, &path)?, cube);
    let folded: Matrix<f32, _, (usize,)> =
        Stored::open_npy(&path)?.fold_leading_axes().load(CPU)?;
    assert_eq!(folded.as_slice(), cube.as_slice());
    refused(
        Matrix::<f32, _, Dim3<3, 2, 4>>::read_npy(CPU, &path),
        ShapeMismatch,
        &["[2, 3, 4], not 3×2×4"],
    );
    refused(
        Matrix::<f32, _, Dim4<1, 2, 3, 4>>::read_npy(CPU, &path),
        ShapeMismatch,
        &["not 4 axes"],
    );
    refused(Matrix::<f32, _, (usize,)>::read_npy(CPU, &path), ShapeMismatch, &["3 axes", "not 1"]);

    // It is written in several pieces.
    let large = counting(1200, 500).reshape((600, 2, 500))?;
    large.permute([1, 2, 0])?.write_npy_to(&mut bytes)?;
    let loaded = Matrix::<f32, _, Rank3>::read_npy_from(CPU, &bytes[..])?;
    assert!(
        loaded
            == Matrix::from_index_fn(CPU, (2, 500, 600), |(j, k, i)| (i * 1000 + j * 500 + k)
                as f32)?
    );
    Ok(())
}

#[test]
fn serde_gives_other_ranks_a_form_of_their_own() -> Result<()> {
    let saved = include_str!("saved/tensor.json");
    let expected = Matrix::from_slice(CPU, (2, 1, 3), &[0.5f32, -1.0, 2.0, 1e-40, 3e38, 6.0])?;
    assert_eq!(from_str::<Matrix<f32, Cpu, Rank3>>(saved).unwrap(), expected);
    assert_eq!(from_str::<Matrix<f32, Stack, Dim3<2, 1, 3>>>(saved).unwrap(), expected);
    let line = expected.index_axis(0, 0)?.index_axis(0, 0)?.flip(0)?;
    assert_eq!(to_string(&line).unwrap(), r#"{"shape":[3],"data":[2.0,-1.0,0.5]}"#);
    for (text, words) in [
        ("[[2,3],[1,2,3,4,5,6]]", "the axes [2, 3], but 3 axes"),
        ("[[1,1,1,1,1,1,1],[1]]", "more than six axes"),
        ("[[2,2,2],[1]]", "a 2×2×2 matrix has 8 elements, but the data has 1"),
        ("[[4294967296,4294967296,0],[]]", "does not fit"),
        (r#"{"rows":1,"cols":1,"data":[1]}"#, "unknown field `rows`"),
    ] {
        let message = from_str::<Matrix<f32, Cpu, Rank3>>(text).unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
    Ok(())
}

#[test]
fn ndarray_shares_its_memory_at_any_rank() -> Result<()> {
    let mut array = Array3::from_shape_fn((3, 4, 5), |(i, j, k)| (100 * i + 10 * j + k) as i32);
    let theirs = array.slice(s![..;-1, 1..;2, ..]).permuted_axes([2, 0, 1]);
    let ours = View::from(theirs);
    assert!(ours.shape() == (5, 3, 2) && ours.iter().eq(theirs.iter().copied()));
    assert!(std::ptr::eq(&ours[(4, 2, 1)], &theirs[(4, 2, 1)]));
    assert_eq!(ArrayView3::try_from(ours)?, theirs);
    assert_eq!(ArrayView4::try_from(ours.broadcast((2, 5, 3, 2))?)?.index_axis(Axis(0), 1), theirs);
    assert_eq!(Matrix::try_from(theirs.to_owned())?, ours);

    ArrayViewMut3::try_from(ViewMut::from(&mut array).flip_mut(1)?)?[(2, 0, 1)] = -1;
    let (address, expected) = (array.as_ptr(), array.clone());
    let matrix = Matrix::try_from(array)?;
    assert_eq!((matrix.as_slice().as_ptr(), matrix[(2, 3, 1)]), (address, -1));
    refused(
        matrix.get_at((2, 4, 0)),
        fusemat::ErrorKind::OutOfRange,
        &["(2, 4, 0) is outside a 3×4×5"],
    );
    refused(matrix.permute([0, 2, 1])?.rows().map(drop), Unsupported, &["3×5×4"]);
    let six = Array6::try_from(matrix.reshape((1, 3, 2, 2, 5, 1))?)?;
    assert!(six.as_ptr() == address && six.iter().eq(&expected));
    assert_eq!(Array1::try_from(Matrix::try_from(six)?.reshape((60,))?)?.as_ptr(), address);
    Ok(())
}
