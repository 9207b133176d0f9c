//! The actor behind every entity.

use ractor::{Actor, ActorProcessingErr, ActorRef};
use silica_events::{Seq, Stream};

use crate::{Core, Result, being};

/// What an entity's actor can be sent. Nothing here is work that must not be lost.
pub(crate) enum Mail {
    /// Run a decision.
    Decide(Box<dyn FnOnce() + Send>),
    /// The log may hold something to do.
    Doorbell(KeepAwake),
    /// The child that ran this piece of open work has ended.
    ChildEnded(Seq, Result<()>, KeepAwake),
}

/// A handle to the entity, so that it can't go to sleep with mail unread.
type KeepAwake = Box<dyn Send>;

/// What an entity does of its own accord. It never waits: it starts children, which report back.
pub(crate) trait Conduct: Send {
    /// Starts whatever the state calls for and isn't running.
    fn react(&mut self, myself: &ActorRef<Mail>) -> Result<()>;

    /// Forgets a child.
    fn child_ended(&mut self, work: Seq);
}

pub(super) struct EntityActor;

impl Actor for EntityActor {
    type Msg = Mail;
    type State = Option<Box<dyn Conduct>>;
    type Arguments = (Core, Stream);

    async fn pre_start(
        &self,
        _: ActorRef<Mail>,
        (core, stream): (Core, Stream),
    ) -> Result<Self::State, ActorProcessingErr> {
        Ok(match stream {
            Stream::Being(id) => Some(Box::new(being::BeingConduct::new(core, id))),
            _ => None,
        })
    }

    async fn handle(
        &self,
        myself: ActorRef<Mail>,
        mail: Mail,
        conduct: &mut Self::State,
    ) -> Result<(), ActorProcessingErr> {
        match (mail, conduct) {
            (Mail::Decide(decide), _) => decide(),
            (Mail::Doorbell(_awake), Some(conduct)) => conduct.react(&myself)?,
            (Mail::ChildEnded(work, ended, _awake), Some(conduct)) => {
                conduct.child_ended(work);
                ended?;
                conduct.react(&myself)?;
            }
            (Mail::Doorbell(_) | Mail::ChildEnded(..), None) => {}
        }
        Ok(())
    }
}
