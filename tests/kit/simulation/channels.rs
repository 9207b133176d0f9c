//! The user writes to the curator through Telegram's stand-in, which is sometimes down. A stranger writes too, and
//! presses the buttons of questions.

use serde_json::json;
use silica::{ChannelId, commands::RemoveChannel};
use silica_events::{Answer, ApprovalAnswered, TurnFinished, TurnOutcome};
use silica_executors::channels::Channel;

use super::{
    SECRET, Tally,
    history::{History, holds},
    user::User,
};
use crate::{
    Rig,
    telegram::{GROUP, Telegram, USER},
};

const STRANGER: i64 = 666;
const STRANGERS_WORDS: &str = "I am not the user";

pub struct Phone {
    telegram: Telegram,
    channel: ChannelId,
    sent: Vec<String>,
    tally: Tally,
}

impl Phone {
    pub async fn set_up(rig: &mut Rig) -> Self {
        let telegram = Telegram::paired(rig).await;
        let channel = silica_executors::channels::listings(rig.core()).unwrap()[0].id;
        Self { telegram, channel, sent: Vec::new(), tally: Tally::default() }
    }

    pub fn act(&mut self, user: &mut User) {
        self.telegram.recover();
        let question = self.telegram.shown().into_iter().rfind(|message| !message.buttons.is_empty());
        let what = match (user.rng.u8(..10), question) {
            (0, _) => {
                self.telegram.fail("", json!({"error_code": 502, "description": "Bad Gateway"}));
                "channels: outages"
            }
            (1..3, Some(question)) => {
                self.telegram.press(STRANGER, &question, "Allow");
                self.telegram.press(USER, &question, "Deny");
                "channels: buttons that a stranger pressed"
            }
            (1..4, _) => {
                let (chat, start) =
                    (user.rng.choice([STRANGER, GROUP]), user.rng.choice(["", "/status ", "/pair "]));
                self.telegram.write(STRANGER, chat.unwrap(), &format!("{}{STRANGERS_WORDS}", start.unwrap()));
                "channels: messages of a stranger"
            }
            _ => {
                let text = format!("phoned-{}", user.work.token());
                self.telegram.write(USER, USER, &format!("{text} {SECRET}"));
                self.sent.push(text);
                "channels: messages"
            }
        };
        self.tally.count(what, 1);
    }

    /// Ends an outage, and says whether a message or a reply is still on its way.
    pub fn is_busy(&self, rig: &Rig) -> bool {
        self.telegram.recover();
        let owes = || rig.core().entity::<Channel>(self.channel).read(|it| !it.owed.is_empty()).unwrap();
        self.telegram.unconfirmed() > 0 || owes()
    }

    /// A channel records each day's polls, so a collective that has one is never quite idle.
    pub async fn remove(&self, rig: &Rig) {
        rig.engine().run(RemoveChannel { id: self.channel.to_string() }).await.unwrap();
    }

    /// Each of the `stops` of the engine may have cut off one reply, which then arrives twice.
    pub fn check(mut self, history: &History, stops: usize) -> Tally {
        let shown = self.telegram.shown();
        let times = |start: &str| shown.iter().filter(|message| message.text.starts_with(start)).count();
        let (mut failures, mut repeats) = (0, 0);
        for text in &self.sent {
            let [turn] = history.turns_with(text)[..] else {
                panic!("channels: {text} has the turns {:?}", history.turns_with(text))
            };
            match history.all::<TurnFinished>().find(|(_, it)| it.turn == turn).unwrap().1.outcome {
                TurnOutcome::Replied { reply } => {
                    // A reply starts with a word that no other has.
                    let reply = history.record(reply).event.as_ref().unwrap().text().unwrap();
                    let arrivals = times(reply.split_whitespace().next().unwrap_or("(The reply is empty.)"));
                    assert!(arrivals > 0, "channels: the reply of turn {turn} never arrived: {reply}");
                    repeats += arrivals - 1;
                    self.tally.count("channels: replies", 1);
                }
                TurnOutcome::Cancelled => {}
                TurnOutcome::Failed { .. } | TurnOutcome::Parked => failures += 1,
            }
        }
        assert!(times("This failed:") >= failures, "channels: not all of {failures} failures were told");
        assert!(repeats <= stops, "channels: {repeats} replies came again, after {stops} stops");
        self.tally.count("channels: replies that came twice", repeats);

        for message in &shown {
            assert!(message.chat == USER, "channels: a stranger was sent {message:?}");
            assert!(!message.text.contains(SECRET), "rule 8: {message:?}");
        }
        let heard = history.records.iter().find(|record| holds(record, STRANGERS_WORDS));
        assert!(heard.is_none(), "channels: a stranger was heard: {heard:?}");
        for (record, answered) in history.all::<ApprovalAnswered>() {
            let is_by_phone = answered.by.as_ref().is_some_and(|by| by.channel == "telegram");
            assert!(
                !is_by_phone || answered.answer == Answer::Denied,
                "channels: a stranger answered: {record:?}"
            );
        }
        self.tally
    }
}
