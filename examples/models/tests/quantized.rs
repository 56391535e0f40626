//! SmolLM2 in the files that llama-quantize has written to `FUSEMAT_GGUF`.

use std::collections::BTreeSet;
use std::process::Command;

use fusemat::io::Gguf;
use fusemat::nn::Parameters;
use fusemat::prelude::*;
use fusemat_models::hub::{self, Result};
use fusemat_models::llama::{Llama, Settings, Weights};
use fusemat_models::llama_config::Config;
use fusemat_models::{gguf_tokenizer, llama_gguf};
use tokenizers::Tokenizer;

const MODEL: &str = "HuggingFaceTB/SmolLM2-135M-Instruct";
const CPU: &Cpu = &Cpu::new();

fn path(of_type: &str) -> String {
    format!("{}/smol-{of_type}.gguf", std::env::var("FUSEMAT_GGUF").expect("tests/run sets it"))
}

/// What the command prints, or its error.
fn run(command: &mut Command) -> std::result::Result<String, String> {
    let output = command.output().unwrap();
    let [printed, error] =
        [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    if output.status.success() { Ok(printed) } else { Err(error) }
}

#[test]
fn each_tensor_has_the_bits_that_pythons_gguf_gives() -> Result<()> {
    let mut seen = BTreeSet::new();
    for path in ["Q8_0", "Q4_0", "Q4_K_M"].map(path) {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/checksums.py");
        let (mut file, expected) =
            (Gguf::open(&path)?, run(Command::new("python3").args([script, &path]))?);
        assert_eq!(expected.lines().count(), file.names().len());
        for line in expected.lines() {
            let [name, of_type, checksum] = line.split(' ').collect::<Vec<_>>()[..] else {
                panic!("{line}")
            };
            let weights = match file.quantization(name)? {
                Some(_) => file.quantized(name, CPU)?.dequantize()?.t().to_vec()?,
                None => file.array(name)?.load::<f32, _, (usize,)>(CPU)?.into_vec()?,
            };
            let terms = weights
                .iter()
                .zip((1u64..).step_by(2))
                .map(|(weight, odd)| odd * u64::from(weight.to_bits()));
            assert_eq!(terms.fold(0, u64::wrapping_add).to_string(), checksum, "{path}: {name}");
            seen.insert(of_type.to_string());
        }
    }
    assert_eq!(Vec::from_iter(seen), ["F32", "Q4_0", "Q4_K", "Q5_0", "Q6_K", "Q8_0"]);
    Ok(())
}

#[test]
fn quantize_gives_the_blocks_of_llama_quantize() -> Result<()> {
    let mut whole = Gguf::open(path("BF16"))?;
    for of in [Quantization::Q8_0, Quantization::Q4_0] {
        let (mut file, mut count) = (Gguf::open(path(&of.to_string()))?, 0);
        for name in file.names() {
            if file.quantization(&name)? == Some(of) {
                let ours =
                    whole.array(&name)?.load::<bf16, _, (usize, usize)>(CPU)?.t().quantize(of)?;
                assert!(
                    ours.to_blocks()? == file.quantized(&name, CPU)?.to_blocks()?,
                    "{of}: {name}"
                );
                count += 1;
            }
        }
        assert!(count >= 30 * 7);
    }
    Ok(())
}

#[test]
fn the_files_tokenizer_is_the_models_own() -> Result<()> {
    let ours = gguf_tokenizer::tokenizer(Gguf::open(path("Q4_K_M"))?.metadata())?;
    let theirs = Tokenizer::from_file(hub::file(MODEL, "tokenizer.json")?)?;
    let text =
        format!("<|im_start|>größe  12345 🦀\n\n{}<|im_end|>", include_str!("../../../README.md"));
    let ids = theirs.encode(&text[..], true)?.get_ids().to_vec();
    assert!(ours.encode(&text[..], true)?.get_ids() == ids && ours.decode(&ids, false)? == text);
    Ok(())
}

/// That of the first 512 tokens of the Apache licence, whose runs of white space count as one space.
fn perplexity<W: Float + fusemat::Multiplies<f32>>(model: Llama<W, Cpu>) -> Result<f64> {
    let text = Vec::from_iter(include_str!("../../../LICENSE-APACHE").split_whitespace()).join(" ");
    let encoded = Tokenizer::from_file(hub::file(MODEL, "tokenizer.json")?)?.encode(text, false)?;
    let (mut text, mut surprise) = (model.text(512)?, 0.0);
    for pair in encoded.get_ids()[..512].windows(2) {
        let logits = model.extend(&mut text, &[pair[0] as usize])?;
        surprise -= f64::from(logits.rowwise().log_softmax()?[(0, pair[1] as usize)]);
    }
    Ok((surprise / 511.0).exp())
}

/// It prints the table of docs/quantized.md.
#[test]
fn quantised_models_predict_nearly_as_well() -> Result<()> {
    let from_hub = |weights| -> Result<_> {
        let settings = Settings { weights, ..Config::read(&hub::file(MODEL, "config.json")?)?.1 };
        perplexity(Llama::<bf16, _>::new(
            Parameters::open(CPU, hub::weights(MODEL)?)?,
            settings,
            &|_| (),
        )?)
    };
    let from_file = |of_type| -> Result<_> {
        let settings = llama_gguf::settings(&mut Gguf::open(path(of_type))?)?.0;
        perplexity(Llama::<f32, _>::new(
            Parameters::open_gguf(CPU, path(of_type))?,
            settings,
            &|_| (),
        )?)
    };
    // transformers.rs compares this model with PyTorch.
    let whole = from_hub(Weights::Plain)?;
    for (name, found, most) in [
        ("BF16.gguf", from_file("BF16")?, 0.0001),
        ("q8_0", from_hub(Weights::Quantized(Quantization::Q8_0))?, 0.02),
        ("q4_0", from_hub(Weights::Quantized(Quantization::Q4_0))?, 0.25),
        ("Q8_0.gguf", from_file("Q8_0")?, 0.02),
        ("Q4_0.gguf", from_file("Q4_0")?, 0.15),
        ("Q4_K_M.gguf", from_file("Q4_K_M")?, 0.05),
    ] {
        println!("{name}: a perplexity of {found:.2}, beside {whole:.2} in bf16");
        assert!((found / whole - 1.0).abs() < most, "{name}");
    }
    Ok(())
}

#[test]
fn llama_answers_from_quantised_weights() {
    let ask = |device: &str, more: &[&str]| {
        let mut llama = Command::new(env!("CARGO_BIN_EXE_llama"));
        llama.args([
            "What is the capital of France?",
            "--temperature",
            "0",
            "--tokens",
            "12",
            "--device",
            device,
        ]);
        run(llama.args(more))
    };
    let (file, opencl) = (path("Q4_K_M"), if cfg!(feature = "opencl") { "opencl" } else { "cpu" });
    for (device, weights) in [("cpu", "q8_0"), ("cpu", "q4_0"), ("cpu", &file), (opencl, &file)] {
        let answer = ask(device, &["--weights", weights]).unwrap();
        println!("{weights} on {device}: {answer}");
        assert!(answer.contains("Paris"));
    }
    assert!(
        ask("cpu", &["--weights", &file, "--model", MODEL])
            .unwrap_err()
            .contains("leave out --model")
    );
    assert!(ask("cpu", &["--weights", "Cargo.toml"]).unwrap_err().contains("no GGUF file"));
    assert!(ask("cpu", &["--weights", "q5_0"]).unwrap_err().contains("q4_0 or a GGUF file"));
}
