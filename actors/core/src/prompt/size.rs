//! The sizes of a thread's parts, and which of them are summarised or left out.

use silica_events::{CallOutcome, FileAttached, ModelResponded, Part, Seq, ToolCalled, ToolFinished};

use super::{
    BYTES_PER_TOKEN, Records,
    budget::{Budget, LEAST_SHOWN_BYTES},
    join::text_of,
};
use crate::{
    Result,
    being::{Step, Thread},
};

const PART_OVERHEAD_BYTES: usize = 40;
const IMAGE_BYTES: usize = 1600 * BYTES_PER_TOKEN;
/// The size of the note that tells the model how to read the rest of a truncated result.
const CUT_NOTE_BYTES: usize = 100;

/// Parts with their size.
#[derive(Default)]
pub(super) struct SizedParts {
    id: Seq,
    pub parts: Vec<Part>,
    pub bytes: usize,
}

impl SizedParts {
    pub fn has_cut(&self) -> bool {
        use Part::{Result, Retold};
        self.parts
            .iter()
            .any(|it| matches!(it, Result { max_bytes: Some(_), .. } | Retold { max_bytes: Some(_), .. }))
    }
}

/// A thread with sizes.
#[derive(Default)]
pub(super) struct SizedThread {
    pub summary: SizedParts,
    steps: std::collections::VecDeque<SizedParts>,
}

impl SizedThread {
    pub fn bytes(&self) -> usize {
        self.summary.bytes + self.steps.iter().map(|step| step.bytes).sum::<usize>()
    }

    pub fn has_cut(&self) -> bool {
        self.steps.iter().any(SizedParts::has_cut)
    }

    /// Returns the last step to summarise, if the thread is larger than `fits`. The chosen steps fit in one
    /// summary request of size `budget`.
    pub fn to_summarise(&self, fits: usize, budget: usize) -> Option<Seq> {
        let (mut left, mut taken, mut through) = (self.bytes(), self.summary.bytes, None);
        if left <= fits {
            return None;
        }
        for (index, step) in self.steps.iter().enumerate() {
            // The model is about to act on the newest step, so that is summarised only if there is no other
            // way.
            let may_stay = index + 1 == self.steps.len() && left <= fits;
            if through.is_some() && (left <= fits / 2 || may_stay || taken + step.bytes > budget * 2 / 3) {
                break;
            }
            (left, taken, through) = (left - step.bytes, taken + step.bytes, Some(step.id));
        }
        through
    }

    /// Leaves out the oldest steps, and then the summary, until it fits.
    pub fn trim(&mut self, fits: usize) {
        let mut bytes = self.bytes();
        while let Some(step) = self.steps.pop_front_if(|_| bytes > fits) {
            bytes -= step.bytes;
        }
        if bytes > fits {
            self.summary = SizedParts::default();
        }
    }

    /// Like [`Self::trim`], but the newest step, or else the summary, stays even if it doesn't fit.
    pub fn trim_all_but_newest(&mut self, fits: usize) {
        if let Some(newest) = self.steps.pop_back() {
            self.trim(fits.saturating_sub(newest.bytes));
            self.steps.push_back(newest);
        }
    }

    pub fn start_with_user(&mut self) {
        while self
            .steps
            .pop_front_if(|step| {
                self.summary.parts.is_empty() && !matches!(step.parts.first(), Some(Part::User(_)))
            })
            .is_some()
        {}
    }

    pub fn into_parts(self) -> impl Iterator<Item = Part> {
        [self.summary].into_iter().chain(self.steps).flat_map(|step| step.parts)
    }
}

pub(super) struct Sizer<'a> {
    pub records: &'a mut Records,
    /// The most that is shown of one result, however large the context window is.
    pub result_bytes: usize,
    pub budget: Budget,
    pub images: bool,
}

impl Sizer<'_> {
    pub fn thread(&mut self, thread: &Thread) -> Result<SizedThread> {
        let steps = thread.steps.iter().map(|step| self.step(step)).collect::<Result<_>>()?;
        Ok(SizedThread { summary: self.parts(thread.summary.map(Part::Summary))?, steps })
    }

    /// Measures a step, and truncates its results and attached files where they are too long.
    pub fn step(&mut self, step: &Step) -> Result<SizedParts> {
        let results = step.parts.iter().filter(|part| matches!(part, Part::Result { .. })).count();
        let mut files = Vec::new();
        for part in step.parts.iter().filter(|part| matches!(part, Part::User(_))) {
            files.extend(self.records.get(part.event())?.is::<FileAttached>().then_some(part.event()));
        }
        let most = self.budget.for_result(results + files.len(), self.result_bytes);
        let mut sized = SizedParts { id: step.id, parts: Vec::with_capacity(step.parts.len()), bytes: 0 };
        let mut room = self.budget.for_pictures() / IMAGE_BYTES;
        for &part in &step.parts {
            let (event, bytes) = (part.event(), self.bytes(part.event())?);
            let max_bytes = (bytes > most).then_some(most as u32);
            let (part, bytes) = match part {
                Part::Result { finished, .. } => (
                    Part::Result { finished, max_bytes, images: false },
                    if bytes > most { most + CUT_NOTE_BYTES } else { bytes },
                ),
                _ if bytes > most && files.contains(&event) => (Part::Retold { event, max_bytes }, most),
                _ => (part, bytes),
            };
            sized.parts.push(part);
            sized.bytes += PART_OVERHEAD_BYTES + bytes;
            if matches!(part, Part::Result { .. }) || files.contains(&event) {
                self.add_pictures(event, &mut room, &mut sized)?;
            }
        }
        Ok(sized)
    }

    /// Adds the pictures of a result or an attached file, or notes in their place. `room` is how many more fit.
    fn add_pictures(&mut self, event: Seq, room: &mut usize, sized: &mut SizedParts) -> Result<()> {
        let record = self.records.get(event)?;
        let of_result = record.get::<ToolFinished>().map(|finished| &finished.images);
        let of_file = record.get::<FileAttached>().map(|attached| &attached.pictures);
        for &picture in of_result.or(of_file).into_iter().flatten() {
            let (part, bytes) = match (self.images, *room) {
                (false, _) => (Part::PictureUnseen(picture), CUT_NOTE_BYTES),
                (true, 0) => (Part::PictureWithoutRoom(picture), CUT_NOTE_BYTES),
                (true, _) => (Part::Picture(picture), IMAGE_BYTES),
            };
            *room = room.saturating_sub(1);
            sized.parts.push(part);
            sized.bytes += bytes;
        }
        Ok(())
    }

    pub fn parts(&mut self, parts: impl IntoIterator<Item = Part>) -> Result<SizedParts> {
        self.step(&Step { id: Seq::START, parts: parts.into_iter().collect() })
    }

    /// Turns a thread into a text transcript, and truncates its longest parts until it fits.
    pub fn transcript(&mut self, thread: &Thread, fits: usize) -> Result<SizedParts> {
        let earlier = self.parts(thread.summary.map(Part::Summary))?;
        let events = thread.steps.iter().flat_map(|step| &step.parts).map(|&part| part.event());
        let sizes = events.map(|event| Ok((event, self.bytes(event)?))).collect::<Result<Vec<_>>>()?;
        let total =
            |most: usize| earlier.bytes + sizes.iter().map(|(_, bytes)| most.min(*bytes) + 12).sum::<usize>();
        let mut most = fits.max(LEAST_SHOWN_BYTES);
        while total(most) > fits && most > 16 {
            most = most * 3 / 4;
        }
        let retold = sizes
            .iter()
            .map(|&(event, bytes)| Part::Retold { event, max_bytes: (bytes > most).then_some(most as u32) });
        Ok(SizedParts {
            id: Seq::START,
            bytes: total(most),
            parts: earlier.parts.iter().copied().chain(retold).collect(),
        })
    }

    fn bytes(&mut self, event: Seq) -> Result<usize> {
        let record = self.records.get(event)?;
        Ok(if let Some(called) = record.get::<ToolCalled>() {
            called.tool.len() + called.arguments.as_str().len()
        } else if let Some(finished) = record.get::<ToolFinished>() {
            match &finished.outcome {
                CallOutcome::Result(result) => result.as_str().len(),
                CallOutcome::Error { message, .. } => message.len(),
            }
        } else {
            let reasoning = record.get::<ModelResponded>().and_then(|response| response.reasoning.as_ref());
            text_of(&record).len() + reasoning.map_or(0, |reasoning| reasoning.text.len())
        })
    }
}
