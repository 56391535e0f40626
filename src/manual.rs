//! Makes the code in the manual doctests. A page runs when the features that it uses are on.

macro_rules! pages {
    ($($name:ident $path:literal $(if $($feature:literal)+)?;)*) => {$(
        #[cfg(all(feature = "cpu", feature = "stack" $($(, feature = $feature)+)?))]
        #[doc = include_str!(concat!("../", $path))]
        mod $name {}
    )*};
}

pages! {
    readme "README.md";
    features "features.md";
    architecture "docs/architecture.md";
    devices "docs/devices.md";
    elements "docs/elements.md" if "half" "complex";
    embedded "docs/embedded.md";
    files "docs/files.md" if "npy" "safetensors" "serde";
    gradients "docs/gradients.md" if "grad";
    guide "docs/guide.md";
    interop "docs/interop.md" if "ndarray" "nalgebra" "custos" "approx";
    migration "docs/migration.md";
    networks "docs/networks.md" if "nn" "grad" "half";
    numerics "docs/numerics.md";
    performance "docs/performance.md";
    quantized "docs/quantized.md" if "gguf";
    testing "docs/testing.md";
}
