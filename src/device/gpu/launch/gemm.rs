//! Matrix products, with their epilogues: `kernels/gemm.c`, `gemv.c`, `gemv_quantized.c` and
//! `gemm_cpu.c`.
//!
//! An epilogue is a graph whose parameter is one sum of products, in the type that sums are kept in.

use std::format;
use std::string::String;

use super::geometry::{Side, Windows};
use super::operands::{Operands, grid};
use crate::device::call::Product;
use crate::device::gpu::driver::{Driver, Grid};
use crate::device::gpu::print::{Access, GROUP, Signature, Source};
use crate::device::gpu::runtime::Queue;
use crate::device::quantized;
use crate::element::{Kind, Quantization, ops};
use crate::error::Result;
use crate::ir::{Function, Graph, Id, Operation, Structure, Value};
use crate::layout::{Batch, Layout, Layout2d};

/// The most rows of a product whose time is that of reading its right factor.
pub const FEW_ROWS: usize = 4;
/// The rows whose sums a processor keeps in registers, and those that one of its work-items takes.
const CPU_ROWS: usize = 6;
const CPU_HEIGHT: usize = 32 * CPU_ROWS;
/// Beyond this depth, one long sum would drift.
const DEEP: usize = 4096;
/// The work-items in a group of `gemv.c`.
const GEMV_GROUP: usize = 128;

/// How the result is cut up.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Tiling {
    /// On a GPU, each work-item has that many rows and columns of sums.
    Tiles {
        sums: [usize; 2],
        is_deep: bool,
    },
    /// On a GPU, for at most that many rows. The right factor is read `lanes` at a time, down its columns or not.
    FewRows {
        rows: usize,
        lanes: usize,
        along_depth: bool,
    },
    /// The same for a quantised right factor. The left one is read `lanes` at a time.
    FewRowsQuantized {
        rows: usize,
        lanes: usize,
    },
    Processor,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Variant {
    signature: Signature,
    tiling: Tiling,
    windows: Side,
}

impl Tiling {
    fn choose(queue: &Queue, operands: &Operands, windows: Side) -> Self {
        let ([.., a, b], [.., left, right]) = (&operands.slices[..], &operands.strides[..]) else {
            unreachable!("both are there")
        };
        let wide = a.kind.wide().size();
        if queue.is_cpu() || queue.driver().facts().limits.group_size < 256 {
            return Self::Processor;
        } else if a.rows > FEW_ROWS || windows != Side::Neither {
            // Small tiles fill the device better, and waste less beside a short edge.
            let large = [a.rows, b.cols].map(|size| if size > 64 { 8 } else { 4 });
            let groups = a.rows.div_ceil(16 * large[0])
                * b.cols.div_ceil(16 * large[1])
                * operands.batch.count();
            let is_deep = a.cols > DEEP;
            return Self::Tiles {
                sums: if groups >= 64 && !is_deep && wide <= 8 { large } else { [4; 2] },
                is_deep,
            };
        }
        if b.kind.is_quantized() {
            let takes_vectors = a.col_stride == 1 && operands.is_aligned(queue, a, left, 4);
            let (rows, lanes) = (a.rows.next_power_of_two(), if takes_vectors { 4 } else { 1 });
            return Self::FewRowsQuantized { rows, lanes };
        }
        let (rows, along_depth) = (
            a.rows.next_power_of_two(),
            b.cols == 1 || b.row_stride.unsigned_abs() < b.col_stride.unsigned_abs(),
        );
        // The sums of each lane meet in local memory, of which a work-item has 128 bytes.
        let most =
            (16 / b.kind.size()).min(if along_depth { 8 } else { (128 / (rows * wide)).min(8) });
        let takes = |slice: Layout2d, strides| {
            slice.col_stride == 1 && operands.is_aligned(queue, &slice, strides, most)
        };
        let takes_vectors = if along_depth {
            takes(b.transposed(), right) && takes(*a, left)
        } else {
            takes(*b, right)
        };
        Self::FewRows { rows, lanes: if takes_vectors { most } else { 1 }, along_depth }
    }

    /// In `gemv.c`: the columns of a team, and the work-items in it.
    fn team(rows: usize, lanes: usize, along_depth: bool, [left, right]: [Kind; 2]) -> [usize; 2] {
        match along_depth {
            true => [if rows == 1 || left.size() > 8 { 2 } else { 4 }, 32],
            // A group reads whole sectors of 32 bytes from each row.
            false => [lanes, GEMV_GROUP / (32 / (lanes * right.size())).max(1)],
        }
    }

    /// The rows and columns of the result that one group computes, and the group's size.
    fn block(self, kinds: [Kind; 2]) -> ([usize; 2], [usize; 2]) {
        match self {
            Self::Tiles { sums, .. } => (sums.map(|each| 16 * each), [16, 16]),
            Self::FewRows { rows, lanes, along_depth } => {
                let [cols, sharers] = Self::team(rows, lanes, along_depth, kinds);
                ([rows, GEMV_GROUP / sharers * cols], [GEMV_GROUP, 1])
            }
            Self::FewRowsQuantized { rows, .. } => ([rows, quantized::WIDTH], [GROUP, 1]),
            Self::Processor => ([CPU_HEIGHT, (64 / kinds[0].wide().size()).min(16)], [1, 1]),
        }
    }
}

/// The factors are the last two operands.
fn print(
    driver: &dyn Driver,
    structure: &Structure,
    Variant { signature, tiling, windows }: Variant,
) -> Result<String> {
    let (mut source, first) = (Source::new(driver), structure.operands.len() - 2);
    let kinds @ [left, right] = [structure.operands[first], structure.operands[first + 1]];
    source.operands(structure, structure.outputs.len(), &signature, "");
    source.arithmetic(left);
    source.statement(("store", ", WIDE sum"), structure, Access::new(&signature, 1));
    for (name, n) in [("LEFT", first), ("RIGHT", first + 1)] {
        for (what, field) in
            [("START", "p"), ("ROW_STRIDE", "row_stride"), ("COL_STRIDE", "col_stride")]
        {
            source.define(&format!("{name}_{what}(o)"), format_args!("(o).{field}{n}"));
        }
    }
    let widen = source.cast(right, left.wide());
    source.define("WIDEN_RIGHT", widen);
    source.flag("QUANTIZED", right.is_quantized());
    if right.is_quantized() {
        source.decoder(right, matches!(tiling, Tiling::FewRowsQuantized { .. }));
    }
    source.flag("IM2COL", windows == Side::Right);
    source.flag("LEFT_WINDOWS", windows == Side::Left);
    if windows != Side::Neither {
        source.include(include_str!("../kernels/window.c"));
    }
    source.include(include_str!("../kernels/factors.c"));
    source.multiply_add("MULTIPLY_ADD", left.wide(), 1);
    match tiling {
        Tiling::Tiles { sums: [down, across], is_deep } => {
            source.define("DOWN", down);
            source.define("ACROSS", across);
            source.define("STEP", if left.wide().size() <= 4 { 16 } else { 8 });
            source.define(
                "REGISTERS",
                if down * across * left.wide().size() < 256 { 128 } else { 256 },
            );
            source.flag("DEEP", is_deep);
            source.finish(include_str!("../kernels/gemm.c"))
        }
        Tiling::FewRows { rows, lanes, along_depth } => {
            let [cols, sharers] = Tiling::team(rows, lanes, along_depth, kinds);
            let in_flight = if rows == 1 || !along_depth { 4 } else { 2 };
            for (name, value) in [
                ("GROUP", GEMV_GROUP),
                ("ROWS", rows),
                ("COLS", cols),
                ("SHARERS", sharers),
                ("LANES", lanes),
                ("IN_FLIGHT", in_flight),
            ] {
                source.define(name, value);
            }
            source.flag("ALONG_DEPTH", along_depth);
            source.indexed_vector("left", left, if along_depth { lanes } else { 1 });
            source.indexed_vector("right", right, lanes);
            source.finish(include_str!("../kernels/gemv.c"))
        }
        Tiling::FewRowsQuantized { rows, lanes } => {
            let in_flight = if Quantization::of(right).block_len() > 32 { 1 } else { 4 / rows };
            [("GROUP", GROUP), ("ROWS", rows), ("LANES", lanes), ("IN_FLIGHT", in_flight)]
                .iter()
                .for_each(|(name, value)| source.define(name, value));
            source.indexed_vector("left", left, lanes);
            source.finish(include_str!("../kernels/gemv_quantized.c"))
        }
        Tiling::Processor => {
            let [height, lanes] = tiling.block(kinds).0;
            [("ROWS", CPU_ROWS), ("HEIGHT", height), ("LANES", lanes)]
                .iter()
                .for_each(|(name, value)| source.define(name, value));
            source.vector_arithmetic(left.wide(), lanes);
            source.finish(include_str!("../kernels/gemm_cpu.c"))
        }
    }
}

/// Launches a generated kernel. The operands are the epilogue's, and then the factors. A factor that is
/// windows has the sizes of their matrix.
pub unsafe fn generated(
    queue: &Queue,
    epilogue: &mut Graph,
    operands: &mut Operands,
    Windows { side: windows, axes, positions }: Windows<'_>,
) -> Result<()> {
    let [a, b] = *operands.slices.last_chunk::<2>().expect("both are there");
    let (Graph { structure, scalars, .. }, kinds) = (epilogue, [a.kind, b.kind]);
    structure.operands.extend(kinds);
    let positions = if b.kind.is_quantized() { quantized::bytes(&b) } else { positions };
    let signature = operands
        .signature(queue, positions.max(a.cols).max(a.rows * b.cols * operands.batch.count()));
    // SAFETY: the operands lie in live buffers, and are not empty.
    unsafe { operands.bind(queue, &signature, (&structure.scalars, scalars), 3 + axes.len())? };
    let mut tiling = Tiling::choose(queue, operands, windows);
    let mut kernel = queue.kernel_of(structure, Variant { signature, tiling, windows }, print)?;
    if kernel.group_size < tiling.block(kinds).1.iter().product() {
        tiling = Tiling::Processor;
        kernel = queue.kernel_of(structure, Variant { signature, tiling, windows }, print)?;
    }
    let ([height, width], group) = tiling.block(kinds);
    let (blocks, mut numbers) = (a.rows.div_ceil(height) * b.cols.div_ceil(width), [0; 17]);
    numbers[..3].copy_from_slice(&[a.rows, b.cols, a.cols]);
    numbers[3..][..axes.len()].copy_from_slice(axes);
    let shape = (Grid { group, ..grid(blocks * operands.batch.count(), 1) }, blocks);
    // SAFETY: the kernel was printed for this signature, and stays inside those sizes.
    unsafe { operands.launch(queue, &kernel, shape, &numbers[..3 + axes.len()], &[]) }
}

/// [`generated`] with the epilogue `alpha * sum + beta * c`.
pub unsafe fn scaled(
    queue: &Queue,
    &Product { a, b, c, alpha, beta, .. }: &Product<Value>,
    batch: &Batch<'_>,
    windows: Windows<'_>,
) -> Result<()> {
    let (wide, target) = (c.kind.wide(), Layout::flat(c));
    Graph::with(target.sizes(), &[target], |graph| {
        let times = |graph: &mut Graph, factor: Value, value: Id| {
            let factor = graph.scalar(wide, factor);
            graph.push(Operation::Apply(Function::of::<ops::Mul>(), [factor, value, value]), wide)
        };
        let mut result = graph.push(Operation::Parameter(0), wide);
        if alpha != Value::one(wide) {
            result = times(graph, alpha, result);
        }
        if beta != Value::default() {
            let old = graph.load(&target);
            let old = graph.cast(old, wide);
            let old = times(graph, beta, old);
            result =
                graph.push(Operation::Apply(Function::of::<ops::Add>(), [result, old, old]), wide);
        }
        let result = graph.cast(result, c.kind);
        graph.structure.outputs.push(result);
        // SAFETY: these are the operands of the product, and the epilogue's only one is `c`.
        Operands::of_batch(&[c, a, b], batch, |operands| unsafe {
            generated(queue, graph, operands, windows)
        })
    })
}
