//! The requests that set a timer and change it.

#![expect(missing_docs, reason = "a doc comment on an argument is sent to models")]

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use silica_calendars::Zone;
use silica_core::{
    Error, Result,
    directory::Entry,
    text,
    tool::{self, Call, Output, Request},
    when,
};
use silica_events::{
    BeingStatus, Chain, Draft, MessageReceived, NeededBy, Seq, Stream, TimerCreated, TimerExtended, TimerId,
    TimerReverted, TimerSchedule, TimerSet, TurnPurpose,
};

use super::{
    LocalTime, Need, ScheduledTimer, ScriptSyntax, Timer, TimerStatus, Timers, grants, lookup, needs,
    parse::Plan,
    requests::{check_live, warning},
    schedule::search_blocking,
    state::{self, Config},
    views,
};
use crate::chat;

const LONGEST_NAME_CHARS: usize = 64;
const LONGEST_SCRIPT_BYTES: usize = 64 << 10;

/// Sets a timer. By default an `interval` fires once, `cron` and `conditions` repeat, the time zone is the
/// user's, and replies go to the user's inbox if the user asked for the timer.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct CreateTimer {
    /// What to do then.
    pub message: String,
    /// Seconds.
    #[schemars(extend("exclusiveMinimum" = 0))]
    pub interval: Option<f64>,
    pub repeat: Option<bool>,
    /// Like "in 10 minutes", "2030-04-26 09:00", "every day at 18:00" or "every Monday at 9:15".
    pub at: Option<String>,
    pub cron: Option<String>,
    pub calendar: Option<String>,
    /// On the calendar, like {"month":1,"day":1,"hour":9}.
    pub conditions: Option<Map<String, Value>>,
    pub timezone: Option<String>,
    pub name: Option<String>,
    pub being_id: Option<String>,
    /// Show the user each result.
    pub notify: Option<bool>,
    pub days_before: Option<u32>,
    /// JS run first; wakes you only if it returns something. Has tools.call(name, args), `state`.
    pub script: Option<String>,
    /// URLs, "write /path", "run command" that runs will use.
    pub needs: Option<Vec<String>>,
}

impl Request for CreateTimer {
    type View = ScheduledTimer;

    async fn run(self, call: &Call) -> Result<Output<Self::View>> {
        let (core, settings) = (call.core(), call.core().settings()?);
        let being = match &self.being_id {
            Some(name) => lookup::find_being(call, name)?,
            None => call.being().clone(),
        };
        let zone = self.timezone.as_deref().map_or_else(|| when::zone(core), |zone| Ok(zone.parse()?))?;
        let (now, shortest, request) =
            (core.clock().now(), settings.limits.shortest_interval_seconds, self.clone());
        let plan = search_blocking(move || request.plan(now, zone)?.check_gaps(zone, shortest)).await?;
        let continues = chain_to_continue(call).await?;
        let mut needs = needs::listed(core, &self.needs.unwrap_or_default()).await?;
        let script = self.script.filter(|script| !script.trim().is_empty());
        if needs.is_empty() {
            [&self.message].into_iter().chain(&script).for_each(|text| needs::add_named(&mut needs, text));
        }
        let set = TimerSet {
            being: being.id,
            name: self.name.map(|name| name.trim().to_owned()),
            message: self.message,
            schedule: plan.schedule.clone(),
            zone: zone.to_string(),
            notify: self.notify.unwrap_or(continues.is_none()),
            continues,
        };
        let config = Config { set, extended: TimerExtended { script, days_before: plan.days_before, needs } };
        let mut view = prepare(call, &being, &config, Some(&plan)).await?;
        call.commit::<Timers, _>((), move |timers, batch| {
            let (most, name) = (settings.limits.timers, &being.name);
            if timers.of(being.id).count() >= most.size() {
                return Err(Error::limit(format!(
                    "{name} already has {most} timers (limits.timers); delete one"
                )));
            }
            view.id = TimerId(batch.add(Draft::new(Stream::Timers, TimerCreated { being: being.id })));
            config.record(batch, view.id);
            state::arm(batch, view.id, plan.first);
            Ok(view)
        })
        .await
    }
}

/// Changes what is given of a timer, and keeps the rest, its id and its history. An empty `name` or `script` removes it.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct UpdateTimer {
    pub timer_id: String,
    pub message: Option<String>,
    #[schemars(extend("exclusiveMinimum" = 0))]
    pub interval: Option<f64>,
    pub repeat: Option<bool>,
    pub at: Option<String>,
    pub cron: Option<String>,
    pub calendar: Option<String>,
    pub conditions: Option<Map<String, Value>>,
    pub timezone: Option<String>,
    #[schemars(extend("minLength" = 0))]
    pub name: Option<String>,
    pub notify: Option<bool>,
    pub days_before: Option<u32>,
    #[schemars(extend("minLength" = 0))]
    pub script: Option<String>,
    pub needs: Option<Vec<String>>,
    /// Optional: last event seen.
    #[schemars(with = "Option<std::num::NonZeroU64>")]
    pub as_of: Option<Seq>,
}

impl Request for UpdateTimer {
    type View = ScheduledTimer;

    async fn run(self, call: &Call) -> Result<Output<Self::View>> {
        let (core, id) = (call.core(), lookup::find(call, &self.timer_id)?);
        let (loaded, old) = Timer::load(core, id)?;
        check_live(&loaded, id)?;
        let conflict = move || Error::conflict(format!("{id} was changed meanwhile; look at it again"));
        for record in self.as_of.into_iter().flat_map(|seen| core.log.stream(Stream::Timer(id), seen)) {
            let record = record?;
            if record.is::<TimerSet>() || record.is::<TimerReverted>() {
                return Err(conflict());
            }
        }
        let zone: Zone = self.timezone.as_deref().unwrap_or(&old.zone).parse()?;
        let plan = self.plan(call, &old, zone).await?;
        let (Config { mut set, mut extended }, being) = (old.clone(), core.being_entry(old.being)?);
        if let Some(plan) = &plan {
            (set.schedule, set.zone, extended.days_before) =
                (plan.schedule.clone(), zone.to_string(), plan.days_before);
        }
        let listed = needs::listed(core, &self.needs.unwrap_or_default()).await?;
        if listed.is_empty() {
            self.message
                .iter()
                .chain(&self.script)
                .for_each(|text| needs::add_named(&mut extended.needs, text));
        } else {
            extended.needs = listed;
        }
        let changed =
            |new: Option<String>, old: Option<String>| new.or(old).filter(|it| !it.trim().is_empty());
        set.name = changed(self.name, set.name).map(|name| name.trim().to_owned());
        set.message = self.message.unwrap_or(set.message);
        set.notify = self.notify.unwrap_or(set.notify);
        extended.script = changed(self.script, extended.script);
        let config = Config { set, extended };
        let plan = plan.filter(|_| !config.has_times_of(&old));
        let view = prepare(call, &being, &config, plan.as_ref()).await?;
        call.commit::<Timer, _>(id, move |timer, batch| {
            check_live(timer, id)?;
            if timer.set != loaded.set {
                return Err(conflict());
            }
            config.record(batch, id);
            let moved = plan.map(|plan| plan.first).filter(|_| timer.status == TimerStatus::Active);
            moved.map(|due| timer.move_to(batch, id, due, None));
            let next_firing = moved.or(timer.armed.map(|(_, due)| due)).map(|due| LocalTime::new(due, zone));
            Ok(ScheduledTimer { id, status: timer.status, next_firing, ..view })
        })
        .await
    }
}

impl UpdateTimer {
    /// The timer's new schedule, if the request says anything about it.
    async fn plan(&self, call: &Call, old: &Config, zone: Zone) -> Result<Option<Plan>> {
        let Self { interval, repeat, at, cron, calendar, conditions, .. } = self.clone();
        let conditions = conditions.filter(|given| !given.is_empty());
        let is_new = interval.is_some() || at.is_some() || cron.is_some() || conditions.is_some();
        if !is_new && (repeat.is_some() || calendar.is_some()) {
            return Err(Error::invalid(
                "`repeat` and `calendar` go with a new `interval`, `at`, `cron` or `conditions`",
            ));
        }
        if !is_new && self.timezone.is_none() && self.days_before.is_none() {
            return Ok(None);
        }
        let was_once = matches!(old.schedule, TimerSchedule::Once(_));
        let repeat = repeat.or((interval.is_some() && !was_once).then_some(true));
        let calendar = match &old.schedule {
            TimerSchedule::Calendar { calendar: old, .. } if conditions.is_some() => {
                calendar.or(Some(old.clone()))
            }
            _ => calendar,
        };
        let (before, schedule) = (self.days_before.unwrap_or(old.extended.days_before), old.schedule.clone());
        let new = CreateTimer {
            interval,
            repeat,
            at,
            cron,
            calendar,
            conditions,
            days_before: Some(before),
            ..CreateTimer::default()
        };
        let (now, shortest) =
            (call.core().clock().now(), call.core().settings()?.limits.shortest_interval_seconds);
        let plan = move || if is_new { new.plan(now, zone) } else { Plan::new(schedule, before, now, zone) };
        search_blocking(move || plan()?.check_gaps(zone, shortest)).await.map(Some)
    }
}

/// Checks a configuration, and asks for the permissions that its runs would lack.
/// The view lacks the timer's id.
async fn prepare(call: &Call, being: &Entry, config: &Config, plan: Option<&Plan>) -> Result<ScheduledTimer> {
    let (core, zone) = (call.core(), config.zone.parse::<Zone>()?);
    check(config, being, core.settings()?.limits.message_bytes.size())?;
    if let Some(script) = &config.extended.script {
        core.registry().get::<dyn ScriptSyntax>()?.check(core, script).await?;
    }
    let purpose = format!("the timer \"{}\"", text::brief(config.name.as_ref().unwrap_or(&config.message)));
    if !config.extended.needs.is_empty() {
        // A grant that is about to be revoked must not spare this timer its question.
        grants::revoke_unneeded(core).await?;
    }
    for need in &config.extended.needs {
        tool::ask_in_advance(call, being, need, (&purpose, config.last_date(), NeededBy::Timer)).await?;
    }
    let needs = Need::all(core, being, config).await?;
    let warnings = [
        warning(core, being),
        plan.filter(|plan| plan.skips_years).map(|_| "some years don't have this date".to_owned()),
    ];
    Ok(ScheduledTimer {
        id: TimerId(call.id()),
        being: if needs.is_empty() { String::new() } else { being.name.clone() },
        status: TimerStatus::Active,
        next_firing: plan.map(|plan| LocalTime::new(plan.first, zone)),
        timezone: Some(zone),
        warning: warnings.into_iter().flatten().reduce(|all, one| format!("{all}; {one}")),
        schedule: Some(views::describe_schedule(config, zone)),
        needs,
    })
}

fn check(config: &Config, being: &Entry, most_bytes: usize) -> Result<()> {
    let is_unfit =
        |name: &String| name.chars().count() > LONGEST_NAME_CHARS || name.contains(char::is_control);
    if being.status == BeingStatus::Retired {
        Err(Error::conflict(format!("{} is retired, and can't be woken", being.name)))
    } else if config.message.trim().is_empty() {
        Err(Error::invalid("the message is empty; say what is to be done when the timer fires"))
    } else if config.message.len() > most_bytes {
        Err(Error::limit(format!("a message has at most {most_bytes} bytes (limits.message_bytes)")))
    } else if config.name.as_ref().is_some_and(is_unfit) {
        Err(Error::invalid(format!("a timer's name is one line of up to {LONGEST_NAME_CHARS} characters")))
    } else if config.extended.script.as_ref().is_some_and(|script| script.len() > LONGEST_SCRIPT_BYTES) {
        Err(Error::limit(format!("a timer's script has at most {LONGEST_SCRIPT_BYTES} bytes")))
    } else {
        Ok(())
    }
}

/// A timer that the user didn't ask for counts as one more hop of the chain that sets it. Otherwise a being
/// could escape the hop limit and the chain's budget by setting a new timer in every run.
async fn chain_to_continue(call: &Call) -> Result<Option<Chain>> {
    let Some(turn) = call.turn() else { return Ok(None) };
    let message = call.core().log.record(turn)?;
    if message.get::<MessageReceived>().is_some_and(|message| message.subject == TurnPurpose::User) {
        return Ok(None);
    }
    chat::check_hops(call).await.map(|()| Some(call.chain()))
}
