//! Reading envelopes backwards, through the whole log or through several streams at once.

use super::{Log, LogError};
use crate::{Envelope, Seq, Stream};

/// About how many events are stored together, and so read together.
const PACK_EVENTS: u64 = 100;

/// An iterator over envelopes, newest first.
pub struct Walk {
    log: Log,
    /// The next event of each stream, or the one next event of the whole log.
    heads: Vec<Seq>,
    by_stream: bool,
}

impl Walk {
    /// Walks through every event before `before`.
    pub fn all(log: &Log, before: Seq) -> Self {
        Self { log: log.clone(), heads: vec![Seq(before.0.saturating_sub(1))], by_stream: false }
    }

    /// Walks through the events of these streams before `before`. A stream can only be entered at one of its events,
    /// so this steps back from their heads, and returns `None` if that takes more than `max_read_cost`.
    pub fn of_streams(
        log: &Log,
        streams: Vec<Stream>,
        before: Seq,
        max_read_cost: u64,
    ) -> Result<Option<Self>, LogError> {
        let (mut heads, mut spent, last) = (Vec::new(), 0, Seq(before.0.saturating_sub(1)));
        for stream in streams {
            let mut head = log.stream_head(stream)?;
            if head > last && (last == Seq::START || log.envelope(last)?.stream == stream) {
                head = last;
            }
            while head > last {
                let envelope = log.envelope(head)?;
                (head, spent) = (envelope.previous.min(Seq(head.0 - 1)), spent + Self::read_cost(&envelope));
                if spent > max_read_cost {
                    return Ok(None);
                }
            }
            heads.push(head);
        }
        Ok(Some(Self { log: log.clone(), heads, by_stream: true }))
    }

    /// Continues an earlier walk from its [`Walk::heads`]. Returns `None` if they are not of these streams.
    pub fn resume(log: &Log, streams: Vec<Stream>, before: Seq, heads: Vec<Seq>) -> Option<Self> {
        let fits = |(&head, stream): (&Seq, Stream)| {
            head == Seq::START || (head < before && log.envelope(head).is_ok_and(|it| it.stream == stream))
        };
        (heads.len() == streams.len() && heads.iter().zip(streams).all(fits)).then(|| Self {
            log: log.clone(),
            heads,
            by_stream: true,
        })
    }

    /// The next event of each of the streams, unless the walk covers the whole log.
    pub fn heads(&self) -> Option<&[Seq]> {
        self.by_stream.then_some(&self.heads)
    }

    /// The position of the next event, if there is one.
    pub fn peek(&self) -> Option<Seq> {
        self.heads.iter().copied().max().filter(|&seq| seq > Seq::START)
    }

    /// The cost of stepping from an event to the one before it in its stream, counted in events read.
    pub fn read_cost(envelope: &Envelope) -> u64 {
        envelope.seq.0.saturating_sub(envelope.previous.0).clamp(1, PACK_EVENTS)
    }
}

impl Iterator for Walk {
    type Item = Result<Envelope, LogError>;

    fn next(&mut self) -> Option<Self::Item> {
        let head = self.heads.iter_mut().max().filter(|head| **head > Seq::START)?;
        Some(self.log.envelope(*head).inspect(|envelope| {
            *head = if self.by_stream { envelope.previous } else { Seq(head.0 - 1) };
        }))
    }
}
