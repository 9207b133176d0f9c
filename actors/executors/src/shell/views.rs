//! Turning a being's permissions into what its command sees of the file system.

use std::{
    collections::{BTreeSet, HashSet},
    ffi::OsStr,
    path::{Path, PathBuf},
    sync::Arc,
};

use silica_core::{
    Core, Result,
    blocking::blocking,
    gate::{self, guarded, resource},
    tool::Call,
};
use silica_events::{Access, PermissionType, Verdict};
use silica_sandbox::{Plan, View};

use super::{
    git,
    guard::{self, Guard},
    jobs::Jobs,
    permission::{expand, scopes},
    tool_settings,
};

/// Parts of the system that only root may read. They are hidden, since root's commands could read them.
const SYSTEM_SECRETS: [&str; 9] = [
    "/etc/gshadow",
    "/etc/gshadow-",
    "/etc/shadow",
    "/etc/shadow-",
    "/etc/ssh/ssh_host_ecdsa_key",
    "/etc/ssh/ssh_host_ed25519_key",
    "/etc/ssh/ssh_host_rsa_key",
    "/etc/ssl/private",
    "/etc/letsencrypt",
];

/// Shows the system and the toolchains, which need no permission.
pub fn show_toolchains(core: &Core, plan: &mut Plan) -> Result<()> {
    let readable = &core.settings()?.shell.readable;
    let certificates =
        crate::network::company::certificate_variables(core).map(|(_, path)| PathBuf::from(path));
    let paths = readable.iter().filter_map(|path| expand(path, &core.secrets)).chain(certificates);
    let paths: Vec<PathBuf> = paths.collect();
    paths.iter().for_each(|path| tool_settings::replace(core, plan, path));
    let is_outside_home =
        |path: &PathBuf| path.canonicalize().is_ok_and(|path| !path.starts_with(core.home.root()));
    for path in paths.into_iter().filter(is_outside_home) {
        // A toolchain inside one of the being's folders is as writable as that folder.
        let is_writable = |path: PathBuf| matches!(plan.view_of(&path), Some((_, View::Write)));
        if !path.canonicalize().is_ok_and(is_writable) {
            plan.show(&path);
        }
    }
    for path in SYSTEM_SECRETS.map(Path::new).into_iter().chain([core.home.root()]) {
        plan.views.entry(path.to_owned()).or_insert(View::Hidden);
    }
    Ok(())
}

/// Fills in the plan's views, by asking the gate about every path at which its answer can change. `granted` are
/// the paths that the gate has just allowed this call.
pub async fn fill(call: &Call, plan: &mut Plan, granted: &[(PathBuf, View)]) -> Result<Guard> {
    let (core, being) = (call.core(), call.being());
    let mut boundaries =
        BTreeSet::from_iter(gate::usual_folders(core, being, call.surroundings().dir.as_deref())?);
    boundaries.extend(granted.iter().map(|(path, _)| path.clone()));
    boundaries.extend(call.by_user().then(|| PathBuf::from("/")));
    let usual = boundaries.clone();
    let (mut restricted, mut unreadable) = (HashSet::new(), HashSet::new());
    for (scope, allows) in scopes(call, PermissionType::Filesystem)? {
        let path = PathBuf::from(if scope.resource == resource::EVERYTHING { "/" } else { &scope.resource });
        restricted.extend((!allows).then(|| path.clone()));
        unreadable
            .extend((!allows && matches!(scope.access, None | Some(Access::Read))).then(|| path.clone()));
        boundaries.insert(path);
    }
    // What was granted holds below its path too, down to a rule that restricts.
    let granted_view = |path: &Path| {
        let holds = |top: &Path| {
            path.starts_with(top)
                && !path.ancestors().take_while(|above| *above != top).any(|above| restricted.contains(above))
        };
        granted
            .iter()
            .filter(|(top, _)| holds(top))
            .map(|(_, view)| view.clone())
            .max_by_key(|view| *view == View::Write)
    };
    for path in boundaries {
        // There may be thousands of rules, so the gate is asked only where its answer makes a difference.
        let writable_top = plan.view_of(&path).filter(|(_, view)| **view == View::Write).map(|(top, _)| top);
        let (is_usual, restricts) = (usual.contains(&path), restricted.contains(&path));
        match writable_top {
            _ if is_usual => {}
            Some(top) if !restricts && adds_nothing(core, top, &path) => continue,
            None if path.symlink_metadata().is_err() => {
                // A repository's shared folder may yet make the place writable.
                plan.views.extend(restricts.then_some((path, View::Hidden)));
                continue;
            }
            _ => {}
        }
        match (allowed_view(call, &path).await?, granted_view(&path)) {
            (View::Write, _) => plan.views.insert(path, View::Write),
            (_, Some(view)) => plan.views.insert(path, view),
            // Only a rule against reading takes a part of the toolchains away.
            (View::Hidden, None) if plan.view_of(&path).is_none() && !unreadable.contains(&path) => None,
            (view, None) => plan.views.insert(path, view),
        };
    }
    let mut roots: Vec<PathBuf> =
        plan.views.iter().filter(|(_, view)| **view != View::Hidden).map(|(path, _)| path.clone()).collect();
    for root in roots.clone() {
        let Some(shared) = git::shared_folder(&root) else { continue };
        if plan.view_of(&shared).is_none()
            && !shared.starts_with(core.home.root())
            && !shared.ancestors().any(|above| restricted.contains(above))
        {
            plan.views.insert(shared.clone(), plan.views[&root].clone());
            roots.push(shared);
        }
    }
    show_toolchains(core, plan)?;
    if call.by_user() {
        return Ok(Guard::default());
    }
    // Of the whole file system, the user's own folder is the part that holds keys.
    let everything = roots.iter_mut().find(|root| root.parent().is_none()).map(|root| {
        *root = expand("~", &core.secrets).unwrap_or_else(|| root.clone());
        root.clone()
    });
    let mut guard = Guard::new(roots, plan, Arc::clone(&core.registry().get::<Jobs>()?.listings));
    guard.everything = everything;
    let (found, mut guard) = blocking(move || Ok((guard.prepare(), guard))).await?;
    let is_guarded =
        |path: &Path| guarded::is_obeyed(path) || guarded::is_sensitive(path) || path.ends_with(".git");
    for guard::Found { path, is_secret } in found {
        let named =
            granted.iter().find(|(top, _)| *top == path || (path.starts_with(top) && is_guarded(top)));
        let view = match (allowed_view(call, &path).await?, named) {
            (View::Write, _) | (_, Some((_, View::Write))) => {
                guard.exempt(path);
                continue;
            }
            (View::Hidden, None) if is_secret => View::Hidden,
            _ if guarded::is_sensitive(&path) && !guard::is_obeyed(&path) => continue,
            _ => View::Read,
        };
        // A link's target needs the same protection as the link.
        for path in path.canonicalize().into_iter().chain([path]) {
            // A plan's paths are text, so the folder above stands in for a name that isn't.
            let path = path.ancestors().find(|path| path.to_str().is_some()).unwrap_or(&path);
            if matches!(plan.view_of(path), Some((_, View::Write))) || view == View::Hidden {
                plan.views.insert(path.to_owned(), view.clone());
            }
        }
    }
    git::protect_other_worktrees(plan);
    guard.watch(plan);
    Ok(guard)
}

/// Whether a scope that allows a path gives no more than the writable folder `top` above it does.
fn adds_nothing(core: &Core, top: &Path, path: &Path) -> bool {
    let is_in_home = |path: &Path| path.starts_with(core.home.root());
    // A folder that the search for guarded files wouldn't reach from `top` must be a root of its own.
    let is_special =
        |name: &OsStr| guarded::could_begin(name) || guard::DEPENDENCIES.iter().any(|bulk| name == *bulk);
    let is_plain = top.parent().is_some() && !path.iter().skip(top.iter().count()).any(is_special);
    is_plain && is_in_home(top) == is_in_home(path) && path.join(".git").symlink_metadata().is_err()
}

/// What the gate lets the being do unasked with a path, and if it is a folder, with what is in it.
async fn allowed_view(call: &Call, path: &Path) -> Result<View> {
    // An answer can be for a folder alone, and the guard refuses a folder above the home but not its entries.
    let probe = if path.is_dir() { path.join("\u{1}") } else { path.to_owned() };
    let allows = async |access| match resource::path_permission(&probe, Some(access)) {
        Ok(request) => call.foresee(request).await.map(|verdict| verdict == Verdict::Allow),
        Err(_) => Ok(false),
    };
    Ok(if !allows(Access::Read).await? {
        View::Hidden
    } else if allows(Access::Write).await? && allows(Access::Delete).await? {
        View::Write
    } else {
        View::Read
    })
}
