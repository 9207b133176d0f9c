//! Turning a request to a webhook into a turn.

use axum::http::{HeaderMap, header};
use silica_core::{Core, Result, blocking::blocking, secrets::Stored, text};
use silica_events::{Hash, TriggerAdded, TriggerId};
use silica_executors::files::{self, arrivals::short_hash};
use silica_features::trigger::{self, Arrival, Fired, Triggers};

use crate::commands::{attachments::Attachment, webhook_secret_name};

/// The headers that name one delivery, and stay the same when it is sent again. The first that is there counts.
const KEY_HEADERS: [&str; 12] = [
    "idempotency-key",
    "x-idempotency-key",
    "x-github-delivery",
    "x-gitea-delivery",
    "x-forgejo-delivery",
    "x-gitlab-event-uuid",
    "x-atlassian-webhook-identifier",
    "x-shopify-webhook-id",
    "linear-delivery",
    "webhook-id",
    "svix-id",
    "x-delivery-id",
];
/// Headers with these ends say what the body is about. No other is shown or stored, since it may hold a credential.
const SHOWN_HEADER_ENDS: [&str; 5] = ["-event", "-event-key", "-event-type", "-topic", "content-type"];
const SHOWN_HEADER_BYTES: usize = 2000;

/// The webhook that a request has the secret of.
pub struct Webhook {
    pub id: TriggerId,
    pub added: TriggerAdded,
    pub key: Option<u64>,
}

impl Webhook {
    pub fn find(core: &Core, secret: &str, headers: &HeaderMap) -> Result<Option<Self>> {
        let hash = Some(Hash::of(secret.as_bytes()));
        let with_secret = |list: &Triggers| {
            list.all().iter().find(|(_, it)| it.secret == hash).map(|(id, it)| (*id, it.clone()))
        };
        let Some((id, added)) = core.entity::<Triggers>(()).read(with_secret)? else { return Ok(None) };
        // A restored home has only the hash, and the body may quote the address.
        let name = webhook_secret_name(id);
        if !core.secrets.has(&name) {
            core.secrets.set(&name, Some(Stored { value: secret.to_owned(), hosts: Vec::new() }))?;
        }
        let key = KEY_HEADERS.iter().filter_map(|name| headers.get(*name)).find(|value| !value.is_empty());
        Ok(Some(Self { id, added, key: key.map(|key| short_hash(key.as_bytes())) }))
    }

    /// Queues a turn for a request. When this returns, the turn is on disk.
    pub async fn deliver(
        self,
        core: &Core,
        headers: &HeaderMap,
        query: Option<&str>,
        body: Vec<u8>,
    ) -> Result<Fired> {
        let Self { id, added, key } = self;
        let fired = match trigger::check(core, id, &added, key).await? {
            Some(obstacle) => obstacle,
            None => {
                let head = text::excerpt(&core.secrets.mask(&head(headers, query)), SHOWN_HEADER_BYTES);
                let (attachment, being) =
                    (attachment(core, &added, headers, body).await?.after(&head), added.being);
                let arrival = Arrival { key, ..Arrival::default() };
                trigger::fire(core, id, &added, arrival, move |batch, turn| {
                    attachment.record(batch, being, turn)
                })
                .await?
            }
        };
        core.log.sync().await?;
        Ok(fired)
    }
}

fn head(headers: &HeaderMap, query: Option<&str>) -> String {
    let shown =
        headers.iter().filter(|(name, _)| SHOWN_HEADER_ENDS.iter().any(|end| name.as_str().ends_with(end)));
    let lines = shown.map(|(name, value)| format!("{name}: {}\n", String::from_utf8_lossy(value.as_bytes())));
    lines.chain(query.map(|query| format!("query: {query}\n"))).collect::<String>() + "\n"
}

async fn attachment(
    core: &Core,
    added: &TriggerAdded,
    headers: &HeaderMap,
    body: Vec<u8>,
) -> Result<Attachment> {
    let label = format!("request to {}", added.name);
    let media_type = headers.get(header::CONTENT_TYPE).map(|value| value.as_bytes()).unwrap_or_default();
    // curl calls any body a form, and a real form has no spaces or quotation marks.
    let is_encoded = body.contains(&b'=') && body.iter().all(|byte| byte.is_ascii_graphic() && *byte != b'"');
    if media_type.starts_with(b"application/x-www-form-urlencoded") && is_encoded {
        let fields = url::form_urlencoded::parse(&body).map(|(name, value)| format!("{name}={value}\n"));
        return Ok(Attachment::of_text(&label, fields.collect()));
    }
    let shown = Attachment::of_bytes(core, label.clone(), body.clone(), usize::MAX).await;
    if shown.is_ok() && !Attachment::is_converted(&body) {
        return shown;
    }
    // The log doesn't get such a body as it is, so the being gets it as a file.
    let workspace = core.home.workspace(&core.being_entry(added.being)?.name);
    let path = blocking(move || files::attach(&[workspace], "body", &body)).await?;
    let shown = shown
        .unwrap_or_else(|error| Attachment::of_text(&label, format!("(It is not shown here: {error}.)")));
    Ok(shown.after(&format!("The body is saved in your workspace as {path}.\n")))
}
