//! Llamas from GGUF files, beside llama.cpp on the same files.

#[expect(dead_code, reason = "the program uses the rest")]
#[path = "../../../examples/models/src/llama.rs"]
mod llama;
#[path = "../../../examples/models/src/llama_gguf.rs"]
mod llama_gguf;

use std::cell::LazyCell;

use fusemat::io::Gguf;
use fusemat::nn::Parameters;
use fusemat::prelude::*;

use crate::foreign::Foreign;
use crate::measure::{OURS, Table};
use crate::row::Row;

const FILES: [(&str, &str); 5] = [
    ("SmolLM2 in Q8_0", "smol-Q8_0"),
    ("SmolLM2 in Q4_0", "smol-Q4_0"),
    ("SmolLM2 in Q4_K_M", "smol-Q4_K_M"),
    ("1B in Q8_0", "random-Q8_0"),
    ("1B in Q4_0", "random-Q4_0"),
];

pub fn run(foreign: &Foreign) {
    let Ok(folder) = std::env::var("FUSEMAT_GGUF") else { return };
    let mut table = Table::new("Quantised Llamas", &["llama.cpp"]).patient(5);
    for (title, file) in FILES {
        let path = format!("{folder}/{file}.gguf");
        let model = LazyCell::new(|| {
            let settings = llama_gguf::settings(&mut Gguf::open(&path).unwrap()).unwrap().0;
            let params = Parameters::<f32>::open_gguf(&Cpu::new(), &path).unwrap();
            llama::Llama::new(params, settings, &|_| ()).unwrap()
        });
        for (work, (past, len)) in
            [("the token after 128", (128, 129)), ("a prompt of 128", (0, 128))]
        {
            let label = format!("{title}, {work}");
            if !table.wants(&label) {
                continue;
            }
            let (model, tokens) =
                (&*model, Vec::from_iter((0..len).map(|at| (at * 7919 + 13) % 49_000)));
            let mut text = model.text(len).unwrap();
            let first = model.extend(&mut text, &tokens[..past.max(1)]).unwrap();
            // llama.cpp rounds each product's left factor to bytes.
            let mut row = Row::within(1.0);
            row.add(OURS, &first, move |logits| {
                text.len = past;
                *logits = model.extend(&mut text, &tokens[past..]).unwrap();
            });
            row.finish::<f32>(&mut table, &label, foreign, &format!("llama-{file}"), (past, len));
        }
    }
}
