//! From a folder of safetensors, as models are published, to one GGUF file.
//!
//! The large matrices of a wide model get 4 bits a number (Q4_K). The embedding, the keys and values, and all of a
//! narrow model get 8 (Q8_0), since they lose more by rounding and save little.

use std::{
    collections::BTreeSet,
    fs::File,
    io::{BufWriter, Read, Write},
    os::unix::fs::FileExt,
    path::Path,
    sync::OnceLock,
};

use candle_core::{
    DType, Device, Tensor,
    quantized::{
        GgmlDType, QTensor,
        ggml_file::qtensor_from_ggml,
        gguf_file::{self, Value as Stored},
    },
};
use serde_json::{Map, Value};

use crate::{Cancelled, Result, check_cancelled, dimensions, q4k, unusable, vocabulary::WHOLE_TOKENIZER};

/// The format's own limit.
const MAX_HEADER_BYTES: u64 = 100_000_000;
/// The narrowest model whose matrices get 4 bits.
const WIDE: u64 = 2048;
const FOUR_BIT_PARTS: [&str; 5] = ["attn_q", "attn_output", "ffn_gate", "ffn_up", "ffn_down"];
/// Matrices are converted so many rows at a time, on all cores.
const CHUNK_ROWS: usize = 64;
const PARTS: [(&str, &str); 12] = [
    ("model.embed_tokens", "token_embd"),
    ("model.norm", "output_norm"),
    ("lm_head", "output"),
    ("input_layernorm", "attn_norm"),
    ("self_attn.q_proj", "attn_q"),
    ("self_attn.k_proj", "attn_k"),
    ("self_attn.v_proj", "attn_v"),
    ("self_attn.o_proj", "attn_output"),
    ("post_attention_layernorm", "ffn_norm"),
    ("mlp.gate_proj", "ffn_gate"),
    ("mlp.up_proj", "ffn_up"),
    ("mlp.down_proj", "ffn_down"),
];
const SIZES: [(&str, &str); 8] = [
    ("vocab_size", "vocab_size"),
    ("num_hidden_layers", "block_count"),
    ("hidden_size", "embedding_length"),
    ("intermediate_size", "feed_forward_length"),
    ("num_attention_heads", "attention.head_count"),
    ("num_key_value_heads", "attention.head_count_kv"),
    ("head_dim", "attention.key_length"),
    ("max_position_embeddings", "context_length"),
];

/// The names of the files that hold a model's weights, given its `model.safetensors.index.json` if it has one.
pub fn weight_files(index: Option<&[u8]>) -> Result<Vec<String>> {
    let Some(index) = index else { return Ok(vec!["model.safetensors".to_owned()]) };
    let index: Value =
        serde_json::from_slice(index).map_err(|error| unusable(format!("its index: {error}")))?;
    let names = index["weight_map"].as_object().into_iter().flat_map(Map::values).filter_map(Value::as_str);
    let names: BTreeSet<&str> = names.collect();
    if names.is_empty() || names.iter().any(|name| name.contains('/') || name.starts_with('.')) {
        return Err(unusable("its index doesn't list files of its own folder"));
    }
    Ok(names.into_iter().map(str::to_owned).collect())
}

/// Writes the model in `folder` to `target`, and tells `progress` how many bytes of how many it has read.
pub fn quantise(
    folder: &Path,
    target: &mut File,
    cancelled: Cancelled<'_>,
    progress: &mut dyn FnMut(u64, u64),
) -> Result<()> {
    let missing = |name: &str, error| unusable(format!("its {name} can't be read: {error}"));
    let text = |name| std::fs::read_to_string(folder.join(name)).map_err(|error| missing(name, error));
    let config: Value = serde_json::from_str(text("config.json")?.trim_start_matches('\u{feff}'))
        .map_err(|error| unusable(format!("its config.json: {error}")))?;
    let mut metadata = metadata(&config)?;
    metadata.push((WHOLE_TOKENIZER.to_owned(), Stored::String(text("tokenizer.json")?)));
    let index = std::fs::read(folder.join("model.safetensors.index.json")).ok();
    let open = |name: &String| File::open(folder.join(name)).map_err(|error| missing(name, error));
    let files = weight_files(index.as_deref())?.iter().map(open).collect::<Result<Vec<_>>>()?;
    let total = files.iter().map(|file| Ok(file.metadata()?.len())).sum::<Result<u64>>()?;

    let (mut tensors, mut done) = (Vec::new(), 0);
    for file in files {
        let (start, entries) = header(&file)?;
        for (name, entry) in &entries {
            check_cancelled(cancelled)?;
            let is_copy = name == "lm_head.weight" && config["tie_word_embeddings"] == true;
            let Some(name) = renamed(name).filter(|_| !is_copy) else { continue };
            let tensor = read(&file, start, entry)?;
            done += (tensor.elem_count() * tensor.dtype().size_in_bytes()) as u64;
            let has_four_bits = is_wide(&config)
                && name.split('.').any(|part| FOUR_BIT_PARTS.contains(&part))
                && tensor.dims().last().is_some_and(|columns| columns.is_multiple_of(q4k::NUMBERS));
            let quantised = match tensor.rank() {
                2 if has_four_bits => matrix(&reordered(&name, tensor, &config)?, GgmlDType::Q4K)?,
                2 => matrix(&reordered(&name, tensor, &config)?, GgmlDType::Q8_0)?,
                _ => QTensor::quantize(&tensor, GgmlDType::F32)?,
            };
            tensors.push((name, quantised));
            progress(done, total);
        }
    }
    let metadata: Vec<_> = metadata.iter().map(|(key, value)| (key.as_str(), value)).collect();
    let tensors: Vec<_> = tensors.iter().map(|(name, tensor)| (name.as_str(), tensor)).collect();
    let mut writer = BufWriter::new(target);
    gguf_file::write(&mut writer, &metadata, &tensors)?;
    progress(total, total);
    Ok(writer.flush()?)
}

/// About how large the file for a model will be, given its `config.json` and the size of its 16-bit weights.
pub fn quantised_bytes(config: &[u8], published_bytes: u64) -> u64 {
    let is_wide = serde_json::from_slice(config).is_ok_and(|config| is_wide(&config));
    published_bytes / 64 * if is_wide { 20 } else { 34 }
}

fn is_wide(config: &Value) -> bool {
    config["hidden_size"].as_u64() >= Some(WIDE)
}

fn matrix(tensor: &Tensor, kind: GgmlDType) -> Result<QTensor> {
    let rows = tensor.dim(0)?;
    let convert = |first: usize| -> Result<Vec<u8>> {
        let chunk = tensor
            .narrow(0, first, CHUNK_ROWS.min(rows - first))?
            .force_contiguous()?
            .to_dtype(DType::F32)?;
        Ok(match kind {
            GgmlDType::Q4K => q4k::quantise(&chunk.flatten_all()?.to_vec1::<f32>()?),
            _ => QTensor::quantize(&chunk, kind)?.data()?.into_owned(),
        })
    };
    let chunks: Vec<OnceLock<Result<Vec<u8>>>> =
        (0..rows.div_ceil(CHUNK_ROWS)).map(|_| OnceLock::new()).collect();
    candle_core::utils::barrier_pool().execute_chunked(chunks.len(), |own| {
        for index in own {
            chunks[index].get_or_init(|| convert(index * CHUNK_ROWS));
        }
    });
    let bytes = chunks.into_iter().filter_map(OnceLock::into_inner).collect::<Result<Vec<_>>>()?.concat();
    Ok(qtensor_from_ggml(kind, &bytes, tensor.dims().to_vec(), &Device::Cpu)?)
}

fn metadata(config: &Value) -> Result<Vec<(String, Stored)>> {
    let architecture = dimensions::supported(config["model_type"].as_str().unwrap_or("unknown"))?;
    let rope = &config["rope_parameters"];
    if !config["rope_scaling"].is_null() || rope["rope_type"].as_str().is_some_and(|kind| kind != "default") {
        return Err(unusable("it scales its positions (rope scaling), which is not supported"));
    }
    let sizes = SIZES
        .iter()
        .filter_map(|&(from, to)| Some((to, Stored::U32(config[from].as_u64()?.try_into().ok()?))));
    let numbers = [
        ("rope.freq_base", config["rope_theta"].as_f64().or(rope["rope_theta"].as_f64())),
        ("attention.layer_norm_rms_epsilon", config["rms_norm_eps"].as_f64()),
    ];
    let numbers = numbers.into_iter().filter_map(|(key, number)| Some((key, Stored::F32(number? as f32))));
    let own = sizes.chain(numbers).map(|(key, value)| (format!("{architecture}.{key}"), value));
    // With the second, llama.cpp can load the weights too, though not their tokenizer.
    let names = [("general.architecture", architecture), ("tokenizer.ggml.model", "none")];
    Ok(own.chain(names.map(|(key, name)| (key.to_owned(), Stored::String(name.to_owned())))).collect())
}

/// The offset of a file's data, and the descriptions of its tensors.
fn header(mut file: &File) -> Result<(u64, Map<String, Value>)> {
    let (mut length, mut json) = ([0; 8], Vec::new());
    let damaged = || unusable("its weights are not a safetensors file");
    file.read_exact(&mut length).map_err(|_| damaged())?;
    let length =
        Some(u64::from_le_bytes(length)).filter(|&bytes| bytes <= MAX_HEADER_BYTES).ok_or_else(damaged)?;
    file.take(length).read_to_end(&mut json)?;
    Ok((8 + length, serde_json::from_slice(&json).map_err(|_| damaged())?))
}

/// Tensors are read one by one, since a map of the whole file would count as memory in use.
fn read(file: &File, start: u64, entry: &Value) -> Result<Tensor> {
    let kind = match entry["dtype"].as_str() {
        Some("BF16") => DType::BF16,
        Some("F16") => DType::F16,
        Some("F32") => DType::F32,
        _ => {
            return Err(unusable(format!(
                "its weights are of the type {}, not BF16, F16 or F32",
                entry["dtype"]
            )));
        }
    };
    let shape: Vec<usize> = serde_json::from_value(entry["shape"].clone()).map_err(unusable)?;
    let (from, to): (u64, u64) = serde_json::from_value(entry["data_offsets"].clone()).map_err(unusable)?;
    let bytes = shape.iter().try_fold(kind.size_in_bytes(), |bytes, &size| bytes.checked_mul(size));
    let is_there = to <= file.metadata()?.len().saturating_sub(start);
    let bytes = bytes.filter(|&bytes| is_there && to.checked_sub(from) == Some(bytes as u64));
    let mut raw = vec![0; bytes.ok_or_else(|| unusable("its weights are cut short or damaged"))?];
    file.read_exact_at(&mut raw, start + from)?;
    Ok(Tensor::from_raw_buffer(&raw, kind, &shape, &Device::Cpu)?)
}

/// A tensor's name in GGUF, if it is one that is used.
fn renamed(name: &str) -> Option<String> {
    let (path, kind) = name.rsplit_once('.')?;
    let (layer, part) = match path.strip_prefix("model.layers.").and_then(|rest| rest.split_once('.')) {
        Some((layer, part)) => (format!("blk.{layer}."), part),
        None => (String::new(), path),
    };
    PARTS.iter().find(|(from, _)| *from == part).map(|(_, to)| format!("{layer}{to}.{kind}"))
}

/// In GGUF, the two halves of each query and key head are interleaved.
fn reordered(name: &str, tensor: Tensor, config: &Value) -> Result<Tensor> {
    let all = config["num_attention_heads"].as_u64();
    let heads = match name.split('.').nth(2) {
        Some("attn_q") => all,
        Some("attn_k") => config["num_key_value_heads"].as_u64().or(all),
        _ => None,
    };
    let Some(heads) = heads.filter(|&heads| heads > 0) else {
        return Ok(tensor);
    };
    let pairs = tensor.dim(0)? / heads as usize / 2;
    Ok(tensor.reshape((heads as usize, 2, pairs, ()))?.transpose(1, 2)?.reshape(tensor.shape())?)
}
