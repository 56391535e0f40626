//! Expression trees, which know nothing of devices.
//!
//! A tree checks itself, and then runs in one of two ways. A host compiles [`Node::at`], which
//! computes one element through a [`Cursor`], into its loops. For a GPU or a tape, `Node::lower`
//! writes the tree into a graph. A host first [stages](stage) a tree that has a row reduction or a
//! product.

mod audit;
mod bind;
mod branch;
mod cursor;
#[cfg(feature = "cpu")]
mod filters;
mod held;
mod identity;
mod key;
mod leaf;
#[cfg(feature = "cpu")]
mod multiplied;
mod parts;
mod pass;
pub(crate) mod stage;
mod times;
mod tree;
mod viewport;

pub use audit::check_tree;
pub use bind::{Let, Variable};
pub use branch::{Binary, Cast, Products, Select, Ternary, Test, Unary};
pub use cursor::Cursor;
#[cfg(feature = "cpu")]
pub use filters::SlidingFilters;
pub use held::Held;
pub use key::{Key, fresh_id};
pub use leaf::{Current, Leaf, Position, Scalar};
#[cfg(feature = "cpu")]
pub use multiplied::Multiplied;
pub use parts::{MAX_STAGES, Needs, Parts};
pub use pass::{Pass, check_pass, for_each_source};
pub(crate) use tree::sealed;
pub use tree::{Factors, Node, Numbers, Readable, Token, Visitor};
