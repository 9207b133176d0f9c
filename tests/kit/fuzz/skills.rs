//! Fuzzes the front matter of a `SKILL.md`.

use std::fs;

use silica::Engine;
use silica_executors::skills;

pub fn seeds() -> Vec<Vec<u8>> {
    [
        "name: tea # a comment\ndescription: Use when: it's #1",
        "name: PDF Forms\r\ndescription: >-\r\n  Folded\r\n\r\n  text\r\nlicense: MIT",
        "description: 'It''s quoted'\ndisable-model-invocation: true",
        "metadata:\n  name: other\nDescription : \"Caf\\u00e9\\n\"",
    ]
    .map(|fields| format!("---\n{fields}\n---\n# Body\n").into())
    .into()
}

pub async fn check(engine: &Engine, input: &[u8]) -> bool {
    let folder = engine.core().home.root().join("skills/fuzz");
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("SKILL.md"), input).unwrap();
    let found = skills::find(engine.core(), None, None).await.unwrap();
    assert_eq!(found.items.len() + found.broken.len(), 1, "it is neither usable nor reported: {found:?}");
    for skill in &found.items {
        let is_plain = skill.name.chars().all(|c| c.is_alphanumeric() || c == '-');
        assert!(is_plain && !skill.name.is_empty(), "the name is not safe for a folder: {skill:?}");
        assert!(!skill.description.is_empty() && !skill.description.contains('\n'), "{skill:?}");
    }
    !found.items.is_empty()
}
