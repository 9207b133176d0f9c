//! The faults of `README.md` in this folder that cross several parts, and the check of that page.

mod boundaries;
mod interruptions;
mod sizes;

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

/// The files in and below a folder.
fn files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths
        .flat_map(|path| if path.is_dir() && !path.is_symlink() { files(&path) } else { vec![path] })
        .collect()
}

/// The names of the tests in a source file that aren't ignored.
fn tests_in(source: &str) -> Vec<String> {
    let functions = source.split("#[test]").skip(1).chain(source.split("#[tokio::test").skip(1));
    let heads = functions.filter_map(|function| function.split_once("fn "));
    let running = heads.filter(|(attributes, _)| !attributes.contains("#[ignore"));
    running.filter_map(|(_, rest)| Some(rest.split_once('(')?.0.to_owned())).collect()
}

#[test]
fn each_row_of_the_page_names_tests_that_exist() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let sources =
        ["actors", "engine", "events", "snapshots", "tests"].map(|folder| files(&root.join(folder)));
    let sources = sources.iter().flatten().filter(|path| path.extension().is_some_and(|it| it == "rs"));
    let tests: BTreeSet<String> =
        sources.flat_map(|path| tests_in(&fs::read_to_string(path).unwrap())).collect();

    let page = fs::read_to_string(root.join("tests/e2e/faults/README.md")).unwrap();
    let rows = page.lines().filter(|line| line.starts_with("| ") && !line.starts_with("| Fault |"));
    let rows: Vec<&str> = rows.collect();
    assert!(!rows.is_empty());
    for row in rows {
        let named: Vec<&str> = row.rsplit('|').nth(1).unwrap().split('`').skip(1).step_by(2).collect();
        assert!(!named.is_empty(), "no test is named in {row}");
        named
            .iter()
            .for_each(|name| assert!(tests.contains(*name), "the page names `{name}`, which is no test"));
    }
}
