//! A fuzz target under libFuzzer. `run`, beside this file, builds and starts it.

#![no_main]

use std::{cell::RefCell, path::PathBuf};

use silica_tests::fuzz::{Check, TARGETS, Target};

fn target() -> &'static Target {
    let name = std::env::var("SILICA_FUZZ_TARGET").unwrap_or_default();
    let names = TARGETS.map(|target| target.name).join(", ");
    TARGETS.iter().find(|target| target.name == name).unwrap_or_else(|| panic!("the targets are {names}"))
}

fn sow() {
    let corpus = PathBuf::from(std::env::var_os("SILICA_FUZZ_CORPUS").expect("a folder for the corpus"));
    for (number, seed) in (target().seeds)().iter().enumerate() {
        std::fs::write(corpus.join(format!("seed-{number}")), seed).expect("the seed is written");
    }
}

thread_local! {
    static CHECK: RefCell<Check> = RefCell::new((target().start)());
}

libfuzzer_sys::fuzz_target!(init: sow(), |input: &[u8]| {
    CHECK.with_borrow_mut(|check| check(input));
});
