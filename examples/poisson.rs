//! Solves -∇²u = f on the unit square or cube by conjugate gradients, and checks the analytic
//! solution: `cargo run --release --example poisson -- [--device NAME] [--dimensions 3]`.
//!
//! The step lengths stay on the device, so the host waits only when it looks at the residual.

use std::f64::consts::PI;

use clap::{Command, arg, value_parser};
use fusemat::Result;
use fusemat::device::{Task, run_on};
use fusemat::prelude::*;

struct Poisson {
    dimensions: u8,
    /// The number of unknowns along each side.
    n: usize,
}

impl Task for Poisson {
    /// The largest error against the analytic solution.
    type Output = Result<f64>;

    fn run<D: Backend>(self, device: D) -> Result<f64> {
        let (n, m) = (self.n, self.n + 2);
        match self.dimensions {
            2 => solve(&device, (n, n), (m, m), |grid, image| {
                let at = |i: usize, j: usize| grid.slice((i..i + n, j..j + n));
                image.assign(at(1, 1)? * 4.0 - at(0, 1)? - at(2, 1)? - at(1, 0)? - at(1, 2)?)
            }),
            _ => solve(&device, (n, n, n), (m, m, m), |grid, image| {
                let at = |i: usize, j: usize, k: usize| grid.slice((i..i + n, j..j + n, k..k + n));
                let around = at(0, 1, 1)? + at(2, 1, 1)? + at(1, 0, 1)? + at(1, 2, 1)?;
                image.assign(at(1, 1, 1)? * 6.0 - around - at(1, 1, 0)? - at(1, 1, 2)?)
            }),
        }
    }
}

/// `stencil` applies -h²∇² to the inside of a grid that has the `bordered` shape.
fn solve<D: Backend, S: Shape<Dynamic = S>>(
    device: &D,
    shape: S,
    bordered: S,
    stencil: impl Fn(&Matrix<f64, D, S>, &mut Matrix<f64, D, S>) -> Result<()>,
) -> Result<f64> {
    let n = shape.dims().1;
    let (h, inside) = (1.0 / (n + 1) as f64, vec![1..n + 1; S::RANK]);
    let coordinate = |axis| axis_index(device, shape, axis).map(|at| (at.cast::<f64>() + 1.0) * h);

    // The solution is x(1 - x)eˣ along the first axis, times a half wave along each other one.
    let (x, mut waves) = (coordinate(0)?, Matrix::ones(device, shape)?);
    for axis in 1..S::RANK {
        waves *= (coordinate(axis)? * PI).sin();
    }
    let along_x = x * (1.0 - x) * x.exp();
    let f = (x * (x + 3.0) * x.exp() + along_x * ((S::RANK - 1) as f64 * PI * PI)) * &waves;

    let mut residual = (f * (h * h)).eval()?;
    let [mut u, mut image] = [Matrix::zeros(device, shape)?, Matrix::zeros(device, shape)?];
    // The search direction, inside the boundary's zeros.
    let mut direction = Matrix::zeros(device, bordered)?;
    direction.slice_mut(&inside[..])?.assign(&residual)?;
    let single = || Matrix::<f64, D>::zeros(device, (1, 1));
    let [mut size, mut next_size, mut curvature] = [single()?, single()?, single()?];
    residual.dot_into(&residual, &mut size)?;

    let (goal, mut steps) = (size.sum()? * 1e-18, 0);
    while steps < 10 * n && (steps % 10 != 0 || size.sum()? > goal) {
        stencil(&direction, &mut image)?;
        let p = direction.slice(&inside[..])?;
        p.dot_into(&image, &mut curvature)?;
        // Only an exact solution has no curvature, and it needs no step.
        let length = if_positive(
            curvature.broadcast(shape)?,
            size.broadcast(shape)? / curvature.broadcast(shape)?,
            0.0,
        );
        (&mut u, &mut residual).update(|u, r| (u + length * p, r - length * &image))?;
        residual.dot_into(&residual, &mut next_size)?;
        let keep = if_positive(
            size.broadcast(shape)?,
            next_size.broadcast(shape)? / size.broadcast(shape)?,
            0.0,
        );
        direction.slice_mut(&inside[..])?.update(|p| &residual + keep * p)?;
        std::mem::swap(&mut size, &mut next_size);
        steps += 1;
    }
    let error = (&u - along_x * &waves).norm_max()?;
    println!("{shape:?} unknowns on {device:?}: {steps} steps, largest error {error:.2e}");
    Ok(error)
}

/// Both stencils are of second order.
fn is_accurate(n: usize, error: f64) -> bool {
    error < 0.5 / ((n + 1) as f64).powi(2)
}

fn main() -> std::result::Result<(), Box<dyn std::error::Error>> {
    let args = Command::new("poisson")
        .about("Solves a Poisson problem by conjugate gradients.")
        .arg(
            arg!(--device <NAME> "cpu, opencl, cuda, an index as in cuda:1, or best")
                .default_value("best"),
        )
        .arg(
            arg!(--dimensions <N> "2 or 3")
                .default_value("2")
                .value_parser(value_parser!(u8).range(2..=3)),
        )
        .arg(
            arg!(--size <N> "Unknowns along each side")
                .default_value("255")
                .default_value_if("dimensions", "3", "63")
                .value_parser(value_parser!(u16).range(1..)),
        )
        .get_matches();
    let (device, n) = (
        args.get_one::<String>("device").unwrap(),
        usize::from(*args.get_one::<u16>("size").unwrap()),
    );
    let error = run_on(device, Poisson { dimensions: *args.get_one("dimensions").unwrap(), n })??;
    is_accurate(n, error).then_some(()).ok_or("that is more than the grid explains".into())
}

#[test]
fn the_error_falls_with_the_square_of_the_grid() -> Result<()> {
    for (dimensions, n) in [(2, 31), (3, 19)] {
        let error = |n: usize| run_on("cpu", Poisson { dimensions, n })?;
        let (coarse, fine) = (error(n / 2)?, error(n)?);
        assert!(is_accurate(n, fine) && (coarse / fine - 4.0).abs() < 0.1, "{coarse} and {fine}");
    }
    Ok(())
}
