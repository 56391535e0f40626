//! Llama of any size, with a cache of keys and values. Its weights are `W` or quantised, and all
//! else is `f32`.

use fusemat::nn::{Embedding, Linear, Parameters, RmsNorm, Rotary};
use fusemat::prelude::*;
use fusemat::{Multiplies, Result};

struct Layer {
    norms: [RmsNorm; 2],
    /// The values, the keys and the queries, in that order. They are one product, unless a file has
    /// them in different block types.
    attend: Vec<Linear<()>>,
    project: Linear<()>,
    gate: Linear<()>,
    up: Linear<()>,
    down: Linear<()>,
}

pub struct Llama<W: Float, D: Backend> {
    pub params: Parameters<W, D>,
    tokens: Embedding,
    layers: Vec<Layer>,
    norm: RmsNorm,
    head: Linear<()>,
    settings: Settings,
}

impl<W: Float + Multiplies<f32>, D: Backend> Llama<W, D> {
    /// Adds one or more tokens to a text, and returns the logits of the next one.
    pub fn extend(&self, text: &mut Text<D>, tokens: &[usize]) -> Result<Matrix<f32, D>> {
        let Settings { vocabulary, heads, shared_heads: shared, head_width, .. } = self.settings;
        let (p, device, all) = (&self.params, self.params.device(), 2 * shared + heads);
        let (n, past, len) = (tokens.len(), text.len, text.len + tokens.len());
        let ids = Indices::new(device, n, tokens, vocabulary)?;
        let mut x = self.tokens.forward(p, &ids)?.cast::<f32>().eval()?;
        let mut mixed = Matrix::<f32, _, _>::zeros(device, (n, heads, head_width))?;
        let mut new = Matrix::<f32, _>::zeros(device, (n, all * head_width))?;
        for (index, layer) in self.layers.iter().enumerate() {
            let (h, mut done) = (layer.norms[0].forward(p, &x)?.eval()?, 0);
            for part in &layer.attend {
                let outputs = done..done + part.sizes().1;
                done = outputs.end;
                new.view_mut(.., outputs)?.assign(part.forward(p, &h)?)?;
            }
            // A GGUF file has the two elements of each rotary pair side by side.
            let pairs =
                new.as_view().reshape((n, all, head_width / 2, 2))?.permute([1, 0, 3, 2])?;
            let new = new.as_view().reshape((n, all, 2, head_width / 2))?.permute([1, 0, 2, 3])?;
            let is_value = axis_index(device, new.shape(), 0)?.less(shared as u64);
            let halves = if self.settings.weights == Weights::Gguf { pairs } else { new };
            let turned = select(is_value, new, text.rotary.turn_halves(halves, past)?);
            // The queries land where the next layers will write, so one pass stores all three.
            let first = 2 * shared * index;
            let mut cache = text.cache.slice_mut((first..first + all, ..len, ..))?;
            cache.slice_mut((.., past.., ..))?.reshape(new.shape())?.assign(turned)?;
            let [v, k] = [0, shared].map(|head| cache.slice((head..head + shared, .., ..)));
            let (q, by_head) =
                (cache.slice((2 * shared.., past.., ..))?, mixed.permute_mut([1, 0, 2])?);
            q.attention_into(k?, v?, Attention::new().causal(), by_head)?;
            let joined = mixed.as_view().reshape((n, heads * head_width))?;
            x.try_add_assign(layer.project.forward(p, joined)?)?;

            let h = layer.norms[1].forward(p, &x)?.eval()?;
            let wide = layer.gate.forward(p, &h)?.silu() * layer.up.forward(p, &h)?;
            x.try_add_assign(layer.down.forward(p, &wide.eval()?)?)?;
        }
        let last = self.norm.forward(p, x.view(n.saturating_sub(1)..n.max(1), ..)?)?;
        let logits = self.head.forward(p, last)?.eval()?;
        text.len = len;
        Ok(logits)
    }
}

// The rest loads the model, and sets aside the memory of a text.

#[derive(Clone)]
pub struct Settings {
    pub vocabulary: usize,
    pub width: usize,
    /// The width inside the feed-forward part of a layer.
    pub inner: usize,
    pub layers: usize,
    pub heads: usize,
    /// The heads of the keys, and of the values.
    pub shared_heads: usize,
    pub head_width: usize,
    /// What a norm adds to the mean square.
    pub epsilon: f64,
    /// Whether the table of tokens also gives the logits.
    pub tied_head: bool,
    /// The radians that each pair of a head turns by from one token to the next.
    pub frequencies: Vec<f64>,
    pub weights: Weights,
}

/// How the weights are named and kept.
#[derive(Clone, Copy, PartialEq)]
pub enum Weights {
    /// As in the transformers library.
    Plain,
    /// The same, but each layer is quantised as it is loaded.
    Quantized(Quantization),
    /// As in a GGUF file.
    Gguf,
}

/// Each part's name in the transformers library, and in a GGUF file.
type Names = [&'static str; 2];
const NORMS: [Names; 2] =
    [["input_layernorm", "attn_norm"], ["post_attention_layernorm", "ffn_norm"]];
const ATTEND: [Names; 3] = [
    ["self_attn.v_proj", "attn_v"],
    ["self_attn.k_proj", "attn_k"],
    ["self_attn.q_proj", "attn_q"],
];

pub struct Text<D: Backend> {
    /// How many tokens it has so far. Lowering this forgets the last ones.
    pub len: usize,
    /// By head and token: each layer's values and keys, and then room for the last one's queries.
    cache: Matrix<f32, D, (usize, usize, usize)>,
    rotary: Rotary<f32, D>,
}

impl<W: Float, D: Backend> Llama<W, D> {
    /// Takes the weights by their names, packs or quantises them, and reports the share that is done.
    pub fn new(
        mut params: Parameters<W, D>,
        settings: Settings,
        progress: &dyn Fn(f64),
    ) -> Result<Self> {
        let Settings { vocabulary, width, inner, head_width, epsilon, weights, .. } = settings;
        let (queries, keys) = (settings.heads * head_width, settings.shared_heads * head_width);
        let (p, pick) = (&mut params, |names: Names| names[usize::from(weights == Weights::Gguf)]);
        let lay_out = |p: &mut Parameters<W, D>| match weights {
            Weights::Quantized(quantization) => p.quantize(quantization),
            _ => p.pack(),
        };
        // The largest matrix comes first, while memory is still free for its second form.
        let tokens =
            Embedding::new(p, pick(["model.embed_tokens", "token_embd"]), vocabulary, width)?;
        let head = match settings.tied_head {
            true => Linear::tied(p, &tokens)?,
            false => Linear::no_bias(p, pick(["lm_head", "output"]), width, vocabulary)?,
        };
        lay_out(p)?;
        let norm = RmsNorm::new(p, pick(["model.norm", "output_norm"]), width, epsilon)?;
        let layer = |index: usize| {
            progress((index + 1) as f64 / (settings.layers + 1) as f64);
            let name = |part| format!("{}.{index}.{}", pick(["model.layers", "blk"]), pick(part));
            let [first, second] = NORMS.map(|part| RmsNorm::new(p, &name(part), width, epsilon));
            let [v, k, q] = ATTEND.map(name);
            let parts = [(&v[..], keys), (&k, keys), (&q, queries)];
            let [v, k, q] = parts.map(|part| p.stored_quantization(&format!("{}.weight", part.0)));
            let (v, k, q) = (v?, k?, q?);
            let joined = parts.split_at(if k != q { 2 } else { usize::from(v != k) });
            let joined = joined.0.chunks(1).chain([joined.1]);
            let attend =
                joined.map(|parts| Linear::joined(p, width, parts)).collect::<Result<_>>()?;
            let mut linear =
                |part, inputs, outputs| Linear::no_bias(p, &name(part), inputs, outputs);
            let layer = Layer {
                norms: [first?, second?],
                attend,
                project: linear(["self_attn.o_proj", "attn_output"], queries, width)?,
                gate: linear(["mlp.gate_proj", "ffn_gate"], width, inner)?,
                up: linear(["mlp.up_proj", "ffn_up"], width, inner)?,
                down: linear(["mlp.down_proj", "ffn_down"], inner, width)?,
            };
            lay_out(p).map(|()| layer)
        };
        let layers = (0..settings.layers).map(layer).collect::<Result<_>>()?;
        Ok(Self { params, tokens, layers, norm, head, settings })
    }

    /// An empty text with room for that many tokens.
    pub fn text(&self, room: usize) -> Result<Text<D>> {
        let Settings { layers, heads, shared_heads, head_width, ref frequencies, .. } =
            self.settings;
        let (device, all) = (self.params.device(), 2 * shared_heads * layers + heads);
        let rotary = Rotary::with_frequencies(device, frequencies, room)?;
        Ok(Text { len: 0, cache: Matrix::zeros(device, (all, room, head_width))?, rotary })
    }
}
