//! Prints, as Markdown, how long each peer takes over how long fusemat takes.
//!
//! `cargo bench -- WORD...` keeps the rows whose table title and label contain every word. The
//! peers in other languages take part when benches/run starts it.

mod attention;
mod bert;
mod cliffs;
mod decompositions;
mod foreign;
#[cfg(feature = "opencl")]
mod gpu;
mod gradients;
mod layouts;
mod limits;
mod measure;
mod models;
#[cfg(feature = "opencl")]
mod opencl;
mod order;
mod products;
mod profile;
mod routines;
mod row;
mod rows;
mod scalars;
mod science;
mod simulations;
mod small;
mod statements;
mod sweep;
mod tasks;
mod tensors;
mod toolbox;
mod types;

fn main() {
    let (level, threads) = (fusemat::device::SimdLevel::current(), rayon::current_num_threads());
    println!("`Cpu` uses {level:?} and {threads} threads.");
    let foreign = &foreign::Foreign::start();
    statements::run(foreign);
    types::run(foreign);
    layouts::run(foreign);
    tasks::run(foreign);
    rows::run(foreign);
    simulations::run(foreign);
    tensors::run(foreign);
    models::run(foreign);
    models::quantized::run(foreign);
    bert::run(foreign);
    attention::run(foreign);
    gradients::run(foreign);
    products::run(foreign);
    science::run(foreign);
    routines::run(foreign);
    decompositions::run();
    limits::run();
    scalars::run();
    small::run();
    toolbox::run();
    order::run("One order on Cpu", &fusemat::Cpu::new());
    cliffs::run();
    sweep::run();
    #[cfg(feature = "opencl")]
    opencl::run(foreign);
}
