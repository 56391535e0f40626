//! Files that are whole.

use std::fs;
use std::io::Cursor;

use fusemat::ErrorKind::*;
use fusemat::Result;
use fusemat::io::{Bundle, Npz, Safetensors, Stored};
use fusemat::prelude::*;

use crate::bad_files::npy;
use crate::{CPU, counting, refused};

/// The files in `saved/` are as version 0.1.0 wrote them, and must open in every later one.
#[test]
fn saved_files_still_open() -> Result<()> {
    let at = |name: &str| format!("{}/tests/ecosystem/saved/{name}", env!("CARGO_MANIFEST_DIR"));
    let (weights, counts) =
        (Matrix::new([[0.5f32, -1.0, 2.0], [1e-40, 3e38, 6.0]]), Matrix::new([[1i16, -300]]));
    assert_eq!(Matrix::<f32>::read_npy(CPU, at("weights.npy"))?, weights);
    for name in ["plain.npz", "compressed.npz"] {
        let mut archive = Npz::open(at(name))?;
        assert_eq!(archive.names(), ["weights", "counts"]);
        assert_eq!(
            (weights, counts),
            (archive.array("weights")?.load(&Stack)?, archive.array("counts")?.load(&Stack)?)
        );
    }
    let mut tensors = Safetensors::open(at("both.safetensors"))?;
    assert_eq!(
        (weights, counts),
        (tensors.array("weights")?.load(&Stack)?, tensors.array("counts")?.load(&Stack)?)
    );
    let json: Matrix<f32> = serde_json::from_slice(&fs::read(at("weights.json")).unwrap()).unwrap();
    assert_eq!(json, weights);
    Ok(())
}

#[test]
fn arrays_follow_each_other_in_one_stream() -> Result<()> {
    let (mut stream, long) = (Vec::new(), counting(2, 300_000));
    long.write_npy_to(&mut stream)?;
    long.view(.., ..2)?.t().write_npy_to(&mut stream)?;
    let mut reader = stream.as_slice();
    assert_eq!(Matrix::<f32>::read_npy_from(CPU, &mut reader)?, long);
    assert_eq!(
        Matrix::<f32>::read_npy_from(CPU, &mut reader)?.to_vec()?,
        [0.0, 3e5, 1.0, 300_001.0]
    );
    assert!(reader.is_empty());
    Ok(())
}

#[test]
fn types_and_axes_change_only_when_asked() -> Result<()> {
    let file =
        npy("'>i2', 'fortran_order': False, 'shape': (2, 1, 2)", &[0, 1, 1, 0, 255, 255, 0, 7]);
    let mut readers = [file.as_slice(); 5];
    let mut readers = readers.iter_mut();
    let mut open = || Stored::npy_from(readers.next().unwrap()).unwrap();
    assert_eq!((open().axes(), open().element_type()), ([2, 1, 2].as_slice(), "i16"));
    refused(
        Matrix::<f32>::read_npy_from(CPU, file.as_slice()),
        TypeMismatch,
        &["holds i16, not f32", "load_cast"],
    );
    refused(
        Matrix::<i16>::read_npy_from(CPU, file.as_slice()),
        ShapeMismatch,
        &["[2, 1, 2]", "fold_leading_axes"],
    );
    refused(
        open().fold_leading_axes().load::<i16, _, Dim2<1, 4>>(&Stack),
        ShapeMismatch,
        &["[2, 1, 2], not 1×4"],
    );
    let cast: Matrix<f64, Cpu, (usize, Const<2>)> = open().fold_leading_axes().load_cast(CPU)?;
    assert_eq!(cast.to_vec()?, [1.0, 256.0, -1.0, 7.0]);

    let complex = npy("'<c8', 'fortran_order': False, 'shape': ()", &[0; 8]);
    refused(
        Stored::npy_from(&mut complex.as_slice())?.load_cast::<f32, _, (usize, usize)>(CPU),
        TypeMismatch,
        &["Complex<f32>"],
    );
    // As Python 2 wrote its numbers.
    let flags = npy("'|b1', 'fortran_order': False, 'shape': (3L,)", &[0, 2, 255]);
    assert_eq!(Matrix::<bool>::read_npy_from(CPU, flags.as_slice())?.cast::<u8>().sum()?, 2);
    Ok(())
}

#[test]
fn a_write_that_fails_leaves_the_old_file_and_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let (path, m) = (folder.path().join("old"), counting(2, 3));
    fs::write(&path, "precious").unwrap();
    let (brain, complex) = (Matrix::new([[bf16::ONE]]), Matrix::new([[Complex::new(1.0f64, 0.0)]]));
    let with = || Bundle::new().with("m", &m);
    refused(brain.write_npy(&path), Unsupported, &["cannot write", "old", "bf16"]);
    refused(with().with("b", brain).write_npz(&path), Unsupported, &["bf16"]);
    refused(with().with("z", complex).write_safetensors(&path), Unsupported, &["Complex<f64>"]);
    refused(
        with().with("m", &m).write_npz_compressed(&path),
        Unsupported,
        &["two arrays are called \"m\""],
    );
    refused(
        with().with("__metadata__", &m).write_safetensors(&path),
        Unsupported,
        &["__metadata__"],
    );
    refused(
        with().with_axes("v", &m, &[5]).write_safetensors(&path),
        ShapeMismatch,
        &["2×3", "[5]"],
    );
    refused(m.write_npy(folder.path()), Io, &["not a regular file"]);
    refused(m.write_npy(folder.path().join("missing/m.npy")), NotFound, &["m.npy"]);
    assert_eq!(
        (fs::read(&path).unwrap(), fs::read_dir(&folder).unwrap().count()),
        (b"precious".into(), 1)
    );

    let mut small = [0; 140];
    refused(m.write_npy_to(small.as_mut_slice()), Io, &[]);
    refused(with().write_npz_to(Cursor::new(small)), Io, &[]);
}

#[test]
#[cfg(unix)]
fn a_write_keeps_links_and_permissions() -> Result<()> {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = tempfile::tempdir().unwrap();
    let [file, link, fresh, plain] =
        ["file", "link", "fresh", "plain"].map(|name| folder.path().join(name));
    let mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    [&file, &plain].into_iter().for_each(|path| fs::write(path, "").unwrap());
    fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&file, &link).unwrap();
    [&link, &fresh].into_iter().try_for_each(|path| counting(1, 2).write_npy(path))?;
    assert!(link.is_symlink() && Matrix::<f32>::read_npy(CPU, &file)? == counting(1, 2));
    assert_eq!((mode(&file), mode(&fresh)), (0o640, mode(&plain)));
    Ok(())
}
