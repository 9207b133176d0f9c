//! An undo reads what the turn changed, and not what happened while it waited.

use std::fs;

use silica::commands::{Fate, Ruling, Undo};
use silica_tests::*;

use super::{noise, pad};

#[test]
fn an_undo_reads_neither_the_events_of_a_long_wait_nor_other_triples() {
    Setup::default().run(async |rig| {
        let triple =
            |object: &str| json!({"action": "add", "subject": "Ada", "predicate": "has", "object": object});
        let id = rig.call("knowledge", triple("a cat")).await["id"].clone();
        rig.call("knowledge", json!({"action": "update", "id": id, "object": "a dog"})).await;
        rig.model.script(steps([
            call("knowledge", json!({"action": "update", "id": id, "object": "a horse"})),
            call("disk", json!({"action": "write", "path": rig.files.join("a.txt"), "content": "x"})),
            call("knowledge", triple("a stable")),
        ]));
        let turn = rig.tell("curator", "Go.").await;
        rig.question().await;
        rig.call("knowledge", triple("a friend")).await;
        pad(rig.core(), 1200, "");
        pad(rig.core(), 1, &noise(1, 20_000));
        // The index's second block is begun by one run and finished by the next.
        rig.restart().await;
        pad(rig.core(), 1200, "");
        rig.answer(Ruling::allow()).await;
        rig.idle().await;
        rig.stop().await;

        // Reading the large event would now fail.
        let (bodies, aside) = (rig.home.join("log/bodies"), rig.files.join("bodies"));
        fs::rename(&bodies, &aside).unwrap();
        rig.start_quietly().await;
        let planned = rig.engine().run(Undo::new(turn).dry_run()).await.unwrap().items;
        rig.stop().await;
        fs::rename(&aside, &bodies).unwrap();
        assert_eq!(
            Vec::from_iter(planned.iter().take(3).map(|item| item.fate)),
            [Fate::Reversed; 3],
            "{planned:?}"
        );

        let mut index = fs::read(rig.home.join("log/causes")).unwrap();
        assert_eq!(index.len(), 2 * 4100);
        index[..4096].fill(0);
        fs::write(rig.home.join("log/causes"), index).unwrap();
        rig.start().await;
        assert_eq!(rig.engine().run(Undo::new(turn)).await.unwrap().items, planned);
        let left = rig.call("knowledge", json!({"action": "query"})).await;
        let objects =
            Vec::from_iter(left["items"].as_array().unwrap().iter().map(|it| it["object"].as_str()));
        assert_eq!(objects, [Some("a friend"), Some("a dog")]);
    });
}
