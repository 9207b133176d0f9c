//! Telling whether a trigger's own turns wrote a file, so that a being's output doesn't wake it for ever.

use std::{collections::HashMap, ops::RangeInclusive, time::Duration};

use silica_core::{Core, Result, being::conversation, blocking::blocking};
use silica_events::{
    Chain, EffectStarted, MessageReceived, Payload, Seq, Timestamp, ToolCalled, ToolFinished, TriggerId,
    TurnPurpose,
};
use silica_executors::files::arrivals::Found;

const MAX_SEARCHED_EVENTS: usize = 20_000;
/// The kernel stamps files with a clock that lags by up to a tick.
const CLOCK_TICK_MS: i64 = 20;

/// The calls that changed something outside the engine, in the turns that one trigger set off.
pub struct Effects {
    /// How far the engine's clock is ahead of the system's.
    offset_ms: i64,
    calls: Vec<Effect>,
}

struct Effect {
    span: RangeInclusive<Timestamp>,
    arguments: String,
    chain: Chain,
}

impl Effects {
    /// Those that may have been running when this file changed, or later.
    pub async fn since(core: &Core, id: TriggerId, oldest: &Found) -> Result<Self> {
        let offset_ms = core.clock().now().0 - chrono::Utc::now().timestamp_millis();
        let mut effects = Self { offset_ms, calls: Vec::new() };
        let (core, changed) = (core.clone(), effects.time_of(oldest));
        blocking(move || {
            let (longest, mut ends) = (core.settings()?.limits.command_seconds.seconds(), HashMap::new());
            for seq in (id.0.0..=core.log.head().0).rev().take(MAX_SEARCHED_EVENTS) {
                let event = core.log.envelope(Seq(seq))?;
                match (event.kind, event.cause) {
                    _ if event.time + longest < changed => break,
                    (ToolFinished::KIND, Some(call)) => _ = ends.insert(call, event.time),
                    (EffectStarted::KIND, Some(call)) => {
                        let end = ends
                            .get(&call)
                            .map_or(Timestamp(i64::MAX), |&end| end + Duration::from_millis(2));
                        if end >= changed {
                            effects.calls.extend(effect(
                                &core,
                                id,
                                call,
                                Timestamp(event.time.0 - CLOCK_TICK_MS)..=end,
                            )?);
                        }
                    }
                    _ => {}
                }
            }
            Ok(effects)
        })
        .await
    }

    /// Whether the file changed during a call that names it.
    pub fn wrote(&self, file: &Found) -> bool {
        let name =
            serde_json::Value::from(file.path.file_name().unwrap_or_default().to_string_lossy()).to_string();
        let name = name.trim_matches('"');
        let is_part = |c: char| c.is_alphanumeric() || matches!(c, '.' | '_' | '-');
        self.during(file).any(|call| {
            call.arguments.match_indices(name).any(|(at, _)| {
                let (before, rest) = call.arguments.split_at(at);
                !before.ends_with(is_part) && !rest.split_at(name.len()).1.starts_with(is_part)
            })
        })
    }

    /// The chain of a call during which the file changed. The call may or may not have written it.
    pub fn chain_during(&self, file: &Found) -> Option<Chain> {
        self.during(file).map(|call| call.chain).next()
    }

    fn during(&self, file: &Found) -> impl Iterator<Item = &Effect> {
        let time = self.time_of(file);
        self.calls.iter().filter(move |call| call.span.contains(&time))
    }

    fn time_of(&self, file: &Found) -> Timestamp {
        Timestamp(chrono::DateTime::<chrono::Utc>::from(file.changed).timestamp_millis() + self.offset_ms)
    }
}

fn effect(core: &Core, id: TriggerId, call: Seq, span: RangeInclusive<Timestamp>) -> Result<Option<Effect>> {
    let message = |turn: Seq| {
        core.log.record(turn).map(|it| it.get::<MessageReceived>().map(|it| (it.chain, it.subject)))
    };
    let Some(turn) = conversation::turn_of(&core.log, call)? else { return Ok(None) };
    let Some((chain, _)) = message(turn)?.filter(|(chain, _)| chain.root > id.0) else { return Ok(None) };
    if message(chain.root)?.is_none_or(|(_, subject)| subject != TurnPurpose::Trigger(id)) {
        return Ok(None);
    }
    let arguments =
        core.log.record(call)?.get::<ToolCalled>().map(|called| called.arguments.to_value().to_string());
    Ok(arguments.map(|arguments| Effect { span, arguments, chain }))
}
