//! The built-in model's tokens a second, beside llama.cpp's on the same file if its `llama-bench` is given.

use std::{
    path::Path,
    process::{Command, ExitCode},
    time::Instant,
};

use silica_inference::Runner;

const PROMPT_TOKENS: usize = 128;
const REPLY_TOKENS: usize = 16;
const RUNS: usize = 3;

pub fn run(model: &str, llama_bench: Option<&String>) -> ExitCode {
    let start = Instant::now();
    let runner = Runner::load(Path::new(model), 1 << 30).expect("the model loads");
    println!("loaded in {:.2} s", start.elapsed().as_secs_f64());
    // The first pass reads the file from disk.
    runner.rates(1, 1).expect("the model runs");
    for _ in 0..RUNS {
        let (reading, writing) = runner.rates(PROMPT_TOKENS, REPLY_TOKENS).expect("the model runs");
        println!(
            "Silica: {reading:.1} tokens/s for a prompt of {PROMPT_TOKENS}, and {writing:.1} for a reply of {REPLY_TOKENS}"
        );
    }
    let Some(program) = llama_bench else { return ExitCode::SUCCESS };
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    let options = format!("-p {PROMPT_TOKENS} -n {REPLY_TOKENS} -t {threads} -r {RUNS} -m");
    let ran = Command::new(program).args(options.split(' ')).arg(model).status().expect("llama-bench starts");
    if ran.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
