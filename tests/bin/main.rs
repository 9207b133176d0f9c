//! The `silica` binary again, since tests can only name a binary of their own package.

fn main() -> std::process::ExitCode {
    silica::cli::main()
}
