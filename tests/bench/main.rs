//! The benchmarks: `cargo run --release -p silica-tests --bin bench -- NAME [SCALE]`.

mod board;
mod console;
mod conversation;
mod everyday;
mod idle;
mod knowledge;
mod script;
mod search;
mod verify;

use std::process::ExitCode;

#[tokio::main]
async fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let scale = arguments.get(1).map_or(Ok(1.0), |scale| scale.parse());
    match (arguments.first().map(String::as_str), scale) {
        (Some("board"), Ok(scale)) => board::run(scale).await,
        (Some("console"), Ok(scale)) => console::run(scale).await,
        (Some("conversation"), Ok(scale)) => conversation::run(scale).await,
        (Some("everyday"), _) => return everyday::run(&arguments[1..]).await,
        (Some("idle"), Ok(scale)) => idle::run(scale).await,
        (Some("knowledge"), Ok(scale)) => knowledge::run(scale).await,
        (Some("script"), Ok(scale)) => script::run(scale).await,
        (Some("search"), Ok(scale)) => search::run(scale).await,
        (Some("verify"), Ok(scale)) => verify::run(scale).await,
        _ => {
            eprintln!("usage: bench board|console|conversation|idle|knowledge|script|search|verify [SCALE]");
            eprintln!("       bench everyday [SETTING=VALUE]... [REQUEST]...");
            return ExitCode::from(2);
        }
    }
    ExitCode::SUCCESS
}

/// A figure in KiB from the kernel's status of this process, such as `VmRSS`, in MiB. Linux only.
pub fn memory_mib(field: &str) -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let kib =
        status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().nth(1)?.parse().ok());
    kib.unwrap_or(f64::NAN) / 1024.0
}
