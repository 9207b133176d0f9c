//! Embeddings from an endpoint, in OpenAI's form, which Ollama and llama-server speak too.

use std::time::Duration;

use bytes::Bytes;
use serde::Deserialize;
use serde_json::Value;
use silica_events::Dialect;

use super::{
    Provider,
    connection::{MAX_ANSWER_BYTES, read, send},
    misconfigured,
};
use crate::{ModelError, usage::tokens};

#[derive(Deserialize)]
struct Answer {
    data: Vec<Item>,
    #[serde(default)]
    usage: Value,
}

#[derive(Deserialize)]
struct Item {
    #[serde(default)]
    index: usize,
    embedding: Vec<f32>,
}

impl Provider {
    /// Whether the endpoint is on this machine and takes no key, so that it costs nothing.
    pub fn is_local(&self) -> bool {
        self.connection.address.is_loopback() && !self.connection.has_credentials()
    }

    /// The endpoint's URL, without any password or query.
    pub fn address(&self) -> String {
        self.connection.address.to_string()
    }

    /// The body of a request for the embeddings of these texts.
    pub fn embeddings_body(&self, texts: &[String]) -> Bytes {
        serde_json::json!({"model": self.endpoint.model, "input": texts}).to_string().into()
    }

    /// Sends that body, and returns a vector for each of its `count` texts, with the tokens that the provider counted
    /// if it tells.
    pub async fn embed(
        &self,
        body: Bytes,
        count: usize,
        allowed: Duration,
    ) -> Result<(Vec<Vec<f32>>, Option<u32>), ModelError> {
        let address = &self.connection.address;
        let path = match self.endpoint.dialect.or(address.dialect) {
            Some(Dialect::Ollama) => format!("{}/v1/embeddings", address.root),
            _ => format!("{}/embeddings", address.base),
        };
        let vectors = async {
            let request = self.connection.post(&path, Dialect::Compatible, body).await?;
            let answer = read(send(request.timeout(allowed)).await?, MAX_ANSWER_BYTES).await?;
            let answer = serde_json::from_slice::<Answer>(&answer).ok().filter(|it| it.data.len() == count);
            let Answer { mut data, usage } = answer.ok_or_else(|| ModelError {
                maybe_charged: true,
                ..misconfigured("gave no embedding for each text")
            })?;
            data.sort_by_key(|item| item.index);
            let counted = tokens(&usage["prompt_tokens"]).or_else(|| tokens(&usage["total_tokens"]));
            Ok((data.into_iter().map(|item| item.embedding).collect(), counted))
        };
        vectors.await.map_err(|error| self.connection.attribute(error))
    }
}
