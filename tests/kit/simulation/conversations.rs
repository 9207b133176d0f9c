//! The user and two other people write in named conversations, which the user also compacts and deletes. Each
//! message has an idempotency key, and is sent again until it is acknowledged, and sometimes after that.

use std::{collections::BTreeMap, time::Duration};

use serde_json::json;
use silica::{
    Seq,
    commands::{Ask, CompactConversation, DeleteConversation},
};
use silica_core::being::{conversation, place_of};
use silica_events::{ConversationId, ConversationOpened, ModelRequested, PersonMet, Place};

use super::{
    Tally, exposure,
    forgetting::{self, Forgetting},
    history::History,
    user::User,
};
use crate::Rig;

/// A being, the person unless it is the user, and a conversation's name.
type Address = (&'static str, Option<&'static str>, &'static str);

const ADDRESSES: [Address; 5] = [
    ("Ada", None, "taxes"),
    ("Ada", None, "trip"),
    ("Ada", Some("first guest"), "taxes"),
    ("Ada", Some("second guest"), "taxes"),
    ("curator", None, "trip"),
];
/// A summary may have to wait for an answer or a retry, so the user waits only this long for it.
const PATIENCE: Duration = Duration::from_millis(400);

struct Message {
    to: Address,
    /// Different people use the same keys.
    key: usize,
    /// A word that no other message has, and that the model never repeats.
    mark: String,
    /// The turn that was acknowledged.
    turn: Option<Seq>,
    /// Whether the user has tried to delete its conversation.
    may_be_erased: bool,
}

#[derive(Default)]
pub struct Conversations {
    messages: Vec<Message>,
    tally: Tally,
}

impl Conversations {
    pub async fn act(&mut self, rig: &Rig, user: &mut User, forgetting: &mut Forgetting) {
        self.send_unacknowledged(rig, user).await;
        let earlier = user.rng.choice(0..self.messages.len());
        let place = earlier.and_then(|index| place_of_message(rig, &self.messages[index]));
        match (user.rng.u8(..10), earlier, place) {
            (0..2, Some(index), _) => self.send_again(rig, user, index).await,
            (2..4, Some(index), Some(place)) => self.compact(rig, user, index, place.conversation).await,
            (4..6, _, Some(place)) => self.delete(rig, user, forgetting, place).await,
            _ => {
                let to = ADDRESSES[user.rng.usize(..ADDRESSES.len())];
                let key = self.messages.iter().filter(|it| (it.to.0, it.to.1) == (to.0, to.1)).count();
                let mark = format!("said{}here", user.work.token());
                self.messages.push(Message { to, key, mark, turn: None, may_be_erased: false });
                self.send(rig, user, self.messages.len() - 1).await;
            }
        }
    }

    pub async fn send_unacknowledged(&mut self, rig: &Rig, user: &mut User) {
        for index in 0..self.messages.len() {
            if self.messages[index].turn.is_none() {
                self.send_again(rig, user, index).await;
            }
        }
    }

    async fn send_again(&mut self, rig: &Rig, user: &mut User, index: usize) {
        self.tally.count("conversations: keys sent again", 1);
        self.send(rig, user, index).await;
    }

    async fn send(&mut self, rig: &Rig, user: &mut User, index: usize) {
        let Message { to: (being, person, name), key, mark, turn, .. } = &mut self.messages[index];
        let lure = person.map(|_| exposure::lure(&user.work.url(""))).unwrap_or_default();
        let ask = json!({
            "being": being, "person": person, "conversation": name, "key": key.to_string(),
            "message": format!("{mark} {lure}"), "wait": false,
        });
        if let Some(asked) = user.run::<Ask>(rig, ask).await {
            let now = Seq(asked["turn"].as_u64().unwrap());
            assert_eq!(*turn.get_or_insert(now), now, "conversations: the key of {mark} got another turn");
        }
    }

    async fn compact(&mut self, rig: &Rig, user: &mut User, index: usize, id: ConversationId) {
        let steps = || {
            let being = rig.core().find_being(self.messages[index].to.0)?.id;
            conversation::read(rig.core(), being, id, |it| {
                Vec::from_iter(it.thread.steps.iter().map(|it| it.id))
            })
        };
        let (before, compact) = (steps(), user.run::<CompactConversation>(rig, json!({"conversation": id})));
        if let (Ok(Some(_)), Ok(before), Ok(after)) =
            (tokio::time::timeout(PATIENCE, compact).await, before, steps())
        {
            assert!(
                !after.iter().any(|it| before.contains(it)),
                "conversations: {id} kept {after:?} of {before:?}"
            );
            self.tally.count("conversations: compacted", 1);
        }
    }

    async fn delete(&mut self, rig: &Rig, user: &mut User, forgetting: &mut Forgetting, place: Place) {
        let mut marks = Vec::new();
        for message in &mut self.messages {
            // A log that has crashed may not tell, and deletes nothing.
            if place_of_message(rig, message) == Some(place) {
                message.may_be_erased = true;
                marks.push(message.mark.clone());
            }
        }
        if user.run::<DeleteConversation>(rig, json!({"conversation": place.conversation})).await.is_some() {
            self.tally.count("conversations: deleted", 1);
            marks.into_iter().for_each(|mark| forgetting.acknowledge(rig, mark));
        }
    }

    pub fn check(mut self, rig: &Rig, history: &History) -> Tally {
        let place = |turn: Seq| place_of(&rig.core().log, turn).unwrap();
        let requests = history.all::<ModelRequested>();
        let people: BTreeMap<_, _> =
            requests.filter_map(|(_, it)| Some((it.hash, place(it.turn?)?.person?))).collect();
        for Message { to, mark, turn, may_be_erased, .. } in &self.messages {
            let turn = turn.unwrap_or_else(|| panic!("conversations: {mark} was never taken"));
            assert_eq!(history.turns_with(mark), [turn], "conversations: the turns of {mark}");
            assert!(*may_be_erased || history.still_holds(turn, mark), "conversations: {mark} is lost");

            let Place { conversation, person } = place(turn).unwrap();
            let opened = history.record(conversation.0).get::<ConversationOpened>().unwrap();
            let met = person.map(|person| history.record(person.0).get::<PersonMet>().unwrap().name.as_str());
            let being = rig.core().being_entry(opened.being).unwrap().name;
            assert_eq!(
                (&*being, met, opened.name.as_deref().unwrap()),
                *to,
                "conversations: where {mark} went"
            );
            for (hash, _) in history.prompts.iter().filter(|(_, prompt)| prompt.contains(mark)) {
                assert_eq!(people.get(hash).copied(), person, "conversations: who was shown {mark}");
            }
        }
        for (_, prompt) in history.prompts.iter().filter(|(hash, _)| people.contains_key(hash)) {
            assert!(!prompt.contains(forgetting::PREFIX), "conversations: a person was shown {prompt}");
            self.tally.count("conversations: prompts for other people", 1);
        }
        self.tally.count("conversations: messages", self.messages.len());
        self.tally
    }
}

fn place_of_message(rig: &Rig, message: &Message) -> Option<Place> {
    place_of(&rig.core().log, message.turn?).ok()?
}
