//! Keeps reasoning apart from the reply when a model writes it in tags at the start of its text.

use crate::Delta;

const TAGS: [(&str, &str); 2] = [("<think>", "</think>"), ("<thought>", "</thought>")];
/// After this much white space no tag is expected any more.
const MAX_HELD_BYTES: usize = 256;

#[derive(Default)]
pub struct ThinkTags {
    place: Place,
    /// What may turn out to be part of a tag.
    held: String,
}

#[derive(Default, Clone, Copy)]
enum Place {
    #[default]
    Start,
    Inside {
        closing: &'static str,
    },
    JustAfter,
    Text,
}

impl ThinkTags {
    pub fn push(&mut self, piece: &str, emit: &mut impl FnMut(Delta)) {
        match self.place {
            Place::Text => emit(Delta::Text(piece)),
            Place::Start => self.at_start(piece, emit),
            Place::Inside { closing } => self.inside(piece, closing, emit),
            Place::JustAfter => {
                let text = piece.trim_start();
                if !text.is_empty() {
                    self.place = Place::Text;
                    emit(Delta::Text(text));
                }
            }
        }
    }

    /// Gives up what was held back.
    pub fn finish(&mut self, emit: &mut impl FnMut(Delta)) {
        match self.place {
            Place::Inside { .. } => emit(Delta::Reasoning(&self.held)),
            _ => emit(Delta::Text(&self.held)),
        }
    }

    fn at_start(&mut self, piece: &str, emit: &mut impl FnMut(Delta)) {
        let seen = std::mem::take(&mut self.held) + piece;
        let start = seen.trim_start();
        if let Some((rest, closing)) =
            TAGS.iter().find_map(|(opening, closing)| Some((start.strip_prefix(opening)?, *closing)))
        {
            self.place = Place::Inside { closing };
            self.push(rest, emit);
        } else if seen.len() < MAX_HELD_BYTES && TAGS.iter().any(|(opening, _)| opening.starts_with(start)) {
            self.held = seen;
        } else {
            self.place = Place::Text;
            emit(Delta::Text(&seen));
        }
    }

    fn inside(&mut self, piece: &str, closing: &str, emit: &mut impl FnMut(Delta)) {
        let seen = std::mem::take(&mut self.held) + piece;
        if let Some((reasoning, rest)) = seen.split_once(closing) {
            emit(Delta::Reasoning(reasoning));
            self.place = Place::JustAfter;
            return self.push(rest, emit);
        }
        let split = seen.rfind('<').map(|at| seen.split_at(at)).filter(|(_, tail)| closing.starts_with(tail));
        let (reasoning, tail) = split.unwrap_or((&seen, ""));
        emit(Delta::Reasoning(reasoning));
        self.held.push_str(tail);
    }
}
