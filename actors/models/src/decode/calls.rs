//! Puts the calls of a chat completion together from pieces whose indexes and ids can't be trusted.

use serde::de::IgnoredAny;

use super::{MAX_CALLS, too_large};
use crate::{ModelError, WrittenCall};

/// Part of a call. Whatever it doesn't tell is empty.
pub struct Piece {
    pub index: Option<i64>,
    pub call: WrittenCall,
}

#[derive(Default)]
pub struct Calls(Vec<Growing>);

struct Growing {
    index: Option<i64>,
    call: WrittenCall,
    /// It began with the id and name of the whole call before it, so it may be only an echo of that.
    echoes: Option<usize>,
}

impl Calls {
    /// Adds a piece of a stream.
    pub fn add(&mut self, piece: Piece) -> Result<(), ModelError> {
        let Some(position) = self.addressed(&piece) else { return self.begin(piece, None) };
        let (known, new) = (&mut self.0[position].call, &piece.call);
        if !new.tool.is_empty() && !known.tool.is_empty() {
            let opens = new.arguments.trim_start().starts_with('{');
            let identified = piece.index.is_some() || !new.id.is_empty();
            if new.tool == known.tool {
                let was_announced = known.arguments == "{}" && !new.id.is_empty();
                if (opens || new.arguments.is_empty()) && is_whole(&known.arguments) && !was_announced {
                    return self.begin(piece, Some(position));
                }
            } else if identified && known.arguments.is_empty() && !opens {
                // The name itself comes in pieces.
                known.tool.push_str(&new.tool);
            } else {
                return self.begin(piece, None);
            }
        }
        extend(known, piece.call);
        Ok(())
    }

    /// Adds a call that is known to be a new one.
    pub fn add_whole(&mut self, piece: Piece) -> Result<(), ModelError> {
        self.begin(piece, None)
    }

    pub fn into_calls(self) -> Vec<WrittenCall> {
        let is_real = |Growing { call, echoes, .. }: &Growing| match echoes.map(|of| &self.0[of].call) {
            Some(first) => !call.arguments.is_empty() && (call.id.is_empty() || call != first),
            None => !call.tool.is_empty() || !call.arguments.is_empty(),
        };
        let real: Vec<_> = self.0.iter().map(is_real).collect();
        self.0.into_iter().zip(real).filter_map(|(growing, real)| real.then_some(growing.call)).collect()
    }

    /// The call that a piece seems to belong to.
    fn addressed(&self, Piece { index, call: new }: &Piece) -> Option<usize> {
        let at_index = |known: &Growing| index.is_none() || known.index.is_none() || known.index == *index;
        let latest = self.0.iter().rposition(|known| index.is_none() || known.index == *index);
        if new.id.is_empty() {
            return latest.or_else(|| self.0.iter().rposition(at_index).filter(|_| new.tool.is_empty()));
        }
        self.0.iter().rposition(|known| known.call.id == new.id && at_index(known)).or_else(|| {
            // A new id means a new call, unless it is late or the server makes one for each piece.
            latest.filter(|&position| {
                let known = &self.0[position].call;
                new.tool.is_empty()
                    && (known.id.is_empty() || !new.arguments.is_empty() && !is_whole(&known.arguments))
            })
        })
    }

    fn begin(&mut self, Piece { index, call }: Piece, echoes: Option<usize>) -> Result<(), ModelError> {
        if self.0.len() == MAX_CALLS {
            return Err(too_large());
        }
        self.0.push(Growing { index, call, echoes });
        Ok(())
    }
}

fn extend(known: &mut WrittenCall, new: WrittenCall) {
    if known.id.is_empty() {
        known.id = new.id;
    }
    if known.tool.is_empty() {
        known.tool = new.tool;
    }
    // Some servers announce a call with empty arguments, and then send the real ones.
    if known.arguments == "{}" && new.arguments.starts_with('{') {
        known.arguments.clear();
    }
    known.arguments.push_str(&new.arguments);
    if new.verbatim.is_some() {
        known.verbatim = new.verbatim;
    }
}

fn is_whole(arguments: &str) -> bool {
    arguments.trim_end().ends_with('}') && serde_json::from_str::<IgnoredAny>(arguments).is_ok()
}
