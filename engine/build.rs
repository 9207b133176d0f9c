//! Links the release binary so that little of it is in memory at rest.
//!
//! Linux maps 64 KiB around each page of code that runs, so the functions of start-up, which are spread all
//! over the program, would bring in seven times their size. `start-up.ld` puts them side by side. A function that
//! it doesn't name, or names wrongly, only stays where it was. Relocations are packed, since the loader reads
//! them all.

use std::{env, fs, path::PathBuf, process::Command};

fn main() {
    println!("cargo::rerun-if-changed=start-up.ld");
    let is_native_linux =
        variable("HOST") == variable("TARGET") && variable("CARGO_CFG_TARGET_OS") == "linux";
    if !is_native_linux || variable("PROFILE") != "release" {
        return;
    }
    // Cargo follows a path into its own folder when the project is moved, and no other.
    let script = format!("{}/start-up.ld", variable("OUT_DIR"));
    fs::write(&script, include_str!("start-up.ld")).expect("the build folder can be written");
    for argument in ["-Wl,-z,pack-relative-relocs", &format!("-T{script}")] {
        if makes_a_program_that_runs(argument) {
            println!("cargo::rustc-link-arg-bins={argument}");
        }
    }
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}

/// Not every linker reads scripts, and not every C library packed relocations.
fn makes_a_program_that_runs(link_argument: &str) -> bool {
    let program = PathBuf::from(variable("OUT_DIR")).join("probe");
    let source = program.with_extension("rs");
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.arg(&source).arg("-o").arg(&program).arg(format!("-Clink-arg={link_argument}"));
    rustc.args(variable("CARGO_ENCODED_RUSTFLAGS").split('\x1f').filter(|flag| !flag.is_empty()));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    let succeeds = |command: &mut Command| command.output().is_ok_and(|output| output.status.success());
    fs::write(&source, "fn main() {}").is_ok()
        && succeeds(&mut rustc)
        && succeeds(&mut Command::new(&program))
}
