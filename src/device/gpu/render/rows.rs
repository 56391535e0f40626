//! The kernel of a statement with stages, or with a softmax at its end.

use std::format;
use std::string::String;

use super::elementwise::{Access, statement};
use super::library::Library;
use super::lines::{LINE_GROUP, RUN, SIZES, across_team, lifted, softmax_steps, team};
use super::packs::Packs;
use super::{folds, put};
use crate::device::gpu::Driver;
use crate::device::gpu::program::Structure;
use crate::error::Result;

/// What becomes of a row once it is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tail {
    Store,
    Softmax { log: bool },
}

/// The local memory that the stages take, at most.
pub fn local_bytes(structure: &Structure) -> usize {
    let folds = structure.parts().filter_map(|part| part.fold);
    folds.map(|(recipe, _)| LINE_GROUP * folds::summary_bytes(recipe)).sum()
}

/// Each stage merges in the order of [`reduce`](super::reduce). A team of one may have several of
/// that kernel's chunks, which it merges as a second launch would.
///
/// A work-item reads only the columns that it writes, so a destination may be a source too.
pub fn rows(driver: &dyn Driver, structure: &Structure, tail: Tail) -> Result<String> {
    let mut packs = Packs { library: Library::new(driver), lanes: 1 };
    let parameters = packs.parameters(structure, Access::Strided);
    let (mut locals, mut text) = (String::new(), team(structure, "GROUP_X"));
    text += &format!("    bool chunked = len > rounds * {RUN} * width;\n");
    for (n, part) in structure.parts().enumerate() {
        let Some((recipe, result)) = part.fold else {
            let statement = statement(&mut packs, structure, part.steps, Access::Strided);
            put!(text, "    for (i64 col = member; col < end; col += width) {{\n{statement}    }}");
            break;
        };
        let finished = folds::define(&mut packs.library, recipe, &format!("_{n}"));
        let (t, store) = (packs.library.element(result), packs.library.cast(finished, result));
        let (nothing, at) = (format!("nothing_{n}(start{})", part.steps.end), part.steps.end);
        let (element, values) = lifted(&mut packs, structure, part.steps, recipe);
        let across_team = across_team(&format!("all{n}"), &format!("merge_{n}"));
        put!(locals, "    LOCAL summary_{n} all{n}s[{LINE_GROUP}];");
        put!(
            text,
            "    summary_{n} all{n} = {nothing};
    for (i64 col = member; col < end;) {{
      summary_{n} total = {nothing};
      for (i64 pass = 0; pass < rounds && col < end; pass++) {{
       summary_{n} part = {nothing};
       for (i32 turn = 0; turn < {RUN} && col < end; turn++, col += width) {{
{element}        part = merge_{n}(part, lift_{n}({values}, col));
       }}
       total = merge_{n}(total, part);
      }}
      all{n} = chunked ? merge_{n}(all{n}, total) : total;
    }}
    if (chunked) all{n} = merge_{n}({nothing}, all{n});
{across_team}    {t} stage{n} = {store}(finish_{n}(all{n}, len, ddof{at}));"
        );
    }
    if let Tail::Softmax { log } = tail {
        let (own, steps) = softmax_steps(&mut packs.library, log, structure.kinds[0], 0);
        (locals, text) = (locals + &own, text + &steps);
    }
    packs
        .library
        .finish(&format!("KERNEL run({SIZES}, i64 rounds{parameters}) {{\n{locals}{text}}}\n"))
}
