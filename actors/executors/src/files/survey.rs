//! Checking all that is below a path with the gate, before it is deleted, moved or copied as a whole.

use std::path::PathBuf;

use rustix::io::Errno;
use silica_core::{Error, Result, text};
use silica_events::{Access, ApprovalReason, Verdict};

use super::{
    nofollow::{self, Kind},
    path::ResolvedPath,
    stamp::Stamp,
    tree,
    walk::{Coverage, EntryAccess, Reach, Walk},
};

/// An action on a path and on all that is below it.
#[derive(Clone)]
pub(super) struct Action {
    /// What happens to the entries, such as `deleted`.
    pub verb: &'static str,
    /// The accesses that it needs. The first is to the path itself; any other path is where the entries go.
    pub needs: Vec<(ResolvedPath, Access)>,
    pub most_entries: usize,
    /// Whether a folder may have anything in it.
    pub recursive: bool,
}

/// What an action applies to.
pub(super) struct Survey {
    /// Each folder comes before its contents.
    pub entries: Vec<(PathBuf, Stamp)>,
    /// The entries that hold credentials, or that other programs obey.
    guarded: Vec<String>,
}

impl Action {
    pub fn root(&self) -> &ResolvedPath {
        &self.needs[0].0
    }

    /// Lists the entries. It fails if the gate doesn't cover one of them.
    pub async fn survey(&self) -> Result<Survey> {
        let action = self.clone();
        self.root().blocking(move |root| action.walk(root)).await
    }

    /// The survey that the user is asked about. An error reveals something, so it passes the gate first.
    pub async fn preview(&self) -> Result<Survey> {
        for (target, access) in &self.needs {
            if target.foresee(*access).await? == Verdict::Deny {
                target.permit(*access, None).await?;
            }
        }
        let survey = self.survey().await;
        if survey.is_err() {
            self.root().permit(self.needs[0].1, None).await?;
        }
        survey
    }

    /// Asks the gate for the first access, and says how much it is about and what undo would lose.
    pub async fn permit(&self, survey: &Survey, loss: Option<String>) -> Result<()> {
        let (files, bytes) = survey.size();
        let mut detail = format!("{files} file{} and {bytes} bytes.", if files == 1 { "" } else { "s" });
        let mut demand = loss.is_some().then_some(ApprovalReason::Irreversible);
        loss.inspect(|loss| detail += &format!(" {loss}"));
        if !survey.guarded.is_empty() {
            let names = text::list(survey.guarded.iter().take(10));
            detail += &format!(" These hold credentials, or other programs run or obey them: {names}.");
            demand = Some(ApprovalReason::EveryCall);
        }
        self.root().permit_demanding(self.needs[0].1, Some(detail), demand).await
    }

    /// Lists the entries again, and fails if there is more than the gate decided on.
    pub async fn confirm(&self, approved: &Survey) -> Result<Survey> {
        let now = self.survey().await?;
        let ((files, bytes), (most_files, most_bytes)) = (now.size(), approved.size());
        // A file that another program keeps writing to may have grown a little.
        if files > most_files
            || bytes > most_bytes + most_bytes / 10
            || now.guarded.len() > approved.guarded.len()
        {
            return Err(Error::conflict(format!(
                "{} has grown meanwhile, so nothing was {}",
                self.root(),
                self.verb
            )));
        }
        Ok(now)
    }

    fn walk(&self, root: &ResolvedPath) -> Result<Survey> {
        let Self { verb, most_entries, .. } = *self;
        let stamp = |target: &ResolvedPath| {
            nofollow::stat(&target.path).map(|stat| Stamp::of(&stat)).map_err(|error| target.explain(error))
        };
        let top = stamp(root)?;
        let mut survey = Survey { entries: vec![(root.path.clone(), top)], guarded: Vec::new() };
        match top.kind() {
            Kind::File | Kind::Link => return Ok(survey),
            Kind::Special => return Err(root.explain(Errno::NXIO.into())),
            Kind::Folder => {}
        }
        let coverages = self.needs.iter().map(|(target, access)| Coverage::new(target, *access));
        let coverages = coverages.collect::<Result<Vec<_>>>()?;
        let mut walk = Walk::new(root, self.needs[0].1, Reach::All)?;
        while let Some(entries) = walk.next()? {
            if !self.recursive && !entries.is_empty() {
                return Err(Error::conflict(format!(
                    "{root} is not empty; set recursive to true to delete all that is in it"
                )));
            } else if survey.entries.len() + entries.len() > most_entries + 1 {
                return Err(Error::limit(format!(
                    "{root} has more than {most_entries} entries, so it must be {verb} in parts"
                )));
            }
            for entry in entries {
                for coverage in &coverages {
                    let target = root.at(tree::moved(&entry.path, &root.path, &coverage.root.path));
                    match coverage.of(&target.path)? {
                        EntryAccess::Allowed => {}
                        EntryAccess::Guarded => survey.guarded.push(target.to_string()),
                        EntryAccess::NeedsAsking => {
                            return Err(Error::denied(format!(
                                "{target} needs the user's approval, so nothing was {verb}; do that one first"
                            )));
                        }
                        EntryAccess::Denied => {
                            return Err(Error::denied(format!(
                                "something in {} may not be changed or read, so nothing was {verb}",
                                coverage.root
                            )));
                        }
                    }
                }
                survey.entries.push((entry.path.clone(), stamp(&root.at(entry.path))?));
            }
        }
        match walk.into_gaps().as_slice() {
            [] => Ok(survey),
            gaps => Err(Error::failed(format!(
                "nothing was {verb}, since not all could be checked: {}",
                gaps.join("; ")
            ))),
        }
    }
}

impl Survey {
    /// The number of regular files, and their bytes.
    pub fn size(&self) -> (usize, u64) {
        let files = self.entries.iter().filter(|(_, stamp)| stamp.kind() == Kind::File);
        (files.clone().count(), files.map(|(_, stamp)| stamp.bytes).sum())
    }
}
