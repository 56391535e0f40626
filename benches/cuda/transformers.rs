//! A token of a Llama with 1.2 billion weights, and a training step of GPT-2, both in `bf16`.
//! peers/cuda_transformers.py has the same models and the same seeded weights.

#[expect(dead_code, reason = "these weights are plain")]
#[path = "../../examples/models/src/llama.rs"]
mod llama;

use fusemat::Result;
use fusemat::nn::{AdamW, AdamWConfig, Embedding, Init, LayerNorm, Linear, Parameters};
use fusemat::prelude::*;

use crate::measure::Table;
use crate::{Bench, COMPILED, Dims, TORCH, probes, size};

const HEAD_WIDTH: usize = 64;

fn weights(bench: &Bench, dims: Dims) -> Result<Matrix<bf16, Cuda>> {
    (&bench.operand(0, dims)? * 0.1).cast::<bf16>().eval()
}

fn tokens(count: usize, vocabulary: usize) -> Vec<usize> {
    (0..count).map(|place| (place * 7919 + 13) % vocabulary).collect()
}

/// Saves the weights of a Llama, which reads them from a file.
fn save_llama(bench: &Bench, settings: &llama::Settings, path: &str) -> Result<()> {
    let llama::Settings { vocabulary, width, inner, .. } = *settings;
    let (mut p, keys) =
        (Parameters::<bf16, _>::new(&bench.gpu, 0), settings.shared_heads * HEAD_WIDTH);
    let mut add = |name: String, values: &Matrix<bf16, Cuda>| {
        let param = p.add(&format!("model.{name}.weight"), values.shape(), Init::Const(0.0))?;
        p.get_mut(param)?.assign(values)
    };
    let ones = Matrix::ones(&bench.gpu, (1, width))?;
    add("embed_tokens".into(), &weights(bench, (vocabulary, width))?)?;
    add("norm".into(), &ones)?;
    for (part, values) in [
        ("input_layernorm", ones.clone()),
        ("post_attention_layernorm", ones),
        ("self_attn.q_proj", weights(bench, (width, width))?),
        ("self_attn.k_proj", weights(bench, (keys, width))?),
        ("self_attn.v_proj", weights(bench, (keys, width))?),
        ("self_attn.o_proj", weights(bench, (width, width))?),
        ("mlp.gate_proj", weights(bench, (inner, width))?),
        ("mlp.up_proj", weights(bench, (inner, width))?),
        ("mlp.down_proj", weights(bench, (width, inner))?),
    ] {
        (0..settings.layers)
            .try_for_each(|layer| add(format!("layers.{layer}.{part}"), &values))?;
    }
    p.save(path)
}

fn llama_token(bench: &Bench, table: &mut Table) -> Result<()> {
    let (layers, width, vocabulary, past) = size((16, 2048, 128_256, 128), (1, 256, 96, 3));
    let heads = width / HEAD_WIDTH;
    let settings = llama::Settings {
        vocabulary,
        width,
        inner: 4 * width,
        layers,
        heads,
        shared_heads: heads / 4,
        head_width: HEAD_WIDTH,
        epsilon: 1e-5,
        tied_head: true,
        frequencies: (0..32).map(|pair| 1e4f64.powf(f64::from(pair) / -32.0)).collect(),
        weights: llama::Weights::Plain,
    };
    let path = "llama.safetensors";
    save_llama(bench, &settings, path)?;
    let model =
        llama::Llama::new(Parameters::<bf16, _>::open(&bench.gpu, path)?, settings, &|_| ());
    std::fs::remove_file(path).expect("it was just saved");
    let (model, tokens) = (model?, tokens(past + 1, vocabulary));
    let mut text = model.text(past + 1)?;
    let logits = model.extend(&mut text, &tokens[..past])?;
    let step = move |logits: &mut _| {
        text.len = past;
        model.extend(&mut text, &tokens[past..]).map(|new| *logits = new)
    };
    let (name, label) =
        (format!("llama-{vocabulary}-{past}"), format!("Llama, {layers}×{width}, one token"));
    let work = (&name[..], "bf16", (layers, width));
    table.row(&label, bench.contenders(work, 0.1, logits, step, probes)?);
    Ok(())
}

struct Gpt2 {
    tables: [Embedding; 2],
    layers: Vec<([LayerNorm; 2], [Linear; 4])>,
    norm: LayerNorm,
    head: Linear<()>,
}

type Trained = Parameters<bf16, Tape<Cuda>>;

impl Gpt2 {
    fn new(p: &mut Trained, [layers, width, vocabulary, len]: [usize; 4]) -> Result<Self> {
        let tokens = Embedding::new(p, "tokens", vocabulary, width)?;
        let places = Embedding::new(p, "places", len, width)?;
        let layer = |index| {
            let [first, second] =
                [0, 1].map(|n| LayerNorm::new(p, &format!("{index}.norm{n}"), width, 1e-5));
            let [a, b, c, d] = [(1, 3), (1, 1), (1, 4), (4, 1)].map(|(from, to)| {
                Linear::new(p, &format!("{index}.{from}to{to}"), from * width, to * width)
            });
            Ok(([first?, second?], [a?, b?, c?, d?]))
        };
        let layers = (0..layers).map(layer).collect::<Result<_>>()?;
        let (norm, head) = (LayerNorm::new(p, "norm", width, 1e-5)?, Linear::tied(p, &tokens)?);
        Ok(Self { tables: [tokens, places], layers, norm, head })
    }

    /// Each token's label is the one after it.
    fn loss(&self, p: &Trained, tokens: &[usize], len: usize) -> Result<Matrix<f32, Tape<Cuda>>> {
        let (rows, (width, vocabulary)) = (tokens.len() - 1, self.head.sizes());
        let (shape, heads) = ((rows / len, len, width), width / HEAD_WIDTH);
        let [inputs, labels] = [&tokens[..rows], &tokens[1..]]
            .map(|ids| Indices::new(p.device(), rows, ids, vocabulary));
        let places = p.get(self.tables[1].weight())?.broadcast(shape)?;
        let mut x = (&self.tables[0].forward(p, &inputs?)?.reshape(shape)? + places).eval()?;
        for ([first, second], [attend, project, widen, narrow]) in &self.layers {
            let qkv = attend.forward(p, &first.forward(p, &x)?.eval()?)?.eval()?;
            let parts = qkv.reshape((shape.0, len, 3, heads, HEAD_WIDTH))?;
            let [q, k, v] = [0, 1, 2].map(|n| parts.permute([2, 0, 3, 1, 4])?.index_axis(0, n));
            let mut mixed = Matrix::zeros(p.device(), (shape.0, len, heads, HEAD_WIDTH))?;
            q?.attention_into(k?, v?, Attention::new().causal(), mixed.permute_mut([0, 2, 1, 3])?)?;
            x = (&x + project.forward(p, &mixed.reshape(shape)?)?).eval()?;
            let wide = widen.forward(p, &second.forward(p, &x)?.eval()?)?.eval()?;
            x = (&x + narrow.forward(p, &wide.gelu().eval()?)?).eval()?;
        }
        let logits = self.head.forward(p, &self.norm.forward(p, &x)?.eval()?)?.eval()?;
        logits.rowwise().cross_entropy(&labels?)?.along([0, 1]).mean()
    }
}

fn gpt2_step(bench: &Bench, table: &mut Table) -> Result<()> {
    let (sizes @ [layers, width, vocabulary, len], texts) =
        size(([12, 768, 50_304, 1024], 8), ([1, 64, 96, 8], 2));
    let (tape, tokens) = (Tape::new(&bench.gpu), tokens(texts * len + 1, vocabulary));
    let mut p = Trained::new(&tape, 0);
    let model = Gpt2::new(&mut p, sizes)?;
    let linears = || model.layers.iter().flat_map(|layer| &layer.1);
    for param in model.tables.iter().map(Embedding::weight).chain(linears().map(Linear::weight)) {
        p.get_mut(param)?.assign(&weights(bench, param.shape())?.to_device(&tape)?)?;
    }
    linears().try_for_each(|linear| p.get_mut(linear.bias())?.assign(bf16::ZERO))?;
    // So small a rate leaves the loss as it is, however many steps each contender has taken.
    let mut optimiser = AdamW::new(&mut p, AdamWConfig { lr: 1e-9, ..Default::default() })?;
    let step = move |loss: &mut _| {
        *loss = model.loss(&p, &tokens, len)?;
        optimiser.backward_step(&mut p, &*loss)
    };
    let name = format!("training-{vocabulary}-{texts}-{len}");
    let label = format!("GPT-2, {layers}×{width}, a training step on {texts}×{len} tokens");
    let (work, none) = ((&name[..], "bf16", (layers, width)), Matrix::zeros(&tape, (1, 1))?);
    let result = |loss: &Matrix<f32, _>| Ok(vec![f64::from(loss.to_vec()?[0]); 16]);
    table.row(&label, bench.contenders(work, 1e-2, none, step, result)?);
    Ok(())
}

pub fn run(bench: &Bench) -> Result<()> {
    let table = &mut Table::new("Transformers in `bf16` (target 1.0)", &[TORCH, COMPILED]);
    if table.wants("Llama") {
        llama_token(bench, table)?;
    }
    if table.wants("GPT-2") {
        gpt2_step(bench, table)?;
    }
    Ok(())
}
