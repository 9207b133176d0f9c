//! Clients for language models, and repair of what they send.
//!
//! A [`Prompt`] is in no provider's form. [`encode`] turns it into the bytes of a request, a
//! [`Provider`] sends them once and reads the streamed [`Reply`], and [`read_arguments`] makes the
//! calls in it usable or says why they aren't. Retrying is left to the caller, whom a
//! [`ModelError`] tells whether and when.

mod decode;
mod demands;
mod encode;
mod error;
mod model;
mod prices;
mod prompt;
mod provider;
mod repair;
mod schema;
mod usage;

#[doc(hidden)]
pub use decode::Decoder;
pub use demands::{MOST_TOOLS, PictureLimits, binds_reasoning, request_dialect};
pub use encode::{default_token_limit_field, encode};
pub use error::{ModelError, Refused};
pub use model::{
    Delta, Description, EmbeddingModels, Model, Occasion, Preparation, Reply, Request, WrittenCall,
};
pub use prices::{Listing, PRICES_URL, Price, PriceTable, Rates, is_openai_model};
pub use prompt::{Call, Image, Message, Prompt};
pub use provider::{
    Endpoint, HUGGING_FACE, OLLAMA_URL, Provider, USUAL_PROVIDERS, UsualProvider, http_client,
    hugging_face_token, is_same_host, is_unknown_host, ollama_url, pick_ollama_model, retry_after,
    usual_context_tokens,
};
pub use repair::{Arguments, Defect, calls_in_text, find_json, read_arguments};
pub use schema::{allows_null, portable_schema, restore_property_names};
pub use usage::Usage;
