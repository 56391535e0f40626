//! How generic functions become tests.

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
