//! Taking a command line, and the paths that it asks for, through the gate.

use std::path::{Path, PathBuf};

use silica_core::{
    Error, Result,
    gate::{self, PermissionRequest, Policy, resource},
    secrets::Secrets,
    tool::Call,
};
use silica_events::{Access, ApprovalReason, CodeRole, Permission, PermissionType, Verdict};

use super::line::{self, Part};
use crate::scripts::state::Scripts;

/// Asks the gate about each part of a line. The user is asked at most once.
pub async fn permit_line(call: &Call, line: &str, folder: &Path, is_confined: bool) -> Result<()> {
    let dir = resource::path_permission(folder, None)?.resource;
    let in_folder = |request: Permission| PermissionRequest { dir: Some(dir.clone()), ..request.into() };
    let scripts = call.core().entity::<Scripts>(());
    let has_callback = scripts.read(|scripts| scripts.code(call.being().id, CodeRole::Callback).is_some())?;
    if !is_confined || has_callback {
        let detail = match is_confined {
            true => "The sandbox can't ask the being's own callback about each file that the command uses.",
            false => "There is no sandbox here, so the command can do all that you can, also to the engine.",
        };
        let is_all_of_it = |part: &Part| shlex::split(line).as_ref() == Some(&part.words);
        let plain = line::parts(line).and_then(|parts| parts.into_iter().find(is_all_of_it));
        let mut words = plain.unwrap_or_else(|| Part::whole(line)).words;
        words.push(format!("(unconfined in {dir})"));
        let (detail, demand) = (Some(detail.to_owned()), Some(ApprovalReason::Unconfined));
        return call.permit(PermissionRequest { detail, demand, ..in_folder(command(&words)?) }).await;
    }

    let mut judged = Vec::new();
    for part in judged_parts(call, line)? {
        let request = command(&part.words)?;
        if !judged.iter().any(|(_, earlier)| *earlier == request) {
            judged.push((call.foresee_in(request.clone(), &dir).await?, request));
        }
    }
    // A denial comes first, so that nobody is asked in vain.
    judged.sort_by_key(|(verdict, _)| std::cmp::Reverse(*verdict));
    let asked = judged.iter().filter(|(verdict, _)| *verdict == Verdict::Ask);
    let others: Vec<String> = asked.skip(1).map(|(_, request)| request.resource.clone()).collect();
    let mut detail =
        (!others.is_empty()).then(|| format!("A yes also runs, this once:\n{}", others.join("\n")));
    for (_, request) in judged {
        if !others.contains(&request.resource) {
            call.permit(PermissionRequest { detail: detail.take(), ..in_folder(request) }).await?;
        }
    }
    Ok(())
}

/// The line's parts, and the whole line if they don't tell all. A word that the shell expands could turn out to
/// be one that a rule restricts.
fn judged_parts(call: &Call, line: &str) -> Result<Vec<Part>> {
    let Some(mut parts) = line::parts(line) else { return Ok(vec![Part::whole(line)]) };
    let restricted = scopes(call, PermissionType::Command)?.into_iter().filter(|(_, allows)| !allows);
    let restricted: Vec<Vec<String>> =
        restricted.filter_map(|(scope, _)| shlex::split(&scope.resource)).collect();
    let could_match = |part: &Part| {
        let (fixed, expanded) = part.words.split_at(part.fixed);
        !expanded.is_empty()
            && restricted.iter().any(|words| words.len() > fixed.len() && words.starts_with(fixed))
    };
    if parts.iter().any(could_match) {
        parts.push(Part::whole(line));
    }
    Ok(parts)
}

fn command(words: &[String]) -> Result<Permission> {
    let resource = shlex::try_join(words.iter().map(String::as_str))
        .map_err(|_| Error::invalid("a command has no NUL"))?;
    Ok(Permission { permission_type: PermissionType::Command, resource, access: None })
}

/// The scopes of one type in the rules and in the answers that hold for the being, each with whether it allows.
pub fn scopes(call: &Call, of_type: PermissionType) -> Result<Vec<(Permission, bool)>> {
    let core = call.core();
    let (now, grantees) = (core.clock().now(), gate::grantees(core, call.being().id)?);
    core.entity::<Policy>(()).read(|policy| {
        let rules = policy.rules().iter().map(|rule| (rule.scope.clone(), rule.verdict == Verdict::Allow));
        let answers = policy.remembered(now).filter(|(_, answer)| grantees.contains(&answer.to));
        let all = rules.chain(answers.map(|(_, answer)| (answer.scope.clone(), answer.allow)));
        all.filter(|(scope, _)| scope.permission_type == of_type).collect()
    })
}

/// Asks the gate for a path that the sandbox wouldn't give the command, and returns it resolved.
pub async fn permit_path(call: &Call, folder: &Path, written: &str, to_write: bool) -> Result<PathBuf> {
    let expanded = expand(written, &call.core().secrets).unwrap_or_else(|| folder.join(written));
    let path =
        resource::resolve_path(&expanded).map_err(|error| Error::invalid(format!("{written}: {error}")))?;
    let (whole, each, what): (_, &[Access], _) = match to_write {
        true => (None, &[Access::Read, Access::Write, Access::Delete], "read, change and delete"),
        false => (Some(Access::Read), &[], "read"),
    };
    let request = |access| -> Result<PermissionRequest> {
        let detail = Some(format!("The command could {what} this, and all that is in it."));
        Ok(PermissionRequest { detail, ..resource::path_permission(&path, access)?.into() })
    };
    let mut is_asked = call.foresee(request(whole)?.request).await? == Verdict::Ask;
    let mut requests = vec![request(whole)?];
    for &access in each {
        match call.foresee(request(Some(access))?.request).await? {
            Verdict::Deny => requests.insert(0, request(Some(access))?),
            Verdict::Ask if !std::mem::replace(&mut is_asked, true) => requests.push(request(Some(access))?),
            _ => {}
        }
    }
    for request in requests {
        call.permit(request).await?;
    }
    Ok(path)
}

/// The absolute path that a text stands for. It may begin with `~` or a `$VARIABLE`.
pub fn expand(path: &str, secrets: &Secrets) -> Option<PathBuf> {
    let (first, rest) = path.split_once('/').unwrap_or((path, ""));
    let expanded = match if first == "~" { Some("HOME") } else { first.strip_prefix('$') } {
        Some(variable) => Path::new(secrets.plain_variable(variable)?).join(rest),
        None => PathBuf::from(path),
    };
    expanded.is_absolute().then(|| expanded.components().collect())
}
