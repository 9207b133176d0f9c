//! Chats: the user's conversation with a being, or a chat of several.

use std::ops::Range;

use askama::Template;
use axum::extract::Path;
use serde_json::Value;
use silica_core::{
    Result,
    directory::{CURATOR, USER},
};
use silica_events::{BeingStatus, ConversationId, ProjectStatus, Seq};
use silica_features::{
    chat::{CreateGroup, SendMessage},
    work::project::GetProject,
};
use silica_tools::silicon_manager::{BeingView, GetBeing};

use crate::{
    commands::{
        self, Approval, Ask, CallMade, ChatOutline, CompactConversation, ConversationView, Exchange, History,
        ListChats, ListConversations, ListTurns, NewConversation, OpenTurn, ReadChat,
    },
    console::{
        context::{Frame, PageContext, PageResult},
        html::{self, Part},
        parts::Question,
        send,
    },
};

/// How many conversations are listed beside the open one.
const RECENT: usize = 8;

#[derive(Template)]
#[template(path = "chat.html")]
struct ChatPage {
    beings: Vec<BeingView>,
    chats: Vec<ChatOutline>,
    working: Vec<String>,
    page: PageContext,
    /// The latest conversations of the being that is open, and the one that is open.
    recent: Vec<ConversationView>,
    open: Option<ConversationId>,
    /// The id of the being or the chat that is open.
    current: String,
    content: Part,
}

pub async fn with_curator(context: PageContext) -> PageResult {
    page(context, Path(CURATOR.to_owned())).await
}

pub async fn page(page: PageContext, Path(with): Path<String>) -> PageResult {
    let mut turns = page.engine.run(ListTurns {}).await?.items;
    let working = turns.iter().map(|turn| turn.being.clone()).collect();
    let (mut recent, mut open) = (Vec::new(), None);
    let (watch, current, title, content) = if let Ok(chat) = with.parse() {
        let group = page.engine.run(ReadChat { chat, before: page.query.seq("before")? }).await?;
        let mut questions = page.waits.0.to_vec();
        turns.retain(|turn| turn.chat == Some(chat));
        questions.retain(|asked| turns.iter().any(|turn| turn.being == asked.being));
        let title = group.chat.name.clone();
        let mut is_closed = group.chat.members.is_empty();
        if let Some(project) = group.chat.project {
            let details = page.engine.perform(GetProject { project_id: project.to_string() }).await;
            is_closed |= details.is_ok_and(|it| it.project.status == ProjectStatus::Archived);
        }
        (
            format!("chat={chat}"),
            chat.to_string(),
            title,
            html::part(Group { page: page.clone(), group, turns, questions, is_closed }),
        )
    } else {
        let conversation = Conversation::read(&page, &with).await?;
        let being = Some(conversation.being.id.to_string());
        recent = page
            .engine
            .run(ListConversations { being, limit: Some(RECENT), ..Default::default() })
            .await?
            .items;
        open = conversation.id();
        (
            conversation.watch(),
            conversation.being.id.to_string(),
            conversation.being.name.clone(),
            html::part(conversation),
        )
    };
    let chats = page.engine.run(ListChats {}).await?.items;
    let frame = Frame { watch, ..page.frame("chat", title) };
    frame
        .show(ChatPage {
            beings: page.beings().await?,
            page: page.clone(),
            chats,
            working,
            recent,
            open,
            current,
            content,
        })
        .await
}

#[derive(Template)]
#[template(path = "group.html")]
struct Group {
    page: PageContext,
    group: commands::ChatPage,
    turns: Vec<OpenTurn>,
    questions: Vec<Approval>,
    /// Whether it takes no more messages.
    is_closed: bool,
}

impl Group {
    fn state(&self, turn: &OpenTurn) -> String {
        let state = match turn.started {
            _ if self.page.waits.turn(&turn.turn) => "waits for your answer",
            true => "is working",
            false => "will answer",
        };
        format!("{} {state}", turn.being)
    }
}

#[derive(Template)]
#[template(path = "conversation.html")]
pub struct Conversation {
    page: PageContext,
    pub being: BeingView,
    history: commands::Conversation,
    questions: Vec<Approval>,
    /// The command that sends a message. Beside a board, it has the project and the selected card.
    pub ask: Ask,
    pub card_heading: Option<String>,
}

impl Conversation {
    /// Reads the conversation with this id, or the current one of the being with this name or id.
    pub async fn read(page: &PageContext, name: &str) -> Result<Self> {
        Self::load(page, name, true).await
    }

    async fn load(page: &PageContext, name: &str, every_notice: bool) -> Result<Self> {
        let (named, is_id) = (Some(name.to_owned()), name.parse::<ConversationId>().is_ok());
        let (being, conversation) = if is_id { (None, named) } else { (named, None) };
        let history = History {
            being,
            conversation,
            before: page.query.seq("before")?,
            every_notice,
            ..History::default()
        };
        let history = page.engine.run(history).await?;
        let view = history.conversation.as_ref();
        let being_id = view.map_or(name, |view| &view.being).to_owned();
        let (being, id) = (page.engine.perform(GetBeing { being_id }).await?.being, view.map(|view| view.id));
        let mut questions = page.waits.0.to_vec();
        questions.retain(|it| it.being == being.name && (it.conversation.is_none() || it.conversation == id));
        let conversation = id.map(|id| id.to_string());
        let ask = Ask { conversation, wait: Some(false), ..Ask::new(being.id.to_string(), "") };
        Ok(Self { page: page.clone(), being, history, questions, ask, card_heading: None })
    }

    /// Reads a board's own conversation, which has no id before its first message.
    pub async fn of_board(page: &PageContext, project: String, id: Option<ConversationId>) -> Result<Self> {
        let mut chat = match id {
            Some(id) => Self::load(page, &id.to_string(), false).await?,
            None => {
                let being = page.engine.perform(GetBeing { being_id: CURATOR.to_owned() }).await?.being;
                let ask = Ask { wait: Some(false), ..Ask::new(CURATOR, "") };
                let (page, history) = (page.clone(), commands::Conversation::default());
                Self { page, being, history, questions: Vec::new(), ask, card_heading: None }
            }
        };
        // What the curator says or asks about other work belongs in its own chat.
        chat.history.told.clear();
        chat.questions.retain(|asked| asked.conversation.is_some());
        (chat.ask.conversation, chat.ask.board, chat.ask.project) =
            (None, Some(project.clone()), Some(project));
        Ok(chat)
    }

    fn id(&self) -> Option<ConversationId> {
        self.history.conversation.as_ref().map(|view| view.id)
    }

    /// What tells a draft for this conversation from those for the being's others.
    fn place(&self) -> &str {
        self.ask.project.as_deref().or(self.ask.conversation.as_deref()).unwrap_or_default()
    }

    /// The query with which the page listens for replies.
    pub fn watch(&self) -> String {
        let conversation = self.id().map(|id| format!("&conversation={id}")).unwrap_or_default();
        format!("being={}{conversation}", self.being.id)
    }

    /// The events between the turn at this index and the one before it.
    fn gap_before(&self, &index: &usize) -> Range<Seq> {
        let start = |index: usize| self.history.items.get(index).map(|turn| turn.turn);
        index.checked_sub(1).and_then(start).unwrap_or(Seq::START)..start(index).unwrap_or(Seq(u64::MAX))
    }

    fn state(&self, turn: &Exchange) -> String {
        match &turn.retrying {
            Some(why) => format!("Trying again: {}", self.page.words(why)),
            None if self.being.status == BeingStatus::Paused => "Paused".into(),
            None if !turn.started => "Waiting its turn".into(),
            None if self.page.waits.turn(&turn.turn) => "Waiting for you".into(),
            None => "Working".into(),
        }
    }

    /// The state of a call, and its icon.
    fn call_state(&self, call: &CallMade) -> (&'static str, &'static str) {
        let asks = self.questions.iter().any(|asked| asked.call == call.id);
        call.ok.map_or(if asks { ("waiting", html::LOCK) } else { ("running", html::CLOCK) }, |ok| {
            if ok { ("ok", html::CHECK) } else { ("failed", html::CLOSE) }
        })
    }

    fn last_request(turn: &Exchange) -> Option<Seq> {
        turn.rounds.iter().rev().find_map(|round| round.request)
    }
}
