//! Ten thousand conversations of one being: what listing, resuming and a turn cost, beside one conversation.

use std::{path::Path, time::Instant};

use silica::{
    Engine,
    commands::{Ask, History, ListConversations},
};
use tokio::task::JoinSet;

use crate::conversation::{Talker, prose};

const CONVERSATIONS: f64 = 10_000.0;
const AT_ONCE: usize = 50;
const SAMPLES: usize = 50;

pub async fn run(scale: f64) {
    println!("medians of {SAMPLES}, in ms (targets: listing and resuming under 50, a turn as with one)");
    for count in [1, ((CONVERSATIONS * scale) as usize).max(2)] {
        let folder = tempfile::tempdir().expect("a temporary folder");
        let engine = open(folder.path()).await;
        for numbers in Vec::from_iter(0..count).chunks(AT_ONCE) {
            let asking = numbers.iter().map(|&number| (engine.clone(), number));
            JoinSet::from_iter(asking.map(|(engine, number)| async move { ask(&engine, number).await }))
                .join_all()
                .await;
        }
        engine.shut_down().await.expect("the engine stops");

        let engine = open(folder.path()).await;
        let list = async |limit| {
            let mut list = ListConversations::default();
            list.limit = limit;
            engine.run(list).await.expect("they are listed").items.len()
        };
        let resume = async |sample: usize| {
            let mut history = History::default();
            history.conversation = Some(name(sample * 199 % count));
            assert!(!engine.run(history).await.expect("it is read").items.is_empty());
        };
        println!("{count} conversations");
        report("the first list after a start", 1, async |_| assert!(list(None).await > 0)).await;
        report("a page of the list", SAMPLES, async |_| assert!(list(None).await > 0)).await;
        report("the whole list", SAMPLES, async |_| assert_eq!(list(Some(usize::MAX)).await, count)).await;
        report("resuming one", SAMPLES, resume).await;
        report("a turn in the same one", SAMPLES, async |_| ask(&engine, 0).await).await;
        report("a turn in a resumed one", SAMPLES, async |sample| ask(&engine, sample * 193 % count).await)
            .await;
        engine.shut_down().await.expect("the engine stops");
    }
}

async fn open(home: &Path) -> Engine {
    let mut builder = Engine::builder(home).environment([].into()).model("talker", Talker);
    for budget in ["being_day", "day", "month"] {
        builder = builder.setting(format!("budgets.{budget}_tokens"), u64::MAX);
    }
    builder.open().await.expect("the engine opens")
}

fn name(number: usize) -> String {
    format!("Conversation {number}")
}

async fn ask(engine: &Engine, number: usize) {
    let mut ask = Ask::new("curator", prose(number as u64, 30));
    ask.conversation = Some(name(number));
    engine.run(ask).await.expect("the turn is answered");
}

async fn report(what: &str, samples: usize, act: impl AsyncFn(usize)) {
    let mut times = Vec::new();
    for sample in 0..samples {
        let began = Instant::now();
        act(sample).await;
        times.push(began.elapsed());
    }
    times.sort();
    println!("  {what:<30} {:.2}", times[samples / 2].as_secs_f64() * 1000.0);
}
