//! Which failed calls are shown beside a reply.

use silica_tests::*;

use super::{command, confined_being, setup};

#[test]
fn only_a_success_of_the_same_thing_makes_a_failure_good() {
    let sh = |line| ("shell", command(line));
    let read = |path| ("disk", json!({"action": "read", "path": path}));
    let edit =
        |old, new| ("disk", json!({"action": "replace_text", "path": "f", "old_text": old, "new_text": new}));
    let patient = ("shell", json!({"command": "cat ready 2>&1", "timeout": 300}));
    let cases = [
        (vec![sh("cat ready"), sh("ls"), read("f")], 1),
        (vec![sh("cat ready"), sh("touch ready"), patient], 0),
        (vec![sh("cat ready"), sh("touch ready && cat ready && ls")], 0),
        (vec![sh("cat ready"), sh("ls && cat ready || true")], 1),
        (vec![sh("mkdir -p d; touch d/ready"), sh("cat ready"), sh("cd d && cat ready")], 1),
        (vec![sh("mkdir -p d"), read("d"), read("f")], 1),
        (vec![read("ready"), sh("touch ready"), read("./ready")], 0),
        (vec![edit("none", "b"), edit("a", "b")], 0),
        (vec![edit("none", "b"), edit("a", "c")], 1),
        // A test that fails after each of many edits doesn't stop the turn, and is shown once.
        ((0..6).flat_map(|_| [sh("cat ready"), sh("echo >> f")]).collect(), 1),
    ];
    setup().run(async |rig| {
        let Some(()) = confined_being(rig).await else { return };
        for (made, shown) in cases {
            rig.call_as("Ada", "shell", command("rm -f ready; echo a > f")).await.unwrap();
            let described = format!("{made:?}");
            rig.model.script(steps(
                made.into_iter().map(|(tool, arguments)| call(tool, arguments)).collect::<Vec<_>>(),
            ));
            assert_eq!(
                rig.engine().ask("Ada", "Go.").await.unwrap().failed_calls.len(),
                shown,
                "{described}"
            );
        }
    });
}
