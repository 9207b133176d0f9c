//! The `disk` tool.

use silica_tests::*;

#[test]
fn what_is_written_can_be_read() {
    Setup::default().run(async |rig| {
        for content in ["x", "y\n"] {
            rig.call("disk", json!({"action": "write", "path": "a/file.txt", "content": content})).await;
            let read = rig.call("disk", json!({"action": "read", "path": "a/file.txt"})).await;
            assert_eq!(read, json!({"content": content}));
        }
    });
}
