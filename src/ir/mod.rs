//! The one form that an expression has at run time: a graph of instructions in SSA form.
//!
//! A typed tree is [lowered](crate::node::Node::lower) into a [`Graph`]. GPUs print the graph as C, a tape
//! differentiates it, and `Cpu` interprets the graphs that a tape makes.

#[cfg(feature = "grad")]
mod builder;
mod definition;
mod graph;
#[cfg(feature = "grad")]
mod loops;
mod lowering;
mod value;
#[cfg(feature = "grad")]
pub mod vjp;

#[cfg(feature = "grad")]
pub use builder::Builder;
pub use graph::{Form, Graph, Id, Multiplication, Name, Operation};
#[cfg(any(feature = "opencl", feature = "cuda"))]
pub use graph::{Function, Method, Reduce, Step, Structure};
#[cfg(feature = "grad")]
pub use graph::{ProductRoutine, ReduceRoutine};
#[cfg(feature = "grad")]
pub use loops::Runs;
pub use lowering::Lowering;
pub use value::Value;
pub(crate) use value::by_float;
