//! Chats with SmolLM2, or with any other Llama.

use std::io::{IsTerminal, Write};
use std::process::ExitCode;
use std::time::Instant;

use clap::parser::ValueSource;
use clap::{ArgMatches, Command, arg, value_parser};
use fusemat::Multiplies;
use fusemat::device::{Task, run_on};
use fusemat::io::Gguf;
use fusemat::nn::Parameters;
use fusemat::prelude::*;
use fusemat_models::chat::{Message, Template};
use fusemat_models::hub::{self, Result};
use fusemat_models::llama::{Llama, Settings, Text, Weights};
use fusemat_models::llama_config::Config;
use fusemat_models::sampling::{Sampler, up_to};
use fusemat_models::{gguf_tokenizer, llama_gguf};
use tokenizers::Tokenizer;

/// A model, and the tokens that it has read.
struct Writer<W: Float, D: Backend> {
    model: Llama<W, D>,
    text: Text<D>,
    tokens: Vec<usize>,
    tokenizer: Tokenizer,
    sampler: Sampler,
    ends: Vec<u32>,
    /// The most tokens in the whole text, and in one answer.
    room: usize,
    most: usize,
}

impl<W: Float + Multiplies<f32>, D: Backend> Writer<W, D> {
    /// Prints what follows the prompt, as it comes, and returns that. A chat template has put the
    /// special tokens into its prompt; a raw one gets them here.
    fn write(&mut self, prompt: &str, is_raw: bool) -> Result<String> {
        let ids = self.tokenizer.encode(prompt, is_raw)?.get_ids().to_vec();
        let (given, room) = (ids.len(), self.room);
        if given == 0 || given >= room {
            Err(format!(
                "the text has {given} tokens; it needs one, and fewer than the --context of {room}"
            ))?;
        }
        // The cache keeps the start that this prompt shares with the text so far.
        let shared = self.tokens.iter().zip(&ids).take_while(|&(old, new)| *old == *new as usize);
        self.text.len = shared.count().min(self.text.len).min(given - 1);
        self.tokens = ids.iter().map(|&id| id as usize).collect();

        // Some tokenizers drop the space before the first token that they decode.
        let mut decoder = self.tokenizer.decode_stream(true);
        for &id in ids.iter().filter(|_| is_raw) {
            decoder.step(id)?;
        }
        let (mut answer, mut out) = (String::new(), std::io::stdout().lock());
        let (start, mut first, mut drawn) = (Instant::now(), None, 0);
        while drawn < self.most.min(room - given) {
            let unread = &self.tokens[self.text.len..];
            let logits = self.model.extend(&mut self.text, unread)?;
            let token = self.sampler.draw(&logits.to_vec()?)?;
            first.get_or_insert_with(|| start.elapsed());
            drawn += 1;
            if self.ends.contains(&(token as u32)) {
                break;
            }
            self.tokens.push(token);
            let piece = decoder.step(token as u32)?.unwrap_or_default();
            write!(out, "{piece}").and_then(|()| out.flush())?;
            answer += &piece;
        }
        writeln!(out)?;
        let (device, first) = (self.model.params.device(), first.unwrap_or_default());
        let each = (start.elapsed() - first) / (drawn as u32 - 1).max(1);
        eprintln!(
            "{device:?}: {first:.1?} for the prompt's {given} tokens, then {each:.1?} for each"
        );
        Ok(answer)
    }
}

/// All of a model but its weights.
struct Description {
    settings: Settings,
    /// The most tokens that it takes.
    longest: usize,
    tokenizer: Tokenizer,
    template: Option<Template>,
    ends: Vec<u32>,
}

struct Chat<'a>(&'a ArgMatches);

impl Chat<'_> {
    fn get<T: Clone + Send + Sync + 'static>(&self, name: &str) -> T {
        self.0.get_one::<T>(name).expect("it has a default").clone()
    }

    /// Reads all but the weights from a folder, or from the hub.
    fn describe(&self, weights: Weights) -> Result<Description> {
        let name = self.get::<String>("model");
        let template = (!self.0.get_flag("raw")).then(|| Template::of(&name)).transpose()?;
        let (config, settings) = Config::read(&hub::file(&name, "config.json")?)?;
        let path = hub::file(&name, "tokenizer.json")?;
        let tokenizer =
            Tokenizer::from_file(&path).map_err(|error| format!("{}: {error}", path.display()))?;
        let (longest, ends) = (config.max_position_embeddings, config.end_tokens());
        Ok(Description {
            settings: Settings { weights, ..settings },
            longest,
            tokenizer,
            template,
            ends,
        })
    }

    fn describe_gguf(&self, mut file: Gguf) -> Result<Description> {
        let (settings, longest) = llama_gguf::settings(&mut file)?;
        let template = (!self.0.get_flag("raw")).then(|| Template::of_gguf(&file)).transpose()?;
        let tokenizer = gguf_tokenizer::tokenizer(file.metadata())?;
        let ends =
            ["eos", "eot", "eom"].map(|which| gguf_tokenizer::special(file.metadata(), which));
        let mut ends = Vec::from_iter(ends.into_iter().flatten().map(|end| end.0));
        // Many files do not say that these end a turn.
        ends.extend(["<|eot_id|>", "<|im_end|>"].iter().flat_map(|end| tokenizer.token_to_id(end)));
        Ok(Description { settings, longest, tokenizer, template, ends })
    }

    fn with<W: Float + Multiplies<f32>, D: Backend>(
        &self,
        device: D,
        weights: Weights,
    ) -> Result<()> {
        let (description, params) = if weights == Weights::Gguf {
            if self.0.value_source("model") == Some(ValueSource::CommandLine) {
                Err("a GGUF file holds a whole model, so leave out --model")?;
            }
            let path = self.get::<String>("weights");
            let description = self.describe_gguf(Gguf::open(&path)?);
            (
                description.map_err(|cause| format!("{path}: {cause}"))?,
                Parameters::open_gguf(&device, path)?,
            )
        } else {
            let description = self.describe(weights)?;
            (description, Parameters::open(&device, hub::weights(&self.get::<String>("model"))?)?)
        };
        let Description { settings, longest, tokenizer, template, mut ends } = description;
        let bar = hub::bar("Loading".into(), 100);
        let model =
            Llama::<W, D>::new(params, settings, &|done| bar.set_position((100.0 * done) as u64))?;
        drop(bar);
        // Some files also have a copy of a tied head, or the frequencies of the rotary embeddings.
        let is_needed = |name: &String| {
            !["lm_head.weight", llama_gguf::SLOWING].contains(&&name[..])
                && !name.ends_with(".inv_freq")
        };
        if let Some(name) = model.params.unused().into_iter().find(is_needed) {
            Err(format!("the weights have {name:?}, which a Llama with their settings lacks"))?;
        }
        ends.extend(template.as_ref().and_then(|template| tokenizer.token_to_id(&template.end)));
        let room = longest.min(self.get::<u32>("context") as usize);
        let (temperature, top_p) = (self.get("temperature"), self.get("top-p"));
        let sampler = Sampler { temperature, top_p, random: Random::new(self.get("seed")) };
        let (text, most) = (model.text(room)?, self.get::<u32>("tokens") as usize);
        let writer =
            Writer { model, text, tokens: Vec::new(), tokenizer, sampler, ends, room, most };
        self.talk(writer, template)
    }

    fn talk<W: Float + Multiplies<f32>, D: Backend>(
        &self,
        mut writer: Writer<W, D>,
        template: Option<Template>,
    ) -> Result<()> {
        let system = self.0.get_one::<String>("system").cloned();
        let mut messages =
            Vec::from_iter(system.map(|content| Message { role: "system", content }));
        let mut answer = |content: String| -> Result<()> {
            let Some(template) = &template else {
                print!("{content}");
                return writer.write(&content, true).map(drop);
            };
            messages.push(Message { role: "user", content });
            let content = writer.write(&template.render(&messages)?, false)?;
            messages.push(Message { role: "assistant", content });
            Ok(())
        };
        if let Some(prompt) = self.0.get_one::<String>("PROMPT") {
            return answer(prompt.clone());
        }
        loop {
            if std::io::stdin().is_terminal() {
                eprint!("> ");
            }
            match std::io::stdin().lines().next().transpose()? {
                Some(line) if line.trim().is_empty() => (),
                Some(line) => answer(line)?,
                None => return Ok(()),
            }
        }
    }
}

impl Task for Chat<'_> {
    type Output = Result<()>;

    fn run<D: Backend>(self, device: D) -> Result<()> {
        match self.get::<String>("weights").as_str() {
            "bf16" => self.with::<bf16, D>(device, Weights::Plain),
            "f32" => self.with::<f32, D>(device, Weights::Plain),
            "q8_0" => self.with::<f32, D>(device, Weights::Quantized(Quantization::Q8_0)),
            "q4_0" => self.with::<f32, D>(device, Weights::Quantized(Quantization::Q4_0)),
            _ => self.with::<f32, D>(device, Weights::Gguf),
        }
    }
}

fn type_or_file(text: &str) -> std::result::Result<String, &'static str> {
    match text.to_lowercase() {
        name if ["f32", "bf16", "q8_0", "q4_0"].contains(&&name[..]) => Ok(name),
        name if name.ends_with(".gguf") || std::path::Path::new(text).is_file() => Ok(text.into()),
        _ => Err("it is not f32, bf16, q8_0, q4_0 or a GGUF file"),
    }
}

fn main() -> ExitCode {
    let args = Command::new("llama")
        .about("Chats with a Llama. With no PROMPT, it answers each line of its input.")
        .arg(arg!([PROMPT] "One message to answer"))
        .arg(arg!(--model <NAME> "A name on the Hugging Face hub, or a folder").default_value("HuggingFaceTB/SmolLM2-135M-Instruct"))
        .arg(arg!(--system <TEXT> "The instructions that start the chat"))
        .arg(arg!(--raw "Continue the text, with no chat template").conflicts_with("system"))
        .arg(arg!(--tokens <N> "The most in one answer").default_value("512").value_parser(value_parser!(u32).range(1..)))
        .arg(arg!(--context <N> "The most tokens in the whole chat, if the model takes that many").default_value("4096").value_parser(value_parser!(u32).range(2..)))
        .arg(arg!(--weights <TYPE> "f32, bf16, q8_0 or q4_0, of which each about halves the memory; or a GGUF file, which holds a whole model").default_value("bf16").value_parser(type_or_file))
        .arg(arg!(--temperature <T> "0 takes the likeliest token each time").default_value("0.6").value_parser(up_to(100.0)))
        .arg(arg!(--"top-p" <P> "Draw only from the likeliest tokens whose probabilities add up to this").default_value("0.9").value_parser(up_to(1.0)))
        .arg(arg!(--seed <N> "Of the random draws").default_value("1").value_parser(value_parser!(u64)))
        .arg(arg!(--device <NAME> "cpu, opencl, cuda, an index as in cuda:1, or best").default_value("best"))
        .get_matches();
    let outcome = run_on(args.get_one::<String>("device").unwrap(), Chat(&args));
    hub::exit(outcome.unwrap_or_else(|error| Err(error.into())))
}
