//! An engine with a temporary home. When a test ends, its log is verified and replayed.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    },
    time::Duration,
};

use parking_lot::Mutex;
use serde_json::{Value, json};
use silica::{
    Builder, Clock, Engine, Error, Seq,
    commands::{
        AnswerApproval, Approval, Ask, CallTool, Command, EventFilter, EventView, ListApprovals, ListEvents,
        Replay, Ruling, Verify,
    },
};
use silica_core::{Core, being::Being};
use silica_events::{LogError, Record, Stream, Timestamp, Work, WorkKind, log::Cut};
use tokio::time::timeout;

use crate::{Say, ScriptedModel, Seen, inspect, model::Script, say};

/// The time after which a test that hangs fails.
const GIVE_UP_AFTER: Duration = Duration::from_secs(240);

type CrashPoint = Box<dyn FnMut(&Record) -> Option<Cut> + Send>;
type Observer = Box<dyn Fn(&Record) + Send + Sync>;

/// The options that a test's engine is opened with, at first and after each restart.
#[must_use]
pub struct Setup {
    script: Script,
    environment: BTreeMap<String, String>,
    changes: Vec<Box<dyn Fn(Builder) -> Builder>>,
    sweep: Option<Arc<Sweep>>,
    time_limit: Duration,
}

impl Default for Setup {
    /// Uses a model that always replies `done`.
    fn default() -> Self {
        Self::new(|_| say("done"))
    }
}

impl Setup {
    pub fn new(script: impl Fn(&Seen) -> Say + Send + Sync + 'static) -> Self {
        let environment = [("SILICA_MODEL", "test"), ("SILICA_CONTEXT_TOKENS", "1000000")];
        let environment = environment.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
        Self {
            script: Arc::new(script),
            environment,
            changes: Vec::new(),
            sweep: None,
            time_limit: GIVE_UP_AFTER,
        }
    }

    /// Sets a variable; an empty one counts as unset. `SILICA_MODEL_URL` is the scripted model's unless set here.
    pub fn env(mut self, name: &str, value: impl ToString) -> Self {
        self.environment.insert(name.to_owned(), value.to_string());
        self
    }

    /// Sets a setting as a flag would.
    pub fn setting(self, key: &'static str, value: impl Into<Value>) -> Self {
        let value = value.into();
        self.with(move |builder| builder.setting(key, value.clone()))
    }

    /// Adds a tool.
    pub fn tool(self, tool: &(impl silica::Tool + Clone)) -> Self {
        let tool = tool.clone();
        self.with(move |builder| builder.tool(tool.clone()))
    }

    /// Changes the builder.
    pub fn with(mut self, change: impl Fn(Builder) -> Builder + 'static) -> Self {
        self.changes.push(Box::new(change));
        self
    }

    /// Gives a long test this much more time before it counts as stuck.
    pub fn longer_by(self, span: Duration) -> Self {
        Self { time_limit: self.time_limit + span, ..self }
    }

    /// Runs a test, and then verifies and replays its log.
    pub fn run(self, test: impl AsyncFnOnce(&mut Rig)) {
        let time_limit = self.time_limit;
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap();
        runtime.block_on(async {
            let mut rig =
                timeout(time_limit, Rig::new(self)).await.expect("the engine is stuck in its start");
            let whole = async {
                test(&mut rig).await;
                rig.audit().await;
            };
            if timeout(time_limit, whole).await.is_err() {
                let state = rig.engine.as_ref().map(|engine| inspect::describe_state(&engine.core().log));
                panic!("the test is stuck {}", state.as_deref().unwrap_or("with no engine open"));
            }
        });
        runtime.shutdown_background();
    }
}

struct Sweep {
    cut: Cut,
    /// The number of events to let pass after [`Rig::arm`].
    skip: u64,
    /// The number of events that had passed by the end of the batch that crashed.
    reached: AtomicU64,
    crashed: AtomicBool,
}

/// Runs a test repeatedly, crashing the engine at each batch of events after [`Rig::arm`] in turn: once just
/// before the batch reaches the disk, and once just after. Returns the number of crashes.
pub fn at_every_crash_point(setup: impl Fn() -> Setup, test: impl AsyncFn(&mut Rig)) -> usize {
    let (mut skip, mut crashes) = (0, 0);
    loop {
        let mut next = skip + 1;
        for cut in [Cut::Before, Cut::After] {
            let sweep =
                Arc::new(Sweep { cut, skip, reached: AtomicU64::new(0), crashed: AtomicBool::new(false) });
            println!("crashing {cut:?} event {skip}");
            Setup { sweep: Some(Arc::clone(&sweep)), ..setup() }.run(&test);
            if !sweep.crashed.load(SeqCst) {
                return crashes;
            }
            crashes += 1;
            next = next.max(sweep.reached.load(SeqCst));
        }
        skip = next;
    }
}

/// A test's engine, its model and its folders.
pub struct Rig {
    pub model: ScriptedModel,
    pub clock: Clock,
    pub home: PathBuf,
    /// An empty folder outside the home.
    pub files: PathBuf,
    pub environment: BTreeMap<String, String>,
    setup: Setup,
    engine: Option<Engine>,
    crash_point: Arc<Mutex<Option<CrashPoint>>>,
    observer: Arc<OnceLock<Observer>>,
    armed_at: Option<Seq>,
    _folder: tempfile::TempDir,
}

impl Rig {
    async fn new(setup: Setup) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        std::fs::create_dir(root.join("files")).unwrap();
        let script = Arc::clone(&setup.script);
        let model = ScriptedModel::start(move |seen| script(seen)).await;
        let mut environment = setup.environment.clone();
        environment.entry("SILICA_MODEL_URL".to_owned()).or_insert_with(|| model.url.clone());
        let (home, files, clock, crash_point) =
            (root.join("home"), root.join("files"), Clock::system(), Arc::default());
        let mut rig = Self {
            model,
            clock,
            home,
            files,
            environment,
            setup,
            engine: None,
            crash_point,
            observer: Arc::default(),
            armed_at: None,
            _folder: folder,
        };
        rig.start().await;
        rig
    }

    /// The builder that [`Rig::start`] uses.
    pub fn builder(&self) -> Builder {
        let (crash_point, observer) = (Arc::clone(&self.crash_point), Arc::clone(&self.observer));
        let builder =
            Engine::builder(&self.home).environment(self.environment.clone()).clock(self.clock.clone());
        let builder = builder.crash_point(move |record| {
            observer.get().inspect(|see| see(record));
            crash_point.lock().as_mut()?(record)
        });
        self.setup.changes.iter().fold(builder, |builder, change| change(builder))
    }

    /// Opens the engine, which resumes its work.
    pub async fn start(&mut self) {
        self.engine = Some(self.builder().open().await.unwrap());
    }

    /// Opens the engine without resuming its work.
    pub async fn start_quietly(&mut self) {
        self.engine = Some(self.builder().resume(false).open().await.unwrap());
    }

    /// Shuts the engine down, cleanly unless it has crashed.
    pub async fn stop(&mut self) {
        if let Some(engine) = self.engine.take() {
            let crashed = has_crashed(&engine);
            let stopped = engine.shut_down().await;
            assert!(crashed || stopped.is_ok(), "{stopped:?}");
        }
    }

    /// Ends the engine as `kill -9` would, just after its last write.
    pub async fn kill(&mut self) {
        let _ = self.core().log.close();
        self.stop().await;
    }

    /// Kills the engine, if it hasn't crashed by itself, and opens it again.
    pub async fn restart(&mut self) {
        self.kill().await;
        self.cancel_crash();
        self.start_quietly().await;
        if let Some((sweep, armed_at)) = self.setup.sweep.as_ref().zip(self.armed_at.take()) {
            sweep.reached.store(self.core().log.head().0 - armed_at.0, SeqCst);
        }
        self.core().resume();
    }

    /// Crashes the engine, once, just after the batch with the first event for which `when` holds.
    pub fn crash_after(&self, mut when: impl FnMut(&Record) -> bool + Send + 'static) {
        *self.crash_point.lock() = Some(Box::new(move |record| when(record).then_some(Cut::After)));
    }

    /// Like [`Rig::crash_after`], but that batch is lost.
    pub fn crash_before(&self, mut when: impl FnMut(&Record) -> bool + Send + 'static) {
        *self.crash_point.lock() = Some(Box::new(move |record| when(record).then_some(Cut::Before)));
    }

    /// Shows `see` each event as it is appended, also after restarts.
    pub(crate) fn observe(&self, see: impl Fn(&Record) + Send + Sync + 'static) {
        assert!(self.observer.set(Box::new(see)).is_ok(), "a rig has one observer");
    }

    /// Cancels a crash that has not happened yet.
    pub fn cancel_crash(&self) {
        self.crash_point.lock().take();
    }

    /// Enables the crashes of [`at_every_crash_point`]. After this call, use only the methods that survive a
    /// crash: [`Rig::until`], those built on it, and [`Rig::despite_crash`].
    pub fn arm(&mut self) {
        let Some(sweep) = self.setup.sweep.clone() else { return };
        let armed_at = self.core().log.head();
        self.armed_at = Some(armed_at);
        *self.crash_point.lock() = Some(Box::new(move |record| {
            let is_due = record.seq().0 > armed_at.0 + sweep.skip;
            sweep.crashed.fetch_or(is_due, SeqCst);
            is_due.then_some(sweep.cut)
        }));
    }

    /// Runs a command that a crash may cut off. If one does, the engine is restarted, and the command
    /// may or may not have taken effect.
    pub async fn despite_crash<C: Command>(&mut self, command: C) -> Option<C::Output> {
        let output = self.engine().run(command).await;
        if has_crashed(self.engine()) {
            self.restart().await;
            return output.ok();
        }
        Some(output.unwrap())
    }

    /// Calls `found` after each write until it returns a value, and restarts the engine if it crashes.
    pub async fn until<T>(&mut self, mut found: impl FnMut(&Core) -> Option<T>) -> T {
        loop {
            let mut progress = self.core().log.progress();
            loop {
                progress.mark_unchanged();
                let value = found(self.core());
                if self.core().log.sync_through_stall().await.is_err() || has_crashed(self.engine()) {
                    break;
                }
                match value {
                    Some(value) => return value,
                    None => progress.changed().await.unwrap(),
                }
            }
            self.restart().await;
        }
    }

    /// Waits until no turn or call is open.
    pub async fn idle(&mut self) {
        self.until(|core| {
            core.log.open_work().iter().all(|work| matches!(work.kind, WorkKind::Due(_))).then_some(())
        })
        .await;
    }

    /// Waits until nothing is open but turns that wait for a later retry.
    pub async fn at_rest(&mut self) {
        let rests = |core: &Core, work: &Work| {
            matches!(work.kind, WorkKind::Due(_))
                || retry_of(core, work.id).is_some_and(|at| at > core.clock().now())
        };
        self.until(|core| core.log.open_work().iter().all(|work| rests(core, work)).then_some(())).await;
    }

    /// Waits until there are this many events of a kind, and returns them all.
    pub async fn wait_for(&mut self, kind: &str, count: usize) -> Vec<EventView> {
        let wanted = kind.parse().unwrap();
        let seen = |core: &Core| {
            core.log.scan(Seq::START).flatten().filter(|record| record.envelope.kind == wanted).count()
        };
        self.until(|core| (seen(core) >= count).then_some(())).await;
        self.events(kind).await
    }

    /// Waits for a question, and returns the oldest.
    pub async fn question(&mut self) -> Approval {
        loop {
            self.until(|core| {
                core.log.open_work().iter().any(|work| work.kind == WorkKind::Question).then_some(())
            })
            .await;
            if let Some(question) =
                self.despite_crash(ListApprovals {}).await.and_then(|open| open.items.into_iter().next())
            {
                return question;
            }
        }
    }

    /// Waits for a question, answers it, and returns it.
    pub async fn answer(&mut self, ruling: Ruling) -> Approval {
        let question = self.question().await;
        while self.core().log.work(question.id).is_some() {
            self.despite_crash(AnswerApproval { id: question.id, ruling: ruling.clone() }).await;
        }
        question
    }

    pub fn engine(&self) -> &Engine {
        self.engine.as_ref().expect("the engine is stopped")
    }

    pub fn core(&self) -> &Core {
        self.engine().core()
    }

    /// A being's workspace.
    pub fn workspace(&self, being: &str) -> PathBuf {
        self.home.join("workspaces").join(being)
    }

    /// Sends a message and returns the reply. The turn must succeed.
    pub async fn ask(&self, being: &str, message: &str) -> String {
        self.engine().ask(being, message).await.unwrap().reply
    }

    /// Sends a message without waiting, and returns its turn.
    pub async fn tell(&self, being: &str, message: &str) -> Seq {
        let mut ask = Ask::new(being, message);
        ask.wait = Some(false);
        self.engine().run(ask).await.unwrap().turn
    }

    /// Calls a tool as the user and returns the result. The call must succeed.
    pub async fn call(&self, tool: &str, arguments: Value) -> Value {
        self.try_call(tool, arguments.clone())
            .await
            .unwrap_or_else(|error| panic!("{tool} {arguments}: {error:?}"))
    }

    /// Calls a tool as the user.
    pub async fn try_call(&self, tool: &str, arguments: Value) -> Result<Value, Error> {
        self.engine().call(tool, arguments).await.unwrap().into_result()
    }

    /// Calls a tool with a being's permissions.
    pub async fn call_as(&self, being: &str, tool: &str, arguments: Value) -> Result<Value, Error> {
        self.engine().run(CallTool::new(tool, arguments).as_being(being)).await.unwrap().into_result()
    }

    /// Creates a being whose soul is `You are NAME.`, and returns its id.
    pub async fn being(&self, name: &str) -> String {
        let soul = format!("You are {name}.");
        let created =
            self.call("silicon_manager", json!({"action": "create_being", "name": name, "soul": soul})).await;
        created["id"].as_str().unwrap().to_owned()
    }

    /// Adds an ACL rule: `allow`, `deny` or `ask`.
    pub async fn rule(&self, permission_type: &str, prefix: impl ToString, result: &str) {
        let rule = json!({
            "action": "manage_acl", "acl_action": "add_rule", "permission_type": permission_type,
            "resource_prefix": prefix.to_string(), "acl_result": result,
        });
        self.call("permission", rule).await;
    }

    /// Lets a being use something from now on, as a remembered answer.
    pub async fn grant(&self, being: &str, permission_type: &str, resource: impl ToString) {
        self.engine()
            .run(silica::commands::Grant::new(being, permission_type, resource.to_string()))
            .await
            .unwrap();
    }

    /// All events of these kinds, separated by commas.
    pub async fn events(&self, kinds: &str) -> Vec<EventView> {
        self.filtered(EventFilter::of_kind(kinds)).await
    }

    /// All events that pass a filter.
    pub async fn filtered(&self, mut filter: EventFilter) -> Vec<EventView> {
        let mut events = Vec::new();
        loop {
            let page = self.engine().run(ListEvents { filter: filter.clone(), limit: None }).await.unwrap();
            events.extend(page.items);
            filter.after = page.next;
            if page.next.is_none() {
                return events;
            }
        }
    }

    /// Verifies and replays the log. The home is reopened first, so that the check reads the disk.
    async fn audit(&mut self) {
        self.cancel_crash();
        self.stop().await;
        self.start_quietly().await;
        let verified = self.engine().run(Verify::default()).await.expect("the log verifies");
        let replayed = self.engine().run(Replay::default()).await.expect("the log replays");
        assert_eq!(replayed.checked, verified.checked);
        assert_eq!(
            inspect::unexplained_cancellations(&self.core().log),
            [],
            "turns were cancelled for no reason"
        );
        assert!(self.model.seen().iter().all(Seen::is_paired), "a request parted a call from its result");
        self.stop().await;
    }
}

/// Tries an empty append, since a log rejects appends from the instant of a crash, before its health changes.
pub(crate) fn has_crashed(engine: &Engine) -> bool {
    engine.core().log.append(|_| Ok(())) == Err(LogError::Closed)
}

/// When a deferred turn is tried again.
pub fn retry_of(core: &Core, turn: Seq) -> Option<Timestamp> {
    let Stream::Being(being) = core.log.work(turn)?.stream else { return None };
    core.entity::<Being>(being).read(|being| Some(being.turns.get(&turn)?.progress.deferred()?.until)).ok()?
}
