//! Which part of the history a question is about, and the names and times that its answer is written with.

use std::{collections::HashMap, ops::RangeInclusive};

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};
use silica_calendars::{Context, Zone};
use silica_core::{Core, Error, Result, when};
use silica_events::{BeingId, Owner, ProjectId, Timestamp};
use silica_features::roster;

/// The part of the history that a report is about. The default is all of it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct AuditFilter {
    /// Only this being's.
    pub being: Option<String>,
    /// Only what names this project or was done in it. A destroyed one goes by its id.
    pub project: Option<String>,
    /// Only from this time on: a date, RFC 3339, or a span back from now such as `7d`.
    pub since: Option<String>,
    /// Only up to this time. A date includes its day.
    pub until: Option<String>,
    /// The time zone in which dates are read and written, if not the engine's.
    pub zone: Option<String>,
}

/// A being, a project and a period, each of which may be open.
pub struct Scope {
    pub being: Option<BeingId>,
    pub project: Option<ProjectId>,
    pub times: RangeInclusive<Timestamp>,
    /// The zone in which dates are read, and the answer is written.
    pub zone: Zone,
}

impl Scope {
    pub fn of(core: &Core, AuditFilter { being, project, since, until, zone }: &AuditFilter) -> Result<Self> {
        let zone = zone.as_deref().map_or_else(|| when::zone(core), |zone| Ok(zone.parse::<Zone>()?))?;
        let destroyed = |name: &str| name.parse().ok().filter(|&id| core.log.is_erased(Owner::Project(id)));
        let find_project = |name: &str| destroyed(name).map_or_else(|| core.find_project(name), Ok);
        let since =
            since.as_deref().map_or(Ok(Timestamp(i64::MIN)), |since| when::since_in(core, since, zone))?;
        let until = until.as_deref().map_or(Ok(Timestamp(i64::MAX)), |until| end_of(core, until, zone))?;
        if since > until {
            return Err(Error::invalid(format!("the period starts at {since}, after its end at {until}")));
        }
        Ok(Self {
            being: being.as_deref().map(|name| core.find_being(name)).transpose()?.map(|being| being.id),
            project: project.as_deref().map(find_project).transpose()?,
            times: since..=until,
            zone,
        })
    }

    pub fn admits(&self, time: Timestamp, being: Option<BeingId>, project: Option<ProjectId>) -> bool {
        self.times.contains(&time)
            && (self.being.is_none() || self.being == being)
            && (self.project.is_none() || self.project == project)
    }
}

/// Reads an instant, a span back from now, or a date as its last instant.
pub fn end_of(core: &Core, text: &str, zone: Zone) -> Result<Timestamp> {
    if let Ok(instant) = chrono::DateTime::parse_from_rfc3339(text.trim()) {
        return Ok(instant.into());
    }
    match humantime::parse_duration(text.trim().trim_end_matches(" ago")) {
        Ok(_) => when::since(core, text),
        Err(_) => Ok(Context::new(core.clock().now().to_utc(), zone).end_of(text)?.into()),
    }
}

/// The names of beings and projects, each looked up once, and the time zone of the answer.
pub struct Names<'a> {
    core: &'a Core,
    pub zone: Zone,
    beings: HashMap<BeingId, String>,
    projects: HashMap<ProjectId, String>,
}

impl<'a> Names<'a> {
    pub fn new(core: &'a Core, zone: Zone) -> Self {
        Self { core, zone, beings: HashMap::new(), projects: HashMap::new() }
    }

    pub fn being(&mut self, id: Option<BeingId>) -> Option<String> {
        let (core, id) = (self.core, id?);
        let name = || core.being_entry(id).map_or_else(|_| id.to_string(), |being| being.name);
        Some(self.beings.entry(id).or_insert_with(name).clone())
    }

    /// A destroyed project has only its id.
    pub fn project(&mut self, id: Option<ProjectId>) -> Option<String> {
        let (core, id) = (self.core, id?);
        let name = || roster::listing(core, id).ok().flatten().map_or_else(|| id.to_string(), |it| it.name);
        Some(self.projects.entry(id).or_insert_with(name).clone())
    }

    pub fn day(&self, time: Timestamp) -> NaiveDate {
        self.zone.local(time.to_utc()).date_naive()
    }

    pub fn time(&self, time: Timestamp) -> String {
        self.zone.local(time.to_utc()).format("%Y-%m-%d %H:%M:%S").to_string()
    }
}

/// The host of a destination, and its port if it has one. The name of a program is its own host.
pub fn host_and_port(destination: &str) -> (&str, Option<u16>) {
    let (scheme, rest) = destination.split_once("://").unwrap_or(("", destination));
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    // Git writes an address for SSH as `user@host:path`.
    if let Some((_, place)) = authority.split_once('@').filter(|_| scheme.is_empty()) {
        return (place.split(':').next().unwrap_or_default(), None);
    }
    let usual = match scheme {
        "http" | "ws" => Some(80),
        "https" | "wss" => Some(443),
        _ => None,
    };
    let written = authority.rsplit_once(':').and_then(|(host, port)| Some((host, Some(port.parse().ok()?))));
    written.unwrap_or((authority, usual))
}

/// A host with those below it, and perhaps a port.
pub struct HostFilter(String, Option<u16>);

impl HostFilter {
    /// Reads a host, a host and port, or a URL.
    pub fn of(written: &str) -> Self {
        let (host, port) = host_and_port(written.trim().trim_start_matches("*."));
        Self(url::Host::parse(host).map_or_else(|_| host.to_owned(), |host| host.to_string()), port)
    }

    pub fn admits(&self, destination: &str) -> bool {
        let (host, port) = host_and_port(destination);
        let above = host.trim_end_matches('.').strip_suffix(self.0.trim_end_matches('.'));
        above.is_some_and(|above| above.is_empty() || above.ends_with('.'))
            && (self.1.is_none() || self.1 == port)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_covers_those_below_it_and_no_lookalike() {
        for (filter, destination, is_admitted) in [
            ("Example.com", "https://api.example.com/a?b=c:1", true),
            ("example.com", "example.com:443", true),
            ("example.com", "https://badexample.com/", false),
            ("example.com", "https://other.test/example.com", false),
            ("example.com:8443", "https://example.com/", false),
            ("https://example.com/page", "example.com:443", true),
            ("bücher.example", "http://xn--bcher-kva.example/", true),
            ("[::1]", "http://[::1]:80/", true),
            ("mcp:files", "mcp:files", true),
            ("example.com", "git@example.com:team/skills.git", true),
        ] {
            assert_eq!(HostFilter::of(filter).admits(destination), is_admitted, "{filter} {destination}");
        }
    }
}
