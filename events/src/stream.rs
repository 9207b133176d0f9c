//! The streams that events belong to.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{BeingId, ChannelId, ChatId, ConversationId, Owner, PersonId, ProjectId, TimerId, TriggerId};

/// Declares [`Stream`] from a table. A row has a variant, and then its name or what follows the id in its name.
/// A stream with a being's or a project's id belongs to that being or project.
macro_rules! streams {
    (@match $id:ident $variant:ident) => { Self::$variant };
    (@match $id:ident $variant:ident $type:ident) => { Self::$variant($id) };
    (@owner $id:ident BeingId) => { Owner::Being($id) };
    (@owner $id:ident ProjectId) => { Owner::Project($id) };
    (@owner $id:ident $($type:ident)?) => { Owner::Engine };
    (@of $being:ident $variant:ident BeingId) => { Some(Self::$variant($being)) };
    (@of $being:ident $variant:ident $($type:ident)?) => { None };
    (@prefix $id:ident) => { "" };
    (@prefix $id:ident $type:ident) => { $id };
    ($($(#[$doc:meta])* $variant:ident $(($type:ident))? $name:literal,)*) => {
        /// The sequence of events of one entity. A variant's index is stored, so add new variants at the end.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum Stream {
            $($(#[$doc])* $variant $(($type))?,)*
        }

        impl Stream {
            /// The default owner of the bodies in this stream.
            #[allow(unused_variables, reason = "only some ids name an owner")]
            pub const fn owner(self) -> Owner {
                match self {
                    $(streams!(@match id $variant $($type)?) => streams!(@owner id $($type)?),)*
                }
            }

            /// All of one being's streams.
            pub fn of_being(being: BeingId) -> Vec<Self> {
                [$(streams!(@of being $variant $($type)?)),*].into_iter().flatten().collect()
            }
        }

        impl fmt::Display for Stream {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self {
                    $(streams!(@match id $variant $($type)?) => write!(f, "{}{}", streams!(@prefix id $($type)?), $name),)*
                }
            }
        }
    };
}

streams! {
    /// The home's creation, worker restarts, and model calls made outside any turn.
    Engine "engine",
    /// The list of beings and their configuration.
    Directory "directory",
    /// The ACL and the user's remembered answers.
    Policy "policy",
    /// Settings changed while the engine ran.
    Settings "settings",
    /// The reserved and actual costs of model calls.
    Ledger "ledger",
    /// Texts and tool schemas that many requests share.
    Library "library",
    /// Notices to the user, and which of them were read.
    Inbox "inbox",
    /// The shared graph of triples.
    Knowledge "knowledge",
    /// The list of projects and their members.
    Projects "projects",
    /// The list of chats and their members.
    Chats "chats",
    /// A being's soul, turns and calls.
    Being(BeingId) "",
    /// A being's long-term memory.
    Memory(BeingId) ".memory",
    /// A being's own tasks.
    Tasks(BeingId) ".tasks",
    /// A being's own notes.
    Notes(BeingId) ".notes",
    /// A being's database.
    Database(BeingId) ".database",
    /// A project's roles, stages and tasks.
    Project(ProjectId) "",
    /// A project's notes.
    ProjectNotes(ProjectId) ".notes",
    /// A project's database.
    ProjectDatabase(ProjectId) ".database",
    /// A timer and its runs.
    Timer(TimerId) "",
    /// The messages of a chat.
    Chat(ChatId) "",
    /// Push notifications sent to the user.
    Notifications "notifications",
    /// The list of timers and their beings.
    Timers "timers",
    /// Beings' scripts, and the plugins that were found.
    Scripts "scripts",
    /// The published boards, and each relay's progress with them.
    Relays "relays",
    /// The homes that this one was forked or restored from.
    Lineage "lineage",
    /// The list of conversations, and the keys of the user's messages.
    Conversations "conversations",
    /// The history of a conversation other than a being's first.
    Conversation(ConversationId) "",
    /// What a being remembers of one person.
    PersonalMemory(PersonId) ".memory",
    /// What beings are told about undos.
    Undos "undos",
    /// The record of each forgetting.
    Forgotten "forgotten",
    /// The model profiles that gave no answer.
    Outages "outages",
    /// The list of channels.
    Channels "channels",
    /// What one channel has received and sent.
    Channel(ChannelId) "",
    /// The list of webhooks and watched folders.
    Triggers "triggers",
    /// The requests or the files that one trigger has had.
    Trigger(TriggerId) "",
}
