//! Layers whose weights are quantised.

use fusemat::nn::*;
use fusemat::prelude::*;
use fusemat::{ErrorKind, Result};

use crate::{assert_near, assert_refused, matrix, read, values};

/// Replaces the weights of that name by what quantising leaves of them.
fn round(params: &mut Parameters<f32, Tape<Cpu>>, name: &str) -> Result<()> {
    let param = params.find::<(usize, usize)>(name)?;
    let rounded = params.get(param)?.t().quantize(Quantization::Q4_0)?.dequantize()?;
    params.get_mut(param)?.assign(rounded.t())
}

#[test]
fn an_adapter_is_trained_through_quantised_layers() -> Result<()> {
    let run = |is_quantized: bool| -> Result<[Vec<f64>; 2]> {
        let tape = Tape::new(&Cpu::new());
        let mut params = Parameters::<f32, _>::new(&tape, 1);
        let (table, base) = (
            Embedding::new(&mut params, "table", 5, 32)?,
            Linear::new(&mut params, "base", 32, 3)?,
        );
        match is_quantized {
            true => params.quantize(Quantization::Q4_0)?,
            false => ["table.weight", "base.weight"]
                .iter()
                .try_for_each(|name| round(&mut params, name))?,
        }
        let adapter = Linear::no_bias(&mut params, "adapter", 32, 32)?;
        params.watch()?;
        let indices = Indices::new(&tape, 2, &[4, 1], 5)?;
        let (x, mut again) =
            (table.forward(&params, &indices)?, matrix(&tape, (2, 32), &values(64, 1))?);
        table.forward_into(&params, &indices, &mut again)?;
        let y = base.forward(&params, adapter.forward(&params, &x)? + &again)?.tanh().eval()?;
        let gradients = tape.backward(&y.along([0, 1]).sum()?)?;
        Ok([read(y.as_view()), read(params.gradient(&gradients, adapter.weight())?)])
    };
    run(true)?.iter().zip(run(false)?).for_each(|(found, expected)| assert_near(found, &expected));
    Ok(())
}

#[test]
fn quantising_names_the_weight_that_it_cannot_take() -> Result<()> {
    let mut params = Parameters::<bf16>::new(&Cpu::new(), 1);
    let first = Linear::new(&mut params, "first", 32, 8)?;
    Linear::new(&mut params, "second", 8, 2)?;
    assert_refused(
        params.quantize(Quantization::Q8_0),
        ErrorKind::ShapeMismatch,
        &["second.weight", "32"],
    );
    assert_refused(
        params.get(first.weight()),
        ErrorKind::Unsupported,
        &["first.weight", "quantised"],
    );

    let mut doubles = Parameters::<f64>::new(&Cpu::new(), 1);
    Linear::new(&mut doubles, "first", 32, 8)?;
    assert_refused(doubles.quantize(Quantization::Q8_0), ErrorKind::Unsupported, &["f64"]);
    Ok(())
}
