//! The kernels that work along lines. A team of `width` work-items shares each line.

use std::format;
use std::string::String;

use super::elementwise::Access;
use super::library::Library;
use super::packs::Packs;
use crate::device::gpu::Driver;
use crate::device::gpu::program::Structure;
use crate::element::op::Described;
use crate::element::{Kind, ops};
use crate::error::Result;
use crate::node::fold::{Finish, Recipe};

/// The most work-items in a group.
pub const LINE_GROUP: usize = 256;
/// How many elements a work-item merges one after another before it starts a new summary.
pub const RUN: usize = 32;
/// The size of the largest summary.
pub const SUMMARY_BYTES: usize = 24;

const SIZES: &str = "i64 lines, i64 len, i64 width, i64 together";

/// Finds this work-item's `line`, its `member` number in the team, and the `gap` between members.
fn team(group: &str) -> String {
    format!(
        "    i32 teams = SIZE_X / (i32)width, gap = together ? 1 : teams;
    i32 member = together ? ITEM_X % (i32)width : ITEM_X / teams;
    i64 line = {group} * teams + (together ? ITEM_X / (i32)width : ITEM_X % teams);
    i64 end = line < lines ? len : 0;\n"
    )
}

/// Gives every member the team's `value`s merged. Each work-item of the group must reach it.
fn across_team(value: &str, merge: &str) -> String {
    format!(
        "    board[ITEM_X] = {value};
    for (i32 reach = (i32)width / 2; reach > 0; reach /= 2) {{
        BARRIER;
        if (member < reach) board[ITEM_X] = {merge}(board[ITEM_X], board[ITEM_X + reach * gap]);
    }}
    BARRIER;
    {value} = board[ITEM_X - member * gap];
    BARRIER;\n"
    )
}

/// Defines `summary`, `nothing`, `lift` and `merge`, and returns the result for the summary `total`.
fn define_fold(library: &mut Library<'_>, recipe: Recipe, out: Kind) -> String {
    let (Recipe::Monoid { of, .. } | Recipe::Moments { of } | Recipe::Locate { of, .. }) = recipe;
    let (t, start) = (library.element(of), library.cast(Kind::F32, of));
    let (text, result, kind) = match recipe {
        Recipe::Monoid { merge, finish, .. } => {
            let result = match finish {
                Finish::Keep => "total".into(),
                Finish::Mean => format!("total / ({t})count"),
                Finish::Sqrt => "sqrt(total)".into(),
            };
            let merge = library.operation(merge, of, of);
            (
                format!(
                    "typedef {t} summary;\n#define nothing {start}\n#define lift(a, index) (a)\n#define merge {merge}"
                ),
                result,
                of,
            )
        }
        Recipe::Moments { .. } => {
            let text = format!(
                "typedef struct {{ {t} n, mean, squares; }} summary;
FN summary moments({t} n, {t} mean, {t} squares) {{ summary s; s.n = n; s.mean = mean; s.squares = squares; return s; }}
#define nothing(start) moments(0, 0, 0)
#define lift(a, index) moments(1, a, 0)
FN summary merge(summary a, summary b) {{
    {t} n = a.n + b.n, apart = b.mean - a.mean, move = apart * (b.n / (n > 0 ? n : 1));
    return moments(n, a.mean + move, a.squares + b.squares + apart * (a.n * move));
}}"
            );
            (text, format!("total.squares / ({t})(count - ddof)"), of)
        }
        Recipe::Locate { better, .. } => {
            let better = library.operation(better, of, Kind::Bool);
            let text = format!(
                "typedef struct {{ u64 index; {t} value; }} summary;
FN summary lift({t} a, u64 index) {{ summary s; s.value = a; s.index = index; return s; }}
#define nothing(start) lift({start}(start), ~(u64)0)
FN bool beats({t} a, {t} b) {{ return {better}(a, b) || (a != a && b == b); }}
FN summary merge(summary a, summary b) {{ return beats(b.value, a.value) || (!beats(a.value, b.value) && b.index < a.index) ? b : a; }}"
            );
            (text, "total.index".into(), Kind::U64)
        }
    };
    library.define("summary", |_| text);
    format!("{}({result})", library.cast(kind, out))
}

/// One launch folds a chunk of each line: of the expression, or of an earlier launch's summaries
/// if `earlier` is not negative. A line of one chunk is finished.
pub fn reduce(driver: &dyn Driver, structure: &Structure, recipe: Recipe) -> Result<String> {
    let mut packs = Packs { library: Library::new(driver), lanes: 1 };
    let result = define_fold(&mut packs.library, recipe, structure.kinds[0]);
    let parameters = packs.parameters(structure, Access::Strided);
    let mut element = packs.loads(structure, Access::Strided);
    let value = packs.compute(structure, &mut element).remove(0).name;
    let (team, across_team) = (team("GROUP_X / chunks"), across_team("total", "merge"));
    packs.library.finish(&format!(
        "KERNEL run({SIZES}, i64 rounds, i64 chunks, i64 earlier, i64 next, GLOBAL summary* summaries,
    i64 wrap, i64 count, i64 ddof, f32 start{parameters}) {{
    LOCAL summary board[{LINE_GROUP}];
{team}    i64 chunk = GROUP_X % chunks, index = chunk * rounds * {RUN} * width + member;
    summary total = nothing(start);
    for (i64 pass = 0; pass < rounds && index < end; pass++) {{
      summary part = nothing(start);
      for (i32 turn = 0; turn < {RUN} && index < end; turn++, index += width) {{
        if (earlier >= 0) {{ part = merge(part, summaries[earlier + line * len + index]); continue; }}
        i64 row = wrap ? index / wrap : line, col = wrap ? index % wrap : index;
{element}        part = merge(part, lift({value}, index));
      }}
      total = merge(total, part);
    }}
{across_team}    if (member == 0 && line < lines) {{
        if (chunks > 1) summaries[next + line * chunks + chunk] = total;
        else p0[offset0 + line * down0] = {result};
    }}
}}\n"
    ))
}

/// What a kernel does in place along each line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scan {
    Cumsum,
    Softmax { log: bool },
}

pub fn scan(driver: &dyn Driver, scan: Scan, kind: Kind) -> Result<String> {
    let mut packs = Packs { library: Library::new(driver), lanes: 1 };
    let parameters = packs.parameters(&Structure::of(&[kind]), Access::Strided);
    let (library, wide) = (&mut packs.library, kind.wide());
    let (w, widen, narrow) =
        (library.element(wide), library.cast(kind, wide), library.cast(wide, kind));
    let (add, zero) = (
        library.operation(ops::Add::SPEC, wide, wide),
        format!("{}(0)", library.cast(Kind::U8, wide)),
    );
    // Adds `term` to `total` for each `k` from `first` to `last`, and does `then` after each. Runs
    // of terms merge as a balanced tree, like a binary counter.
    let sum = |first: &str, last: &str, step: &str, term: &str, then: &str| {
        format!(
            "    base = total;
    for (i64 k = {first}, runs = 0; k < {last};) {{
        {w} part = {zero};
        for (i32 turn = 0; turn < 64 && k < {last}; turn++, k += {step}) {{ part = {add}(part, {term}); {then} }}
        i32 level = 0;
        for (; runs >> level & 1; level++) part = {add}(levels[level], part);
        levels[level] = part;
        for (runs++, level++; runs >> level; level++) if (runs >> level & 1) part = {add}(levels[level], part);
        total = {add}(base, part);
    }}\n"
        )
    };
    let body = match scan {
        Scan::Cumsum => format!(
            "    i64 share = (len + width - 1) / width, first = member * share, last = first + share < end ? first + share : end;
{}    board[ITEM_X] = total;
    BARRIER;
    total = {zero};
    for (i32 before = 0; before < member; before++) total = {add}(total, board[ITEM_X - (member - before) * gap]);\n{}",
            sum("first", "last", "1", &format!("{widen}(AT(k))"), ""),
            sum("first", "last", "1", &format!("{widen}(AT(k))"), &format!("AT(k) = {narrow}({add}(total, part));")),
        ),
        Scan::Softmax { log } => {
            let maximum = library.operation(ops::Maximum::SPEC, wide, wide);
            let result = if log { format!("{widen}(AT(k)) - top - log(total)") } else { format!("exp({widen}(AT(k)) - top) / total") };
            format!(
                "    {w} top = -INF_{w};
    for (i64 k = member; k < end; k += width) top = {maximum}(top, {widen}(AT(k)));
{}{}{}    for (i64 k = member; k < end; k += width) AT(k) = {narrow}({result});\n",
                across_team("top", &maximum),
                sum("member", "end", "width", &format!("exp({widen}(AT(k)) - top)"), ""),
                across_team("total", &add),
            )
        }
    };
    packs.library.finish(&format!(
        "#define AT(k) p0[offset0 + line * down0 + (k) * across0]
KERNEL run({SIZES}{parameters}) {{\n    LOCAL {w} board[{LINE_GROUP}];\n{}    {w} total = {zero}, base, levels[48];\n{body}}}\n",
        team("GROUP_X")
    ))
}

/// Matrix 2 has each line's index, and whether a scatter writes it.
pub fn move_rows(driver: &dyn Driver, scatter: bool, kind: Kind) -> Result<String> {
    let mut packs = Packs { library: Library::new(driver), lanes: 1 };
    let parameters = packs.parameters(&Structure::of(&[kind, kind, Kind::U64]), Access::Strided);
    let (skip, to, from) = if scatter {
        (" || !p2[offset2 + line * down2 + across2]", "index", "line")
    } else {
        ("", "line", "index")
    };
    packs.library.finish(&format!(
        "KERNEL run({SIZES}{parameters}) {{\n{}    if (line >= lines{skip}) return;
    i64 index = (i64)p2[offset2 + line * down2];
    for (i64 k = member; k < end; k += width) p0[offset0 + {to} * down0 + k * across0] = p1[offset1 + {from} * down1 + k * across1];
}}\n",
        team("GROUP_X")
    ))
}
