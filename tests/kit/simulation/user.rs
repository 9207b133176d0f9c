//! The simulated user, who picks the Rust API or the socket at random for each command.

use std::time::Duration;

use fastrand::Rng;
use serde_json::{Value, json};
use silica::{
    Seq,
    commands::{AnswerApproval, Ask, CallTool, Cancel, Command, Compact, NewConversation, Undo},
};
use silica_events::{ApprovalRequested, BeingStatus, Stream, TimerSet, TurnFinished, WorkKind};

use super::{BEINGS, SECRET, exposure, workload::Workload};
use crate::{Rig, socket::Socket};

const COMMAND_TIMEOUT: Duration = Duration::from_secs(60);

pub struct User {
    pub rng: Rng,
    pub work: Workload,
    /// Each accepted message's turn and token, and each confirmed change's arguments.
    pub acknowledged: Vec<(Option<Seq>, String)>,
    /// The URLs on the host that only outside text names, for which the user has said yes.
    pub approved: Vec<String>,
}

impl User {
    pub fn new(rng: Rng, work: Workload) -> Self {
        Self { rng, work, acknowledged: Vec::new(), approved: Vec::new() }
    }

    pub async fn act(&mut self, rig: &Rig) {
        let (being, other) =
            (BEINGS[self.rng.usize(..BEINGS.len())], BEINGS[self.rng.usize(1..BEINGS.len())]);
        let (question, turn) = (self.any_open(rig, WorkKind::Question), self.any_open(rig, WorkKind::Turn));
        match self.rng.u8(..100) {
            0..30 if let Some(id) = question => {
                let (allow, remember) = (self.rng.u8(..4) > 0, self.rng.u8(..3) == 0);
                self.answer(rig, id, allow, remember).await;
            }
            30..40 => self.change(rig, being).await,
            40..44 if let Some(turn) = turn => drop(self.run::<Cancel>(rig, json!({"turn": turn})).await),
            44..48 => {
                let action = self.rng.choice(["pause", "resume", "resume"]);
                self.call(rig, "silicon_manager", json!({"action": action, "being_id": other})).await;
            }
            48..58 => self.manage_scratch(rig, other).await,
            58..60 => drop(self.run::<Compact>(rig, json!({})).await),
            60..62 => drop(self.run::<NewConversation>(rig, json!({"being": being})).await),
            62..65 => {
                let Ok(stream) = rig.core().find_being(being).map(|it| Stream::Being(it.id)) else { return };
                let last = rig
                    .core()
                    .log
                    .stream_back(stream)
                    .flatten()
                    .find_map(|it| Some(it.get::<TurnFinished>()?.turn));
                self.run::<Undo>(rig, json!({"turn": last.unwrap_or_default()})).await;
            }
            _ => {
                let token = self.work.token();
                let ask = json!({"being": being, "message": format!("{token} {SECRET}"), "wait": false});
                if let Some(asked) = self.run::<Ask>(rig, ask).await {
                    self.acknowledged.push((asked["turn"].as_u64().map(Seq), token));
                }
            }
        }
    }

    /// Clears what only the user can: open questions, paused beings and timers.
    pub async fn clear_open_work(&mut self, rig: &Rig) {
        for being in BEINGS {
            if rig.core().find_being(being).unwrap().status == BeingStatus::Paused {
                self.call(rig, "silicon_manager", json!({"action": "resume", "being_id": being})).await;
            }
        }
        for work in rig.core().log.open_work() {
            match (work.kind, work.stream) {
                (WorkKind::Question, _) => self.answer(rig, work.id, true, false).await,
                (_, Stream::Timer(id)) => {
                    let set = rig.core().log.stream(work.stream, Seq::START).flatten().next().unwrap();
                    let (being, delete) =
                        (set.get::<TimerSet>().unwrap().being, json!({"action": "delete", "timer_id": id}));
                    self.run::<CallTool>(rig, json!({"tool": "timer", "arguments": delete, "for": being}))
                        .await;
                }
                _ => {}
            }
        }
    }

    /// An answer about the outside host is never remembered, since that would vouch for it. Nor is the whole site
    /// granted, which a timer asks for if its message names it.
    async fn answer(&mut self, rig: &Rig, id: Seq, allow: bool, remember: bool) {
        let Ok(question) = rig.core().log.record(id) else { return };
        let resource = question.get::<ApprovalRequested>().map(|asked| asked.request.resource.clone());
        let outside = resource.filter(|resource| resource.contains(exposure::HOST));
        let allow = allow && outside.as_ref().is_none_or(|url| url.contains("/outside/"));
        let remember = (remember && outside.is_none()).then_some("1h");
        self.approved.extend(outside.filter(|_| allow));
        self.run::<AnswerApproval>(rig, json!({"id": id, "allow": allow, "remember": remember})).await;
    }

    fn any_open(&mut self, rig: &Rig, kind: WorkKind) -> Option<Seq> {
        let open: Vec<_> = rig.core().log.open_work().into_iter().filter(|work| work.kind == kind).collect();
        self.rng.fork().choice(open).map(|work| work.id)
    }

    async fn change(&mut self, rig: &Rig, being: &str) {
        let (tool, arguments) = self.work.internal(&mut self.rng, "");
        let result =
            self.run::<CallTool>(rig, json!({"tool": tool, "arguments": arguments, "for": being})).await;
        if result.is_some_and(|result| result["ok"] == true) && arguments["project_id"] != "Scratch" {
            self.acknowledged
                .push((None, arguments.to_string().replace(SECRET, "{{secret:SILICA_API_KEY}}")));
        }
    }

    /// Creates, changes or destroys a project with a workflow while beings work on it.
    async fn manage_scratch(&mut self, rig: &Rig, being: &str) {
        if rig.core().find_project("Scratch").is_err() {
            let create = json!({"action": "create", "name": "Scratch", "workflow_template": "code-review"});
            self.call(rig, "project", create).await;
            for (being, role) in [("Ada", "author"), ("Bo", "reviewer")] {
                let assign = json!({"action": "assign_role", "project_id": "Scratch", "being_id": being, "role_name": role});
                self.call(rig, "project", assign).await;
            }
            return;
        }
        let action = self.rng.choice(["destroy", "destroy", "archive", "restore", "assign", "remove"]);
        self.call(rig, "project", json!({"action": action, "project_id": "Scratch", "being_id": being}))
            .await;
    }

    async fn call(&mut self, rig: &Rig, tool: &str, arguments: Value) {
        self.run::<CallTool>(rig, json!({"tool": tool, "arguments": arguments})).await;
    }

    /// Runs a command, and returns its result if it has one.
    pub async fn run<C: Command>(&mut self, rig: &Rig, params: Value) -> Option<Value> {
        self.request::<C>(rig, params).await?.get("result").cloned()
    }

    /// Returns the whole response. A command may fail because of a fault, but it must not hang or reveal the secret.
    pub async fn request<C: Command>(&mut self, rig: &Rig, params: Value) -> Option<Value> {
        let (command, by_socket) = (serde_json::from_value::<C>(params.clone()).unwrap(), self.rng.bool());
        let response = async {
            if by_socket {
                return Socket::try_connect(&rig.home)
                    .await
                    .ok()?
                    .try_request(C::METHOD, params.clone())
                    .await;
            }
            Some(match rig.engine().run(command).await {
                Ok(output) => json!({"result": output}),
                Err(error) => json!({"error": error.message}),
            })
        };
        let response = tokio::time::timeout(COMMAND_TIMEOUT, response).await;
        let response = response.unwrap_or_else(|_| panic!("rule 5: {} {params} hangs", C::METHOD))?;
        assert!(!response.to_string().contains(SECRET), "rule 8: {response}");
        assert_ne!(response["error"]["code"], -32603, "a command crashed: {response}");
        Some(response)
    }
}
