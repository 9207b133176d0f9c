//! The rules on imports: between crates they go one way, and within a crate they form no circle.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

/// Each crate's folder, and the crates of Silica's that it may depend on.
const CRATES: &[(&str, &str)] = &[
    ("events", ""),
    ("snapshots", "events"),
    ("actors/calendars", ""),
    ("actors/formats", ""),
    ("actors/inference", ""),
    ("actors/pdf", ""),
    ("actors/pictures", ""),
    ("actors/sandbox", ""),
    ("actors/models", "events"),
    ("actors/small", "events models"),
    ("actors/local", "events inference models small"),
    ("actors/core", "events snapshots calendars models"),
    ("actors/features", "events snapshots calendars models core formats"),
    ("actors/executors", "pdf pictures sandbox events snapshots calendars models core formats"),
    ("actors/tools", "events snapshots calendars models core formats features executors"),
    ("engine", "events snapshots calendars models core formats features executors tools small local"),
];
const ROOT_MODULE: &str = "lib";

fn folder(of_crate: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(of_crate)
}

#[test]
fn a_crate_depends_only_on_those_below_it() {
    for (name, allowed) in CRATES {
        let manifest = fs::read_to_string(folder(name).join("Cargo.toml")).unwrap();
        for line in manifest.lines().filter_map(|line| line.strip_prefix("silica-")) {
            let used = line.split(['.', ' ']).next().unwrap();
            assert!(allowed.split(' ').any(|below| below == used), "{name} depends on silica-{used}");
        }
    }
}

#[test]
fn no_modules_of_a_crate_import_each_other_in_a_circle() {
    let circles = CRATES.iter().filter_map(|(name, _)| {
        let mut sources = Vec::new();
        read_sources(&folder(name).join("src"), &[], &mut sources);
        Some((name, circle(&imports(&sources))?))
    });
    assert_eq!(circles.collect::<Vec<_>>(), []);
}

#[test]
fn a_circle_is_found_however_the_import_is_written() {
    let circle_with = |b: &str| {
        let files = [
            ("", "mod a; mod b; pub use a::{A};"),
            ("a", "use crate::b::B; impl Core { pub fn up(&self) {} }"),
            ("b", b),
        ];
        let source = |(module, text): (&str, &str)| {
            (module.split_terminator('/').map(str::to_owned).collect(), tokens(text))
        };
        circle(&imports(&files.map(source)))
    };
    assert_eq!(circle_with("use std::a; // crate::a"), None);
    for b in ["use crate::{x::{y, z}, a::A};", "use crate::A;", "super::a::f();", "call.core().up()"] {
        assert_eq!(circle_with(b), Some("a → b → a".to_owned()), "{b}");
    }
}

/// A file's module path, and its tokens.
type Source = (Vec<String>, Vec<String>);

fn read_sources(folder: &Path, module: &[String], sources: &mut Vec<Source>) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let stem = path.file_stem().unwrap().to_str().unwrap();
        let below = [module, &[stem.to_owned()]].concat();
        if path.is_dir() {
            read_sources(&path, &below, sources);
        } else if path.extension().is_some_and(|it| it == "rs") && !["main", "tests"].contains(&stem) {
            let module = if ["mod", "lib"].contains(&stem) { module.to_vec() } else { below };
            sources.push((module, tokens(&fs::read_to_string(&path).unwrap())));
        }
    }
}

/// Splits code into tokens, without its comments and unit tests.
fn tokens(text: &str) -> Vec<String> {
    let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let code = code.lines().map(|line| line.split("//").next().unwrap().replace("::", "§"));
    let spaced = |c: char| if c.is_alphanumeric() || c == '_' { c.to_string() } else { format!(" {c} ") };
    let code: String =
        code.flat_map(|line| line.chars().chain([' ']).map(spaced).collect::<Vec<_>>()).collect();
    code.split_whitespace().map(str::to_owned).collect()
}

/// The first segment of each path that begins here: one, or those of a `{…}` group.
fn first_segments(tokens: &[String]) -> Vec<&str> {
    let (mut depth, mut heads) = (0, Vec::new());
    for pair in tokens.windows(2) {
        depth += i32::from(pair[0] == "{") - i32::from(pair[0] == "}");
        match (depth, pair[0].as_str()) {
            (0, "}") => break,
            (0, head) => return vec![head],
            (1, "{" | ",") if pair[1] != "}" => heads.push(pair[1].as_str()),
            _ => {}
        }
    }
    heads
}

/// For each top-level module, the others that it uses: by a path, through a re-export at the crate's
/// root, or through a method that they add to `Core`.
fn imports(sources: &[Source]) -> BTreeMap<&str, BTreeSet<&str>> {
    let modules: BTreeSet<&str> =
        sources.iter().filter_map(|(module, _)| Some(module.first()?.as_str())).collect();
    let root = &sources.iter().find(|(module, _)| module.is_empty()).unwrap().1;
    let (mut defined_in, mut methods) = (BTreeMap::new(), BTreeMap::new());
    let mut imports = BTreeMap::<&str, BTreeSet<&str>>::new();
    for statement in root.split(|token| token == ";") {
        let exported = statement.windows(2).position(|pair| pair == ["pub", "use"]);
        let (code, exported) = statement.split_at(exported.unwrap_or(statement.len()));
        let paths =
            code.windows(2).filter(|pair| pair[1] == "§").filter_map(|pair| modules.get(pair[0].as_str()));
        imports.entry(ROOT_MODULE).or_default().extend(paths);
        let mut from = None;
        for token in exported {
            from = modules.get(token.as_str()).copied().or(from);
            defined_in.extend(from.map(|module| (token.as_str(), module)));
        }
    }
    for (module, tokens) in sources {
        let (mut depth, mut in_core) = (0, false);
        for three in tokens.windows(3) {
            depth += i32::from(three[2] == "{") - i32::from(three[2] == "}");
            in_core = (in_core && depth > 0)
                || (three[1..] == ["Core", "{"] && ["impl", "§"].contains(&three[0].as_str()) && depth == 1);
            if in_core && three[1] == "fn" {
                methods.insert(three[2].as_str(), module[0].as_str());
            }
        }
    }
    let is_in_root = |name: &str| {
        root.windows(2).any(|pair| {
            pair[1] == name && ["fn", "type", "struct", "enum", "trait", "const"].contains(&pair[0].as_str())
        })
    };
    let resolve = |name: &str| {
        let module = modules.get(name).or(defined_in.get(name)).copied();
        module
            .or(is_in_root(name).then_some(ROOT_MODULE))
            .or(defined_in.get("*").copied().filter(|_| name.starts_with(char::is_uppercase)))
    };
    for (module, tokens) in sources.iter().filter(|(module, _)| !module.is_empty()) {
        let to_root: Vec<&str> = module.iter().flat_map(|_| ["super", "§"]).collect();
        let used = imports.entry(&module[0]).or_default();
        for rest in (0..tokens.len()).map(|at| &tokens[at..]) {
            let after = |start: &[&str]| {
                rest.get(..start.len()).filter(|it| *it == start).map(|_| &rest[start.len()..])
            };
            if let Some(path) = after(&["crate", "§"]).or(after(&to_root)) {
                used.extend(first_segments(path).into_iter().filter_map(resolve));
            } else if let Some([method, ..]) = after(&["core", "."]).or(after(&["core", "(", ")", "."])) {
                used.extend(methods.get(method.as_str()));
            }
        }
        used.remove(module[0].as_str());
    }
    imports
}

fn circle(imports: &BTreeMap<&str, BTreeSet<&str>>) -> Option<String> {
    // Modules without remaining imports are removed until only cycles, and the modules that import them, are
    // left.
    let mut left = imports.clone();
    while let Some((&leaf, _)) = left.iter().find(|(_, used)| !used.iter().any(|it| left.contains_key(it))) {
        left.remove(leaf);
    }
    let mut path = vec![*left.keys().next()?];
    loop {
        let next = *left[path[path.len() - 1]].iter().find(|it| left.contains_key(*it))?;
        let seen = path.iter().position(|it| *it == next);
        path.push(next);
        if let Some(start) = seen {
            return Some(path[start..].join(" → "));
        }
    }
}
