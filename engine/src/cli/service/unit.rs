//! The files that describe the service to systemd and to launchd.

/// What a service runs.
pub struct Unit {
    /// Such as `silica`.
    pub name: String,
    /// The program and its arguments. None has a control character.
    pub words: Vec<String>,
    pub variables: Vec<(String, String)>,
}

impl Unit {
    /// With `OOMPolicy=continue`, the engine outlives a child that the kernel kills for memory. With `KillMode=mixed`,
    /// it gets SIGTERM alone, and can let its children finish.
    pub fn systemd(&self) -> String {
        let quote =
            |text: &str| format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%"));
        // Variables are expanded in the arguments, but not in the program's path.
        let arguments = self.words.iter().skip(1).map(|word| quote(&word.replace('$', "$$")));
        let line: Vec<String> =
            self.words.iter().take(1).map(|program| quote(program)).chain(arguments).collect();
        let variable =
            |(name, value): &(String, String)| format!("Environment={}\n", quote(&format!("{name}={value}")));
        format!(
            "# Written by `silica service install`.\n\
             [Unit]\nDescription=Silica\nStartLimitIntervalSec=0\n\n\
             [Service]\nExecStart={}\n{}Restart=always\nRestartSec=10\nKillMode=mixed\nOOMPolicy=continue\n\n\
             [Install]\nWantedBy=default.target\n",
            line.join(" "),
            self.variables.iter().map(variable).collect::<String>(),
        )
    }

    /// The label under which launchd knows the service.
    pub fn label(&self) -> String {
        format!("local.{}", self.name)
    }

    /// Both of the engine's outputs go to the file `log`.
    pub fn launchd(&self, log: &str) -> String {
        let string = |text: &str| {
            format!(
                "<string>{}</string>",
                text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
            )
        };
        let variable = |(name, value): &(String, String)| format!("    <key>{name}</key>{}\n", string(value));
        format!(
            r#"<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
  <key>Label</key>{}
  <key>ProgramArguments</key>
  <array>{}</array>
  <key>EnvironmentVariables</key>
  <dict>
{}  </dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><true/>
  <key>StandardOutPath</key>{log}
  <key>StandardErrorPath</key>{log}
</dict>
</plist>
"#,
            string(&self.label()),
            self.words.iter().map(|word| string(word)).collect::<String>(),
            self.variables.iter().map(variable).collect::<String>(),
            log = string(log),
        )
    }
}
