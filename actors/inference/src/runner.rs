//! A loaded model: it reads a conversation, and writes what comes next.

use std::{collections::VecDeque, path::Path, sync::Arc};

use llguidance::{Matcher, ParserFactory, api::TopLevelGrammar, toktrie::TokEnv};

use crate::{
    Cancelled, Error, Result, Turn,
    cache::{Cache, Sequence},
    choice,
    network::Network,
    unusable,
    vocabulary::Vocabulary,
    weights::Weights,
};

/// How many tokens of a prompt are read in one go.
const BATCH_TOKENS: usize = 128;
/// candle multiplies this many tokens with one pass over the weights, so guesses fill up to it.
const TOKENS_A_PASS: usize = 4;

/// A loaded model, with what it has read.
pub struct Runner {
    network: Network,
    vocabulary: Arc<Vocabulary>,
    grammars: ParserFactory,
    cache: Cache,
}

/// A reply to be written.
#[derive(Debug, Clone, Copy)]
pub struct Job<'a> {
    /// The conversation so far.
    pub turns: &'a [Turn],
    /// What the reply must be, in llguidance's Lark dialect.
    pub grammar: Option<&'a str>,
    /// The most that it may have.
    pub max_tokens: usize,
    /// At zero, the likeliest token is always taken.
    pub temperature: f32,
}

/// A reply.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Written {
    /// What it says.
    pub text: String,
    /// Whether it came to its end, rather than to a limit.
    pub complete: bool,
    /// The length of the prompt.
    pub prompt_tokens: usize,
    /// How much of that had been read before.
    pub cached_tokens: usize,
    /// The length of the reply.
    pub tokens: usize,
}

impl Runner {
    /// Opens a GGUF file, which must not be changed while it is in use. `cache_bytes` bounds the
    /// memory for what has been read, and with it the window.
    pub fn load(path: &Path, cache_bytes: usize) -> Result<Self> {
        let mut weights = Weights::open(path)?;
        let network = Network::load(&weights)?;
        let vocabulary = Arc::new(Vocabulary::read(&mut weights.content, network.tokens)?);
        let mut grammars =
            ParserFactory::new_simple(&(Arc::clone(&vocabulary) as TokEnv)).map_err(unusable)?;
        grammars.quiet();
        Ok(Self { cache: Cache::new(&network.layout, cache_bytes), network, vocabulary, grammars })
    }

    /// The tokens that a prompt and its reply can have together.
    pub fn window(&self) -> usize {
        self.network.layout.window.min(self.cache.most_tokens())
    }

    /// Writes a reply, and shows it to `on_text` piece by piece.
    pub fn write(
        &mut self,
        job: Job<'_>,
        cancelled: Cancelled<'_>,
        on_text: &mut dyn FnMut(&str),
    ) -> Result<Written> {
        let (prompt, window) = (self.vocabulary.frame(job.turns), self.window());
        let prompt_tokens = prompt.len();
        if prompt_tokens + job.max_tokens.min(window / 16) > window {
            return Err(Error::Overflow { prompt_tokens, window });
        }
        let parser =
            |grammar: &str| self.grammars.create_parser(TopLevelGrammar::from_lark(grammar.to_owned()));
        let matcher =
            job.grammar.map(parser).transpose().map_err(broken)?.map(|parser| Matcher::new(Ok(parser)));
        let mut draft = Draft {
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
        draft.look_ahead()?;
        draft.take_forced();
        // The last token is read again even if it is cached, since its scores are not.
        let mut sequence = self.cache.start_of(&draft.tokens[..draft.tokens.len() - 1]);
        let cached_tokens = sequence.tokens.len().min(prompt_tokens);
        let outcome = self.extend(&mut sequence, &mut draft, cancelled, on_text);
        // What was read before a cancellation is kept too, but not a page that was only begun.
        sequence.truncate(usize::MAX);
        self.cache.keep(sequence);
        outcome.map(|()| Written {
            text: String::from_utf8_lossy(&draft.bytes).into_owned(),
            complete: draft.complete,
            prompt_tokens,
            cached_tokens,
            tokens: draft.tokens.len() - prompt_tokens,
        })
    }

    fn extend(
        &mut self,
        sequence: &mut Sequence,
        draft: &mut Draft,
        cancelled: Cancelled<'_>,
        on_text: &mut dyn FnMut(&str),
    ) -> Result<()> {
        loop {
            draft.take_forced();
            draft.show(on_text);
            if draft.is_over() {
                return Ok(());
            }
            let unread = &draft.tokens[sequence.tokens.len()..];
            if unread.len() > BATCH_TOKENS {
                self.cache.make_room(sequence, BATCH_TOKENS);
                self.network.read(sequence, &unread[..BATCH_TOKENS], 0, cancelled)?;
                continue;
            }
            let spare = unread.len().next_multiple_of(TOKENS_A_PASS) - unread.len();
            let guess = choice::guess(&draft.tokens, spare.min(draft.limit - draft.tokens.len())).to_vec();
            let batch = [unread, &guess].concat();
            self.cache.make_room(sequence, batch.len());
            let scores = self.network.read(sequence, &batch, 1 + guess.len(), cancelled)?;
            for (index, scores) in scores.chunks_exact(self.network.tokens).enumerate() {
                let token = draft.advance(scores)?;
                if draft.is_over() || guess.get(index) != Some(&token) {
                    break;
                }
            }
            sequence.truncate(draft.tokens.len() - 1);
        }
    }
}

/// A prompt and the reply so far.
struct Draft {
    vocabulary: Arc<Vocabulary>,
    tokens: Vec<u32>,
    prompt_tokens: usize,
    limit: usize,
    temperature: f32,
    matcher: Option<Matcher>,
    /// What the grammar leaves no choice about. The matcher is past them already.
    forced: VecDeque<u32>,
    bytes: Vec<u8>,
    shown_bytes: usize,
    complete: bool,
}

impl Draft {
    fn is_over(&self) -> bool {
        self.complete || self.tokens.len() >= self.limit
    }

    /// Adds the next token, and returns it.
    fn advance(&mut self, scores: &[f32]) -> Result<u32> {
        if let Some(token) = self.forced.pop_front() {
            self.push(token);
            return Ok(token);
        }
        let chosen = match &mut self.matcher {
            Some(matcher) => {
                let mask = matcher.compute_mask_or_eos().map_err(broken)?;
                choice::choose(scores, self.temperature, |token| mask.is_allowed(token))
            }
            None => {
                let looping = choice::looping(&self.tokens[self.prompt_tokens..]);
                choice::choose(scores, self.temperature, |token| Some(token) != looping)
            }
        };
        let token = chosen.ok_or_else(|| unusable("its weights give no number for any token"))?;
        self.push(token);
        if let Some(matcher) = self.matcher.as_mut().filter(|_| !self.complete) {
            matcher.consume_token(token).map_err(broken)?;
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
        matcher.get_error().map_or(Ok(()), |error| Err(broken(error)))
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

    /// Shows what is new, up to a character that is not whole yet.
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

fn broken(error: impl ToString) -> Error {
    // The lines after the first are the parser's state and the whole grammar.
    Error::Grammar(error.to_string().lines().next().unwrap_or_default().to_owned())
}
