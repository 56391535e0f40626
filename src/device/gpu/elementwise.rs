//! Chooses the variant and the launch shape of an element-wise kernel.

use std::string::String;

use super::buffer::{matrix_args, uses};
use super::program::{Program, Structure};
use super::render::{self, Access, TILE, Variant};
use super::runtime::Queue;
use super::{Arg, Grid, planes};
use crate::device::layout;
use crate::element::Kind;
use crate::error::Result;
use crate::region::Region;
use crate::volume::{Batch, Loops, Nest, Strides};

/// Work-items in a group on a GPU: enough to hide latency, and few enough for any kernel.
const GROUP: usize = 256;
/// On a processor, about how many elements one work-item loops over.
const SPAN: usize = 1 << 14;
/// The most sources that go through local memory; OpenCL promises only 32 KiB of it.
const MAX_TILED: usize = 4;

/// The variant for dense rows. A GPU moves 16 bytes at once. A processor's compiler vectorises a
/// plain loop better than we could, unless the loop calls functions.
fn widest(queue: &Queue, structure: &Structure) -> Variant {
    let largest = structure.kinds.iter().map(|kind| kind.size()).max().unwrap_or(1);
    let looped = queue.driver().facts().info.is_cpu;
    let lanes = match looped {
        true if render::calls_vector_functions(structure) => (64 / largest).min(16),
        true => 1,
        false => 16 / largest,
    };
    Variant { access: Access::Wide, lanes, looped }
}

fn choose(queue: &Queue, program: &Program, batch: &Loops) -> Variant {
    let wide = widest(queue, &program.structure);
    let aligned = |matrix: &Region, strides: &Strides| {
        let starts = matrix.offset | if matrix.rows > 1 { matrix.row_stride } else { 0 };
        let starts = batch.iter().fold(starts, |starts, axis| starts | strides[axis.slot]);
        queue.driver().facts().dialect.native_vectors || starts % wide.lanes as isize == 0
    };
    if program.matrices.iter().zip(&program.strides).all(|(matrix, strides)| {
        matrix.kind == Kind::Position || (matrix.has_dense_rows() && aligned(matrix, strides))
    }) {
        return wide;
    }
    if wide.looped {
        return Variant { access: Access::Strided, ..wide };
    }
    let sources = program.matrices.iter().enumerate().take(64).skip(program.structure.targets);
    let transposed = sources.filter(|(_, m)| {
        m.kind != Kind::Position
            && m.row_stride == 1
            && m.col_stride > 1
            && m.rows.min(m.cols) >= TILE
    });
    let tiled = transposed.take(MAX_TILED).fold(0, |set, (index, _)| set | 1 << index);
    let fits = queue.driver().facts().limits.group_size >= TILE * TILE
        && program.matrices[0].rows <= TILE * Grid::MAX_Y;
    Variant {
        access: if tiled != 0 && fits { Access::Tiled(tiled) } else { Access::Strided },
        lanes: 1,
        looped: false,
    }
}

/// The grid, how many columns and rows each work-item takes, and how many go across a plane.
fn shape(
    variant: Variant,
    (rows, cols): (usize, usize),
    planes: usize,
    group_size: usize,
) -> (Grid, [usize; 2], usize) {
    let (group, span) = match variant.access {
        Access::Tiled(_) => ([TILE, TILE], [1, 1]),
        // PoCL compiles a kernel again for each group size, and runs a plain loop fastest.
        Access::Wide if variant.looped => ([1, 1], [SPAN, SPAN.div_ceil(cols)]),
        Access::Strided if variant.looped => {
            let width = (SPAN / rows).max(128).next_multiple_of(variant.lanes);
            ([1, 1], [width, SPAN.div_ceil(width.min(cols))])
        }
        _ => {
            let size = group_size.min(GROUP);
            // A group takes several planes sooner than rows that are not there.
            let spare = if planes > 1 { size / rows.min(size).next_power_of_two() } else { 1 };
            let across = cols.div_ceil(variant.lanes).clamp(spare, size).next_power_of_two();
            ([across, size / across], [variant.lanes, 1])
        }
    };
    let span = [span[0], span[1].max(rows.div_ceil(group[1] * Grid::MAX_Y))];
    let period = match variant.access {
        Access::Tiled(_) => cols.next_multiple_of(TILE),
        _ => cols.div_ceil(span[0]),
    };
    let groups = [(planes * period).div_ceil(group[0]), rows.div_ceil(group[1] * span[1])];
    (Grid { groups, group }, span, period)
}

/// The source of the kernel that dense matrices get.
pub fn source(queue: &Queue, structure: &Structure) -> Result<String> {
    render::elementwise(queue.driver(), structure, widest(queue, structure))
}

/// Runs a program as one launch.
///
/// # Safety
/// It was lowered from a checked pass whose regions are in live [`Buffer`](super::Buffer)s.
pub unsafe fn run(queue: &Queue, program: &mut Program) -> Result<()> {
    if program.matrices[0].is_empty() || program.deep.is_some_and(|sizes| sizes.contains(&0)) {
        return Ok(());
    }
    let loops = if let Some(sizes) = program.deep {
        let nest = Nest::of_statement(sizes, &program.strides);
        program.become_plane(&nest);
        nest.batch
    } else {
        let dims = program.matrices[0].dims();
        let (rows, cols) = layout::lengthen_rows(&mut program.matrices, dims);
        program.matrices.iter_mut().for_each(|matrix| *matrix = Region { rows, cols, ..*matrix });
        Loops::NONE
    };
    let mut variant = choose(queue, program, &loops);
    let Program { structure, matrices, strides, scalars, args, .. } = program;
    let (rows, cols) = matrices[0].dims();

    // The four numbers of the launch shape come first.
    args.resize(4, Arg::index(0));
    // SAFETY: the caller's promise, for regions that are not empty.
    matrices
        .iter()
        .for_each(|matrix| unsafe { matrix_args(matrix, variant.access != Access::Wide, args) });
    args.extend_from_slice(scalars);
    let period_at = args.len();
    planes::batch_args(0, &Batch { loops, operands: strides }, matrices.len(), args);
    queue.check_arguments(args)?;

    let mut find = |variant| queue.kernel_of(structure, variant, render::elementwise);
    let mut kernel = find(variant)?;
    if matches!(variant.access, Access::Tiled(_)) && kernel.group_size < TILE * TILE {
        variant.access = Access::Strided;
        kernel = find(variant)?;
    }
    let (grid, span, period) = shape(variant, (rows, cols), loops.count(), kernel.group_size);
    if let Some(arg) = args.get_mut(period_at) {
        *arg = Arg::index(period as isize);
    }
    args[..4]
        .copy_from_slice(&[rows, cols, span[1], span[0]].map(|number| Arg::index(number as isize)));

    // SAFETY: as above. The kernel was printed for these arguments, and visits only the regions.
    unsafe { queue.launch(&kernel, grid, args, uses(matrices, structure.targets)) }
}
