# What .ci/run and .ci/full share: installing what they need, and timing their steps.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
TOOLS=$PWD/target/tools
# Each run meets the compilers, and leaves nothing in the home folder. Tests of the cache set their own.
export FUSEMAT_KERNEL_CACHE=off
PACKAGES=(g++ ocl-icd-libopencl1 pocl-opencl-icd oclgrind valgrind qemu-system-arm)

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

# PyPI's PyTorch needs gigabytes of CUDA, so this one comes with a Python of its own.
PYTORCH=$TOOLS/models/bin/python
need_pytorch() {
    [ -x "$PYTORCH" ] || micromamba create -y -q -p "$TOOLS/models" -c conda-forge pytorch-cpu numpy transformers timm pillow
}

# Has llama.cpp quantise SmolLM2 (`smol`) or a Llama with seeded weights (`random`) to each type,
# as $FUSEMAT_GGUF/MODEL-TYPE.gguf: need_gguf MODEL TYPE...
export FUSEMAT_GGUF=$TOOLS/gguf
need_gguf() (
    need_python gguf gguf huggingface_hub ml_dtypes safetensors
    [ -d "$TOOLS/llama.cpp" ] || micromamba create -y -q -p "$TOOLS/llama.cpp" -c conda-forge 'llama.cpp=*=cpu*'
    mkdir -p "$FUSEMAT_GGUF"
    local type file source=$1 whole=$FUSEMAT_GGUF/$1-BF16.gguf
    if [ ! -f "$whole" ]; then
        [ "$1" = random ] || source=$(python3 -c "from huggingface_hub import hf_hub_download as fetch
for name in 'config.json', 'tokenizer.json', 'tokenizer_config.json', 'model.safetensors':
    path = fetch('HuggingFaceTB/SmolLM2-135M-Instruct', name)
print(path.removesuffix(name))")
        python3 examples/models/tests/to_gguf.py "$source" "$whole.part"
        mv "$whole"{.part,}
    fi
    for type in "${@:2}"; do
        file=$FUSEMAT_GGUF/$1-$type.gguf
        [ -f "$file" ] && continue
        "$TOOLS/llama.cpp/bin/llama-quantize" "$whole" "$file.part" "$type" >"$FUSEMAT_GGUF/log" 2>&1
        mv "$file"{.part,}
    done
)

# Runs tests with every feature on, OpenCL on whatever the machine has, and CUDA emulated.
all_features() {
    tests/cuda/emulator/run cargo test --locked --all-features "$@"
}

EXAMPLE=(tests/cuda/emulator/run cargo run --locked --quiet --all-features --example)

# Runs some OpenCL tests on Oclgrind, which logs stray accesses and races but does not fail on them.
# Its own launcher cannot reach a library that is loaded at run time, so it is named as the driver.
under_oclgrind() (
    export OCL_ICD_VENDORS=$(dpkg -L oclgrind $(dpkg-query -W -f '${Package}\n' 'liboclgrind-[0-9]*') | grep -m1 'rt-icd.so$')
    export OCLGRIND_DATA_RACES=1 OCLGRIND_CHECK_API=1
    # Inlining a function that returns a struct leaves an intrinsic that Oclgrind lacks.
    export OCLGRIND_BUILD_OPTIONS=-fno-inline
    local log=target/oclgrind.log
    all_features --test opencl -- --nocapture --test-threads 1 report_opening "$@" 2>&1 | tee "$log" | grep '^test '
    grep -q 'Oclgrind Simulator' "$log"
    ! grep -A12 -iE 'invalid (read|write)|data race|divergence|unaligned|oclgrind - |fatal' "$log"
)

# Runs a test of `Cpu`'s threads on Helgrind, which does not understand atomics. A report does not
# count if it is on one, on a static (libraries fill those lazily), or in the code that synchronises.
under_helgrind() (
    export CARGO_TARGET_DIR=target/helgrind RUSTFLAGS='--cfg helgrind' RAYON_NUM_THREADS=2
    local log=$PWD/target/helgrind.log
    export CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_RUNNER="valgrind --tool=helgrind --fair-sched=yes
        --history-level=none --error-limit=no --num-callers=30 --log-file=$log"
    cargo test --locked --test tuned -- --test-threads 1 "$@"
    grep -q 'threads::Crew::help' "$log"
    awk -v RS='== \n' '/Possible data race/ && !/inside data symbol|core::sync::atomic/ &&
        match($0, /[^\n]*(fusemat::|tuned::threads|rayon|crossbeam|once_cell)[^\n]*/) &&
        substr($0, RSTART, RLENGTH) !~ /cpu::threads::|rayon|crossbeam|once_cell/ { print; failed = 1 }
        END { exit failed }' "$log"
)

# Installs an OpenCL runtime for processors: pocl (Debian's), intel or pocl-7.
need_opencl() {
    local -A packages=([intel]=intel-opencl-rt=2026.2 [pocl-7]=pocl-cpu=7.1)
    [ "$1" = pocl ] || [ -d "$TOOLS/$1" ] || micromamba create -y -q -p "$TOOLS/$1" -c conda-forge "${packages[$1]}"
}

# Runs a command where that runtime is the only one, as the cpu that it is or reported as a gpu:
#   with_opencl RUNTIME GUISE COMMAND...
with_opencl() (
    need_opencl "$1"
    export OCL_ICD_VENDORS=$TOOLS/$1/etc/OpenCL/vendors SHIM_GUISE=$2
    [ "$1" != pocl ] || OCL_ICD_VENDORS=/etc/OpenCL/vendors/pocl.icd
    case $2 in
    cpu) ;;
    gpu)
        export OPENCL_DYLIB_PATH=$TOOLS/shim-$(sha256sum tests/opencl/shim.cpp | cut -c1-12).so
        if [ ! -f "$OPENCL_DYLIB_PATH" ]; then
            g++ -O2 -Wall -Werror -shared -fPIC -static-libstdc++ tests/opencl/shim.cpp \
                -Wl,--no-as-needed -l:libOpenCL.so.1 -o "$OPENCL_DYLIB_PATH.$BASHPID"
            mv "$OPENCL_DYLIB_PATH"{".$BASHPID",}
        fi
        ;;
    *) echo "unknown guise: $2; use cpu or gpu" >&2 && exit 2 ;;
    esac
    "${@:3}"
)

# Runs the OpenCL suite there: suite_on RUNTIME GUISE [TEST ARGUMENTS]
suite_on() {
    with_opencl "$1" "$2" all_features --test opencl -- "${@:3}"
}

# Packs the kit for a GPU, and runs a copy of it on the emulator, with some of its tests.
rehearse_kit() (
    need_pytorch
    tests/cuda/pack
    local copy
    copy=$(mktemp -d)
    trap 'rm -rf "$copy"' EXIT
    cp target/cuda-kit/* "$copy"
    # compute-sanitizer needs a GPU. This only takes its place on the command line.
    printf '#!/bin/sh\nwhile [ "${1#--}" != "$1" ]; do shift; done\nexec "$@"\n' >"$copy/compute-sanitizer"
    chmod +x "$copy/compute-sanitizer"
    export PATH=$copy:$PATH KIT_PYTHON=$PYTORCH KIT_SECONDS=3000 KIT_TESTS='driver|products|any_expression|masks_select'
    unset FUSEMAT_TEST_FULL PYTHONPATH
    # PoCL stands in for NVIDIA's OpenCL, and is named as that is: by its library.
    with_opencl pocl gpu env OCL_ICD_VENDORS="$(</etc/OpenCL/vendors/pocl.icd)" \
        tests/cuda/emulator/run "$copy/run" 2>&1 | tee target/kit.log
    tests/cuda/emulator/run "$copy/run" transformers 2>&1 | tee -a target/kit.log
    if grep -E 'is left out|^[a-z-]+ +(skipped|partial)' target/kit.log; then exit 1; fi
    # With libraries that do not load, each stage still runs, and says that it failed.
    touch "$copy"/{libcuda.so,libcuda.so.1,libnvidia-opencl.so.1}
    if LD_LIBRARY_PATH=$copy "$copy/run" device tests matmul opencl opencl-rows >target/kit.log 2>&1; then exit 1; fi
    [ "$(grep -cE '^[a-z-]+ +FAILED' target/kit.log)" = 5 ]
    [ "$(grep -c '^OpenCL is missing' target/kit.log)" = 2 ]
)

# Runs a function in the background, with its output in a log. `finish` shows those of all.
start() {
    mkdir -p target
    "$1" >"target/$1.log" 2>&1 &
    STARTED+=("$!:$1")
}

finish() {
    local job failed=0
    for job in "${STARTED[@]}"; do
        wait "${job%:*}" || { failed=1 && echo "FAILED: ${job#*:}" >>"target/${job#*:}.log"; }
        cat "target/${job#*:}.log"
    done
    STARTED=()
    return $failed
}

# Runs a command with the Rust that Cargo.toml names as the oldest, which has three more targets.
with_oldest_rust() (
    local version prefix
    version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml) prefix=$TOOLS/rust-$version
    [ -d "$prefix" ] || micromamba create -y -q -p "$prefix" -c conda-forge --no-deps \
        rust{,-std-{{x86_64,aarch64}-unknown-linux-gnu,wasm32-unknown-unknown,x86_64-pc-windows-msvc}}="$version"
    export PATH=$prefix/bin:$PATH CARGO_TARGET_DIR=$PWD/target/oldest
    export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc
    export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER='qemu-aarch64 -L /usr/aarch64-linux-gnu'
    rustc --version | grep "^rustc $version"
    "$@"
)

# Optimises fusemat and its tests, where all of its loops are compiled, and reuses the other crates.
OPTIMISED=(cargo test --locked)
for setting in opt-level=3 debug-assertions=false overflow-checks=false codegen-units=16; do
    OPTIMISED+=(--config "profile.dev.package.fusemat.$setting")
done
ON_NEON=("${OPTIMISED[@]}" --target aarch64-unknown-linux-gnu --features half,complex)

# Runs a command of Cargo's with its tests under Memcheck. Debian's Valgrind cannot decode a form of
# `vmovq` that optimised loops have. Helper threads keep their stacks to the end, so only definite leaks count.
under_valgrind() (
    [ -d "$TOOLS/valgrind" ] || micromamba create -y -q -p "$TOOLS/valgrind" -c conda-forge --no-deps valgrind=3.27
    export CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_RUNNER="$TOOLS/valgrind/bin/valgrind --quiet --error-exitcode=1
        --suppressions=.ci/valgrind.supp --fair-sched=yes
        --leak-check=full --show-leak-kinds=definite --errors-for-leak-kinds=definite"
    "$@"
)

lint_features() {
    for features in "$@"; do
        step cargo clippy --locked --quiet --no-default-features --features "$features" -- -D warnings
    done
}

has_target() {
    [ -d "$(rustc --print target-libdir --target "$1")" ] || timeout 120 rustup target add "$1"
}

# Lints and runs the firmware, and measures its stack in the given profile.
# Where rustup cannot add its target, `core` is built from source.
firmware() (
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
    cargo build --locked --profile "$1" --bin depth "${core[@]}"
    timeout 60 cargo run --locked --profile "$1" --bin depth "${core[@]}"
)
