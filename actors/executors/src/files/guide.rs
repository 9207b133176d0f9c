//! Telling a being about the folder that the user opened it in, with that folder's `AGENTS.md` or `CLAUDE.md`.

use std::{
    io::Read,
    path::{Path, PathBuf},
};

use async_trait::async_trait;
use silica_core::{
    Core, Result,
    gate::{self, resource},
    turn::{Opening, TurnHooks},
};
use silica_events::{Access, Draft, PermissionDecided, Requester, Stream, Verdict};

use super::{blocking, nofollow::Folder};

/// The names of a guide. The first that exists is used.
const NAMES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];
/// How much of a guide joins the prompt.
const MAX_GUIDE_BYTES: usize = 32 << 10;

pub(crate) struct FolderGuide;

#[async_trait]
impl TurnHooks for FolderGuide {
    async fn open_turn(&self, core: &Core, opening: &mut Opening) -> Result<()> {
        let Some(dir) = opening.message.surroundings.dir.clone() else { return Ok(()) };
        let mut instruction = format!("You work in the folder {dir}. Relative paths start there.");
        let folder = PathBuf::from(&dir);
        if let Some((name, path)) = blocking(move || Ok(find(&folder))).await?
            && may_read(core, opening, &path).await?
            && let Some(guide) = blocking(move || Ok(read(&path))).await?
        {
            instruction +=
                &format!(" Its {name} says:\n\n{}", core.secrets.mask(&guide).head(MAX_GUIDE_BYTES));
        }
        opening.instructions.push(instruction);
        Ok(())
    }
}

/// The guide's name, and its resolved path. A link out of the folder is ignored, since the user opened only the folder.
fn find(dir: &Path) -> Option<(&'static str, PathBuf)> {
    let mut resolved = NAMES.into_iter().filter_map(|name| Some((name, dir.join(name).canonicalize().ok()?)));
    resolved.find(|(_, path)| path.starts_with(dir) && path.is_file())
}

/// Has the gate decide on reading the file, and records the decision under the turn. The user is never
/// asked: a file that the being may not read unasked is left out.
pub(crate) async fn may_read(core: &Core, opening: &Opening, path: &Path) -> Result<bool> {
    let Ok(mut request) = resource::path_permission(path, Some(Access::Read)) else { return Ok(false) };
    core.secrets.mask_string(&mut request.resource);
    let requester = if opening.being.curator { Requester::Curator } else { Requester::Being };
    let dir = opening.message.surroundings.dir.as_deref();
    let inputs = gate::gather(core, &opening.being, requester, dir, request).await?;
    let decision = gate::decide(&inputs);
    let decided = PermissionDecided { call: opening.turn, decision, inputs };
    let decided = Draft::new(Stream::Being(opening.being.id), decided).caused_by(opening.turn);
    core.append_patiently(|batch| batch.add(decided.clone())).await?;
    Ok(decision.verdict == Verdict::Allow)
}

fn read(path: &Path) -> Option<String> {
    let (file, _) = Folder::open(path.parent()?).ok()?.file(path.file_name()?).ok()?;
    // It reads past the limit, so that a secret which crosses the limit is masked whole.
    let mut bytes = Vec::new();
    file.take(4 * MAX_GUIDE_BYTES as u64).read_to_end(&mut bytes).ok()?;
    let (guide, ..) = silica_formats::encoding::decode(&bytes, None);
    Some(guide.trim().to_owned()).filter(|guide| !guide.is_empty())
}
