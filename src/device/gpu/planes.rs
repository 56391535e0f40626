//! How one launch covers a batch of planes.
//!
//! A kernel counts its work-items, groups or lines through all planes, with `period` in each. It
//! splits that number, and moves each matrix's offset to the plane. The arguments for this come
//! last, and a kernel with no batch has none of them.

use std::format;
use std::string::String;
use std::vec::Vec;

use super::Arg;
use super::program::Structure;
use crate::volume::Batch;

/// The parameters of a structure's batch and folded axes, each after a comma.
pub fn parameters(structure: &Structure) -> String {
    let mut text = String::from(if structure.batch > 0 { ",\n    i64 period" } else { "" });
    for axis in 0..structure.batch + structure.folded {
        text += &format!(",\n    i64 size{axis}");
        (0..structure.kinds.len()).for_each(|matrix| text += &format!(", i64 step{matrix}_{axis}"));
    }
    text
}

/// The arguments for a batch of that many matrices. Those that it has no strides for stay in place.
pub fn batch_args(period: usize, batch: &Batch<'_>, matrices: usize, args: &mut Vec<Arg>) {
    args.extend((!batch.is_one()).then(|| Arg::index(period as isize)));
    axis_args(batch, matrices, args);
}

/// The same for folded axes, which follow those of the batch.
pub fn axis_args(batch: &Batch<'_>, matrices: usize, args: &mut Vec<Arg>) {
    for axis in batch.loops.iter() {
        let step = |matrix| {
            batch.operands.get(matrix).map_or(0, |strides: &[isize; 6]| strides[axis.slot])
        };
        args.push(Arg::index(axis.size as isize));
        args.extend((0..matrices).map(step).map(Arg::index));
    }
}

/// Moves to the plane of the variable `number`, which becomes its number within that plane. Past the
/// last plane, it runs `outside`.
pub fn enter(structure: &Structure, number: &str, outside: &str) -> String {
    match structure.batch {
        0 => String::new(),
        axes => format!(
            "    {{\n        i64 plane = {number} / period;\n        {number} -= plane * period;\n{}        if (plane >= size0) {outside};\n    }}\n",
            seek(structure, 0..axes)
        ),
    }
}

/// Moves each offset by the variable `plane`, which counts along some axes. That is left as the
/// position along the first of them.
pub fn seek(structure: &Structure, axes: core::ops::Range<usize>) -> String {
    let mut text = String::new();
    for axis in axes.clone().rev() {
        text += &match axis == axes.start {
            true => "        { i64 at = plane;".into(),
            false => format!("        {{ i64 at = plane % size{axis}; plane /= size{axis};"),
        };
        for matrix in 0..structure.kinds.len() {
            text += &format!(" offset{matrix} += at * step{matrix}_{axis};");
        }
        text += " }\n";
    }
    text
}
