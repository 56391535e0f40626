# What .ci/run and .ci/full share: installing what they need, and timing their steps.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
TOOLS=$PWD/target/tools
GPU_PACKAGES=(g++ ocl-icd-libopencl1 pocl-opencl-icd oclgrind)

step() {
    printf '\n== [%ds] %s\n' "$SECONDS" "$*"
    "$@"
}

# Installs those of the Debian packages that are missing.
need_packages() {
    dpkg -s "$@" >/dev/null 2>&1 && return
    local as_root=()
    [ "$(id -u)" = 0 ] || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

# Installs Python packages in a folder of that name, and puts them on the paths.
need_python() {
    local folder=$TOOLS/python-$1
    shift
    [ -d "$folder" ] || python3 -m pip install --quiet --disable-pip-version-check --target "$folder" "$@"
    export PYTHONPATH=$folder${PYTHONPATH:+:$PYTHONPATH} PATH=$folder/bin:$PATH
}

# Runs tests with every feature on, OpenCL on whatever the machine has, and CUDA emulated.
all_features() {
    tests/cuda/emulator/run cargo test --locked --all-features "$@"
}

# Runs some OpenCL tests on Oclgrind, which logs stray accesses and races but does not fail on them.
# Its own launcher cannot reach a library that is loaded at run time, so it is named as the driver.
under_oclgrind() (
    export OCL_ICD_VENDORS=$(dpkg -L oclgrind $(dpkg-query -W -f '${Package}\n' 'liboclgrind-[0-9]*') | grep -m1 'rt-icd.so$')
    export OCLGRIND_DATA_RACES=1 OCLGRIND_CHECK_API=1
    local log=target/oclgrind.log
    all_features --test opencl -- --nocapture --test-threads 1 report_opening "$@" 2>&1 | tee "$log" | grep '^test '
    grep -q 'Oclgrind Simulator' "$log"
    ! grep -A12 -iE 'invalid (read|write)|data race|divergence|unaligned|oclgrind - |fatal' "$log"
)

has_target() {
    [ -d "$(rustc --print target-libdir --target "$1")" ] || timeout 120 rustup target add "$1"
}

# Lints and runs the firmware. Where rustup cannot add its target, `core` is built from source.
firmware() (
    need_packages qemu-system-arm
    local core=()
    if ! has_target thumbv7em-none-eabihf; then
        [ -d "$TOOLS/rust-src" ] || micromamba create -y -q -p "$TOOLS/rust-src" -c conda-forge --no-deps \
            "rust-src=$(rustc --version | cut -d' ' -f2)"
        export RUSTC_BOOTSTRAP=1 __CARGO_TESTS_ONLY_SRC_ROOT=$TOOLS/rust-src/lib/rustlib/src/rust/library
        core=(-Zbuild-std=core)
    fi
    cd examples/firmware
    cargo fmt --check
    cargo clippy --locked --release "${core[@]}" -- -D warnings
    cargo build --locked --release "${core[@]}"
    timeout 60 cargo run --locked --release "${core[@]}"
)
