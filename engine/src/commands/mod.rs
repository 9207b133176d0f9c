//! The engine's commands, as types.
//!
//! The Rust API, the socket and the command line all run these, and have no logic of their own. A
//! command's JSON form is the `params` of its socket method.

mod activity;
mod actor;
mod approvals;
mod ask;
pub(crate) mod attachments;
mod audit;
mod board_undo;
mod boards;
mod channels;
mod chats;
mod context;
mod conversations;
mod doctor;
mod embeddings;
mod events;
mod forget;
mod grants;
mod history;
mod home;
mod inbox;
mod init;
mod look;
mod mcp;
mod notify;
mod open_turn;
mod perform;
#[cfg(feature = "nostr")]
mod relays;
mod request;
mod secrets;
mod skills;
mod status;
mod storage;
mod timeline;
mod tools;
mod triggers;
mod undo;
mod updates;
mod usage;

use futures_util::{
    FutureExt, StreamExt,
    future::BoxFuture,
    stream::{self, BoxStream},
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;
use silica_core::{Core, Error, Result, blocking::blocking_caught};
use tokio::sync::mpsc;

use self::approvals::{Allow, Deny};
use crate::audit::{Progress, ProgressReporter};

#[cfg(feature = "nostr")]
pub use self::relays::{
    FetchBoard, FetchedBoard, PublishBoard, Published, RelayState, ShowPublication, UnpublishBoard,
};
#[cfg(feature = "console")]
pub(crate) use self::triggers::webhook_secret_name;
pub use self::{
    activity::{Child, ListTurns, OpenTurn, Pulse, Restart, SupervisorTree, Supervisors, Watch},
    approvals::{AnswerApproval, Approval, ListApprovals, Ruled, Ruling, WiderScope},
    ask::{Answered, Ask, Asked, ContextSize, FailedCall},
    audit::{
        AuditPage, Divergence, Divergences, Explained, Link, ListSent, Moment, ProposedRule, Replay, Report,
        ReportPage, ReportedCall, ShowPrompt, ShowState, ShownPrompt, ShownState, Suggest, Suggestion,
        Summarise, Verified, Verify, WhatIf, Why,
    },
    board_undo::{LastBoardChange, OwnBoardChange, UndoBoardChange, UndoneBoardChange},
    boards::{
        BoardFormat, BoardHistory, BoardStep, CardFilter, CreateBoard, ExportBoard, ExportedBoard,
        ImportBoard, ListBoards, ListedBoard, ShowBoard, ShownBoard,
    },
    channels::{AddChannel, ChannelView, ListChannels, RemoveChannel},
    chats::{Attach, Attached, ChatOutline, ChatPage, ListChats, Posted, ReadChat, Unanswered},
    conversations::{
        CompactConversation, ConversationView, DeleteConversation, DeletedConversation, ExportConversation,
        ExportedConversation, Found, ListConversations, NewConversation, RecentMessages, RenameConversation,
        SearchConversations,
    },
    doctor::{Condition, Doctor, Finding},
    embeddings::{DisableEmbeddings, EmbeddingStatus, EnableEmbeddings, ShowEmbeddings},
    events::{EventFilter, EventPage, EventView, ListEvents, Subscribe},
    forget::{ErasedEvent, Forget, Forgot},
    grants::{Grant, ListRemembered, Remembered, Revoke},
    history::{CallMade, Conversation, Exchange, History, Round},
    home::{
        BackedUp, Backup, BackupSchedule, Compact, Compacted, Fork, KeptBackup, ListBackups, NewHome,
        Restore, ResumeCopy, Resumed,
    },
    inbox::{ListNotices, MarkAllRead, MarkRead, Notice},
    init::{Init, Initialised, ListModels},
    look::{ListSwitches, Look, Note, ReadNote, Switch, Whose},
    mcp::{
        AddMcpServer, BeginMcpLogin, FinishMcpLogin, ListMcpServers, McpLogin, McpServer, RemoveMcpServer,
    },
    notify::{Notified, TestNotification},
    open_turn::{AddMessage, Cancel, Follow},
    perform::Perform,
    request::{Request, Requested},
    secrets::{ListSecrets, RemoveSecret, Secret, SecretSet, SecretValue, SetSecret},
    skills::{AddSkills, AddedSkills, BrokenSkill, ListSkills, PlannedSkill, RemoveSkill, Skill, Skills},
    status::{DefaultModel, EngineStatus, ModelStatus, Outage, Resume, Status},
    storage::{KindShare, ShowStorage, Storage, StoredPart},
    timeline::{EventLine, Timeline, TimelinePage},
    tools::{CallTool, ListTools, Picture, ToolResult},
    triggers::{AddTrigger, ListTriggers, RemoveTrigger, TriggerView},
    undo::{Fate, LastChange, Reversal, ShowDiff, Undo, Undone},
    updates::Update,
    usage::{
        ExportUsage, ExportedUsage, Figures, Prices, ShowPrices, ShowUsage, TimeRange, UpdatePrices,
        UsageItem, UsageReport, Used,
    },
};
pub(crate) use self::{context::Context, perform::read_view, triggers::WebhookOrigin};

/// A command that the engine runs. Only Silica implements this trait.
pub trait Command: Serialize + DeserializeOwned + Send + 'static {
    /// Its name on the socket.
    const METHOD: &'static str;
    /// Whether its output may be given while the log can't be written.
    #[doc(hidden)]
    const WHILE_STALLED: bool = false;
    /// What it returns.
    type Output: Serialize + DeserializeOwned + Send + 'static;
    /// What it yields along the way, to a caller who listens; `()` if nothing.
    type Item: Serialize + DeserializeOwned + Send + 'static;

    /// Runs the command. Use [`Engine::run`](crate::Engine::run), which also waits for the disk.
    #[doc(hidden)]
    fn run(self, context: &Context<Self::Item>) -> impl Future<Output = Result<Self::Output>> + Send;
}

pub(crate) async fn execute<C: Command>(
    core: &Core,
    channel: &str,
    command: C,
    items: Option<mpsc::Sender<C::Item>>,
) -> Result<C::Output> {
    let output = command.run(&Context::new(core.clone(), channel.into(), items)).boxed().await;
    // The output may describe events that are only in memory, so the log is synced before it is returned.
    match (output, core.log.sync().await) {
        (Ok(_), Err(error)) if !C::WHILE_STALLED => Err(error.into()),
        (output, _) => output,
    }
}

/// A list.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Items<T> {
    /// Its items.
    pub items: Vec<T>,
}

/// The output of a command that returns no data.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Done {}

/// A command in its JSON form, for front ends that get one as a name and `params`.
pub(crate) struct Method {
    /// Its name.
    pub name: &'static str,
    /// Reads `params`, and returns the running command.
    pub start: fn(Context<Value>, Value) -> serde_json::Result<Started>,
}

type Started = BoxFuture<'static, Result<Value>>;

/// The socket's methods, for Silica's own tests.
#[cfg(feature = "internals")]
pub fn method_names() -> impl Iterator<Item = &'static str> {
    METHODS.iter().map(|method| method.name)
}

/// Every command.
pub(crate) const METHODS: &[Method] = &[
    method::<Status>(),
    method::<DefaultModel>(),
    method::<Resume>(),
    method::<Ask>(),
    method::<Follow>(),
    method::<Cancel>(),
    method::<AddMessage>(),
    method::<NewConversation>(),
    method::<ListConversations>(),
    method::<SearchConversations>(),
    method::<RenameConversation>(),
    method::<CompactConversation>(),
    method::<ExportConversation>(),
    method::<RecentMessages>(),
    method::<DeleteConversation>(),
    method::<Request>(),
    method::<CallTool>(),
    method::<Perform>(),
    method::<ListTools>(),
    method::<ListBoards>(),
    method::<ShowBoard>(),
    method::<BoardHistory>(),
    method::<LastBoardChange>(),
    method::<UndoBoardChange>(),
    method::<ExportBoard>(),
    method::<CreateBoard>(),
    method::<ImportBoard>(),
    #[cfg(feature = "nostr")]
    method::<PublishBoard>(),
    #[cfg(feature = "nostr")]
    method::<UnpublishBoard>(),
    #[cfg(feature = "nostr")]
    method::<ShowPublication>(),
    #[cfg(feature = "nostr")]
    method::<FetchBoard>(),
    method::<Look>(),
    method::<ListSwitches>(),
    method::<ReadNote>(),
    method::<History>(),
    method::<ListChats>(),
    method::<ReadChat>(),
    method::<Attach>(),
    method::<ListTurns>(),
    method::<Supervisors>(),
    method::<Watch>(),
    method::<Timeline>(),
    method::<ListApprovals>(),
    method::<AnswerApproval>(),
    method::<Allow>(),
    method::<Deny>(),
    method::<Grant>(),
    method::<ListRemembered>(),
    method::<Revoke>(),
    method::<ListEvents>(),
    method::<Subscribe>(),
    method::<ListNotices>(),
    method::<MarkRead>(),
    method::<MarkAllRead>(),
    method::<TestNotification>(),
    method::<AddChannel>(),
    method::<ListChannels>(),
    method::<RemoveChannel>(),
    method::<AddTrigger>(),
    method::<ListTriggers>(),
    method::<RemoveTrigger>(),
    method::<Verify>(),
    method::<Replay>(),
    method::<ShowPrompt>(),
    method::<Why>(),
    method::<ShowState>(),
    method::<WhatIf>(),
    method::<Suggest>(),
    method::<Report>(),
    method::<Summarise>(),
    method::<ListSent>(),
    method::<Undo>(),
    method::<LastChange>(),
    method::<ShowDiff>(),
    method::<Forget>(),
    method::<Fork>(),
    method::<Backup>(),
    method::<ListBackups>(),
    method::<Restore>(),
    method::<ResumeCopy>(),
    method::<ShowStorage>(),
    method::<Compact>(),
    method::<SetSecret>(),
    method::<ListSecrets>(),
    method::<RemoveSecret>(),
    method::<ShowEmbeddings>(),
    method::<EnableEmbeddings>(),
    method::<DisableEmbeddings>(),
    method::<ListSkills>(),
    method::<AddSkills>(),
    method::<RemoveSkill>(),
    method::<ListMcpServers>(),
    method::<AddMcpServer>(),
    method::<RemoveMcpServer>(),
    method::<BeginMcpLogin>(),
    method::<FinishMcpLogin>(),
    method::<Init>(),
    method::<ListModels>(),
    method::<ShowUsage>(),
    method::<ExportUsage>(),
    method::<ShowPrices>(),
    method::<UpdatePrices>(),
    method::<Doctor>(),
];

const fn method<C: Command>() -> Method {
    Method { name: C::METHOD, start: start::<C> }
}

fn start<C: Command>(context: Context<Value>, params: Value) -> serde_json::Result<Started> {
    let (command, Context { core, channel, items }) = (serde_json::from_value::<C>(params)?, context);
    let run = |sender| async move { to_json(execute(&core, &channel, command, sender).await?) }.boxed();
    let Some(items) = items else { return Ok(run(None)) };
    let (sender, mut typed) = mpsc::channel(1);
    let yielded = stream::poll_fn(move |context| typed.poll_recv(context));
    Ok(forwarding(run(Some(sender)), yielded.map(|item| to_json(item).unwrap_or_default()).boxed(), items))
}

/// Runs a command, and passes on what it yields as fast as `items` takes it.
fn forwarding(
    running: Started,
    mut yielded: BoxStream<'static, Value>,
    items: mpsc::Sender<Value>,
) -> Started {
    let forward = async move {
        while let Ok(room) = items.reserve().await {
            tokio::select! {
                item = yielded.next() => match item {
                    Some(item) => room.send(item),
                    None => break,
                },
                () = items.closed() => break,
            }
        }
    };
    async move { tokio::join!(running, forward).0 }.boxed()
}

fn to_json(value: impl Serialize) -> Result<Value> {
    serde_json::to_value(value)
        .map_err(|error| Error::failed(format!("can't write the result as JSON: {error}")))
}

/// Runs work that reads much of the log on the thread pool for blocking work.
async fn blocking<T: Send + 'static>(
    core: &Core,
    work: impl FnOnce(&Core) -> Result<T> + Send + 'static,
) -> Result<T> {
    let core = core.clone();
    blocking_caught("the command", move || work(&core)).await
}

/// The same for work that yields its progress.
async fn with_progress<T: Send + 'static>(
    context: &Context<Progress>,
    work: impl FnOnce(&Core, &mut ProgressReporter) -> Result<T> + Send + 'static,
) -> Result<T> {
    let mut reporter = ProgressReporter::new(context.items.clone());
    blocking(&context.core, move |core| work(core, &mut reporter)).await
}

/// Waits for open work, unless the disk fills up first: the caller is then told, and the work goes on
/// when there is space again.
async fn unless_stalled<T>(core: &Core, work: &str, wait: impl Future<Output = Result<T>>) -> Result<T> {
    use silica_events::log::Health;
    let mut progress = core.log.progress();
    let stalled = async {
        match progress.wait_for(|now| now.health != Health::Writing).await.map(|now| now.health.clone()) {
            Ok(Health::Stalled(why)) => format!(
                "the log can't be written ({why}), so the engine has stopped acting; {work} goes on when it can"
            ),
            _ => format!(
                "the engine stopped before {work} had ended; it goes on when the engine next resumes its work"
            ),
        }
    };
    tokio::select! {
        biased;
        message = stalled => Err(Error::failed(message)),
        ended = wait => ended,
    }
}
