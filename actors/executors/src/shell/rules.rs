//! Turning a being's permissions into sandbox rules: lists of paths that are allowed with all below them.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use silica_core::{
    Result,
    gate::{self, Policy, resource},
    secrets::Secrets,
    tool::Call,
};
use silica_events::{Access, Permission, PermissionType, Verdict};

use super::allows;
use crate::OwnPort;

const DEVICES: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];

/// What a command may use.
#[derive(Debug, Default)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only a sandbox reads it"))]
pub struct SandboxRules {
    /// Each path includes everything below it.
    pub readable: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
    /// Folders whose names may be listed, though not every file in them may be read.
    pub listable: Vec<PathBuf>,
    pub network: bool,
    /// Ports that are blocked even though the network is allowed.
    pub closed_ports: BTreeSet<u16>,
}

impl SandboxRules {
    /// Asks the gate about every path at which its answer can change. `folder` is where the command
    /// starts, which it has just been allowed to read.
    pub async fn of(call: &Call, folder: &Path, scratch: &Path) -> Result<Self> {
        let (core, being) = (call.core(), call.being());
        let mut boundaries: BTreeSet<PathBuf> =
            gate::usual_folders(core, being, call.surroundings().dir.as_deref())?.into_iter().collect();
        boundaries.extend([folder.to_owned(), core.home.root().to_owned()]);
        boundaries.extend(call.by_user().then(|| PathBuf::from("/")));
        let (now, grantees) = (core.clock().now(), gate::grantees(core, being.id)?);
        let mut restricted = BTreeSet::from([core.home.root().to_owned()]);
        let has_network_denials = core.entity::<Policy>(()).read(|policy| {
            let remembered = policy.remembered(now).filter(|(_, answer)| grantees.contains(&answer.to));
            let remembered = remembered.map(|(_, answer)| (&answer.scope, answer.allow));
            let scopes: Vec<_> = policy
                .rules()
                .iter()
                .map(|rule| (&rule.scope, rule.verdict == Verdict::Allow))
                .chain(remembered)
                .collect();
            let paths =
                scopes.iter().filter(|(scope, _)| scope.permission_type == PermissionType::Filesystem);
            for (scope, allows) in paths {
                let path =
                    PathBuf::from(if scope.resource == resource::EVERYTHING { "/" } else { &scope.resource });
                if !allows && scope.access != Some(Access::Write) {
                    restricted.insert(path.clone());
                }
                boundaries.insert(path);
            }
            scopes.iter().any(|(scope, allows)| scope.permission_type == PermissionType::Network && !allows)
        })?;

        let (mut read, mut write) = (Boundaries::default(), Boundaries::default());
        for path in &boundaries {
            let may_read =
                path == folder || allows(call, resource::path_permission(path, Some(Access::Read))?).await?;
            read.put(path, may_read);
            // The guard refuses to change a folder above the home, but not what else lies in it.
            let probe = if path != core.home.root() && core.home.root().starts_with(path) {
                path.join("\u{1}")
            } else {
                path.clone()
            };
            write.put(path, allows(call, resource::path_permission(&probe, Some(Access::Write))?).await?);
        }
        // The toolchains need no permission, so only a rule against reading takes a part of them away.
        let readable = &core.settings()?.shell.readable;
        let toolchains = Boundaries {
            allowed: readable
                .iter()
                .filter_map(|path| expand(path, &core.secrets))
                .filter(|path| !path.starts_with(core.home.root()))
                .collect(),
            refused: read.refused.iter().filter(|path| restricted.contains(*path)).cloned().collect(),
        };

        // A sandbox can't tell one host from another, so the network is all or nothing.
        let everywhere = Permission {
            permission_type: PermissionType::Network,
            resource: resource::EVERYTHING.to_owned(),
            access: None,
        };
        let network = call.by_user() || (!has_network_denials && allows(call, everywhere).await?);
        let closed_ports = if network && !call.by_user() { OwnPort::all() } else { BTreeSet::new() };
        let mut rules = Self { network, closed_ports, ..Self::default() };
        read.expand(&mut rules.readable, &mut rules.listable);
        toolchains.expand(&mut rules.readable, &mut rules.listable);
        write.expand(&mut rules.writable, &mut Vec::new());
        for always in DEVICES.map(Path::new).into_iter().chain([scratch]) {
            rules.readable.push(always.to_owned());
            rules.writable.push(always.to_owned());
        }
        Ok(rules)
    }
}

fn expand(path: &str, secrets: &Secrets) -> Option<PathBuf> {
    let (first, rest) = path.split_once('/').unwrap_or((path, ""));
    let expanded = match if first == "~" { Some("HOME") } else { first.strip_prefix('$') } {
        Some(variable) => Path::new(secrets.plain_variable(variable)?).join(rest),
        None => PathBuf::from(path),
    };
    Some(expanded).filter(|path| path.is_absolute())?.canonicalize().ok()
}

/// The paths at which one kind of access becomes allowed, and those at which it becomes denied.
#[derive(Default)]
struct Boundaries {
    allowed: Vec<PathBuf>,
    refused: Vec<PathBuf>,
}

impl Boundaries {
    fn put(&mut self, path: &Path, allowed: bool) {
        if allowed { &mut self.allowed } else { &mut self.refused }.push(path.to_owned());
    }

    /// Landlock can't deny below what it allows. So a folder with something refused in it is replaced
    /// by its other entries, and nothing can be created or removed directly in it.
    fn expand(&self, whole: &mut Vec<PathBuf>, listable: &mut Vec<PathBuf>) {
        let mut queue = self.allowed.clone();
        while let Some(path) = queue.pop() {
            let below: Vec<&PathBuf> =
                self.refused.iter().filter(|refused| refused.starts_with(&path)).collect();
            if below.is_empty() {
                whole.push(path);
            } else if !below.contains(&&path) {
                let entries = fs::read_dir(&path).into_iter().flatten().flatten();
                queue.extend(
                    entries
                        .filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()))
                        .map(|entry| entry.path()),
                );
                listable.extend(below.iter().all(|refused| !refused.is_dir()).then_some(path));
            }
        }
    }
}
