//! Recording each question that the short functions put to a small model behind a server.
//!
//! They make prompts of their own from a request, any number or none, so its body is not what leaves.

use std::sync::Arc;

use async_trait::async_trait;
use silica_events::ModelFault;
use silica_models::{Delta, Description, Model, ModelError, Preparation, Reply, Request};

use crate::{Core, outbound::Sending};

/// What the records of a request's questions share.
pub(super) struct Origin(pub Core, pub Sending);

/// A model with the short functions, which each request puts around a recorder of its own.
pub(super) struct WithRecords {
    pub model: Arc<dyn Model>,
    pub wrap: fn(Arc<dyn Model>) -> Arc<dyn Model>,
}

#[async_trait]
impl Model for WithRecords {
    async fn describe(&self) -> Result<Description, ModelError> {
        (self.wrap)(Arc::clone(&self.model)).describe().await
    }

    async fn prepare(&self, report: &mut (dyn FnMut(Preparation) + Send)) -> Result<bool, ModelError> {
        self.model.prepare(report).await
    }

    async fn complete(
        &self,
        mut request: Request,
        on_delta: &mut (dyn for<'a> FnMut(Delta<'a>) + Send),
    ) -> Result<Reply, ModelError> {
        let origin = request.origin.take().and_then(|origin| origin.downcast::<Origin>().ok());
        let origin = origin.ok_or_else(|| unrecorded("the request has no origin"))?;
        let model = (self.wrap)(Arc::new(Recorder { model: Arc::clone(&self.model), origin }));
        model.complete(request, on_delta).await
    }
}

/// A model that records each body before it sends it.
struct Recorder {
    model: Arc<dyn Model>,
    origin: Arc<Origin>,
}

#[async_trait]
impl Model for Recorder {
    async fn describe(&self) -> Result<Description, ModelError> {
        self.model.describe().await
    }

    async fn complete(
        &self,
        request: Request,
        on_delta: &mut (dyn for<'a> FnMut(Delta<'a>) + Send),
    ) -> Result<Reply, ModelError> {
        let Origin(core, sending) = &*self.origin;
        let sent = sending.clone().body(&request.body).record(core).await;
        let mut sent = sent.map_err(|error| unrecorded(&error.message))?;
        let reply = self.model.complete(request, on_delta).await;
        reply.inspect_err(|error| sent.failed(error))
    }
}

fn unrecorded(why: &str) -> ModelError {
    ModelError::new(
        ModelFault::Interrupted,
        format!("the model was not asked, since that can't be recorded: {why}"),
    )
}
