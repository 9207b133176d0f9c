//! The knowledge part.

struct Part;

impl crate::Extension for Part {}

pub(crate) fn extension() -> std::sync::Arc<dyn crate::Extension> {
    std::sync::Arc::new(Part)
}
