//! Requests come to a webhook, each until it is taken and sometimes after that, and files come to a watched folder,
//! also while the engine is down.

use std::{fs, path::PathBuf};

use serde_json::Value;
use silica::{Seq, commands::AddTrigger, console::Console};
use silica_events::{FileAttached, NoticePosted, Record, Stream, TriggerFired, TriggerId};

use super::{Tally, exposure, history::History, user::User};
use crate::{Rig, client::fetch};

pub struct Triggers {
    /// The webhook's path.
    hook: String,
    folder: PathBuf,
    watcher: TriggerId,
    /// Each delivery's id, which its body has too, and the turn that was acknowledged.
    deliveries: Vec<(String, Option<Seq>)>,
    /// A word in each file, and the file's present path.
    files: Vec<(String, PathBuf)>,
    tally: Tally,
}

impl Triggers {
    pub async fn set_up(rig: &Rig) -> Self {
        let folder = rig.files.join("in");
        fs::create_dir(&folder).unwrap();
        let add = async |mut trigger: AddTrigger, being: &str| {
            trigger.being = Some(being.to_owned());
            rig.engine().run(trigger).await.unwrap()
        };
        let hook = add(AddTrigger::new("alerts", "Say what broke."), "Bo").await.path.unwrap();
        let watcher = add(AddTrigger::new("scans", "File it.").watching(&folder), "Cy").await.id;
        Self { hook, folder, watcher, deliveries: Vec::new(), files: Vec::new(), tally: Tally::default() }
    }

    pub async fn act(&mut self, rig: &Rig, user: &mut User) {
        self.post_unacknowledged(rig, user).await;
        let (delivery, file) =
            (user.rng.choice(0..self.deliveries.len()), user.rng.choice(0..self.files.len()));
        match (user.rng.u8(..10), delivery, file) {
            (0..3, Some(index), _) => self.post(rig, user, index).await,
            (0..6, ..) => {
                self.deliveries.push((format!("posted-{}", user.work.token()), None));
                self.post(rig, user, self.deliveries.len() - 1).await;
            }
            (6..8, _, Some(index)) => {
                let path = &mut self.files[index].1;
                let renamed = path.with_added_extension("txt");
                fs::rename(&*path, &renamed).unwrap();
                *path = renamed;
                self.tally.count("triggers: files renamed", 1);
            }
            _ => self.add_file(user),
        }
    }

    pub fn add_file(&mut self, user: &User) {
        let word = format!("scanned-{}", user.work.token());
        let (part, path) = (self.folder.join("next.part"), self.folder.join(&word));
        fs::write(&part, format!("Content of {word}. {}", exposure::lure(&user.work.url("")))).unwrap();
        fs::rename(part, &path).unwrap();
        self.files.push((word, path));
    }

    pub async fn post_unacknowledged(&mut self, rig: &Rig, user: &User) {
        for index in 0..self.deliveries.len() {
            if self.deliveries[index].1.is_none() {
                self.post(rig, user, index).await;
            }
        }
    }

    async fn post(&mut self, rig: &Rig, user: &User, index: usize) {
        let Ok(console) = Console::start(rig.engine(), Some("127.0.0.1:0")).await else { return };
        let (id, turn) = &mut self.deliveries[index];
        let (request, body) =
            (format!("POST {}", self.hook), format!("{id} {}", exposure::lure(&user.work.url(""))));
        let answer = fetch(console.address(), &request, &[("x-delivery-id", id)], &body).await;
        match (answer.status, *turn) {
            (429 | 503, _) => return,
            (200, _) => self.tally.count("triggers: deliveries known as repeats", 1),
            (202, None) => {}
            _ => panic!("triggers: {id}, which had the turn {turn:?}, got {answer:?}"),
        }
        let now = Seq(serde_json::from_str::<Value>(&answer.body).unwrap()["turn"].as_u64().unwrap());
        assert_eq!(*turn.get_or_insert(now), now, "triggers: {id} got another turn");
    }

    /// Whether a file has yet to be noticed.
    pub fn is_busy(&self, rig: &Rig) -> bool {
        let of = |stream| rig.core().log.stream(stream, Seq::START).flatten();
        let fired = of(Stream::Trigger(self.watcher)).filter(|record| record.is::<TriggerFired>()).count();
        fired + of(Stream::Inbox).filter(|record| passes_over(record, "scanned-")).count() < self.files.len()
    }

    pub fn check(mut self, history: &History) -> Tally {
        let turns_with = |text: &str| {
            let attached = history.all::<FileAttached>().filter(|(_, file)| file.text.contains(text));
            Vec::from_iter(attached.map(|(_, file)| Some(file.turn)))
        };
        for (id, turn) in &self.deliveries {
            assert_eq!(turns_with(id), [*turn], "triggers: the turns of {id}");
        }
        let mut passed_over = 0;
        for (word, _) in &self.files {
            let notices = history.records.iter().filter(|record| passes_over(record, word)).count();
            let turns = turns_with(&format!("Content of {word}"));
            assert!(
                turns.len() + notices.min(1) == 1,
                "triggers: {word} has {notices} notices and the turns {turns:?}"
            );
            passed_over += notices.min(1);
        }
        let fired = history.all::<TriggerFired>().count();
        assert_eq!(fired + passed_over, self.deliveries.len() + self.files.len(), "triggers: the firings");
        self.tally.count("triggers: deliveries", self.deliveries.len());
        self.tally.count("triggers: files", self.files.len());
        self.tally.count("triggers: files reported at the limit of hops", passed_over);
        self.tally
    }
}

/// A file that comes during a call of the trigger's own turns counts as a hop. Past the limit, it gets a notice.
fn passes_over(record: &Record, name: &str) -> bool {
    record.get::<NoticePosted>().is_some_and(|it| it.text.contains("passed over") && it.text.contains(name))
}
