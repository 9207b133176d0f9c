//! Going on with another profile: which one, how soon, and remembering that the first was down.

use std::{collections::BTreeMap, sync::atomic::Ordering::Relaxed, time::Duration};

use serde::{Deserialize, Serialize};
use silica_events::{Draft, ModelFault, OutageNoted, Record, Seq, Stream, Timestamp};
use silica_models::{ModelError, Preparation};
use silica_snapshots::Entity;
use tokio::time::{Instant, sleep_until};

use super::Requester;
use crate::{Core, Result, entities::Addressed, live::Piece, settings::Settings, text::same_name};

/// A wait for a model is first shown after this long, and again each time it has tripled or lasted a while more.
const FIRST_NOTICE: Duration = Duration::from_secs(10);
const MAX_BETWEEN_NOTICES: Duration = Duration::from_secs(120);

/// The last outage of each profile, by its name in lower case.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outages(BTreeMap<String, Outage>);

/// A profile that is skipped for its fallback.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Outage {
    /// The profile's name.
    pub profile: String,
    /// The position of the `outage_noted` event.
    pub event: Seq,
    /// When it last gave no answer.
    pub since: Timestamp,
    /// When it is tried again.
    pub until: Timestamp,
}

impl Entity for Outages {
    const VERSION: u32 = 1;

    fn apply(&mut self, record: &Record) {
        if let Some(OutageNoted { profile, until }) = record.get::<OutageNoted>().cloned() {
            let (event, since) = (record.seq(), record.time());
            self.0.insert(profile.to_lowercase(), Outage { profile, event, since, until });
        }
    }
}

impl Addressed for Outages {
    type Id = ();

    fn stream((): ()) -> Stream {
        Stream::Outages
    }
}

/// The profiles that are skipped now. Any change of a setting ends that, since it may be the remedy.
pub fn outages(core: &Core) -> Result<Vec<Outage>> {
    if core.log.stream_head(Stream::Outages)? == Seq::START {
        return Ok(Vec::new());
    }
    let (now, changed) = (core.clock().now(), core.log.stream_head(Stream::Settings)?);
    let lasts = |outage: &&Outage| outage.event > changed && (outage.since..outage.until).contains(&now);
    core.entity::<Outages>(()).read(|all| all.0.values().filter(lasts).cloned().collect())
}

/// A profile in use for a request, and what could take its place.
pub(super) struct Choice<'a> {
    core: &'a Core,
    settings: &'a Settings,
    requester: &'a Requester,
    profile: &'a str,
    began: Instant,
}

impl<'a> Choice<'a> {
    pub fn new(core: &'a Core, settings: &'a Settings, requester: &'a Requester, profile: &'a str) -> Self {
        Self { core, settings, requester, profile, began: Instant::now() }
    }

    /// If the profile is to be skipped, the reason and its fallback.
    pub fn skip(&self) -> Result<Option<(ModelError, String)>> {
        let Some(Outage { profile, since, .. }) = self.outage_of(self.profile)? else { return Ok(None) };
        let seconds = self.core.clock().now().since(since).as_secs();
        let why =
            format!("the profile {profile} gave no answer {seconds} s ago (limits.model_outage_seconds)");
        Ok(self.fallback()?.map(|fallback| (ModelError::new(ModelFault::Unreachable, why), fallback)))
    }

    /// Shows that the model has not begun, for as long as that is so. Returns when the fallback is due instead.
    pub async fn wait(&self, request: Seq) -> ModelError {
        let (patience, profile) = (self.settings.limits.model_fallback_seconds.seconds(), self.profile);
        let mut waited = FIRST_NOTICE.min(patience / 2);
        loop {
            sleep_until(self.began + waited).await;
            if self.requester.has_begun.load(Relaxed) {
                return std::future::pending().await;
            }
            let (seconds, fallback) = (waited.as_secs_f64(), self.fallback().unwrap_or_default());
            let mut next = waited + MAX_BETWEEN_NOTICES.min(waited * 2);
            let mut text =
                format!("Waiting for the model of the profile {profile}: no answer for {seconds} s.");
            if let Some(fallback) = fallback {
                if waited >= patience {
                    let why = format!(
                        "the profile {profile} didn't begin its reply within {seconds} s (limits.model_fallback_seconds)"
                    );
                    return ModelError::new(ModelFault::Broken, why);
                }
                text += &format!(" After {} s, {fallback} is asked instead.", patience.as_secs());
                next = next.min(patience);
            }
            self.core
                .live
                .send(self.requester.turn_id(), request, || Piece::Preparation(Preparation::Notice(text)));
            waited = next;
        }
    }

    /// Whether this attempt failed so slowly that the fallback is better than a retry.
    pub fn is_too_slow(&self, error: &ModelError) -> Result<bool> {
        let limits = &self.settings.limits;
        let timeouts =
            [limits.model_fallback_seconds, limits.model_first_output_seconds, limits.model_idle_seconds];
        let is_slow = timeouts.iter().any(|timeout| self.began.elapsed() >= timeout.seconds());
        Ok(is_slow && error.fault.is_outage() && self.fallback()?.is_some())
    }

    /// The profile to go on with after this one's last attempt. The first one gets its turn last if it was skipped.
    pub fn after(&self, error: &ModelError) -> Result<Option<String>> {
        let Some(fallback) = self.fallback()? else {
            let first = self.first()?;
            let began = self.requester.cause.max(self.requester.deferred);
            let was_skipped = self.outage_of(&first)?.is_some_and(|outage| outage.event < began);
            let mut asked = self.requester.fallbacks.iter().map(String::as_str).chain([self.profile]);
            let is_due = was_skipped && !asked.any(|asked| same_name(asked, &first));
            return Ok(is_due.then_some(first));
        };
        if error.fault.is_outage() {
            let until = self.core.clock().now() + self.settings.limits.model_outage_seconds.seconds();
            let noted = OutageNoted { profile: self.profile.to_owned(), until };
            // On a full disk, the next turn finds it out again.
            let _ = self.core.log.append_one(Draft::new(Stream::Outages, noted));
        }
        Ok(Some(fallback))
    }

    /// The profile's fallback, unless the request has had that one already.
    fn fallback(&self) -> Result<Option<String>> {
        let named = self.settings.find_profile(self.profile).ok().and_then(|(_, it)| it.fallback.clone());
        let Some(fallback) = named.filter(|_| !self.requester.is_test) else { return Ok(None) };
        let first = self.first()?;
        let mut tried = self.requester.fallbacks.iter().map(String::as_str).chain([self.profile, &first]);
        let is_tried = tried.any(|tried| same_name(tried, &fallback));
        Ok((!is_tried).then_some(fallback))
    }

    fn first(&self) -> Result<String> {
        let first = match self.requester.turn {
            Some((being, _)) => self.core.being_entry(being)?.profile,
            None => self.requester.named.clone(),
        };
        Ok(first.unwrap_or_else(|| self.core.models().default_profile(self.core, self.settings).0))
    }

    fn outage_of(&self, profile: &str) -> Result<Option<Outage>> {
        Ok(outages(self.core)?.into_iter().find(|outage| same_name(&outage.profile, profile)))
    }
}
