//! rust-nostr's relay on loopback, which a test can make unreachable.

use std::{
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    },
};

use nostr_relay_builder::prelude::*;
use tokio::{
    io::AsyncReadExt,
    net::{TcpListener, TcpStream},
};

pub struct Relay {
    pub url: String,
    pub store: Arc<MemoryDatabase>,
    pub is_down: Arc<AtomicBool>,
    /// The relay rejects cards while this is set.
    pub refuses_cards: Arc<AtomicBool>,
    /// The relay hangs up on a client that has sent this many bytes.
    pub most_bytes: Arc<AtomicU64>,
    relay: LocalRelay,
}

#[derive(Debug)]
struct NoCards(Arc<AtomicBool>);

impl WritePolicy for NoCards {
    fn admit_event<'a>(&'a self, event: &'a Event, _: &'a SocketAddr) -> BoxedFuture<'a, PolicyResult> {
        let is_refused = self.0.load(SeqCst) && event.kind.as_u16() == 30302;
        Box::pin(async move {
            if is_refused { PolicyResult::Reject("no cards here".to_owned()) } else { PolicyResult::Accept }
        })
    }
}

impl Relay {
    /// Starts a relay that answers a query with at most 30 events.
    pub async fn start(notes_per_minute: u32) -> Self {
        Self::with(notes_per_minute, |builder| builder).await
    }

    pub async fn with(notes_per_minute: u32, change: impl FnOnce(RelayBuilder) -> RelayBuilder) -> Self {
        let store =
            Arc::new(MemoryDatabase::with_opts(MemoryDatabaseOptions { events: true, max_events: None }));
        let (is_down, refuses_cards) = (Arc::<AtomicBool>::default(), Arc::<AtomicBool>::default());
        let builder = RelayBuilder::default()
            .database(Arc::clone(&store))
            .rate_limit(RateLimit { max_reqs: 500, notes_per_minute })
            .max_filter_limit(30)
            .write_policy(NoCards(Arc::clone(&refuses_cards)));
        let relay = LocalRelay::new(change(builder));
        relay.run().await.unwrap();
        let relay_address =
            relay.url().await.as_str().trim_start_matches("ws://").trim_end_matches('/').to_owned();
        let proxy = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (url, is_shut) = (format!("ws://{}", proxy.local_addr().unwrap()), Arc::clone(&is_down));
        let most_bytes = Arc::new(AtomicU64::new(u64::MAX));
        let limit = Arc::clone(&most_bytes);
        tokio::spawn(async move {
            while let Ok((mut client, _)) = proxy.accept().await {
                if !is_shut.load(SeqCst) {
                    let mut relay = TcpStream::connect(&relay_address).await.unwrap();
                    let most = limit.load(SeqCst);
                    tokio::spawn(async move {
                        let ((from_client, mut to_client), (mut from_relay, mut to_relay)) =
                            (client.split(), relay.split());
                        let mut from_client = from_client.take(most);
                        tokio::select! {
                            _ = tokio::io::copy(&mut from_client, &mut to_relay) => {}
                            _ = tokio::io::copy(&mut from_relay, &mut to_client) => {}
                        }
                    });
                }
            }
        });
        Self { url, store, is_down, refuses_cards, most_bytes, relay }
    }

    /// The stored events of a kind, as JSON.
    pub async fn events(&self, kind: u16) -> Vec<serde_json::Value> {
        let events = self.store.query(Filter::new().kind(Kind::from(kind))).await.unwrap();
        events.into_iter().map(|event| serde_json::to_value(event).unwrap()).collect()
    }

    /// Stores an event as another client would send it.
    pub async fn put(&self, keys: &Keys, kind: u16, at: u64, tags: &[&[&str]], content: &str) {
        let tags = tags.iter().map(|tag| Tag::parse(tag.iter().copied()).unwrap());
        let event = EventBuilder::new(Kind::from(kind), content)
            .tags(tags)
            .allow_self_tagging()
            .custom_created_at(Timestamp::from(at));
        let event = event.sign_with_keys(keys).unwrap();
        self.store.save_event(&event).await.unwrap();
        self.relay.notify_event(event);
    }
}
