//! Matrix products on every device, and small dense solvers on the hosts.

mod outer;
mod product;
mod solve;
mod trace;
