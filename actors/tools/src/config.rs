//! The `config` tool.

pub(crate) fn register(_tools: &silica_core::tool::Toolbox) -> silica_core::Result<()> {
    Ok(())
}
