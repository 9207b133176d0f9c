//! log_tool
