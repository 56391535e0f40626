//! GGUF files: those of Python's gguf package, and damaged ones.

use std::io::Cursor;
use std::process::Command;

use fusemat::ErrorKind::*;
use fusemat::Result;
use fusemat::io::{Gguf, GgufValue};
use fusemat::prelude::*;

use crate::{CPU, refused};

#[test]
#[ignore = "needs Python with gguf"]
fn blocks_are_those_of_pythons_gguf() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/ecosystem/gguf_peer.py");
    assert!(Command::new("python3").arg(script).arg(folder.path()).status().unwrap().success());
    let mut file = Gguf::open(folder.path().join("all.gguf"))?;

    let keys = file.metadata();
    assert_eq!(keys["general.architecture"].as_str(), Some("gpt-oss"));
    assert_eq!(keys["gpt-oss.block_count"].as_usize(), Some(7));
    assert_eq!(keys["negative"], GgufValue::Integer(i64::MIN.into()));
    assert_eq!((keys["quarter"].as_f64(), keys["yes"].as_bool()), (Some(0.25), Some(true)));
    assert_eq!(
        keys["words"].as_array().unwrap(),
        ["größe", ""].map(|word| GgufValue::String(word.into()))
    );

    // Random bytes have every kind of scale. Only the payloads of NaNs may differ.
    let bits =
        |all: Vec<f32>| Vec::from_iter(all.iter().map(|x| (!x.is_nan()).then(|| x.to_bits())));
    for name in ["Q8_0", "Q4_0", "Q5_0", "Q4_K", "Q6_K"] {
        let expected = Matrix::<f32>::read_npy(CPU, folder.path().join(format!("{name}.npy")))?;
        let w = file.quantized(name, CPU)?;
        assert_eq!((w.shape(), file.axes(name)?), ((512, 19), &[19, 512][..]));
        assert_eq!(file.quantization(name)?.unwrap().to_string(), name);
        assert!(bits(w.dequantize()?.t().to_vec()?) == bits(expected.into_vec()?), "{name}");
    }
    let weights: Matrix<f32> = file.array("weights")?.load(CPU)?;
    for of in [Quantization::Q8_0, Quantization::Q4_0] {
        let expected = file.quantized(&format!("rounded to {of}"), CPU)?.to_blocks()?;
        assert!(weights.t().quantize(of)?.to_blocks()? == expected, "{of}");
    }
    for name in ["float16", "bfloat16", "float64", "int8", "int16", "int32", "int64"] {
        let found = file.array(name)?.load_cast::<f32, _, Dim3<2, 3, 4>>(CPU)?;
        assert_eq!(found.to_vec()?, crate::counting(1, 24).to_vec()?, "{name}");
    }

    refused(file.quantized("Q5_K", CPU), Unsupported, &["all.gguf", "holds Q5_K", "Q6_K"]);
    refused(file.quantized("weights", CPU), TypeMismatch, &["holds f32", "Gguf::array"]);
    refused(file.array("Q4_0"), TypeMismatch, &["holds Q4_0", "Gguf::quantized"]);
    refused(file.array("bias"), NotFound, &["all.gguf", "\"bias\""]);
    Ok(())
}

/// A file with the key `k` and the tensor `w`, whose 18 bytes are last.
fn tiny(version: u32, counts: [u64; 2], sizes: [u64; 2], (of_type, offset): (u32, u64)) -> Vec<u8> {
    let text = |text: &str| [&(text.len() as u64).to_le_bytes(), text.as_bytes()].concat();
    let mut bytes = [b"GGUF", &version.to_le_bytes()[..]].concat();
    bytes.extend(counts.iter().flat_map(|count| count.to_le_bytes()));
    bytes.extend(
        [text("k"), 8u32.to_le_bytes().into(), text("v"), text("w"), 2u32.to_le_bytes().into()]
            .concat(),
    );
    bytes.extend(sizes.iter().flat_map(|size| size.to_le_bytes()));
    bytes.extend([&of_type.to_le_bytes()[..], &offset.to_le_bytes()].concat());
    bytes.resize(bytes.len().next_multiple_of(32), 0);
    bytes.extend([0x00, 0x3c]);
    bytes.extend([0x7a; 16]);
    bytes
}

fn read(bytes: &[u8]) -> Result<Vec<f32>> {
    Gguf::from_reader(Cursor::new(bytes))?.quantized("w", CPU)?.dequantize()?.into_vec()
}

#[test]
fn a_cut_foreign_or_lying_gguf_file_is_refused() -> Result<()> {
    let whole = tiny(3, [1, 1], [32, 1], (2, 0));
    assert_eq!(read(&whole)?, [[2.0; 16], [-1.0; 16]].concat());
    assert_eq!(read(&tiny(2, [1, 1], [32, 1], (2, 0)))?, read(&whole)?);
    for len in 1..whole.len() {
        refused(read(&whole[..len]), InvalidFile, &["cut"]);
    }
    refused(read(&[]), InvalidFile, &["empty"]);
    refused(read(b"<!DOCTYPE html>"), InvalidFile, &["no GGUF file", "<!DO"]);
    refused(read(&tiny(1, [1, 1], [32, 1], (2, 0))), Unsupported, &["version 1"]);
    refused(read(&tiny(3 << 24, [1, 1], [32, 1], (2, 0))), Unsupported, &["big-endian"]);
    refused(read(&tiny(3, [1 << 60, 1], [32, 1], (2, 0))), InvalidFile, &["claims", "tensors"]);
    refused(read(&tiny(3, [1, u64::MAX], [32, 1], (2, 0))), InvalidFile, &["claims", "keys"]);
    refused(
        read(&tiny(3, [1, 1], [32, 1 << 28], (2, 0))),
        InvalidFile,
        &["claims 4831838208 bytes"],
    );
    refused(read(&tiny(3, [1, 1], [32, 1], (2, u64::MAX))), InvalidFile, &["claims 18 bytes"]);
    refused(read(&tiny(3, [1, 1], [16, 2], (2, 0))), InvalidFile, &["16 is not divisible by 32"]);
    refused(read(&tiny(3, [1, 1], [1 << 40, 1 << 40], (2, 0))), InvalidFile, &["overflow"]);
    refused(read(&tiny(3, [1, 1], [32, 1], (999, 0))), InvalidFile, &["too new", "999"]);
    // No damage to one byte may panic or hang.
    for (at, byte) in
        (0..whole.len()).flat_map(|at| [0x00, 0x09, 0x80, 0xff].map(|byte| (at, byte)))
    {
        let mut damaged = whole.clone();
        damaged[at] = byte;
        assert!(
            read(&damaged).map_or_else(|error| error.kind() != Io, |weights| weights.len() <= 32)
        );
    }
    Ok(())
}
