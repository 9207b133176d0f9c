//! The command line.

/// Runs the `silica` command.
pub fn main() -> std::process::ExitCode {
    std::process::ExitCode::FAILURE
}
