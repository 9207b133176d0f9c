//! The user tells the beings a private text, which the model repeats and stores, and then has it forgotten while
//! the work goes on.

use std::path::PathBuf;

use serde_json::json;
use silica::commands::{Ask, CallTool, Forget};
use silica_events::log::Fault;

use super::{
    BEINGS, Tally,
    history::{History, holds},
    user::User,
};
use crate::{Rig, files_holding};

/// Every private text starts like this.
pub const PREFIX: &str = "hush";
/// The error of a forgetting whose plan was saved.
const PROMISE: &str = "the next start finishes it";
const SWAP_STEPS: u8 = 5;

#[derive(Default)]
pub struct Forgetting {
    /// The text that is not forgotten yet, and how many more times the user will tell it.
    current: Option<(String, u8)>,
    /// Each text that must be gone, with the number of prompts before that was acknowledged, if it was.
    gone: Vec<(String, Option<usize>)>,
    tally: Tally,
}

impl Forgetting {
    pub async fn act(&mut self, rig: &Rig, user: &mut User) {
        match self.current.take().unwrap_or_else(|| (user.work.private_text(), user.rng.u8(1..4))) {
            (text, 0) => self.forget(rig, user, text).await,
            (text, times) => {
                let being = BEINGS[user.rng.usize(..BEINGS.len())];
                let (tool, arguments) = user.work.internal(&mut user.rng, &text);
                user.run::<CallTool>(rig, json!({"tool": tool, "arguments": arguments, "for": being})).await;
                let message = format!("{} Keep {text} in mind.", user.work.token());
                user.run::<Ask>(rig, json!({"being": being, "message": message, "wait": false})).await;
                self.current = Some((text, times - 1));
            }
        }
    }

    async fn forget(&mut self, rig: &Rig, user: &mut User, text: String) {
        let (log, dies_in_swap) = (&rig.core().log, user.rng.u8(..8) == 0);
        if dies_in_swap {
            log.inject_fault(Some(Fault::Swap(user.rng.u8(..SWAP_STEPS))));
        }
        let response = user.request::<Forget>(rig, json!({"text": text})).await.unwrap_or_default();
        if dies_in_swap {
            let _ = log.close();
        }
        if let Some(events) = response["result"]["events"].as_u64() {
            self.tally.count("forgetting: texts", 1);
            self.tally.count("forgetting: events that held them", events as usize);
            self.acknowledge(rig, text);
        } else if response["error"].to_string().contains(PROMISE) {
            self.tally.count("forgetting: texts left to the next start", 1);
            self.gone.push((text, None));
        } else {
            self.current = Some((text, 0));
        }
    }

    /// Holds the engine to its word that a text is gone as of now.
    pub fn acknowledge(&mut self, rig: &Rig, text: String) {
        let prompts = rig.model.count();
        assert_in_no_file(rig, &text);
        self.gone.push((text, Some(prompts)));
    }

    /// The engine must have been started again since the last forgetting.
    pub fn check(self, rig: &Rig, history: &History) -> Tally {
        for (text, prompts) in &self.gone {
            let holding = Vec::from_iter(history.stored.iter().filter(|record| holds(record, text)));
            assert!(holding.is_empty(), "forgetting: {text} is in {holding:?}");
            for (hash, prompt) in history.prompts.iter().skip(prompts.unwrap_or(usize::MAX)) {
                assert!(!prompt.contains(text), "forgetting: {text} is in the later prompt {hash}: {prompt}");
            }
            assert_in_no_file(rig, text);
        }
        self.tally
    }
}

fn assert_in_no_file(rig: &Rig, text: &str) {
    assert_eq!(files_holding(&rig.home, text), [] as [PathBuf; 0], "forgetting: the files with {text}");
}
