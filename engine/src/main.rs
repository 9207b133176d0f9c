//! The `silica` command.

fn main() -> std::process::ExitCode {
    silica::cli::main()
}
