//! What the `system` tool shows of the machine, and what it never does.

use std::process::{Command, Stdio};

use silica_tests::*;

#[test]
fn the_machine_and_its_load_are_described() {
    Setup::default().run(async |rig| {
        rig.being("Ada").await;
        let info = rig.call_as("Ada", "system", json!({"action": "info"})).await.unwrap();
        assert_eq!((&info["os"], &info["pid"]), (&json!(std::env::consts::OS), &json!(std::process::id())));
        assert!(info["cpus"].as_u64() > Some(0));
        let usage = rig.call("system", json!({"action": "resource_usage"})).await;
        let (own, all) = (usage["engine"]["memory_bytes"].as_u64(), usage["memory_total_bytes"].as_u64());
        assert!(Some(0) < own && own < all, "{usage}");
        assert_eq!(rig.call("system", json!({"action": "list_beings"})).await["items"][0]["name"], "Ada");
    });
}

#[test]
fn a_process_is_found_but_its_arguments_and_variables_are_neither_shown_nor_searched() {
    Setup::default().run(async |rig| {
        let script = rig.files.join(format!("waits-{}.sh", std::process::id()));
        std::fs::write(&script, "echo ready; read line").unwrap();
        let mut command = Command::new("sh");
        command.arg(&script).args(["-p", "hush-argument"]).env("TOKEN", "hush-variable");
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        std::io::Read::read_exact(child.stdout.as_mut().unwrap(), &mut [0; 6]).unwrap();

        let find = async |pattern: String| {
            rig.call("system", json!({"action": "find_process", "pattern": pattern})).await
        };
        for pattern in [format!("WAITS*{}.sh", std::process::id()), child.id().to_string()] {
            let found = find(pattern).await;
            assert!(
                found["items"].as_array().unwrap().iter().any(|item| item["pid"] == child.id()),
                "{found}"
            );
            assert!(!found.to_string().contains("hush"), "{found}");
        }
        assert_eq!(find("hush-".to_owned()).await, json!({"items": []}));
        drop(child.stdin.take());
        child.wait().unwrap();
    });
}

#[test]
fn only_the_curator_is_shown_the_processes_of_other_programs() {
    Setup::default().run(async |rig| {
        rig.being("Ada").await;
        let (engine, other) = (std::process::id(), std::os::unix::process::parent_id());
        for (being, pid, is_shown) in [("curator", other, true), ("Ada", other, false), ("Ada", engine, true)]
        {
            let find = json!({"action": "find_process", "pattern": pid.to_string()});
            let found = rig.call_as(being, "system", find).await.unwrap();
            assert_eq!(
                found["items"].as_array().unwrap().iter().any(|it| it["pid"] == pid),
                is_shown,
                "{being}"
            );
        }
    });
}
