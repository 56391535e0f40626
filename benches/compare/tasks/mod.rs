//! Whole tasks, as a user of each library would write them.

mod epoch;
mod formulas;
mod photo;

pub use formulas::layer_norm;

use crate::foreign::Foreign;
use crate::measure::Table;
use crate::row::*;

/// Makes a task's inputs and its row, and hands the row on to be measured.
type Task = fn(Dims, &mut dyn for<'a> FnMut(Row<'a>));

const TASKS: [(&str, &str, &[Dims], Task); 6] = [
    ("Adam step", "adam", &[(255, 255), (2048, 2048)], formulas::adam),
    ("layer normalisation", "norm", &[(64, 256), (2048, 1024)], formulas::norm),
    ("Black-Scholes", "options", &[(100, 100), (1024, 1024)], formulas::options),
    ("5-point stencil", "stencil", &[(255, 255), (2048, 2048)], formulas::stencil),
    ("photo pipeline", "photo", &[(1080, 5760)], photo::develop),
    ("training epoch", "epoch", &[(2048, 64)], epoch::train),
];

pub fn run(foreign: &Foreign) {
    let mut table = Table::new(
        "Whole tasks",
        &[OPERATORS, ZIP, CANDLE, EIGEN, EIGEN_SPLIT, NUMPY, NUMEXPR, JAX],
    );
    for (text, name, sizes, task) in TASKS {
        for &dims in sizes {
            let label = format!("{text} {}", show(dims));
            if table.wants(&label) {
                task(dims, &mut |row| row.finish::<f32>(&mut table, &label, foreign, name, dims));
            }
        }
    }
}
