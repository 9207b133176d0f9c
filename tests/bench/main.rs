//! The benchmarks and long runs: `cargo run --release -p silica-tests --bin bench -- NAME [SCALE]`.

mod audit;
mod compare;
mod conversation;
mod conversations;
mod documents;
mod everyday;
mod features;
mod folder;
mod growth;
mod idle;
mod inference;
mod pdf;
mod search;
mod served;
mod simulate;
mod soak;
mod start;
mod verify;

use std::process::ExitCode;

const USAGE: &str =
    "usage: bench audit|conversation|conversations|documents|folder|idle|search|soak|start|verify [SCALE]
       bench compare AGENTS ROUNDS [SYSTEM]...
       bench everyday [SETTING=VALUE]... [FILE.jsonl] [REQUEST]...
       bench features [SEED]
       bench growth [CASE]...
       bench inference MODEL.gguf [LLAMA_BENCH]
       bench pdf FILE FILE...
       bench simulate|year SEEDS [FIRST_SEED]";

#[tokio::main]
async fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let scale = arguments.get(1).map_or(Ok(1.0), |scale| scale.parse());
    let whole = |at: usize| arguments.get(at).map(|number| number.parse::<u64>());
    match (arguments.first().map(String::as_str), scale) {
        (Some("audit"), Ok(scale)) => audit::run(scale).await,
        (Some("compare"), _) => return compare::run(&arguments[1..]).await,
        (Some("conversation"), Ok(scale)) => conversation::run(scale).await,
        (Some("conversations"), Ok(scale)) => conversations::run(scale).await,
        (Some("documents"), Ok(scale)) => documents::run(scale).await,
        (Some("everyday"), _) => return everyday::run(&arguments[1..]).await,
        (Some("features"), Ok(seed)) => features::run(seed as u64).await,
        (Some("folder"), Ok(scale)) => folder::run(scale).await,
        (Some("growth"), _) => return growth::run(&arguments[1..]).await,
        (Some("idle"), Ok(scale)) => idle::run(scale).await,
        (Some("inference"), _) if arguments.len() > 1 => {
            return inference::run(&arguments[1], arguments.get(2));
        }
        (Some("pdf"), _) if arguments.len() > 2 => return pdf::run(&arguments[1..]).await,
        (Some("search"), Ok(scale)) => search::run(scale).await,
        (Some(name @ ("simulate" | "year")), _)
            if let (Some(Ok(seeds)), Ok(first)) = (whole(1), whole(2).unwrap_or(Ok(0))) =>
        {
            let simulate =
                if name == "year" { silica_tests::year::run } else { silica_tests::simulation::run };
            return simulate::run(first..first + seeds, simulate);
        }
        (Some("soak"), Ok(scale)) => soak::run(scale).await,
        (Some("start"), Ok(scale)) => start::run(scale).await,
        (Some("verify"), Ok(scale)) => verify::run(scale).await,
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    }
    ExitCode::SUCCESS
}

/// A size from the kernel's status of this process, such as `VmRSS`, in MiB. Linux only.
pub fn memory_mib(field: &str) -> f64 {
    served::memory_mib(std::process::id(), field)
}
