//! The log's events as Rust types. [`EventView::typed`](crate::commands::EventView::typed) gives one.
//!
//! An event's fields never change. Later releases add kinds, and append variants to the enums in their
//! fields, so end each `match` with `_`.

use serde::Deserialize;
use serde_json::Value;
pub use silica_events::{
    Adjustment, AfterFailure, ApprovalReason, BeingStatus, BoardInfo, CallOrigin, CallOutcome, Card,
    CardContent, CardLink, Chain, ChatKind, Clearance, CodeRole, ColumnInfo, Comment, Contributor, CopyKind,
    Decision, DecisionInputs, DeferralReason, Denial, Destination, Dialect, DueDate, ExposedAct, Exposure,
    FileBefore, Finish, Grantee, GuardDenial, JsonText, Lane, ListChange, Measure, MergedChange, ModelFault,
    NeededBy, NoteViewer, Overflow, Owner, Parameters, Part, Participant, Reasoning, ReceivedAs, Repair,
    ReplyTarget, Requester, Resource, RestoredStatus, Rule, ScriptTool, SeenFile, Sender, SentAs, SignedItem,
    SqlColumn, SqlCondition, SqlDefault, SqlRow, SqlSource, SqlTest, SqlType, SqlValue, Statement,
    SwitchScope, Terms, TimerSchedule, TokenLimitField, ToolSchema, TurnContext, TurnOutcome, TurnPurpose,
    Workflow, WorkflowRole, WorkflowStage,
};
use silica_events::{Kind, Payload};

/// Exports the bodies of these kinds of event, and makes each a variant of [`Event`].
macro_rules! events {
    ($($body:ident,)*) => {
        pub use silica_events::{$($body),*};

        /// The body of an event. Each variant is named after its kind: `ToolCalled` is `tool_called`.
        #[derive(Debug, Clone, PartialEq)]
        #[non_exhaustive]
        #[allow(clippy::large_enum_variant, reason = "a box would stand in the way of patterns")]
        pub enum Event {
            $(#[doc = concat!("See [`", stringify!($body), "`].")] $body($body),)*
        }

        #[cfg(test)]
        const KINDS: &[Kind] = &[$(<$body as Payload>::KIND),*];

        impl Event {
            // Inlined, so that only a program that reads typed events compiles all these deserialisers.
            #[inline]
            pub(crate) fn read(kind: &str, data: &Value) -> Option<Self> {
                match kind.parse::<Kind>().ok()? {
                    $(<$body as Payload>::KIND => $body::deserialize(data).ok().map(Self::$body),)*
                    _ => None,
                }
            }
        }
    };
}

events! {
    HomeCreated, OwnerErased, WorkerRestarted, SettingChanged, NoticePosted, NoticesRead,
    TurnUndone, FileRestored, HomeCopied, CopyResumed, HomeMoved, BackupWritten,
    BeingCreated, BeingStatusChanged, BeingModelChosen, ToolSwitched, SoulWritten, ConversationCleared,
    ProjectSelected,
    MessageReceived, TurnStarted, TurnSuspended, TurnResumed, TurnCancelRequested, TurnFinished, TurnAnswered,
    ModelCorrected,
    ConversationOpened, ConversationRenamed, ConversationMoved, ConversationDeleted, ConversationUsed, TurnPlaced,
    TurnKept, FileAttached, DataSupplied, MessageAdded, MessagesTaken, PersonMet, ReplyStopped,
    MessageRelayed,
    TextStored, SchemaStored, ModelRequested, ModelResponded, ModelFailed, ToolsLoaded, PromptAdjusted,
    DataSent, SendEnded,
    ToolCalled, EffectStarted, ToolFinished, FileChanging, CallResumed,
    PathsChanged, FolderWatched, FolderCompared, UndoNoted, UndoTold,
    RuleAdded, RuleRemoved, AnswerRemembered, AnswerRevoked, PermissionDecided, ApprovalRequested,
    ApprovalAnswered, GrantAdded, ApprovalPlaced, ExposureTracked,
    OutageNoted,
    CostReserved, CostSettled, CostEstimated, PriceUnknown, ModelAnnounced, CostAttributed,
    ChatOpened, ChatJoined, ChatLeft, ChatPosted, ChatRead, ChatReached, HopLimitReported,
    TimerCreated, TimerSet, TimerArmed, TimerFired, TimerRehearsed, TimerRan, TimerPaused, TimerResumed,
    TimerEnded, TimerRemoved, TimerRestored, TimerExtended, TimerReverted, TimerMoved, TimerChecked, TimerExcused,
    ClockSetBack, TurnDeferred,
    TriggerAdded, TriggerRemoved, TriggerFired, FilesNoted, TriggerChecked,
    ChannelAdded, ChannelRemoved, ChannelPaired, ChannelReceived, ChannelResponded, ChannelSynced, ChannelSent,
    ChannelFailed, ChannelRecovered,
    TaskCreated, TaskUpdated, TaskAssigned, TaskReleased, TaskQueued, TaskStarted, TaskBriefed, TaskCompleted,
    TaskFailed, TaskCancelled, TaskDeleted, TaskReset, TaskAsked, TaskAnswered, TaskRestored,
    TaskSentBack, TaskDenied,
    ProjectCreated, ProjectRenamed, ProjectListed, BroadcastSent, BroadcastsSeen, ProjectOpened,
    ProjectDescribed, ProjectStatusChanged, ProjectCompleted, ProjectJoined, ProjectLeft, RoleAssigned,
    RoleRemoved, StageEntered, StageStaffed, WorkflowEnded, CuratorCalled, CuratorBriefed, CuratorInformed,
    CuratorDismissed, ProjectFolderSet, ReworkRequested,
    BoardOpened, BoardDescribed, ColumnAdded, ColumnChanged, ColumnMoved, ColumnRemoved, CardAdded, CardChanged,
    CardMoved, CardRemoved, CardLinked, CommentAdded, BoardShown, ResourcesFound, BoardPublished,
    BoardWithdrawn, BoardSigned, BoardRelayed, CardArchived, CardDueSet, CommentChanged, CommentRemoved, LabelColored,
    MaintainersSet, BoardMerged, BoardAdopted, OwnColumnsKept, BoardConversationOpened,
    NoteCreated, NoteUpdated, NoteDeleted, NoteRead, NoteRestored,
    MemoryWritten, MemoryDeleted, SummaryKept, MemoryRestored,
    TripleAdded, TripleUpdated, TripleDeleted, TripleEndorsed, TripleRestored,
    TableCreated, TableDropped, RowsInserted, RowsUpdated, RowsDeleted, TableAltered, CellsUpdated,
    NotificationSent, NotificationFailed, NotificationPartSent,
    Forgotten, PromptMasked,
    CodeRemoved, HookFailed, HookRecovered, PluginExamined,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_has_a_type_unless_a_view_leaves_out_its_bytes() {
        let mut others =
            Vec::from_iter(Kind::all().filter(|kind| !KINDS.contains(kind)).map(|kind| kind.name()));
        others.sort_unstable();
        assert_eq!(others, ["bytes_stored", "code_installed", "difference_stored"]);
    }
}
