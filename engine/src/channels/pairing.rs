//! What a channel does before it has a user. A stranger gets no answer, not even to a wrong code.

use silica_core::Result;
use silica_events::{ChannelPaired, ReceivedAs};
use silica_executors::channels::{Channel, Update, short_hash};

use super::{link::Link, slash};

const MOST_ENCRYPTED_CHATS: usize = 100;

/// Makes the sender the user if the text is `/pair CODE`, or the `/start CODE` that a pairing link sends.
pub(super) async fn try_code(link: &Link, state: &Channel, update: &Update, text: &str) -> Result<()> {
    let Some(("pair" | "start", _, given)) = slash::parse(text) else { return Ok(()) };
    let (offer, sender) = (link.listing.added, short_hash(&update.sender.id));
    let code =
        link.listing.code(&link.core, state).filter(|_| !given.is_empty() && state.may_guess(offer, sender));
    let Some(code) = code else { return Ok(()) };
    let being = link.core.being_entry(link.listing.config.being)?.name;
    let welcome = format!("Paired. You are talking to {being}, and notices arrive here.\n\n{}", slash::HELP);
    link.core
        .append_patiently(|batch| {
            if given.eq_ignore_ascii_case(&code) {
                link.add_received(batch, update, ReceivedAs::Home);
                link.add(
                    batch,
                    ChannelPaired { user: update.sender.id.clone(), name: update.sender.name.clone() },
                );
                link.add_response(batch, &update.chat, &welcome);
            } else {
                link.add_received(batch, update, ReceivedAs::WrongCode { offer, sender });
            }
        })
        .await
}

/// Says once that the bot can't read a chat. The user may have tried to pair in it, so it needs no pairing.
pub(super) async fn refuse_encryption(link: &Link, state: &Channel, update: &Update) -> Result<()> {
    let is_expected = state.pairing.is_some() || link.listing.code(&link.core, state).is_some();
    if !is_expected || state.encrypted.contains(&update.chat) || state.encrypted.len() >= MOST_ENCRYPTED_CHATS
    {
        return Ok(());
    }
    let text = "This room is encrypted, and I can't read encrypted messages. Invite me to a room without encryption.";
    link.respond(update, ReceivedAs::Encrypted, text).await
}
