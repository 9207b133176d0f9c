//! The `system` tool: the machine and its processes.
//!
//! Only the curator is shown the processes of other programs. It never reads a process's environment.
//! Of a command line it neither shows nor searches anything but the name of a script, since there is no telling
//! which other argument is a password.

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use silica_core::{
    Error, Result,
    blocking::blocking,
    tool::{Call, CrashKind, Output, Request, Spec, Tool},
    when,
};
use silica_features::page::{Page, Paged};
use sysinfo::{Process, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

use crate::silicon_manager::ListBeings;

const SCRIPT_ENDINGS: [&str; 9] = [".py", ".js", ".mjs", ".ts", ".sh", ".rb", ".pl", ".php", ".jar"];

pub(crate) struct SystemTool;

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "action", rename_all = "snake_case")]
pub(crate) enum Arguments {
    Info,
    ResourceUsage,
    FindProcess {
        /// Part of its name, or its pid.
        pattern: String,
        #[serde(flatten)]
        page: Page,
    },
    ListBeings {
        #[serde(flatten)]
        page: Page,
    },
}

#[async_trait]
impl Tool for SystemTool {
    type Arguments = Arguments;

    fn spec(&self) -> Spec {
        Spec::new("system", "This machine, its load and its processes, and which beings exist.").keywords(
            "machine computer cpu ram process uptime hostname rechner prozess auslastung 系统 进程 内存",
        )
    }

    fn crash_kind(&self, _: &Arguments) -> CrashKind {
        CrashKind::Read
    }

    async fn run(&self, call: &Call, arguments: Arguments) -> Result<Output> {
        let result = match arguments {
            Arguments::Info => {
                let zone = when::zone(call.core())?;
                with_system(move |system| info(system, json!(zone))).await
            }
            Arguments::ResourceUsage => with_system(resource_usage).await,
            Arguments::FindProcess { pattern, .. } if pattern.trim().is_empty() => {
                Err(Error::invalid("the pattern is empty; give part of a name, or * for all"))
            }
            Arguments::FindProcess { pattern, page } => {
                let sees_all = call.by_user() || call.being().curator;
                return Ok(Output::of(
                    with_system(move |system| find_process(system, &pattern, sees_all, page)).await??,
                )?
                .untyped());
            }
            Arguments::ListBeings { page } => return Ok(ListBeings { page }.run(call).await?.untyped()),
        };
        result.map(Into::into)
    }
}

async fn with_system<T: Send + 'static>(read: impl FnOnce(System) -> T + Send + 'static) -> Result<T> {
    let failed = |error| Error::failed(format!("the system could not be read: {error}"));
    blocking(move || System::new().map(read).map_err(failed)).await
}

fn info(mut system: System, time_zone: Value) -> Value {
    system.refresh_memory();
    system.refresh_cpu_usage();
    json!({
        "os": std::env::consts::OS, "os_version": System::long_os_version().ok(), "kernel": System::kernel_version().ok(),
        "arch": std::env::consts::ARCH, "hostname": System::host_name().ok(), "uptime_seconds": System::uptime().ok(),
        "cpu": system.cpus().first().map(|cpu| cpu.brand().trim()), "cpus": system.cpus().len(),
        "memory_bytes": system.total_memory(), "time_zone": time_zone,
        "silica_version": env!("CARGO_PKG_VERSION"), "pid": std::process::id(),
    })
}

fn resource_usage(mut system: System) -> Value {
    let own = sysinfo::Pid::from_u32(std::process::id());
    let mut sample = || {
        system.refresh_cpu_usage();
        let wanted = ProcessRefreshKind::nothing().without_tasks().with_cpu().with_memory();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), true, wanted);
    };
    // Use of the CPU is the difference between two samples.
    sample();
    std::thread::sleep(sysinfo::MINIMUM_CPU_UPDATE_INTERVAL);
    sample();
    system.refresh_memory();
    let load = System::load_average().ok().map(|load| [load.one, load.five, load.fifteen]);
    let engine = |process: &Process| json!({"cpu_percent": percent(process.cpu_usage()), "memory_bytes": process.memory()});
    json!({
        "cpu_percent": percent(system.global_cpu_usage()), "load_average": load,
        "memory_total_bytes": system.total_memory(), "memory_used_bytes": system.used_memory(),
        "memory_available_bytes": system.available_memory(), "swap_used_bytes": system.used_swap(),
        "engine": system.process(own).map(engine),
    })
}

/// The processes that match, the largest first: of all, or else of the engine and those that it started.
fn find_process(mut system: System, pattern: &str, sees_all: bool, page: Page) -> Result<Paged<Value>> {
    let wanted = ProcessRefreshKind::nothing().without_tasks().with_memory();
    let wanted = wanted.with_exe(UpdateKind::Always).with_cmd(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, wanted);
    let pattern = pattern.trim().to_lowercase();
    let is_wanted = |process: &&Process| {
        // The kernel cuts a name at 15 bytes; the program's file has all of it.
        let program = process.exe().and_then(|path| path.file_name());
        let names = [Some(process.name()), program].into_iter().flatten().filter_map(|name| name.to_str());
        process.pid().to_string() == pattern
            || names.chain(script(process)).any(|name| matches(&pattern, name))
    };
    let is_engines = |process: &&Process| {
        let ancestors = std::iter::successors(Some(*process), |it| system.process(it.parent()?));
        ancestors.take(system.processes().len()).any(|it| it.pid().as_u32() == std::process::id())
    };
    let visible = system.processes().values().filter(|process| sees_all || is_engines(process));
    let mut found: Vec<&Process> = visible.filter(is_wanted).collect();
    found.sort_by_key(|process| (std::cmp::Reverse(process.memory()), process.pid()));
    page.view(found, |process| {
        Ok(json!({
            "pid": process.pid().as_u32(), "name": process.name().to_string_lossy(),
            "program": process.exe().map(|path| path.to_string_lossy()), "script": script(process),
            "status": process.status().to_string().to_lowercase(), "memory_bytes": process.memory(),
            "running_seconds": process.run_time(),
        }))
    })
}

/// The name of the file that an interpreter was given as its first argument.
fn script(process: &Process) -> Option<&str> {
    let first = process.cmd().get(1)?.to_str()?;
    let is_path = !first.starts_with('-') && !first.contains(['=', ':', '@', ' ']);
    first.rsplit('/').next().filter(|name| is_path && SCRIPT_ENDINGS.iter().any(|end| name.ends_with(end)))
}

/// Whether the pieces between the stars of a lower-case pattern are in `name`, in their order.
fn matches(pattern: &str, name: &str) -> bool {
    let name = name.to_lowercase();
    pattern
        .split('*')
        .try_fold(name.as_str(), |rest, piece| rest.split_once(piece).map(|(_, rest)| rest))
        .is_some()
}

fn percent(usage: f32) -> f64 {
    (f64::from(usage) * 10.0).round() / 10.0
}
