//! The kernel of an element-wise statement.

use core::ops::Range;
use std::format;
use std::string::String;

use super::library::Library;
use super::packs::{Packs, Value};
use super::put;
use crate::device::gpu::program::Structure;
use crate::device::gpu::{Driver, planes};
use crate::element::Kind;
use crate::error::Result;

/// The side of a tile in local memory.
pub const TILE: usize = 16;

/// The longest program whose loop takes several vectors a turn. PoCL otherwise takes one, and the
/// turns themselves slow a short program down. Plain unrolling would keep it from vectorising.
const SHORT: usize = 10;

/// How a kernel reaches its matrices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    /// Whole packs at once: each row is dense, and aligned if the dialect needs that.
    Wide,
    /// Element by element, with any strides.
    Strided,
    /// As `Strided`, but the matrices in this bit set are transposed, and go through local memory
    /// so that they too are read along their memory.
    Tiled(u64),
}

/// One of the few forms that a statement's kernel can take.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Variant {
    pub access: Access,
    pub lanes: usize,
    /// Whether a work-item takes more than one pack of a row.
    pub looped: bool,
}

impl Packs<'_> {
    /// The kernel's parameters for the program's matrices, scalars and batch, each after a comma.
    pub fn parameters(&mut self, structure: &Structure, access: Access) -> String {
        let mut text = String::new();
        for (index, &kind) in structure.kinds.iter().enumerate() {
            if kind == Kind::Position {
                text += &format!(",\n    i64 offset{index}, i64 down{index}, i64 across{index}");
                continue;
            }
            let access_kind = if index < structure.targets { "" } else { "const " };
            let element = self.library.element(kind);
            text += &format!(
                ",\n    {access_kind}GLOBAL {element}* RESTRICT p{index}, i64 offset{index}, i64 down{index}"
            );
            if access != Access::Wide {
                text += &format!(", i64 across{index}");
            }
        }
        text + &self.scalar_parameters(structure) + &planes::parameters(structure)
    }

    /// Reads the pack at `row` and `col` from each matrix that some steps load.
    pub fn loads(&mut self, structure: &Structure, steps: Range<usize>, access: Access) -> String {
        let mut text = String::new();
        let loaded = |index| structure.loads(steps.clone()).any(|matrix| matrix == index);
        for (index, &kind) in structure.kinds.iter().enumerate().filter(|&(index, _)| loaded(index))
        {
            let value = match access {
                _ if kind == Kind::Position => self.build(Kind::U64, |_, lane| {
                    format!(
                        "(u64)(offset{index} + row * down{index} + (col + {lane}) * across{index})"
                    )
                }),
                Access::Tiled(set) if index < 64 && set >> index & 1 == 1 => {
                    format!("tile{index}[ITEM_X][ITEM_Y]")
                }
                Access::Wide if self.lanes > 1 => self.load(kind, &address(index, access, 0)),
                _ => self.build(kind, |_, lane| format!("*({})", address(index, access, lane))),
            };
            put!(text, "        {} m{index} = {value};", self.pack(kind.value()));
        }
        text
    }
}

/// Where one lane of the pack at `row` and `col` is.
fn address(index: usize, access: Access, lane: usize) -> String {
    let col = if lane == 0 { "col".into() } else { format!("(col + {lane})") };
    let across = if access == Access::Wide { String::new() } else { format!(" * across{index}") };
    format!("p{index} + (offset{index} + row * down{index} + {col}{across})")
}

/// Loads, computes and stores the pack at `row` and `col`.
pub(super) fn statement(
    packs: &mut Packs<'_>,
    structure: &Structure,
    steps: Range<usize>,
    access: Access,
) -> String {
    let mut text = packs.loads(structure, steps.clone(), access);
    for (index, value) in packs.compute(structure, steps, &mut text).iter().enumerate() {
        let result = Value { name: format!("r{index}"), kind: value.kind, uniform: false };
        put!(text, "        {} r{index} = {};", packs.pack(value.kind), packs.spread(value));
        if access == Access::Wide && packs.lanes > 1 {
            put!(text, "        {}", packs.store(&result, &address(index, access, 0)));
            continue;
        }
        for lane in 0..packs.lanes {
            put!(
                text,
                "        *({}) = {};",
                address(index, access, lane),
                packs.lane(&result, lane)
            );
        }
    }
    text
}

/// Fills the tiles with rows and columns exchanged, so that neighbouring work-items read
/// neighbouring elements. The spare column spreads a tile's columns over the memory banks.
fn fill_tiles(packs: &mut Packs<'_>, structure: &Structure, set: u64) -> String {
    let mut text = String::new();
    let tiled = || (0..64).filter(move |index| set >> index & 1 == 1);
    for index in tiled() {
        put!(
            text,
            "    LOCAL {} tile{index}[{TILE}][{TILE} + 1];",
            packs.pack(structure.kinds[index])
        );
    }
    put!(
        text,
        "    {{\n        i64 row = GROUP_Y * {TILE} + ITEM_X, col = item - ITEM_X + ITEM_Y;"
    );
    for index in tiled() {
        put!(
            text,
            "        if (row < rows && col < cols) tile{index}[ITEM_Y][ITEM_X] = *({});",
            address(index, Access::Strided, 0)
        );
    }
    text + "    }\n    BARRIER;\n"
}

pub fn elementwise(driver: &dyn Driver, structure: &Structure, variant: Variant) -> Result<String> {
    let Variant { access, lanes, looped } = variant;
    let mut packs = Packs { library: Library::new(driver), lanes };
    let mut text = format!(
        "KERNEL run(i64 rows, i64 cols, i64 row_span, i64 col_span{}) {{\n",
        packs.parameters(structure, access)
    );
    text += "    i64 item = GROUP_X * SIZE_X + ITEM_X;\n";
    text += &planes::enter(structure, "item", "rows = 0");
    if let Access::Tiled(set) = access {
        text += &fill_tiles(&mut packs, structure, set);
    }
    text += "    i64 top = (GROUP_Y * SIZE_Y + ITEM_Y) * row_span, left = item * col_span;
    i64 bottom = top + row_span < rows ? top + row_span : rows, right = left + col_span < cols ? left + col_span : cols;
    NO_UNROLL for (i64 row = top; row < bottom; row++) {
      i64 col = left;\n";
    let opening = match (looped, access) {
        (false, _) => "if",
        (true, Access::Wide) if lanes == 1 && structure.instructions.len() <= SHORT => {
            "INTERLEAVED while"
        }
        _ => "while",
    };
    put!(text, "      {opening} (col + {lanes} <= right) {{");
    text += &statement(&mut packs, structure, structure.all(), access);
    put!(text, "        col += {lanes};\n      }}");
    if lanes > 1 {
        packs.lanes = 1;
        put!(
            text,
            "      NO_UNROLL for (; col < right; col++) {{\n{}      }}",
            statement(&mut packs, structure, structure.all(), access)
        );
    }
    packs.library.finish(&(text + "    }\n}\n"))
}
