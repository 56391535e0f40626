//! Programs that must not compile, and what the compiler tells their author.
//!
//! Only fusemat's own words are compared, so a new compiler's layout does not break this.

use std::fs;
use std::path::Path;
use std::process::Command;

const SETUP: &str = "
    let cpu = Cpu::new();
    let mut x = Matrix::<f32>::zeros(&cpu, (2, 2))?;
    let (doubles, mut ints) = (x.cast::<f64>().eval()?, x.cast::<i32>().eval()?);
    let (mut square, wide) = (Matrix::new([[0.0f32; 2]; 2]), Matrix::new([[0.0f32; 3]; 2]));
    let fixed = square.to_device(&cpu)?;";

const CASES: &[(&str, &str)] = &[
    ("(&square + &wide).eval()?", ".with_shape(..)"),
    ("square += &wide", ".with_shape(..)"),
    ("(&x + &x.colwise().mean()?).eval()?", ".broadcast(shape)"),
    ("x.assign(&fixed)?", "convert between static and dynamic shapes"),
    ("(&x + &doubles).eval()?", "convert elements with `.cast::<f32>()`"),
    ("x *= &doubles", "convert elements with `.cast()`"),
    ("x += 1", "a scalar must have the type of the elements"),
    ("x.assign(if_positive(&ints, &doubles, 0.0f32))?", "convert elements with"),
    ("(&square - &fixed).eval()?", ".to_device(..)"),
    ("square -= &fixed", ".to_device(..)"),
    ("(&doubles + doubles.clone()).eval()?", "borrow a matrix to use it"),
    ("ints.exp().eval()?", "this operation needs floats, not `i32`"),
    ("x += x.t()", "also borrowed as"),
    ("x.update(|x| x.t())?", "no method named `t`"),
    ("let mut b = square.row(0)?.broadcast((2, 2))?; b += 1.0", "cannot be applied to type"),
    ("square.with_shape((Const::<1>, Const::<4>))?", "with_shape cannot change a static size"),
    ("square.reshape((Const::<3>, Const::<1>))?", "reshape cannot change the number of elements"),
    ("square.block((0, 0), wide.shape())?", "the block is larger than the matrix"),
    ("square.broadcast(wide.shape())?", "only a dimension of 1 can be broadcast"),
    ("wide.matmul(&square)?", "matmul needs as many columns on the left as rows on the right"),
    ("let _: Matrix<f32, Stack, Dim2<7, 7>> = wide.matmul(wide.t())?", "expected `7`, found `2`"),
    ("x.matmul(&x * 2.0)?", "call `.eval()` on an expression first"),
    ("wide.rowwise().sum_into(&mut square)?", "another static size than the reduction's result"),
    ("x.storage_mut()", "only for devices defined outside fusemat"),
    ("Matrix::<usize>::zeros(&cpu, (1, 1))?", "a matrix cannot hold `usize`"),
    ("x.cast::<Complex<f32>>().cast::<f32>().eval()?", "`.re()`, `.im()` or `.abs()`"),
    ("x *= Complex::new(1.0f32, 0.0)", "cannot be the right side"),
];

/// Static mismatches of the solvers, whose messages must also show the statement itself.
const SOLVERS: &[(&str, &str)] = &[
    ("wide.inverse()?", "this needs a square matrix"),
    ("wide.t().determinant()?", "this needs a square matrix"),
    ("wide.cholesky_into(&mut wide.clone())?", "this needs a square matrix"),
    ("square.solve(wide.t())?", "both sides of a system need as many rows"),
];

#[test]
fn wrong_programs_do_not_compile_and_say_why() {
    let project = Path::new(env!("CARGO_TARGET_TMPDIR")).join("compile_fail");
    fs::create_dir_all(project.join("src")).unwrap();
    let manifest = format!(
        "[workspace]\n[package]\nname = 'wrong'\nedition = '2024'\n[dependencies]\nfusemat = {{ path = {:?}, features = ['complex'] }}",
        env!("CARGO_MANIFEST_DIR")
    );
    fs::write(project.join("Cargo.toml"), manifest).unwrap();
    fs::copy(concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.lock"), project.join("Cargo.lock"))
        .unwrap();

    let build = |statement: &str| {
        let program = format!(
            "#![allow(unused)] use fusemat::prelude::*;\nfn main() -> fusemat::Result<()> {{ {SETUP}\n{statement};\nOk(()) }}"
        );
        fs::write(project.join("src/main.rs"), program).unwrap();
        let mut cargo = Command::new(env!("CARGO"));
        let output = cargo
            .args(["build", "--quiet", "--target-dir", "target"])
            .current_dir(&project)
            .output()
            .unwrap();
        (output.status.success(), String::from_utf8_lossy(&output.stderr).into_owned())
    };
    let (compiled, messages) = build("x += doubles.cast::<f32>()");
    assert!(compiled, "the set-up alone must compile:\n{messages}");
    let missed: Vec<String> = CASES
        .iter()
        .chain(SOLVERS)
        .filter_map(|case @ (statement, words)| {
            let (compiled, messages) = build(statement);
            let is_unplaced = SOLVERS.contains(case) && !messages.contains(statement);
            (compiled || is_unplaced || !messages.contains(words))
                .then(|| format!("`{statement}` should say {words:?}:\n{messages}"))
        })
        .collect();
    assert!(missed.is_empty(), "{}", missed.join("\n"));
}
