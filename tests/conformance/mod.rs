//! The behaviour that every back end shares. Each device's test binary includes this module and
//! defines `on_device`, which runs one test, and `PROFILE`.
//!
//! Matrices have static shapes here, so that `Stack` runs it too; the layouts are dynamic views.

/// Makes a test of each generic function.
macro_rules! suite {
    ($($name:ident),* $(,)?) => {
        mod test {
            $(#[test]
            fn $name() {
                crate::on_device(|device| super::$name(device).unwrap());
            })*
        }
    };
}

/// Calls `$test::<T, _>($device)` for each element type of a group.
macro_rules! each {
    (integer: $test:ident($device:expr)) => { each!($test($device): i8 i16 i32 i64 u8 u16 u32 u64) };
    (float: $test:ident($device:expr)) => {
        each!($test($device): f32 f64);
        #[cfg(feature = "half")]
        each!($test($device): f16 bf16);
    };
    (complex: $test:ident($device:expr)) => {
        #[cfg(feature = "complex")]
        each!($test($device): Complex<f32> Complex<f64>);
    };
    (real: $test:ident($device:expr)) => {
        each!(integer: $test($device));
        each!(float: $test($device));
    };
    (number: $test:ident($device:expr)) => {
        each!(real: $test($device));
        each!(complex: $test($device));
    };
    ($test:ident($device:expr): $($type:ty)*) => {{ $($test::<$type, _>($device)?;)* }};
}

mod cases;
mod casts;
#[cfg(feature = "complex")]
mod complex;
mod construction;
mod custos;
mod errors;
mod extensions;
pub mod functions;
mod generators;
mod harness;
mod models;
mod movement;
mod ndarray;
mod operations;
mod operators;
mod products;
mod reductions;
pub mod value;
mod views;

pub use harness::Profile;
#[allow(unused_imports, reason = "only the GPUs' binaries need it")]
pub use harness::sampling;
