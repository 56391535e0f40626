//! Looks for cliffs: times each operation in many layouts and shapes, on one thread, and lists the
//! cases that cost over three times its median for an element.

use std::hint::black_box;
use std::time::Instant;

use fusemat::Result;
use fusemat::prelude::*;

use crate::measure::{Table, noise};

const TITLE: &str = "Sweep of layouts and shapes";
const CLIFF: f64 = 3.0;

/// What an operation works on. `y` is dense, and has the operands' size.
struct Case<'a> {
    a: View<'a, f32>,
    b: View<'a, f32>,
    y: Matrix<f32>,
    bytes: Matrix<u8>,
    /// For each row, and for each column.
    values: [Matrix<f32>; 2],
    places: [Matrix<u64>; 2],
    flags: [Matrix<bool>; 2],
}

type Operation = (&'static str, fn(&mut Case<'_>) -> Result<()>);

/// A reduction of the whole, of each row and of each column.
macro_rules! reductions {
    ($c:ident: $($x:expr, $name:ident $into:ident($($arg:expr)?) => $out:ident;)*) => {[$(
        (concat!("`", stringify!($name), "`"), |$c| $x.$name($($arg)?).map(|all| _ = black_box(all))),
        (concat!("`", stringify!($name), "` of rows"), |$c| $x.rowwise().$into($($arg,)? &mut $c.$out[0])),
        (concat!("`", stringify!($name), "` of columns"), |$c| $x.colwise().$into($($arg,)? &mut $c.$out[1])),
    )*]};
}

const REDUCTIONS: [Operation; 33] = reductions! { c:
    c.a, sum sum_into() => values;
    c.a, mean mean_into() => values;
    c.a, product product_into() => values;
    c.a, variance variance_into(0) => values;
    c.a, max max_into() => values;
    c.a, argmax argmax_into() => places;
    c.a, norm_l1 norm_l1_into() => values;
    c.a, norm_l2 norm_l2_into() => values;
    c.a, norm_max norm_max_into() => values;
    c.a, dot dot_into(c.b) => values;
    c.a.less(0.0), any any_into() => flags;
};

const OTHERS: [Operation; 13] = [
    ("`y = a`", |c| c.y.assign(c.a)),
    ("`y = a*s + b`", |c| c.y.assign(c.a * 1.5 + c.b)),
    ("`y = exp(a)`", |c| c.y.assign(c.a.exp())),
    ("`y = if_positive(a, a, b)`", |c| c.y.assign(if_positive(c.a, c.a, c.b))),
    ("`q = u8(a)`", |c| c.bytes.assign(c.a.cast::<u8>())),
    ("`y = a * row`", |c| c.y.assign(c.a * c.values[1].broadcast(c.a.dims())?)),
    ("`y = a * column`", |c| c.y.assign(c.a * c.values[0].broadcast(c.a.dims())?)),
    ("`cumsum` of rows", |c| c.a.rowwise().cumsum_into(&mut c.y)),
    ("`cumsum` of columns", |c| c.a.colwise().cumsum_into(&mut c.y)),
    ("`softmax` of rows", |c| c.a.rowwise().softmax_into(&mut c.y)),
    ("`softmax` of columns", |c| c.a.colwise().softmax_into(&mut c.y)),
    ("`log_softmax` of rows", |c| c.a.rowwise().log_softmax_into(&mut c.y)),
    ("`log_softmax` of columns", |c| c.a.colwise().log_softmax_into(&mut c.y)),
];

type Dims = (usize, usize);
/// A name, the size of the matrix that holds a view of some size, and that view.
type Layout =
    (&'static str, fn(Dims) -> Dims, for<'a> fn(&'a Matrix<f32>) -> Result<View<'a, f32>>);

const LAYOUTS: [Layout; 4] = [
    ("dense", |dims| dims, |x| Ok(x.as_view())),
    ("transposed", |(rows, cols)| (cols, rows), |x| Ok(x.t())),
    ("pitched", |(rows, cols)| (rows, cols + 1), |x| x.view(.., 1..)),
    ("stepped", |(rows, cols)| (rows, 2 * cols), |x| x.step_by(1, 2)),
];

/// Squares at and beside powers of two, and thin shapes that have the elements of the middle one.
fn shapes() -> Vec<Dims> {
    let squares = [256, 512, 1024].into_iter().flat_map(|n| [n - 1, n, n + 1]).map(|n| (n, n));
    let thin = [1, 3, 8, 33].map(|short| (512 * 512 / short, short));
    squares.chain(thin).chain(thin.map(|(long, short)| (short, long))).collect()
}

/// The least time of a few runs, in nanoseconds for an element.
fn cost(operation: &Operation, case: &mut Case<'_>) -> Result<f64> {
    let mut least = f64::INFINITY;
    for _ in 0..6 {
        let start = Instant::now();
        operation.1(black_box(case))?;
        least = least.min(start.elapsed().as_secs_f64());
    }
    Ok(least * 1e9 / case.y.as_slice().len() as f64)
}

/// A layout's name, a size, and the time for an element.
type Cost = (&'static str, Dims, f64);

/// Each operation's cost in each case.
fn costs(operations: &[&Operation]) -> Result<Vec<Vec<Cost>>> {
    fn lines<T: Element>((rows, cols): Dims) -> Result<[Matrix<T>; 2]> {
        Ok([Matrix::ones(&Cpu::new(), (rows, 1))?, Matrix::ones(&Cpu::new(), (1, cols))?])
    }
    let (cpu, mut costs) = (&Cpu::new(), vec![Vec::new(); operations.len()]);
    for (layout, stored, view) in LAYOUTS {
        for dims in shapes() {
            // Near 1, so that no product leaves the range.
            let near_one = |seed| {
                let (rows, cols) = stored(dims);
                Matrix::from_vec(cpu, (rows, cols), noise(seed, rows * cols, -0.25))
                    .map(|x| x * 1e-3 + 1.0)
            };
            let (a, b) = (near_one(1)?, near_one(2)?);
            let mut case = Case {
                a: view(&a)?,
                b: view(&b)?,
                y: Matrix::ones(cpu, dims)?,
                bytes: Matrix::ones(cpu, dims)?,
                values: lines(dims)?,
                places: lines(dims)?,
                flags: lines(dims)?,
            };
            for (operation, costs) in operations.iter().zip(&mut costs) {
                costs.push((layout, dims, cost(operation, &mut case)?));
            }
        }
    }
    Ok(costs)
}

pub fn run() {
    let table = Table::new(TITLE, &[]);
    let operations: Vec<_> =
        OTHERS.iter().chain(&REDUCTIONS).filter(|op| table.wants(op.0)).collect();
    if operations.is_empty() {
        return;
    }
    let one_thread = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    let costs = one_thread.install(|| costs(&operations)).unwrap();
    println!(
        "\n### {TITLE}\n\n| | median | cases over {CLIFF} times that, of {} |",
        costs[0].len()
    );
    println!("|---|--:|---|");
    for (operation, cases) in operations.iter().zip(costs) {
        let mut sorted: Vec<f64> = cases.iter().map(|case| case.2).collect();
        sorted.sort_by(f64::total_cmp);
        let median = sorted[sorted.len() / 2];
        let cliffs = cases.chunk_by(|a, b| a.0 == b.0).filter_map(|cases| {
            let over = cases.iter().filter(|case| case.2 > CLIFF * median);
            let over: Vec<_> = over
                .map(|&(_, (rows, cols), cost)| format!("{rows}×{cols} ({:.0})", cost / median))
                .collect();
            (!over.is_empty()).then(|| format!("{}: {}.", cases[0].0, over.join(", ")))
        });
        println!("| {} | {median:.2} ns | {} |", operation.0, Vec::from_iter(cliffs).join(" "));
    }
}
