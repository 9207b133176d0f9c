//! A chat loaded with its members: finding the one that a call names, and writing a message to it.

use silica_core::{
    Core, Error, Result, USER, being::Delivery, directory::Directory, settings::Limits, text, tool::Call,
};
use silica_events::{
    Access, Batch, BeingId, BeingStatus, Chain, ChatId, ChatKind, ChatPosted, Draft, NoticePosted, Owner,
    Participant, ProjectId, Sender, Seq, Stream, Topic, TurnContext, TurnPurpose,
};

use super::Chats;
use crate::{conversation::Listing, roster};

/// Someone in a chat.
#[derive(Debug, Clone)]
pub(super) struct Member {
    pub party: Participant,
    pub name: String,
    pub status: BeingStatus,
}

impl Member {
    pub fn of(core: &Core, party: Participant) -> Result<Self> {
        Ok(match party {
            Participant::User => Self { party, name: USER.to_owned(), status: BeingStatus::Active },
            Participant::Being(being) => {
                let entry = core.being_entry(being)?;
                Self { party, name: entry.name, status: entry.status }
            }
        })
    }

    /// The user, or the being with this id or name.
    pub fn find(core: &Core, name: &str) -> Result<Self> {
        let name = name.trim().trim_start_matches('@');
        let is_user = [USER, "user"].iter().any(|user| user.eq_ignore_ascii_case(name));
        Self::of(
            core,
            if is_user { Participant::User } else { Participant::Being(core.find_being(name)?.id) },
        )
    }
}

/// A chat as it stood when it was looked up.
#[derive(Debug, Clone)]
pub(super) struct Chat {
    /// It is `None` for a direct chat that has no messages yet.
    pub id: Option<ChatId>,
    pub kind: ChatKind,
    pub members: Vec<Member>,
}

impl Chat {
    pub fn load(core: &Core, id: ChatId) -> Result<Self> {
        let found = core
            .entity::<Chats>(())
            .read(|chats| Some((chats.kind(id)?.clone(), chats.members(id).collect::<Vec<_>>())))?;
        let (kind, listed) = found.ok_or_else(|| {
            Error::not_found(format!("there is no chat {id}; get_chat_info without a target lists yours"))
        })?;
        let parties = match kind {
            ChatKind::Direct(one, other) => vec![one, other],
            ChatKind::Group(_) => listed,
            ChatKind::Project(id) => roster::members(core, id)?.into_iter().map(Participant::Being).collect(),
        };
        let members = parties.into_iter().map(|party| Member::of(core, party)).collect::<Result<_>>()?;
        Ok(Self { id: Some(id), kind, members })
    }

    pub fn between(core: &Core, one: Participant, other: Participant) -> Result<Self> {
        Ok(Self {
            id: core.entity::<Chats>(()).read(|chats| chats.between(one, other))?,
            kind: ChatKind::Direct(one.min(other), one.max(other)),
            members: vec![Member::of(core, one)?, Member::of(core, other)?],
        })
    }

    /// Finds a chat by a being, the user, a group, a project or its id, if the caller has this access to it.
    pub fn find(call: &Call, target: &str, access: Access) -> Result<Self> {
        let chat = Self::named(call, target.trim())?;
        chat.check_access(call, access)?;
        Ok(chat)
    }

    fn named(call: &Call, target: &str) -> Result<Self> {
        let (core, me) = (call.core(), Participant::Being(call.being().id));
        if let Ok(id) = target.parse() {
            return Self::load(core, id);
        }
        let chats = core.entity::<Chats>(());
        let group = chats.read(|chats| chats.named(target))?;
        match (Member::find(core, target).ok().map(|member| member.party), group) {
            (Some(other), Some(group)) => Err(Error::ambiguous(format!(
                "`{target}` could be {other} or the group {group}; give the id"
            ))),
            // The user's own call works on the curator's state, so their `user-0` is its chat with them.
            (Some(Participant::User), None) => Self::between(core, me, Participant::User),
            (Some(other), None) if call.by_user() => Self::between(core, Participant::User, other),
            (Some(other), None) if other == me => {
                Err(Error::invalid(format!("`{target}` is yourself; name another being, a group or {USER}")))
            }
            (Some(other), None) => Self::between(core, me, other),
            (None, Some(group)) => Self::load(core, group),
            (None, None) => {
                let project = core.find_project(target).ok();
                match chats.read(|chats| chats.of_project(project?))? {
                    Some(id) => Self::load(core, id),
                    None => Err(unknown(call, target)?),
                }
            }
        }
    }

    /// Only members read or write a chat. The user needs no permission.
    pub fn check_access(&self, call: &Call, access: Access) -> Result<()> {
        if let Some(project) = self.project() {
            return roster::resolve(call, &project.to_string(), access).map(drop);
        }
        if call.by_user() || self.member(Participant::Being(call.being().id)).is_some() {
            return Ok(());
        }
        Err(self.not_a_member(&call.being().name))
    }

    /// Whether someone is a member now. [`Chats`] holds only the members of groups.
    pub fn still_has(&self, chats: &Chats, party: Participant) -> bool {
        match (&self.kind, self.id) {
            (ChatKind::Group(_), Some(id)) => chats.members(id).any(|member| member == party),
            _ => self.member(party).is_some(),
        }
    }

    pub fn not_a_member(&self, name: &str) -> Error {
        let way_in = if self.is_direct() { "" } else { "; a member can let them in with add_member" };
        Error::denied(format!(
            "{name} is not a member of {}, and only members use a chat{way_in}",
            self.title()
        ))
    }

    pub fn member(&self, party: Participant) -> Option<&Member> {
        self.members.iter().find(|member| member.party == party)
    }

    pub fn is_direct(&self) -> bool {
        matches!(self.kind, ChatKind::Direct(..))
    }

    pub fn project(&self) -> Option<ProjectId> {
        if let ChatKind::Project(project) = self.kind { Some(project) } else { None }
    }

    fn owner(&self) -> Owner {
        self.project().map_or(Owner::Engine, Owner::Project)
    }

    /// The words that name this chat in a sentence.
    pub fn title(&self) -> String {
        match &self.kind {
            ChatKind::Direct(..) => "a direct chat".to_owned(),
            ChatKind::Group(name) => format!("the group `{name}`"),
            ChatKind::Project(project) => format!("the chat of {project}"),
        }
    }

    /// Adds a message to a batch, and returns its chat and position.
    pub fn write(&self, chats: &Chats, batch: &mut Batch<'_>, posted: ChatPosted) -> Result<(ChatId, Seq)> {
        let id = match (&self.kind, self.id) {
            (ChatKind::Direct(one, other), _) => chats.open_between(batch, *one, *other),
            (_, id) => id.ok_or_else(|| Error::failed(format!("{} has no id", self.title())))?,
        };
        let message = batch.add(Draft::new(Stream::Chat(id), posted).owned_by(self.owner()));
        batch.set_cause(message);
        Ok((id, message))
    }

    /// Wakes a being with the message that was just written. Past a limit it fails and adds nothing.
    pub fn wake(
        &self,
        batch: &mut Batch<'_>,
        limits: &Limits,
        to: BeingId,
        sent: &WrittenMessage<'_>,
    ) -> Result<Seq> {
        let delivery = Delivery {
            from: if let Participant::Being(being) = sent.from { Sender::Being(being) } else { Sender::User },
            text: sent.text.to_owned(),
            subject: TurnPurpose::Chat(sent.chat_id),
            surroundings: TurnContext { project: self.project(), ..TurnContext::default() },
            after: Some(sent.chain),
            priority: Delivery::USUAL_PRIORITY,
        };
        delivery.record_in(batch, limits, to, sent.origin.filter(|it| it.being == to).map(|it| it.place))
    }

    /// Puts the message that was just written into the user's inbox.
    pub fn notify(&self, batch: &mut Batch<'_>, sent: &WrittenMessage<'_>) {
        let being = if let Participant::Being(being) = sent.from { Some(being) } else { None };
        let text = match self.is_direct() {
            true => sent.text.to_owned(),
            false => format!("In {}: {}", self.title(), sent.text),
        };
        let notice = Draft::new(Stream::Inbox, NoticePosted { being, topic: Topic::Message, text });
        batch.add(notice.caused_by(sent.message).owned_by(self.owner()));
    }
}

/// A message that is in a batch, and is yet to reach its readers.
pub(super) struct WrittenMessage<'a> {
    pub chat_id: ChatId,
    pub message: Seq,
    pub from: Participant,
    pub text: &'a str,
    pub chain: Chain,
    /// The conversation in which the chain began.
    pub origin: Option<&'a Listing>,
}

fn unknown(call: &Call, target: &str) -> Result<Error> {
    let (core, me) = (call.core(), call.being().id);
    let beings = core.entity::<Directory>(()).read(|directory| {
        let others =
            directory.beings().filter(|entry| entry.id != me && entry.status != BeingStatus::Retired);
        text::list(others.map(|entry| &entry.name))
    })?;
    let groups = core.entity::<Chats>(()).read(|chats| {
        text::list(chats.groups_of(Participant::Being(me)).filter_map(|group| match chats.kind(group)? {
            ChatKind::Group(name) => Some(name),
            _ => None,
        }))
    })?;
    Ok(Error::not_found(format!(
        "there is no being, group or project `{}`; the user is {USER}; other beings: {beings}; your groups: {groups}",
        text::brief(target)
    )))
}
