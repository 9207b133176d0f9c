//! A loaded model, which generates the next message of a conversation.

use std::{collections::VecDeque, path::Path, sync::Arc, time::Instant};

use llguidance::{Matcher, ParserFactory, api::TopLevelGrammar, toktrie::TokEnv};

use crate::{
    Cancelled, Error, Result, Role, Turn,
    cache::{PrefixCache, Sequence},
    sampling,
    transformer::Transformer,
    unusable,
    vocabulary::Vocabulary,
    weights::Weights,
};

/// The batch size for a prompt.
const BATCH_TOKENS: usize = 64;
/// A pass over the weights takes little longer for this many tokens than for one, so speculated tokens fill a batch
/// up to it.
const TOKENS_A_PASS: usize = 4;

/// A loaded model with its prefix cache.
pub struct Runner {
    transformer: Transformer,
    vocabulary: Arc<Vocabulary>,
    grammars: ParserFactory,
    cache: PrefixCache,
}

/// A request for a reply.
#[derive(Debug, Clone, Copy)]
pub struct Job<'a> {
    /// The conversation so far.
    pub turns: &'a [Turn],
    /// The grammar that the reply must follow, in llguidance's Lark dialect.
    pub grammar: Option<&'a str>,
    /// The most tokens that the reply may have.
    pub max_tokens: usize,
    /// At zero, the likeliest token is always taken.
    pub temperature: f32,
}

/// A reply.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Completion {
    /// The reply's text.
    pub text: String,
    /// Whether the model ended the reply, rather than a limit.
    pub complete: bool,
    /// The length of the prompt.
    pub prompt_tokens: usize,
    /// How many of the prompt's tokens were cached.
    pub cached_tokens: usize,
    /// The length of the reply.
    pub tokens: usize,
}

impl Runner {
    /// Opens a GGUF file, which must not be changed while it is in use. `cache_bytes` limits the KV cache, and
    /// with it the context window.
    pub fn load(path: &Path, cache_bytes: usize) -> Result<Self> {
        let mut weights = Weights::open(path)?;
        let transformer = Transformer::load(&weights)?;
        let vocabulary = Arc::new(Vocabulary::read(&mut weights.content, transformer.tokens)?);
        // Masks are seldom computed, so the tables that speed them up would only delay the start.
        let mut grammars = ParserFactory::new(&(Arc::clone(&vocabulary) as TokEnv), Default::default(), &[])
            .map_err(unusable)?;
        grammars.quiet();
        Ok(Self {
            cache: PrefixCache::new(&transformer.sizes, cache_bytes),
            transformer,
            vocabulary,
            grammars,
        })
    }

    /// The tokens that a prompt and its reply can have together.
    pub fn window(&self) -> usize {
        self.transformer.sizes.window.min(self.cache.most_tokens())
    }

    /// Reads the start of later conversations into the cache, and tells `progress` how many tokens of how many
    /// it has read. Returns what [`Self::restore_prefix`] takes.
    pub fn read_prefix(
        &mut self,
        turns: &[Turn],
        cancelled: Cancelled<'_>,
        progress: &mut dyn FnMut(u64, u64),
    ) -> Result<Vec<u8>> {
        let (tokens, window) = (self.vocabulary.messages(turns), self.window());
        if tokens.len() > window {
            return Err(Error::Overflow { prompt_tokens: tokens.len(), window });
        }
        let mut sequence = self.cache.longest_prefix(&tokens);
        let read = tokens[sequence.tokens.len()..].chunks(BATCH_TOKENS).try_for_each(|batch| -> Result<()> {
            self.cache.evict_for(&sequence, batch.len());
            self.transformer.forward(&mut sequence, batch, 0, cancelled)?;
            progress(sequence.tokens.len() as u64, tokens.len() as u64);
            Ok(())
        });
        sequence.truncate(usize::MAX);
        let bytes = read.map(|()| sequence.to_bytes());
        self.cache.keep(sequence);
        bytes
    }

    /// Puts a prefix that the same weights have read back into the cache. Returns whether the bytes are of these
    /// turns.
    pub fn restore_prefix(&mut self, turns: &[Turn], bytes: &[u8]) -> bool {
        let sequence = Sequence::from_bytes(&self.transformer.sizes, &self.vocabulary.messages(turns), bytes);
        sequence.map(|sequence| self.cache.keep(sequence)).is_some()
    }

    /// Measures the tokens a second for reading a prompt of one length, and for writing a reply of another without
    /// speculation. Both start from an empty context.
    pub fn rates(&self, prompt_tokens: usize, reply_tokens: usize) -> Result<(f64, f64)> {
        let rate = |count: usize, batch: usize| -> Result<f64> {
            let tokens: Vec<u32> = (0..count).map(|at| (at * 97 % self.transformer.tokens) as u32).collect();
            let (mut sequence, start) = (Sequence::default(), Instant::now());
            for batch in tokens.chunks(batch) {
                let is_scored = batch.len() == 1 || sequence.tokens.len() + batch.len() == count;
                self.transformer.forward(&mut sequence, batch, is_scored.into(), &|| false)?;
            }
            Ok(count as f64 / start.elapsed().as_secs_f64())
        };
        Ok((rate(prompt_tokens, BATCH_TOKENS)?, rate(reply_tokens, 1)?))
    }

    /// Generates a reply, and streams it to `on_text`.
    pub fn generate(
        &mut self,
        job: Job<'_>,
        cancelled: Cancelled<'_>,
        on_text: &mut dyn FnMut(&str),
    ) -> Result<Completion> {
        let prompt = [self.vocabulary.messages(job.turns), self.vocabulary.opening(Role::Assistant)].concat();
        let (prompt_tokens, window) = (prompt.len(), self.window());
        if prompt_tokens + job.max_tokens.min(window / 16) > window {
            return Err(Error::Overflow { prompt_tokens, window });
        }
        let parser =
            |grammar: &str| self.grammars.create_parser(TopLevelGrammar::from_lark(grammar.to_owned()));
        let matcher = job
            .grammar
            .map(parser)
            .transpose()
            .map_err(grammar_error)?
            .map(|parser| Matcher::new(Ok(parser)));
        let mut generation = Generation {
            vocabulary: Arc::clone(&self.vocabulary),
            tokens: prompt,
            prompt_tokens,
            limit: window.min(prompt_tokens + job.max_tokens),
            temperature: job.temperature,
            matcher,
            forced: VecDeque::new(),
            bytes: Vec::new(),
            shown_bytes: 0,
            complete: false,
        };
        generation.look_ahead()?;
        generation.take_forced();
        // The last token is evaluated again even if it is cached, since its logits are not.
        let mut sequence = self.cache.longest_prefix(&generation.tokens[..generation.tokens.len() - 1]);
        let cached_tokens = sequence.tokens.len().min(prompt_tokens);
        let outcome = self.extend(&mut sequence, &mut generation, cancelled, on_text);
        // Tokens from before a cancellation stay cached, but an unfinished page is dropped.
        sequence.truncate(usize::MAX);
        self.cache.keep(sequence);
        outcome.map(|()| Completion {
            text: String::from_utf8_lossy(&generation.bytes).into_owned(),
            complete: generation.complete,
            prompt_tokens,
            cached_tokens,
            tokens: generation.tokens.len() - prompt_tokens,
        })
    }

    fn extend(
        &mut self,
        sequence: &mut Sequence,
        generation: &mut Generation,
        cancelled: Cancelled<'_>,
        on_text: &mut dyn FnMut(&str),
    ) -> Result<()> {
        loop {
            generation.take_forced();
            generation.show(on_text);
            if generation.is_over() {
                return Ok(());
            }
            let unread = &generation.tokens[sequence.tokens.len()..];
            if unread.len() > BATCH_TOKENS {
                self.cache.evict_for(sequence, BATCH_TOKENS);
                self.transformer.forward(sequence, &unread[..BATCH_TOKENS], 0, cancelled)?;
                continue;
            }
            let spare = unread.len().next_multiple_of(TOKENS_A_PASS) - unread.len();
            let guess = sampling::speculate(
                &generation.tokens,
                spare.min(generation.limit - generation.tokens.len()),
            )
            .to_vec();
            let batch = [unread, &guess].concat();
            self.cache.evict_for(sequence, batch.len());
            let logits = self.transformer.forward(sequence, &batch, 1 + guess.len(), cancelled)?;
            for (index, logits) in logits.chunks_exact(self.transformer.tokens).enumerate() {
                let token = generation.advance(logits)?;
                if generation.is_over() || guess.get(index) != Some(&token) {
                    break;
                }
            }
            sequence.truncate(generation.tokens.len() - 1);
        }
    }
}

/// A prompt and the reply so far.
struct Generation {
    vocabulary: Arc<Vocabulary>,
    tokens: Vec<u32>,
    prompt_tokens: usize,
    limit: usize,
    temperature: f32,
    matcher: Option<Matcher>,
    /// The tokens that the grammar forces next. The matcher has already consumed them.
    forced: VecDeque<u32>,
    bytes: Vec<u8>,
    shown_bytes: usize,
    complete: bool,
}

impl Generation {
    fn is_over(&self) -> bool {
        self.complete || self.tokens.len() >= self.limit
    }

    /// Adds the next token, and returns it.
    fn advance(&mut self, logits: &[f32]) -> Result<u32> {
        if let Some(token) = self.forced.pop_front() {
            self.push(token);
            return Ok(token);
        }
        let chosen = match &mut self.matcher {
            Some(matcher) => {
                // The grammar nearly always allows the token that the model prefers, which is quick to check.
                let preferred = sampling::sample(logits, self.temperature, |_| true);
                match preferred.filter(|&token| self.vocabulary.bytes(token).is_some()) {
                    Some(token) if matcher.validate_tokens(&[token]).map_err(grammar_error)? == 1 => {
                        Some(token)
                    }
                    // Where the reply may end, that is better than going on in a way that the model didn't want.
                    _ if matcher.is_accepting().map_err(grammar_error)? => Some(self.vocabulary.end),
                    _ => {
                        let mask = matcher.compute_mask_or_eos().map_err(grammar_error)?;
                        sampling::sample(logits, self.temperature, |token| mask.is_allowed(token))
                    }
                }
            }
            None => {
                let repeated_token = sampling::repeated_token(&self.tokens[self.prompt_tokens..]);
                sampling::sample(logits, self.temperature, |token| Some(token) != repeated_token)
            }
        };
        let token = chosen.ok_or_else(|| unusable("its weights give no number for any token"))?;
        self.push(token);
        if let Some(matcher) = self.matcher.as_mut().filter(|_| !self.complete) {
            matcher.consume_token(token).map_err(grammar_error)?;
            self.look_ahead()?;
        }
        Ok(token)
    }

    fn look_ahead(&mut self) -> Result<()> {
        let Some(matcher) = &mut self.matcher else { return Ok(()) };
        if !matcher.is_stopped() {
            self.forced.extend(matcher.consume_ff_tokens());
        }
        if matcher.is_stopped() {
            self.forced.push_back(self.vocabulary.end);
        }
        matcher.get_error().map_or(Ok(()), |error| Err(grammar_error(error)))
    }

    fn take_forced(&mut self) {
        while let Some(token) = self.forced.pop_front() {
            self.push(token);
        }
    }

    fn push(&mut self, token: u32) {
        if self.is_over() {
            return;
        }
        self.tokens.push(token);
        match self.vocabulary.bytes(token) {
            Some(bytes) => self.bytes.extend_from_slice(bytes),
            None => self.complete = true,
        }
    }

    /// Streams the new text, holding back an incomplete character.
    fn show(&mut self, on_text: &mut dyn FnMut(&str)) {
        let new = &self.bytes[self.shown_bytes..];
        let held =
            new.utf8_chunks().last().filter(|_| !self.is_over()).map_or(0, |last| last.invalid().len());
        if new.len() > held {
            on_text(&String::from_utf8_lossy(&new[..new.len() - held]));
            self.shown_bytes = self.bytes.len() - held;
        }
    }
}

fn grammar_error(error: impl ToString) -> Error {
    // The lines after the first are the parser's state and the whole grammar.
    Error::Grammar(error.to_string().lines().next().unwrap_or_default().to_owned())
}
