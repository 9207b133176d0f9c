//! What the user was told outside a conversation.

use serde::{Deserialize, Serialize};
use silica_core::{Core, Result, inbox::Inbox};
use silica_events::{NoticePosted, Seq, Stream, Timestamp, Topic};

use super::{Command, Context, Done, Items};

const MOST_NOTICES: usize = 1000;

/// Something that the user was told.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Notice {
    /// Its id.
    pub id: Seq,
    /// When.
    pub time: Timestamp,
    /// The name of the being that it is from or about.
    pub being: Option<String>,
    /// Why they were told.
    pub topic: Topic,
    /// The words.
    pub text: String,
    /// Whether they have read it.
    pub read: bool,
}

/// Lists the first 1,000 unread notices, oldest first. It marks none as read.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ListNotices {
    /// List the latest 1,000 instead, read or not.
    #[serde(default)]
    pub all: bool,
}

impl Command for ListNotices {
    const METHOD: &'static str = "inbox.list";
    type Output = Items<Notice>;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<Items<Notice>> {
        super::blocking(core, move |core| self.list(core)).await
    }
}

impl ListNotices {
    fn list(&self, core: &Core) -> Result<Items<Notice>> {
        let unread = core.entity::<Inbox>(()).read(|inbox| inbox.unread().clone())?;
        let records: Box<dyn Iterator<Item = _>> = match self.all {
            true => Box::new(core.log.stream_back(Stream::Inbox)),
            false => Box::new(unread.iter().map(|&notice| core.log.record(notice))),
        };
        let mut items = Vec::new();
        for record in records {
            let record = record?;
            if let Some(NoticePosted { being, topic, text }) = record.get().cloned() {
                let being = being.map(|being| core.being_entry(being)).transpose()?.map(|entry| entry.name);
                items.push(Notice {
                    id: record.seq(),
                    time: record.time(),
                    being,
                    topic,
                    text,
                    read: !unread.contains(&record.seq()),
                });
            }
            if items.len() == MOST_NOTICES {
                break;
            }
        }
        items.sort_by_key(|notice| notice.id);
        Ok(Items { items })
    }
}

/// Marks notices as read. Send it once they have really been shown.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MarkRead {
    /// Their ids.
    pub ids: Vec<Seq>,
}

impl Command for MarkRead {
    const METHOD: &'static str = "inbox.read";
    type Output = Done;
    type Item = ();

    async fn run(self, Context { core, .. }: &Context<()>) -> Result<Done> {
        core.entity::<Inbox>(()).decide(move |inbox, batch| Ok(inbox.mark_read(batch, self.ids))).await?;
        Ok(Done {})
    }
}
