//! The name under which a timer's messages reach the user.

use silica_core::{Core, inbox::OriginNames, text};
use silica_events::TurnPurpose;

use super::Timer;

const MESSAGE_START_BYTES: usize = 60;

pub(super) struct TimerNames;

impl OriginNames for TimerNames {
    /// A timer without a name goes by the start of its message.
    fn name(&self, core: &Core, purpose: TurnPurpose) -> Option<String> {
        let TurnPurpose::Timer(id) = purpose else { return None };
        let set = Timer::load(core, id).ok()?.1;
        Some(set.name.clone().unwrap_or_else(|| text::excerpt(&set.message, MESSAGE_START_BYTES)))
    }
}
