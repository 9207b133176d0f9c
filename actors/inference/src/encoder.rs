//! A BERT model that turns a text into its embedding, as sentence-transformers publishes them.

use std::{collections::HashMap, path::Path};

use candle_core::{D, DType, Device, Tensor};
use serde_json::Value;
use tokenizers::{Tokenizer, TruncationParams};

use crate::{Result, unusable};

/// The files of such a model.
pub const ENCODER_FILES: [&str; 3] = ["config.json", "tokenizer.json", "model.safetensors"];
/// Small models were trained on no longer texts.
const MOST_TOKENS: usize = 256;
/// The size of BERT's English vocabulary.
const ENGLISH_TOKENS: usize = 30_522;

/// A loaded embedding model.
pub struct Encoder {
    tokenizer: Tokenizer,
    weights: HashMap<String, Tensor>,
    layers: usize,
    heads: usize,
    epsilon: f64,
    is_english: bool,
}

impl Encoder {
    /// Loads the model in a folder.
    pub fn load(folder: &Path) -> Result<Self> {
        let [config, tokenizer, weights] = ENCODER_FILES.map(|name| folder.join(name));
        let config: Value = serde_json::from_slice(&std::fs::read(config)?).map_err(unusable)?;
        if config["model_type"] != "bert" {
            return Err(unusable(format!(
                "its type is {}, and only \"bert\" is supported",
                config["model_type"]
            )));
        }
        let size = |name: &str| {
            let size = config[name].as_u64().filter(|&size| size > 0);
            size.map(|size| size as usize).ok_or_else(|| unusable(format!("its config.json has no {name}")))
        };
        let mut tokenizer = Tokenizer::from_file(tokenizer).map_err(unusable)?;
        let max_length = size("max_position_embeddings")?.min(MOST_TOKENS);
        tokenizer.with_padding(None);
        tokenizer
            .with_truncation(Some(TruncationParams { max_length, ..TruncationParams::default() }))
            .map_err(unusable)?;
        let mut by_name = HashMap::new();
        for (name, tensor) in candle_core::safetensors::load(weights, &Device::Cpu)? {
            by_name.insert(name.trim_start_matches("bert.").to_owned(), tensor.to_dtype(DType::F32)?);
        }
        Ok(Self {
            tokenizer,
            weights: by_name,
            layers: size("num_hidden_layers")?,
            heads: size("num_attention_heads")?,
            epsilon: config["layer_norm_eps"].as_f64().unwrap_or(1e-12),
            is_english: size("vocab_size")? == ENGLISH_TOKENS,
        })
    }

    /// The mean of the tokens' vectors. It is empty for a text in a script that the model doesn't know, since
    /// all such texts would look alike.
    pub fn embed(&self, text: &str) -> Result<Vec<f32>> {
        let letters = text.chars().filter(|c| c.is_alphabetic());
        if self.is_english && letters.clone().filter(char::is_ascii).count() * 2 <= letters.count() {
            return Ok(Vec::new());
        }
        let encoded = self.tokenizer.encode(text, true).map_err(unusable)?;
        let table = |name: &str| self.weight(&format!("embeddings.{name}_embeddings"), "weight");
        let words = table("word")?.embedding(&Tensor::new(encoded.get_ids(), &Device::Cpu)?)?;
        let placed = words.add(&table("position")?.narrow(0, 0, encoded.get_ids().len())?)?;
        let mut states =
            self.normalise("embeddings", &placed.broadcast_add(&table("token_type")?.get(0)?)?)?;
        for layer in 0..self.layers {
            let layer = format!("encoder.layer.{layer}");
            states =
                self.add(&format!("{layer}.attention.output"), &self.attend(&layer, &states)?, &states)?;
            let widened = self.linear(&format!("{layer}.intermediate.dense"), &states)?.gelu_erf()?;
            states = self.add(&format!("{layer}.output"), &widened, &states)?;
        }
        Ok(states.mean(0)?.to_vec1()?)
    }

    fn attend(&self, layer: &str, states: &Tensor) -> Result<Tensor> {
        let (tokens, width) = states.dims2()?;
        let by_head = |part: &str| -> Result<Tensor> {
            let projected = self.linear(&format!("{layer}.attention.self.{part}"), states)?;
            Ok(projected.reshape((tokens, self.heads, width / self.heads))?.transpose(0, 1)?.contiguous()?)
        };
        let scale = ((width / self.heads) as f64).sqrt().recip();
        let scores = by_head("query")?.matmul(&by_head("key")?.t()?)?.affine(scale, 0.0)?;
        let shares = scores.broadcast_sub(&scores.max_keepdim(D::Minus1)?)?.exp()?;
        let shares = shares.broadcast_div(&shares.sum_keepdim(D::Minus1)?)?;
        Ok(shares.matmul(&by_head("value")?)?.transpose(0, 1)?.reshape((tokens, width))?)
    }

    /// Projects a block's output, adds it to the block's input, and normalises the sum.
    fn add(&self, block: &str, output: &Tensor, input: &Tensor) -> Result<Tensor> {
        self.normalise(block, &self.linear(&format!("{block}.dense"), output)?.add(input)?)
    }

    fn linear(&self, name: &str, inputs: &Tensor) -> Result<Tensor> {
        Ok(inputs.matmul(&self.weight(name, "weight")?.t()?)?.broadcast_add(self.weight(name, "bias")?)?)
    }

    fn normalise(&self, block: &str, states: &Tensor) -> Result<Tensor> {
        let name = format!("{block}.LayerNorm");
        let centred = states.broadcast_sub(&states.mean_keepdim(1)?)?;
        let deviation = centred.sqr()?.mean_keepdim(1)?.affine(1.0, self.epsilon)?.sqrt()?;
        let scaled = centred.broadcast_div(&deviation)?.broadcast_mul(self.weight(&name, "weight")?)?;
        Ok(scaled.broadcast_add(self.weight(&name, "bias")?)?)
    }

    fn weight(&self, name: &str, part: &str) -> Result<&Tensor> {
        let name = format!("{name}.{part}");
        self.weights.get(&name).ok_or_else(|| unusable(format!("it has no {name}")))
    }
}
