//! The sizes of a model, as its GGUF file states them.

use candle_core::quantized::gguf_file::{Content, Value};

use crate::{Result, unusable};

/// The tokens in one page of the cache. It is also the number of SIMD lanes, which must divide a head's width.
pub(crate) const PAGE_TOKENS: usize = 32;

const ARCHITECTURES: [&str; 2] = ["llama", "smollm3"];
/// Above any real model's, and low enough that no product of sizes overflows.
const MAX_SIZE: u64 = 1 << 20;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Dimensions {
    pub layers: usize,
    pub width: usize,
    pub inner_width: usize,
    pub heads: usize,
    /// The number of key-value heads, which several query heads may share.
    pub key_heads: usize,
    pub head_width: usize,
    /// The longest text that it was trained on.
    pub window: usize,
    pub rope_base: f32,
    /// Whether every fourth layer goes without RoPE, as in SmolLM3.
    pub skips_rope: bool,
    pub epsilon: f32,
}

impl Dimensions {
    pub fn read(content: &Content) -> Result<Self> {
        let architecture =
            content.metadata.get("general.architecture").and_then(|name| name.to_string().ok());
        let architecture = supported(architecture.map_or("unknown", String::as_str))?;
        let value = |key: &str| content.metadata.get(&format!("{architecture}.{key}"));
        let size = |key: &str| {
            let size = value(key).and_then(|size| size.to_u64().ok());
            let size = size.filter(|size| (1..=MAX_SIZE).contains(size)).map(|size| size as usize);
            size.ok_or_else(|| unusable(format!("its {key} is missing or out of range")))
        };
        let number = |key, usual| value(key).and_then(|number| number.to_f32().ok()).unwrap_or(usual);
        let is_scaled = matches!(value("rope.scaling.type"), Some(Value::String(kind)) if kind != "none");
        if is_scaled || content.tensor_infos.contains_key("rope_freqs.weight") {
            return Err(unusable("it scales its positions (rope scaling), which is not supported"));
        }
        let (width, heads) = (size("embedding_length")?, size("attention.head_count")?);
        let sizes = Self {
            layers: size("block_count")?,
            width,
            inner_width: size("feed_forward_length")?,
            heads,
            key_heads: size("attention.head_count_kv").unwrap_or(heads),
            head_width: size("attention.key_length").unwrap_or(width / heads),
            window: size("context_length")?,
            rope_base: number("rope.freq_base", 10_000.0),
            skips_rope: architecture == "smollm3",
            epsilon: number("attention.layer_norm_rms_epsilon", 1e-5),
        };
        let fits = sizes.head_width > 0
            && sizes.head_width.is_multiple_of(PAGE_TOKENS)
            && heads.is_multiple_of(sizes.key_heads);
        fits.then_some(sizes).ok_or_else(|| unusable("its attention heads have a size that is not supported"))
    }
}

pub(crate) fn supported(architecture: &str) -> Result<&'static str> {
    ARCHITECTURES.into_iter().find(|known| *known == architecture).ok_or_else(|| {
        unusable(format!("its architecture is {architecture:.40}, not one of {}", ARCHITECTURES.join(", ")))
    })
}
