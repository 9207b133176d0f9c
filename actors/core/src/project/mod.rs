//! The project part.

struct Part;

impl crate::Extension for Part {}

pub(crate) fn extension() -> std::sync::Arc<dyn crate::Extension> {
    std::sync::Arc::new(Part)
}

use crate::{Core, Error, Result, tool::Call};
use silica_events::{Access, BeingId, ProjectId};

/// The project with this id or name, if the caller may use it so: the user, the curator and members
/// may, and an archived project can only be read.
pub fn resolve(_call: &Call, name: &str, _access: Access) -> Result<ProjectId> {
    Err(Error::not_found(format!("there is no project `{name}`")))
}

/// A project's members, the curator among them; none once it is destroyed.
pub fn members(_core: &Core, _project: ProjectId) -> Result<Vec<BeingId>> {
    Ok(Vec::new())
}

/// The projects that a being is a member of.
pub fn joined_by(_core: &Core, _being: BeingId) -> Result<Vec<ProjectId>> {
    Ok(Vec::new())
}
