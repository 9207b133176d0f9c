//! The scope of a new rule or grant: checking that it can match something, and saying what it covers.

use std::{net::IpAddr, path::Path};

use async_trait::async_trait;
use silica_events::{Access, Permission, PermissionType, Terms};

use super::resource::{self, EVERYTHING};
use crate::{Core, Error, Result, text};

/// The names of the engine's tools, which the gate can't look up itself because tools depend on it.
#[async_trait]
pub(crate) trait ToolNames: Send + Sync {
    /// Whether a registered tool has exactly this name.
    fn has(&self, core: &Core, name: &str) -> bool;

    /// The `function` resource for a tool's name, or why no call would ask for it.
    async fn function_scope(&self, core: &Core, written: &str) -> Result<String, String>;
}

/// Converts what a person wrote to a scope in the form that requests have. Fails if it could never match one.
pub async fn parse(
    core: &Core,
    permission_type: PermissionType,
    written: &str,
    access: Option<Access>,
) -> Result<Permission> {
    let masked = core.secrets.mask(written);
    let written = masked.trim();
    let never = |why: &str| {
        Error::invalid(format!(
            "`{}` would never match a {permission_type} request: {why}",
            text::brief(written)
        ))
    };
    // A scope covers all below it, so a wildcard at its end adds nothing.
    let ends: &[&str] = match permission_type {
        PermissionType::Network => &["/**", "/*"],
        PermissionType::Command => &[" *", ":*"],
        PermissionType::Function | PermissionType::Data | PermissionType::Admin => &[".*"],
        PermissionType::Filesystem | PermissionType::Recipient => &[],
    };
    let bare = ends.iter().find_map(|end| written.strip_suffix(end)).unwrap_or(written);
    let scope = resource::normalise(permission_type, bare, access, None)?;
    let name = scope.resource.as_str();
    let tools = core.registry().get::<dyn ToolNames>()?;
    let being = |name: &str| core.find_being(name).map(|being| being.id);
    let resource = match permission_type {
        _ if name == EVERYTHING => return Ok(scope),
        PermissionType::Filesystem => {
            let is_pattern = |path: &Path| {
                let last = path.file_name().map(|last| last.to_string_lossy());
                last.is_some_and(|last| last.contains(['*', '?'])) && !resource::exists(path)
            };
            if Path::new(name).ancestors().any(is_pattern) {
                return Err(never(
                    "a scope is a file, or a folder with all that is in it, and not a pattern",
                ));
            }
            return Ok(scope);
        }
        PermissionType::Network => return network_flaw(bare).map_or(Ok(scope), |why| Err(never(why))),
        PermissionType::Command => {
            let mut words = bare.split_whitespace();
            if !bare.contains(['\'', '"'])
                && (words.next().is_some_and(|program| program.contains('*'))
                    || words.any(|word| ["|", "||", "&&", ";", "*"].contains(&word)))
            {
                return Err(never("a scope is the first whole words of one command"));
            }
            return Ok(scope);
        }
        _ if name.contains('*') => return Err(never("`*` stands only alone, so give a whole name")),
        PermissionType::Recipient => return Ok(scope),
        PermissionType::Function => tools.function_scope(core, name).await.map_err(|why| never(&why))?,
        PermissionType::Data => match name.strip_suffix(".log") {
            Some(name) => format!("{}.log", being(name)?),
            None => being(name)?.to_string(),
        },
        PermissionType::Admin => match name.split_once('.').unwrap_or((name, "")) {
            ("callback", "") => return Ok(scope),
            ("callback", whose) => format!("callback.{}", being(whose)?),
            (tool, _) if tools.has(core, tool) => {
                return Ok(scope);
            }
            _ => return Err(never("give `callback`, or a tool or its action, such as `config`")),
        },
    };
    Ok(Permission { resource, ..scope })
}

/// Converts the folder that a grant is limited to, if it has one.
pub async fn folder(
    core: &Core,
    permission_type: PermissionType,
    written: Option<&str>,
) -> Result<Option<String>> {
    let Some(written) = written else { return Ok(None) };
    if permission_type != PermissionType::Command {
        return Err(Error::invalid("`dir` limits a command grant, and no other"));
    }
    Ok(Some(parse(core, PermissionType::Filesystem, written, None).await?.resource)
        .filter(|dir| dir != EVERYTHING))
}

fn network_flaw(written: &str) -> Option<&'static str> {
    let (scheme, rest) = written.split_once("://").unwrap_or(("", written));
    let (host, path) = rest.split_once('/').unwrap_or((rest, ""));
    if !["", "http", "https"].contains(&scheme.to_lowercase().as_str()) {
        Some("requests are http or https; a host without a scheme covers both")
    } else if path.contains('*') {
        Some("a path is given in whole segments, and not as a pattern")
    } else if scheme.is_empty() && host.parse::<IpAddr>().is_ok() && path.parse::<u8>().is_ok() {
        Some("a scope is one address, and not a range")
    } else {
        None
    }
}

/// Says what an answer with this scope and these terms covers, as in `writing /data/a.txt, but not deleting`.
pub fn words(scope: &Permission, terms: &Terms) -> String {
    let (name, is_all) = (scope.resource.as_str(), scope.resource == EVERYTHING);
    let target = |all: &str, alone: &str| match terms.exact {
        _ if is_all => all.to_owned(),
        true => format!("{name}{alone}"),
        false if scope.permission_type == PermissionType::Network => {
            format!("{name} and every path below it")
        }
        false => format!("{name} and all below it"),
    };
    let mut words = match scope.permission_type {
        PermissionType::Filesystem => {
            let path = target("any file", "");
            match scope.access {
                None => format!("reading, writing and deleting {path}"),
                Some(Access::Read) => format!("reading {path}"),
                Some(Access::Write) => format!("writing {path}, but not deleting"),
                Some(Access::Delete) => format!("deleting {path}"),
                Some(Access::List) => format!("listing the names in {path}, but not reading"),
            }
        }
        PermissionType::Network => {
            let method = match scope.access {
                None => "any request",
                Some(Access::Read | Access::List) => "a GET",
                Some(Access::Write) => "a POST, PUT or PATCH",
                Some(Access::Delete) => "a DELETE",
            };
            format!("{method} to {}", target("any public host", ", with any query"))
        }
        PermissionType::Command if is_all => "running any command in the sandbox".to_owned(),
        PermissionType::Command if terms.exact => format!("running exactly `{name}`"),
        PermissionType::Command => format!("running `{name}` with any further arguments"),
        PermissionType::Function if is_all => "calling any tool that isn't built in".to_owned(),
        PermissionType::Function if terms.exact => {
            format!("calling {name} with any arguments, also after reading outside text")
        }
        PermissionType::Function => {
            format!("calling {name}, or any tool or action of it, with any arguments")
        }
        PermissionType::Data if is_all => "reading every being's records".to_owned(),
        PermissionType::Data => format!("reading the records of {}", name.trim_end_matches(".log")),
        PermissionType::Admin => format!("administering {name}"),
        PermissionType::Recipient if is_all => "sending to anyone".to_owned(),
        PermissionType::Recipient => {
            format!("sending to {name}, with the tools and the network that it may use")
        }
    };
    if let Some(dir) = &terms.dir {
        words += &format!(", in {dir}{}", if terms.exact { "" } else { " or below it" });
    }
    if terms.even_exposed {
        words += ", even where outside text chose the destination";
    }
    words.extend(terms.needed_by.map(|needed_by| format!(", {needed_by}")));
    words
}
