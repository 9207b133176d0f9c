//! A model with random weights, small enough to write for each test.

use std::{collections::BTreeMap, path::Path};

use silica_tests::*;

/// The smallest width that candle's fast matrix products accept.
const WIDTH: usize = 256;
const INNER: usize = 32;
const HEAD: usize = 32;
const TOKENS: usize = 272;
const START: usize = 256;
const END: usize = 257;

#[derive(Clone, Copy)]
pub struct Tiny {
    pub architecture: &'static str,
    /// Whether the model plans a function that starts with `l`, with short strings. Otherwise it plans `chat()`, and writes random letters.
    pub calls: bool,
    pub seed: u64,
}

impl Tiny {
    pub const TALKER: Self = Self { architecture: "llama", calls: false, seed: 1 };

    pub fn write(self, folder: &Path) {
        std::fs::create_dir_all(folder).unwrap();
        self.files().into_iter().for_each(|(name, bytes)| std::fs::write(folder.join(name), bytes).unwrap());
    }

    /// Writes the model as one GGUF file too.
    pub fn write_gguf(self, folder: &Path) -> std::path::PathBuf {
        self.write(folder);
        let path = folder.join("tiny.gguf");
        let mut file = std::fs::File::create(&path).unwrap();
        silica_inference::quantise(folder, &mut file, &|| false, &mut |_, _| ()).unwrap();
        path
    }

    pub fn files(self) -> BTreeMap<&'static str, Vec<u8>> {
        let config = json!({
            "model_type": self.architecture, "hidden_size": WIDTH, "intermediate_size": INNER, "head_dim": HEAD,
            "num_hidden_layers": 1, "num_attention_heads": 2, "num_key_value_heads": 1,
            "max_position_embeddings": 8192, "rope_theta": 10000.0, "rms_norm_eps": 1e-5,
        });
        let text = |json: Value| json.to_string().into_bytes();
        [
            ("config.json", text(config)),
            ("tokenizer.json", text(tokenizer())),
            ("model.safetensors", self.weights()),
        ]
        .into()
    }

    fn weights(self) -> Vec<u8> {
        let mut state = self.seed;
        let mut random = |count: usize, scale: f32| -> Vec<f32> {
            let next = |_| {
                state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
                ((state >> 40) as f32 / (1 << 23) as f32 - 1.0) * scale
            };
            (0..count).map(next).collect()
        };
        // Every token has a large first component, and each of the cues another. So the output matrix's first columns
        // set the model's preferences in general, and after each cue.
        let (mut embedding, mut output) = (random(TOKENS * WIDTH, 0.3), random(TOKENS * WIDTH, 0.3));
        for (token, (embedding, output)) in
            embedding.chunks_mut(WIDTH).zip(output.chunks_mut(WIDTH)).enumerate()
        {
            let character = char::from(token.min(255) as u8);
            let cue = |cue: char| if character == cue { 8.0 } else { 0.0 };
            embedding[..4].copy_from_slice(&[8.0, cue('\n'), cue('c'), cue(')')]);
            output[..4].copy_from_slice(&match character {
                _ if token == END => [if self.calls { 1.5 } else { 0.0 }, -9.0, 0.0, 9.0],
                '"' if self.calls => [1.3, 0.0, 0.0, 0.0],
                'l' if self.calls => [1.0, 9.0, 0.0, 0.0],
                'c' if !self.calls => [1.0, 9.0, 0.0, 0.0],
                'h' => [1.0, 0.0, 9.0, 0.0],
                'a'..='z' => [1.0, 0.0, 0.0, 0.0],
                _ => [0.0; 4],
            });
        }
        let layer = |name| format!("model.layers.0.{name}");
        let mut tensors = vec![
            ("model.embed_tokens".to_owned(), vec![TOKENS, WIDTH], embedding),
            ("lm_head".to_owned(), vec![TOKENS, WIDTH], output),
            ("model.norm".to_owned(), vec![WIDTH], vec![1.0; WIDTH]),
        ];
        for name in ["input_layernorm", "post_attention_layernorm"] {
            tensors.push((layer(name), vec![WIDTH], vec![1.0; WIDTH]));
        }
        for (name, rows, columns) in [
            ("self_attn.q_proj", 2 * HEAD, WIDTH),
            ("self_attn.k_proj", HEAD, WIDTH),
            ("self_attn.v_proj", HEAD, WIDTH),
            ("self_attn.o_proj", WIDTH, 2 * HEAD),
            ("mlp.gate_proj", INNER, WIDTH),
            ("mlp.up_proj", INNER, WIDTH),
            ("mlp.down_proj", WIDTH, INNER),
        ] {
            tensors.push((
                layer(name),
                vec![rows, columns],
                random(rows * columns, if rows == WIDTH { 0.05 } else { 0.2 }),
            ));
        }
        let (mut header, mut data) = (json!({}), Vec::new());
        for (name, shape, numbers) in tensors {
            let offsets = [data.len(), data.len() + 4 * numbers.len()];
            header[name + ".weight"] = json!({"dtype": "F32", "shape": shape, "data_offsets": offsets});
            data.extend(numbers.into_iter().flat_map(f32::to_le_bytes));
        }
        let header = header.to_string().into_bytes();
        [(header.len() as u64).to_le_bytes().to_vec(), header, data].concat()
    }
}

/// Each byte is the token of its own number.
fn tokenizer() -> Value {
    let mut stand_ins = '\u{100}'..;
    let spelled = |byte: u8| match byte {
        b'!'..=b'~' | 0xA1..=0xAC | 0xAE.. => (char::from(byte).to_string(), json!(byte)),
        _ => (stand_ins.next().unwrap().to_string(), json!(byte)),
    };
    let vocabulary: serde_json::Map<String, Value> = (0..=u8::MAX).map(spelled).collect();
    let added = [(START, "<|im_start|>"), (END, "<|im_end|>")].map(|(id, content)| {
        json!({"id": id, "content": content, "special": true, "normalized": false, "single_word": false, "lstrip": false, "rstrip": false})
    });
    json!({
        "version": "1.0",
        "added_tokens": added,
        "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false, "use_regex": false},
        "model": {"type": "BPE", "vocab": vocabulary, "merges": []},
    })
}
