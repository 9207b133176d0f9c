//! The transformer that Llama and SmolLM share: tokens in, logits for the next token out.

use crate::{
    Cancelled, Result,
    attention::{attend, exp},
    cache::Sequence,
    check_cancelled,
    dimensions::Dimensions,
    weights::{Matrix, Weights},
};

pub(crate) struct Transformer {
    pub sizes: Dimensions,
    /// The size of the vocabulary.
    pub tokens: usize,
    embedding: Matrix,
    layers: Vec<Layer>,
    norm: Vec<f32>,
    /// The output matrix, unless it is tied to the embedding.
    output: Option<Matrix>,
}

struct Layer {
    attention_norm: Vec<f32>,
    query: Matrix,
    key: Matrix,
    value: Matrix,
    attention_output: Matrix,
    inner_norm: Vec<f32>,
    gate: Matrix,
    up: Matrix,
    down: Matrix,
}

impl Transformer {
    pub fn load(weights: &Weights) -> Result<Self> {
        const EMBEDDING: &str = "token_embd.weight";
        const OUTPUT: &str = "output.weight";
        let sizes = Dimensions::read(&weights.content)?;
        let embedding = weights.content.tensor_infos.get(EMBEDDING);
        let tokens = embedding.and_then(|info| info.shape.dims().first().copied()).unwrap_or(0).min(1 << 24);
        Ok(Self {
            sizes,
            tokens,
            embedding: weights.matrix(EMBEDDING, tokens, sizes.width)?,
            layers: (0..sizes.layers)
                .map(|index| Layer::load(weights, &sizes, index))
                .collect::<Result<_>>()?,
            norm: weights.vector("output_norm.weight", sizes.width)?,
            output: weights.has(OUTPUT).then(|| weights.matrix(OUTPUT, tokens, sizes.width)).transpose()?,
        })
    }

    /// Adds `tokens` to the sequence, and returns the logits after each of the last `scored`. After an error,
    /// the sequence's tokens are unchanged.
    pub fn forward(
        &self,
        sequence: &mut Sequence,
        tokens: &[u32],
        scored: usize,
        cancelled: Cancelled<'_>,
    ) -> Result<Vec<f32>> {
        let (sizes, start) = (&self.sizes, sequence.tokens.len());
        let angles: Vec<_> = (start..start + tokens.len()).map(|position| angles(sizes, position)).collect();
        let mut state = self.embedding.rows(tokens)?;
        for (index, layer) in self.layers.iter().enumerate() {
            check_cancelled(cancelled)?;
            let input = normalised(&state, &layer.attention_norm, sizes);
            let mut queries = layer.query.apply(&input)?;
            let mut keys = layer.key.apply(&input)?;
            let values = layer.value.apply(&input)?;
            if !(sizes.skips_rope && index % 4 == 3) {
                rotate(&mut queries, &angles, sizes);
                rotate(&mut keys, &angles, sizes);
            }
            let width = sizes.key_heads * sizes.head_width;
            for (position, (keys, values)) in
                (start..).zip(keys.chunks_exact(width).zip(values.chunks_exact(width)))
            {
                sequence.store(sizes, index, position, keys, values);
            }
            add(&mut state, &layer.attention_output.apply(&attend(sizes, sequence, index, start, &queries))?);

            let input = normalised(&state, &layer.inner_norm, sizes);
            let mut inner = layer.gate.apply(&input)?;
            pulp::Arch::new().dispatch(Gated(&mut inner, &layer.up.apply(&input)?));
            add(&mut state, &layer.down.apply(&inner)?);
        }
        sequence.tokens.extend_from_slice(tokens);
        if scored == 0 {
            return Ok(Vec::new());
        }
        let last = normalised(&state[state.len() - scored * sizes.width..], &self.norm, sizes);
        self.output.as_ref().unwrap_or(&self.embedding).apply(&last)
    }
}

impl Layer {
    fn load(weights: &Weights, sizes: &Dimensions, index: usize) -> Result<Self> {
        let Dimensions { width, inner_width, heads, key_heads, head_width, .. } = *sizes;
        let matrix =
            |name: &str, rows, columns| weights.matrix(&format!("blk.{index}.{name}.weight"), rows, columns);
        let norm = |name: &str| weights.vector(&format!("blk.{index}.{name}.weight"), width);
        Ok(Self {
            attention_norm: norm("attn_norm")?,
            query: matrix("attn_q", heads * head_width, width)?,
            key: matrix("attn_k", key_heads * head_width, width)?,
            value: matrix("attn_v", key_heads * head_width, width)?,
            attention_output: matrix("attn_output", width, heads * head_width)?,
            inner_norm: norm("ffn_norm")?,
            gate: matrix("ffn_gate", inner_width, width)?,
            up: matrix("ffn_up", inner_width, width)?,
            down: matrix("ffn_down", width, inner_width)?,
        })
    }
}

/// SwiGLU: each of the first numbers becomes its SiLU, times one of the second.
struct Gated<'a>(&'a mut [f32], &'a [f32]);

impl pulp::WithSimd for Gated<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: pulp::Simd>(self, _: S) {
        for (gate, up) in self.0.iter_mut().zip(self.1) {
            *gate = *gate / (1.0 + exp(-*gate)) * up;
        }
    }
}

fn add(sums: &mut [f32], more: &[f32]) {
    sums.iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
}

/// RMSNorm: each vector divided by its root mean square, times `weights`.
fn normalised(vectors: &[f32], weights: &[f32], sizes: &Dimensions) -> Vec<f32> {
    let mut scaled = Vec::with_capacity(vectors.len());
    for vector in vectors.chunks_exact(weights.len()) {
        let mean_square = vector.iter().map(|number| number * number).sum::<f32>() / vector.len() as f32;
        let scale = (mean_square + sizes.epsilon).sqrt().recip();
        scaled.extend(vector.iter().zip(weights).map(|(number, weight)| number * scale * weight));
    }
    scaled
}

/// The sine and cosine of the RoPE angle for each pair of a head's numbers at a position.
fn angles(sizes: &Dimensions, position: usize) -> Vec<(f32, f32)> {
    let pairs = sizes.head_width / 2;
    let angle = |pair: usize| position as f32 / sizes.rope_base.powf(pair as f32 / pairs as f32);
    (0..pairs).map(|pair| angle(pair).sin_cos()).collect()
}

fn rotate(vectors: &mut [f32], angles: &[Vec<(f32, f32)>], sizes: &Dimensions) {
    for (vector, angles) in vectors.chunks_exact_mut(vectors.len() / angles.len()).zip(angles) {
        for head in vector.chunks_exact_mut(sizes.head_width) {
            for ([x, y], (sine, cosine)) in head.as_chunks_mut().0.iter_mut().zip(angles) {
                (*x, *y) = (*x * cosine - *y * sine, *x * sine + *y * cosine);
            }
        }
    }
}
