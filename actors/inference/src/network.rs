//! The transformer that Llama, SmolLM and Qwen share: tokens in, scores for the next token out.

use crate::{
    Cancelled, Result,
    attention::{attend, exp},
    cache::Sequence,
    go_on,
    layout::Layout,
    weights::{Matrix, Weights},
};

pub(crate) struct Network {
    pub layout: Layout,
    /// How many tokens it scores.
    pub tokens: usize,
    embedding: Matrix,
    layers: Vec<Layer>,
    norm: Vec<f32>,
    /// Small models use their embedding for this too.
    output: Option<Matrix>,
}

struct Layer {
    attention_norm: Vec<f32>,
    query: Projection,
    key: Projection,
    value: Projection,
    attention_output: Matrix,
    inner_norm: Vec<f32>,
    gate: Matrix,
    up: Matrix,
    down: Matrix,
}

struct Projection {
    matrix: Matrix,
    /// Qwen2 has one.
    bias: Option<Vec<f32>>,
    /// Qwen3 has one, which applies to each head.
    norm: Option<Vec<f32>>,
}

impl Network {
    pub fn load(weights: &Weights) -> Result<Self> {
        const EMBEDDING: &str = "token_embd.weight";
        const OUTPUT: &str = "output.weight";
        let layout = Layout::read(&weights.content)?;
        let embedding = weights.content.tensor_infos.get(EMBEDDING);
        let tokens = embedding.and_then(|info| info.shape.dims().first().copied()).unwrap_or(0).min(1 << 24);
        Ok(Self {
            layout,
            tokens,
            embedding: weights.matrix(EMBEDDING, tokens, layout.width)?,
            layers: (0..layout.layers)
                .map(|index| Layer::load(weights, &layout, index))
                .collect::<Result<_>>()?,
            norm: weights.vector("output_norm.weight", layout.width)?,
            output: weights.has(OUTPUT).then(|| weights.matrix(OUTPUT, tokens, layout.width)).transpose()?,
        })
    }

    /// Adds `tokens` to the sequence, and returns the scores that follow each of the last `scored`.
    /// After an error, the sequence has the tokens that it had.
    pub fn read(
        &self,
        sequence: &mut Sequence,
        tokens: &[u32],
        scored: usize,
        cancelled: Cancelled<'_>,
    ) -> Result<Vec<f32>> {
        let (layout, start) = (&self.layout, sequence.tokens.len());
        let turns: Vec<_> = (start..start + tokens.len()).map(|position| turns(layout, position)).collect();
        let mut state = self.embedding.rows(tokens)?;
        for (index, layer) in self.layers.iter().enumerate() {
            go_on(cancelled)?;
            let input = normalised(&state, &layer.attention_norm, layout);
            let mut queries = layer.query.apply(&input, layout)?;
            let mut keys = layer.key.apply(&input, layout)?;
            let values = layer.value.apply(&input, layout)?;
            rotate(&mut queries, &turns, layout);
            rotate(&mut keys, &turns, layout);
            let width = layout.key_heads * layout.head_width;
            for (position, (keys, values)) in
                (start..).zip(keys.chunks_exact(width).zip(values.chunks_exact(width)))
            {
                sequence.store(layout, index, position, keys, values);
            }
            add(
                &mut state,
                &layer.attention_output.apply(&attend(layout, sequence, index, start, &queries))?,
            );

            let input = normalised(&state, &layer.inner_norm, layout);
            let mut inner = layer.gate.apply(&input)?;
            for (gate, up) in inner.iter_mut().zip(&layer.up.apply(&input)?) {
                *gate = *gate / (1.0 + exp(-*gate)) * up;
            }
            add(&mut state, &layer.down.apply(&inner)?);
        }
        sequence.tokens.extend_from_slice(tokens);
        if scored == 0 {
            return Ok(Vec::new());
        }
        let last = normalised(&state[state.len() - scored * layout.width..], &self.norm, layout);
        self.output.as_ref().unwrap_or(&self.embedding).apply(&last)
    }
}

impl Layer {
    fn load(weights: &Weights, layout: &Layout, index: usize) -> Result<Self> {
        let Layout { width, inner_width, heads, key_heads, head_width, .. } = *layout;
        let matrix =
            |name: &str, rows, columns| weights.matrix(&format!("blk.{index}.{name}.weight"), rows, columns);
        let norm = |name: &str| weights.vector(&format!("blk.{index}.{name}.weight"), width);
        let optional =
            |name: String, length| weights.has(&name).then(|| weights.vector(&name, length)).transpose();
        let projection = |name: &str, heads: usize| -> Result<Projection> {
            Ok(Projection {
                matrix: matrix(name, heads * head_width, width)?,
                bias: optional(format!("blk.{index}.{name}.bias"), heads * head_width)?,
                norm: optional(format!("blk.{index}.{name}_norm.weight"), head_width)?,
            })
        };
        Ok(Self {
            attention_norm: norm("attn_norm")?,
            query: projection("attn_q", heads)?,
            key: projection("attn_k", key_heads)?,
            value: projection("attn_v", key_heads)?,
            attention_output: matrix("attn_output", width, heads * head_width)?,
            inner_norm: norm("ffn_norm")?,
            gate: matrix("ffn_gate", inner_width, width)?,
            up: matrix("ffn_up", inner_width, width)?,
            down: matrix("ffn_down", width, inner_width)?,
        })
    }
}

impl Projection {
    fn apply(&self, inputs: &[f32], layout: &Layout) -> Result<Vec<f32>> {
        let mut outputs = self.matrix.apply(inputs)?;
        if let Some(bias) = &self.bias {
            outputs.chunks_exact_mut(bias.len()).for_each(|output| add(output, bias));
        }
        Ok(match &self.norm {
            Some(norm) => normalised(&outputs, norm, layout),
            None => outputs,
        })
    }
}

fn add(sums: &mut [f32], more: &[f32]) {
    sums.iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
}

/// Each vector over its root mean square, times `weights`.
fn normalised(vectors: &[f32], weights: &[f32], layout: &Layout) -> Vec<f32> {
    let mut scaled = Vec::with_capacity(vectors.len());
    for vector in vectors.chunks_exact(weights.len()) {
        let mean_square = vector.iter().map(|number| number * number).sum::<f32>() / vector.len() as f32;
        let scale = (mean_square + layout.epsilon).sqrt().recip();
        scaled.extend(vector.iter().zip(weights).map(|(number, weight)| number * scale * weight));
    }
    scaled
}

/// The sine and cosine of the angle by which each pair of a head's numbers is turned at a position.
fn turns(layout: &Layout, position: usize) -> Vec<(f32, f32)> {
    let pairs = layout.head_width / 2;
    let angle = |pair: usize| position as f32 / layout.rope_base.powf(pair as f32 / pairs as f32);
    (0..pairs).map(|pair| angle(pair).sin_cos()).collect()
}

fn rotate(vectors: &mut [f32], turns: &[Vec<(f32, f32)>], layout: &Layout) {
    let (step, apart) = if layout.rope_neighbours { (2, 1) } else { (1, layout.head_width / 2) };
    for (vector, turns) in vectors.chunks_exact_mut(vectors.len() / turns.len()).zip(turns) {
        for head in vector.chunks_exact_mut(layout.head_width) {
            for (first, (sine, cosine)) in (0..).step_by(step).zip(turns) {
                let (x, y) = (head[first], head[first + apart]);
                (head[first], head[first + apart]) = (x * cosine - y * sine, x * sine + y * cosine);
            }
        }
    }
}
