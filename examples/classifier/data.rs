//! Labelled rows, and how they come from NumPy's files.

use std::path::Path;

use fusemat::io::Stored;
use fusemat::prelude::*;

use crate::Outcome;

/// More classes than this suggest that the file holds something other than labels.
const MAX_CLASSES: u32 = 10_000;

/// One input to a row, and a column of labels.
pub type Examples<D> = (Matrix<f32, D>, Matrix<u64, D>);

/// The first three quarters of the examples, and the rest. The first axis counts them.
pub fn read<D: Backend>(device: &D, images: &Path, labels: &Path) -> Outcome<[Examples<D>; 2]> {
    let stored = Stored::open_npy(images)?;
    let (&count, sides) = stored.axes().split_first().unwrap_or((&1, &[]));
    let shape = (count, sides.iter().product::<usize>());
    let inputs =
        stored.fold_leading_axes().load_cast::<f32, _, (usize, usize)>(device)?.reshape(shape)?;
    if count < 2 || !inputs.is_finite().all()? {
        return Err(
            format!("{} needs two or more images of finite numbers", images.display()).into()
        );
    }

    let numbers: Matrix<f32, D> = Stored::open_npy(labels)?.load_cast(device)?;
    let is_class = numbers.equal(numbers.floor().clamp(0.0, MAX_CLASSES as f32));
    if ![(1, count), (count, 1)].contains(&numbers.dims()) || !is_class.all()? {
        let wanted =
            format!("one whole number from 0 to {MAX_CLASSES} for each of the {count} images");
        return Err(format!("{} must hold {wanted}", labels.display()).into());
    }
    let labels = numbers.cast::<u64>().eval()?.reshape((count, 1))?;

    let part = |rows: std::ops::Range<usize>| -> fusemat::Result<_> {
        Ok((
            inputs.view(rows.clone(), ..)?.to_device(device)?,
            labels.view(rows, ..)?.to_device(device)?,
        ))
    };
    Ok([part(0..count * 3 / 4)?, part(count * 3 / 4..count)?])
}
