//! Converters between foreign formats and Markdown.
