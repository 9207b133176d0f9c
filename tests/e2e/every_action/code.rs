//! Scripts and commands.

use std::fs;

use silica::ErrorCode::{Denied, Timeout};
use silica_tests::{Rig, json};

use super::using;

pub(super) async fn scripts(rig: &mut Rig) {
    let code = "tools.call('disk', {action: 'write', path: 'sum.txt', content: `${1 + 2}`}); return 6 * 7;";
    using("execute_code").gives(rig, "run_script", json!({"code": code}), json!({"value": 42})).await;
    assert_eq!(fs::read_to_string(rig.workspace("curator").join("sum.txt")).unwrap(), "3");
    using("execute_code")
        .refuses(rig, "run_script", json!({"code": "for (;;);", "timeout": 0.1}), Timeout)
        .await;

    let (compile, disk) = (using("compile"), using("disk").by("curator"));
    let class =
        json!({"code": "class Echo extends SiliconBeingBase { onMessage(it) { return `${it.text}!` } }"});
    compile.gives(rig, "validate_code", class.clone(), json!({"valid": true})).await;
    compile.gives(rig, "validate_code", json!({"code": "require('fs')"}), json!({"valid": false})).await;
    assert_eq!(rig.ask("curator", "Hello").await, "done");
    compile.run(rig, "compile_class", class).await;
    assert_eq!(rig.ask("curator", "Hello").await, "Hello!");

    disk.gives(rig, "read", json!({"path": "sum.txt"}), json!({"content": "3"})).await;
    compile.run(rig, "compile_callback", json!({"code": "(request) => 'denied'"})).await;
    disk.refuses(rig, "read", json!({"path": "sum.txt"}), Denied).await;
}

pub(super) async fn commands(rig: &mut Rig) {
    let shell = using("shell");
    using("disk").run(rig, "create_directory", json!({"path": "inner"})).await;
    let command = json!({"command": "echo made > a.txt; echo out; exit 3", "cwd": "inner"});
    shell.gives(rig, "run", command, json!({"exit_code": 3, "stdout": "out\n"})).await;
    assert_eq!(fs::read_to_string(rig.workspace("curator").join("inner/a.txt")).unwrap(), "made\n");
    shell.refuses(rig, "run", json!({"command": "sleep 1000", "timeout": 0.1}), Timeout).await;
}
