//! `silica service`, with stand-ins for systemd's programs.

use std::{fs, os::unix::fs::PermissionsExt, process::Stdio};

use silica_tests::*;
use tokio::io::{AsyncBufReadExt, BufReader};

use super::binary::Binary;

#[test]
#[cfg(target_os = "linux")]
fn a_service_is_written_started_and_removed_and_has_the_path_but_no_key() {
    Setup::default().run(async |rig| {
        let (mut silica, bin) = (Binary::instead_of(rig).await, rig.files.join("my bin"));
        fs::create_dir(&bin).unwrap();
        for name in ["systemctl", "loginctl"] {
            fs::write(bin.join(name), format!("#!/bin/sh\necho {name} \"$@\" >> \"$HOME/calls\"\n")).unwrap();
            fs::set_permissions(bin.join(name), fs::Permissions::from_mode(0o755)).unwrap();
        }
        let (path, user_home) = (bin.display().to_string(), rig.files.display().to_string());
        let variables =
            [("PATH", path.as_str()), ("HOME", user_home.as_str()), ("SILICA_API_KEY", "sk-not-for-units")];
        silica.environment.extend(variables.map(|(name, value)| (name.to_owned(), value.to_owned())));
        silica.home = rig.files.join("100% <a> home");

        let ran = silica.run(&["service", "install", "--web", "0", "--json"]).await;
        assert!(ran.code == Some(0) && ran.stderr.contains("secret set SILICA_API_KEY"), "{ran:?}");
        let installed: Value = serde_json::from_str(&ran.stdout).unwrap();
        let (file, name) = (installed["file"].as_str().unwrap(), installed["name"].as_str().unwrap());
        assert_eq!(file, format!("{user_home}/.config/systemd/user/{name}.service"));
        assert_eq!(
            fs::read_to_string(rig.files.join("calls")).unwrap(),
            format!(
                "systemctl --user daemon-reload\nsystemctl --user enable {name}.service\n\
                 systemctl --user restart {name}.service\nloginctl --no-ask-password enable-linger\n"
            )
        );
        let unit = fs::read_to_string(file).unwrap();
        assert!(
            unit.contains(&format!("Environment=\"PATH={path}\"\n")) && unit.contains("OOMPolicy=continue")
        );
        assert!(unit.contains("100%% <a> home") && !unit.contains("sk-not"), "{unit}");

        let quoted = |key: &str| -> Vec<String> {
            let lines = unit.lines().filter_map(|line| line.strip_prefix(key));
            lines
                .flat_map(|line| line.split('"').skip(1).step_by(2))
                .map(|word| word.replace("%%", "%"))
                .collect()
        };
        let (words, environment) = (quoted("ExecStart="), quoted("Environment="));
        let mut command = tokio::process::Command::new(&words[0]);
        command.args(&words[1..]).env_clear().envs(environment.iter().filter_map(|it| it.split_once('=')));
        let mut service =
            command.stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true).spawn().unwrap();
        let first = BufReader::new(service.stdout.take().unwrap()).lines().next_line().await.unwrap();
        assert!(first.unwrap().starts_with("The console is at"));
        assert_eq!(silica.stdout(&["ask", "Are you there?"]).await.trim(), "done");
        service.kill().await.unwrap();

        let plist = silica.stdout(&["service", "install", "--print", "launchd"]).await;
        assert!(
            plist.contains("100% &lt;a&gt; home</string>")
                && plist.contains(&format!("<key>PATH</key><string>{path}<"))
        );
        silica.stdout(&["service", "uninstall"]).await;
        assert!(fs::read_to_string(rig.files.join("calls")).unwrap().contains("disable --now"));
        assert_eq!(silica.run(&["service", "uninstall"]).await.code, Some(1));
    });
}
