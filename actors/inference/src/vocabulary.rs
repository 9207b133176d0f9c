//! The tokenizer, and the ChatML template for a conversation.

use std::collections::HashMap;

use candle_core::quantized::{
    gguf_file::{Content, Value},
    tokenizer::TokenizerFromGguf,
};
use llguidance::toktrie::{TokRxInfo, TokTrie, TokenizerEnv};
use tokenizers::{
    AddedToken, Tokenizer,
    pre_tokenizers::{byte_level::ByteLevel, digits::Digits, sequence::Sequence},
};

use crate::{Result, unusable};

/// The key under which a GGUF file may hold a whole `tokenizer.json`.
pub(crate) const WHOLE_TOKENIZER: &str = "tokenizer.huggingface.json";
/// Tells a model that can reason first that it has finished doing so.
const EMPTY_THINK_BLOCK: &str = "<think>\n\n</think>\n";

/// Who speaks in a [`Turn`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// The system prompt.
    System,
    /// The user.
    User,
    /// The model.
    Assistant,
}

/// One message of a conversation. Its text can't produce the template's special tokens.
pub type Turn = (Role, String);

pub(crate) struct Vocabulary {
    tokenizer: Tokenizer,
    trie: TokTrie,
    start: u32,
    pub end: u32,
    thinks: bool,
}

impl Vocabulary {
    /// `size` is the model's vocabulary size, which may include padding.
    pub fn read(content: &mut Content, size: usize) -> Result<Self> {
        let mut tokenizer = match content.metadata.get(WHOLE_TOKENIZER) {
            Some(json) => Tokenizer::from_bytes(json.to_string()?).map_err(unusable)?,
            None => from_lists(content)?,
        };
        tokenizer.set_encode_special_tokens(true);
        tokenizer.with_padding(None).with_truncation(None).map_err(unusable)?;
        let marker = |name| tokenizer.token_to_id(name).filter(|&token| (token as usize) < size);
        let (start, end) = marker("<|im_start|>")
            .zip(marker("<|im_end|>"))
            .ok_or_else(|| unusable("it is not a chat model that uses ChatML (<|im_start|>)"))?;
        let (added, bytes) = (tokenizer.get_added_tokens_decoder(), bytes_of_characters());
        let spell = |token: u32| match (added.get(&token), tokenizer.id_to_token(token)) {
            (Some(added), _) if !added.special => Some(added.content.clone().into_bytes()),
            (None, Some(text)) => text.chars().map(|character| bytes.get(&character).copied()).collect(),
            _ => Some([&[TokTrie::SPECIAL_TOKEN_MARKER], format!("<[{token}]>").as_bytes()].concat()),
        };
        let words: Option<Vec<Vec<u8>>> = (0..size as u32).map(spell).collect();
        let words = words.ok_or_else(|| unusable("its tokenizer is not a byte-level one"))?;
        let trie = TokTrie::from(&TokRxInfo::new(size as u32, end), &words);
        Ok(Self { thinks: tokenizer.token_to_id("</think>").is_some(), tokenizer, trie, start, end })
    }

    /// The tokens of whole messages.
    pub fn messages(&self, turns: &[Turn]) -> Vec<u32> {
        let mut tokens = Vec::new();
        for (role, text) in turns {
            tokens.extend(self.opening(*role));
            tokens.extend(self.encode(text));
            tokens.push(self.end);
            tokens.extend(self.encode("\n"));
        }
        tokens
    }

    /// The tokens before a message's text.
    pub fn opening(&self, role: Role) -> Vec<u32> {
        let text = match role {
            Role::System => "system\n".to_owned(),
            Role::User => "user\n".to_owned(),
            Role::Assistant => format!("assistant\n{}", if self.thinks { EMPTY_THINK_BLOCK } else { "" }),
        };
        [vec![self.start], self.encode(&text)].concat()
    }

    fn encode(&self, text: &str) -> Vec<u32> {
        match self.tokenizer.encode_fast(text, false) {
            Ok(encoding) => encoding.get_ids().to_vec(),
            // Its pattern can give up on a very long run of one kind of character.
            Err(_) => self.trie.greedy_tokenize(text.as_bytes()),
        }
    }

    /// `None` for a token that stands for no text.
    pub fn bytes(&self, token: u32) -> Option<&[u8]> {
        (!self.trie.is_special_token(token)).then(|| self.trie.token(token))
    }
}

impl TokenizerEnv for Vocabulary {
    fn tok_trie(&self) -> &TokTrie {
        &self.trie
    }

    fn tokenize_bytes(&self, bytes: &[u8]) -> Vec<u32> {
        self.trie.tokenize_with_greedy_fallback(bytes, |text| self.encode(text))
    }
}

/// The tokenizer of a file that llama.cpp made.
fn from_lists(content: &mut Content) -> Result<Tokenizer> {
    const NORMAL: i32 = 1;
    const USER_DEFINED: i32 = 4;
    // candle would treat words such as `<tool_call>` as special tokens.
    let mut plain = Vec::new();
    if let Some(Value::Array(kinds)) = content.metadata.get_mut("tokenizer.ggml.token_type") {
        for (token, kind) in (0..).zip(kinds).filter(|(_, kind)| matches!(kind, Value::I32(USER_DEFINED))) {
            *kind = Value::I32(NORMAL);
            plain.push(token);
        }
    }
    let mut tokenizer = Tokenizer::from_gguf(content)?;
    let plain: Vec<String> = plain.into_iter().filter_map(|token| tokenizer.id_to_token(token)).collect();
    tokenizer.add_tokens(plain.into_iter().map(|text| AddedToken::from(text, false))).map_err(unusable)?;
    // candle doesn't know SmolLM's rule, and would put a space before every text.
    if matches!(content.metadata.get("tokenizer.ggml.pre"), Some(Value::String(rule)) if rule == "smollm") {
        let steps = vec![Digits::new(true).into(), ByteLevel::new(false, true, true).into()];
        tokenizer.with_pre_tokenizer(Some(Sequence::new(steps)));
    }
    Ok(tokenizer)
}

/// A byte-level vocabulary writes a printable byte as itself, and the others as U+0100 and up.
fn bytes_of_characters() -> HashMap<char, u8> {
    let (printable, others): (Vec<u8>, Vec<u8>) =
        (0..=u8::MAX).partition(|byte| matches!(byte, b'!'..=b'~' | 0xA1..=0xAC | 0xAE..=0xFF));
    printable.into_iter().map(|byte| (char::from(byte), byte)).chain(('\u{100}'..).zip(others)).collect()
}
