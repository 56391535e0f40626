//! What a tape refuses, pauses and threads. None of it depends on the device.

use std::sync::Barrier;

use fusemat::device::SimdLevel;
use fusemat::prelude::*;
use fusemat::{ErrorKind, Result};

use crate::check::Flat;
use crate::rules::slope;

fn watched(values: &[f64]) -> Result<(Tape<Cpu>, Flat<Cpu>)> {
    let tape = Tape::new(&Cpu::new());
    let w = Matrix::from_slice(&tape, (1, values.len()), values)?;
    tape.watch(&w).map(|()| (tape, w))
}

fn total(
    x: impl Elementwise<Elem = f64, Device = Tape<Cpu>, Shape = (usize, usize)>,
) -> Result<Flat<Cpu>> {
    x.along([0, 1]).sum()
}

#[track_caller]
fn refused<T>(outcome: Result<T>, kind: ErrorKind, words: &[&str]) {
    let error = outcome.err().expect("it is refused");
    assert!(
        error.kind() == kind && words.iter().all(|word| error.to_string().contains(word)),
        "{error:?}"
    );
}

#[test]
fn a_gradient_that_does_not_exist_is_an_error() -> Result<()> {
    let ((tape, w), (other, foreign)) = (watched(&[1.0, 2.0])?, watched(&[3.0, 4.0])?);
    let (constant, late) = (Matrix::ones(&tape, (1, 2))?, Matrix::<f64, _>::ones(&tape, (1, 2))?);
    let loss = total(&w * &constant)?;
    refused(tape.backward(&w), ErrorKind::ShapeMismatch, &["one element", "1×2"]);
    refused(
        tape.backward(&total(&constant)?),
        ErrorKind::InvalidExpression,
        &["no watched matrix"],
    );
    refused(other.backward(&loss), ErrorKind::DeviceMismatch, &["another tape"]);
    refused(other.watch(&w), ErrorKind::DeviceMismatch, &["another tape"]);
    refused((&w + &foreign).eval(), ErrorKind::DeviceMismatch, &["another tape"]);
    refused(w.matmul(foreign.t()), ErrorKind::DeviceMismatch, &["another tape"]);

    let used = Matrix::ones(&tape, (1, 1))?;
    let loss = (&loss * &used).eval()?;
    tape.watch(&used)?;
    let gradients = tape.backward(&loss)?;
    refused(gradients.of(&used), ErrorKind::InvalidExpression, &["when it was used"]);
    tape.watch(&late)?;
    assert_eq!(gradients.of(&w)?.to_vec()?, [1.0, 1.0]);
    refused(gradients.of(&constant), ErrorKind::InvalidExpression, &["not watched"]);
    refused(gradients.of(&late), ErrorKind::InvalidExpression, &["not watched"]);
    refused(gradients.of(&foreign), ErrorKind::DeviceMismatch, &["another tape"]);
    refused(tape.backward(&loss), ErrorKind::InvalidExpression, &["after the last backward"]);
    refused(
        tape.backward(&total(gradients.of(&w)?)?),
        ErrorKind::InvalidExpression,
        &["no watched matrix"],
    );

    let loss = total(&w)?;
    tape.clear();
    refused(tape.backward(&loss), ErrorKind::InvalidExpression, &["clear"]);
    assert_eq!(tape.backward(&total(&w)?)?.of(&late)?.to_vec()?, [0.0, 0.0]);
    Ok(())
}

#[test]
fn a_gradient_is_never_silently_cut() -> Result<()> {
    struct Cube;

    // SAFETY: the C only does arithmetic on its operand.
    unsafe impl Custom<1> for Cube {
        type Elem = f64;
        const C: &str = "a * a * a";

        fn apply([a]: [f64; 1]) -> f64 {
            a * a * a
        }
    }
    let (tape, mut w) = watched(&[1.0, 2.0])?;
    refused(w.assign(0.0), ErrorKind::InvalidExpression, &["watched", "paused"]);
    let mut y = (&w * 2.0).eval()?;
    refused(y.sum(), ErrorKind::InvalidExpression, &["paused", "_into"]);
    refused(y.to_vec(), ErrorKind::InvalidExpression, &["paused"]);
    refused(w.clone().into_vec(), ErrorKind::InvalidExpression, &["paused"]);
    refused(y.assign(w.map(Cube)), ErrorKind::Unsupported, &["no derivative", "C_SLOPES"]);
    refused(y.assign(complex(&w, 0.0).abs()), ErrorKind::Unsupported, &["no complex gradients"]);
    assert!(y.to_string().contains("paused"));
    assert_eq!((y.argmax()?, y.greater(3.0).sum()?), ((0, 1), 1));
    assert_eq!(tape.paused(|| y.map(Cube).sum())?, 72.0);

    y *= Matrix::full(&tape, (1, 2), 2.0)?.map(Cube);
    assert_eq!(tape.backward(&total(&y)?)?.of(&w)?.to_vec()?, [16.0, 16.0]);
    Ok(())
}

#[test]
fn weights_are_written_only_in_a_pause() -> Result<()> {
    let (tape, mut w) = watched(&[1.0])?;
    let (first, gradients) = (Indices::new(&tape, 1, &[0], 1)?, tape.backward(&total(&w * &w)?)?);
    let g = gradients.of(&w)?;
    for outcome in [
        w.update(|w| w * 0.5 - g * 0.1),
        w.view_mut(.., ..1)?.try_sub_assign(g).map(drop),
        w.scatter_add_rows(&first, g),
        w.gemm(1.0, g, g, 1.0),
        w.copy_from_slice(&[0.3]),
    ] {
        refused(outcome, ErrorKind::InvalidExpression, &["watched", "Tape::paused"]);
    }
    tape.paused(|| w.update(|w| w * 0.5 - g * 0.125))?;
    assert_eq!(tape.backward(&total(&w * &w)?)?.of(&w)?.to_vec()?, [0.5]);
    Ok(())
}

#[test]
fn a_factor_from_an_earlier_recording_is_refused() -> Result<()> {
    let (tape, w) = watched(&[1.0, 2.0])?;
    let (x, packed, state) =
        (Matrix::<f64, _>::ones(&tape, (1, 1))?, w.pack()?, (&w * 2.0).eval()?);
    let (copy, frozen) = (packed.clone(), tape.paused(|| w.pack())?);
    assert_eq!(tape.backward(&total(&x.times(&packed).eval()?)?)?.of(&w)?.to_vec()?, [1.0, 1.0]);
    for stale in [&packed, &copy] {
        refused((x.times(stale) + &w).eval(), ErrorKind::InvalidExpression, &["pack it again"]);
    }
    assert_eq!(tape.paused(|| x.times(&packed).sum())?, 3.0);
    let loss = total(&(x.times(&frozen) * &state * &w).eval()?)?;
    assert_eq!(tape.backward(&loss)?.of(&w)?.to_vec()?, [2.0, 8.0]);
    // A factor that is watched itself is no copy of other weights.
    tape.watch(&packed)?;
    assert_eq!(
        tape.backward(&total(&x.times(&packed).eval()?)?)?.of(&packed)?.to_vec()?,
        [1.0, 1.0]
    );
    Ok(())
}

#[test]
fn no_gradient_passes_a_write_that_panicked() -> Result<()> {
    struct Fragile;

    // SAFETY: the C only reads its operand.
    unsafe impl Custom<1> for Fragile {
        type Elem = f64;
        const C: &str = "a";

        fn apply([a]: [f64; 1]) -> f64 {
            assert!(a > 0.0, "it stops halfway");
            a
        }
    }
    let (tape, w) = watched(&[1.0, 2.0])?;
    let x = Matrix::from_slice(&tape, (1, 2), &[1.0, -1.0])?;
    for (was_tracked, is_tracked) in [(true, false), (false, true)] {
        let [old, new] = [was_tracked, is_tracked].map(|tracked| if tracked { &w } else { &x });
        let spoiled = || -> Result<Flat<Cpu>> {
            let mut y = old.clone();
            let write = std::panic::AssertUnwindSafe(|| y.assign(x.map(Fragile) * new));
            assert!(std::panic::catch_unwind(write).is_err());
            Ok(y)
        };
        refused(tape.backward(&total(&spoiled()?)?), ErrorKind::InvalidExpression, &["halfway"]);
        let mut y = spoiled()?;
        y.assign(&w * 3.0)?;
        assert_eq!(tape.backward(&total(&y)?)?.of(&w)?.to_vec()?, [3.0, 3.0]);
    }
    Ok(())
}

#[test]
fn a_pause_makes_constants_and_changes_no_earlier_slope() -> Result<()> {
    let (tape, mut w) = watched(&[1.0, 2.0, 3.0])?;
    let (mut y, frozen) = ((&w * &w).eval()?, tape.paused(|| w.clone()));
    let (mut mask, last) = (
        Matrix::from_slice(&tape, (1, 3), &[true, true, false])?,
        Indices::new(&tape, 1, &[2], 3)?,
    );
    let mut z = select(&mask, &y, &w * &frozen).eval()?;
    let before = total(&z)?;
    tape.paused(|| {
        y.view_mut(.., ..1)?.assign(7.0)?;
        z.scatter_axis(1, &last, w.view(.., ..1)?)?;
        mask.assign(false).and(w.assign(0.0))
    })?;
    let loss = (&before + &total(&y * 10.0 + &z * 100.0)?).eval()?;
    assert_eq!(tape.backward(&loss)?.of(&w)?.to_vec()?, [202.0, 444.0, 63.0]);
    assert_eq!(tape.backward(&total(w.exp())?)?.of(&w)?.to_vec()?, [1.0; 3]);
    Ok(())
}

#[test]
fn a_result_can_be_watched_too() -> Result<()> {
    let (tape, w) = watched(&[1.0, 2.0])?;
    let mut hidden = (&w * 3.0).eval()?;
    tape.watch(&hidden)?;
    hidden.view_mut(.., 1..)?.update(|hidden| hidden * hidden)?;
    refused(tape.paused(|| hidden.assign(0.0)), ErrorKind::InvalidExpression, &["paused write"]);
    let gradients = tape.backward(&total(&hidden)?)?;
    assert_eq!(gradients.of(&hidden)?.to_vec()?, [1.0, 12.0]);
    assert_eq!(gradients.of(&w)?.to_vec()?, [3.0, 36.0]);
    Ok(())
}

#[test]
fn a_pause_is_one_threads_and_one_tapes() -> Result<()> {
    let ((tape, w), meeting) = (watched(&[3.0])?, Barrier::new(2));
    let loss = std::thread::scope(|scope| {
        scope.spawn(|| tape.paused(|| [meeting.wait(), meeting.wait()]));
        meeting.wait();
        let loss = Tape::new(&Cpu::new()).paused(|| (&w * &w).eval());
        meeting.wait();
        loss
    })?;
    assert!(
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(
            || tape.paused(|| panic!("it resumes"))
        ))
        .is_err()
    );
    assert_eq!(tape.backward(&(&loss * &w).eval()?)?.of(&w)?.to_vec()?, [27.0]);
    Ok(())
}

#[test]
fn large_angles_have_slopes_at_each_level() -> Result<()> {
    for level in SimdLevel::available() {
        let at = [0.5, 1e9, -3e22];
        let found = level.limit(|| slope(&Tape::new(&Cpu::new()), &at, &|x| x.sin().eval()))?;
        assert!(
            found.iter().zip(at).all(|(found, at)| (found - libm::cos(at)).abs() < 1e-15),
            "{found:?}"
        );
    }
    Ok(())
}

#[test]
fn the_bits_do_not_depend_on_the_threads() -> Result<()> {
    let run = || -> Result<Vec<Vec<f32>>> {
        let (tape, mut random) = (Tape::new(&Cpu::new()), Random::new(5));
        let [table, w, gain] = [(50, 96), (96, 96), (1, 96)]
            .map(|dims| random.normal::<f32, _, _>(&tape, dims).eval().unwrap());
        tape.watch(&table).and(tape.watch(&w)).and(tape.watch(&gain))?;
        let tokens: Vec<_> = (0..700).map(|place| place * place % 50).collect();
        let mut x = table.gather_rows(&Indices::new(&tape, 700, &tokens, 50)?)?;
        x = (&x * gain.broadcast((700, 96))? / x.per_row().std(0)).times(&w).rowwise().softmax()?;
        let frames = x.as_view().reshape((1, 700 * 96))?.frames(64, 24)?;
        let gradients = tape.backward(
            &(frames.view(1.., ..)? * frames.view(..frames.nrows() - 1, ..)?)
                .along([0, 1])
                .sum()?,
        )?;
        [&table, &w, &gain].map(|weights| gradients.of(weights)?.to_vec()).into_iter().collect()
    };
    let on = |threads| {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(run)
    };
    let alone = on(1)?;
    assert!(alone.iter().all(|gradient| gradient.iter().any(|slope| slope.abs() > 1e-6)));
    assert!(on(2)? == alone && on(5)? == alone);
    Ok(())
}

#[cfg(feature = "fft")]
#[test]
fn a_transform_refuses_to_cut_a_gradient() -> Result<()> {
    let tape = Tape::new(&Cpu::new());
    let (x, constant) = (Matrix::<f64, _>::ones(&tape, (2, 2))?, Matrix::ones(&tape, (2, 2))?);
    tape.watch(&x)?;
    let mut terms = constant.rowwise().fft()?;
    for error in [
        (&x * 2.0).rowwise().fft_into(&mut terms),
        constant.times(&x).rowwise().fft_into(&mut terms),
    ] {
        assert!(error.unwrap_err().to_string().contains("has no derivative"));
    }
    let wanted = [2.0, 0.0, 2.0, 0.0].map(Complex::from);
    assert_eq!(terms.to_vec()?, wanted);
    assert_eq!(tape.paused(|| x.rowwise().fft())?.to_vec()?, wanted);
    Ok(())
}

#[test]
fn an_infinite_weight_reaches_only_the_pixels_that_it_meets() -> fusemat::Result<()> {
    let tape = Tape::new(&Cpu::new());
    let x = Matrix::<f32, _, _>::ones(&tape, (1, 1, 3, 3))?;
    let w = Matrix::from_slice(&tape, (1, 1, 2, 2), &[f32::INFINITY, 1.0, 1.0, 1.0])?;
    tape.watch(&x)?;
    let gradients = tape.backward(&x.conv2d(&w, Conv::new())?.along([0, 1, 2, 3]).sum()?)?;
    let far = f32::INFINITY;
    assert_eq!(gradients.of(&x)?.to_vec()?, [far, far, 1.0, far, far, 2.0, 1.0, 2.0, 1.0]);
    Ok(())
}
