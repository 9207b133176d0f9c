//! Undoing a turn's changes to triples.

use async_trait::async_trait;
use silica_core::{
    Result,
    undo::{Aspect, Effect, History, Reversal, Trace, Undo, Undoing},
};
use silica_events::{Contributor, Draft, Event, Record, Stream, TripleDeleted, TripleId, TripleRestored};

use super::{Graph, TripleView, state::subject};

struct Triples;

impl Aspect for Triples {
    const KIND: &str = "triple";
    type Entity = Graph;
    type Key = TripleId;
    type Value = TripleView;
    const HISTORY: Option<History<Graph, TripleId>> = Some(Graph::history);

    fn touched(_: &Graph, record: &Record) -> Vec<TripleId> {
        Vec::from_iter(subject(record))
    }

    fn value(graph: &Graph, id: &TripleId) -> Option<TripleView> {
        graph.get(*id).ok()
    }

    fn same(one: &TripleView, other: &TripleView) -> bool {
        one == other
    }
}

async fn undo(undoing: &Undoing<'_>) -> Result<Vec<Reversal>> {
    let traces = undoing.trace::<Triples>(()).await?;
    let decided = undoing.decide::<Graph>((), move |graph, batch| {
        let settle = |trace: &Trace<Triples>| {
            trace.settle(graph, || {
                let triple = trace.key.0;
                let event: Event = match trace.before.clone() {
                    None => TripleDeleted { triple, by: Contributor::User }.into(),
                    Some(before) => {
                        refuse_duplicate(graph, &traces, &before)?;
                        let TripleView { claim, author, cause: call, created, endorsed_by, .. } = before;
                        let (author, endorsers) =
                            (author.into(), endorsed_by.into_iter().map(Into::into).collect());
                        TripleRestored { triple, claim, author, call, created, endorsers }.into()
                    }
                };
                batch.add(Draft::new(Stream::Knowledge, event));
                Ok(())
            })
        };
        Ok(traces.iter().map(settle).collect())
    });
    decided.await
}

/// Refuses to restore a triple that its author has added again since.
fn refuse_duplicate(graph: &Graph, traces: &[Trace<Triples>], triple: &TripleView) -> Result<(), String> {
    let goes = |id: TripleId| traces.iter().any(|trace| trace.key == id && trace.is_reversible(graph));
    let is_duplicate =
        |&id: &TripleId| !goes(id) && graph.get(id).is_ok_and(|other| other.author == triple.author);
    let duplicate = graph.duplicates_of(&triple.claim).into_iter().find(is_duplicate);
    duplicate.map_or(Ok(()), |duplicate| Err(format!("its author has said it again since, as {duplicate}")))
}

pub(crate) struct KnowledgeUndo;

#[async_trait]
impl Undo for KnowledgeUndo {
    fn classify(&self, _: Stream, event: &Event) -> Option<Effect> {
        matches!(event, Event::Knowledge(_)).then_some(Effect::Reversible)
    }

    async fn undo(&self, undoing: &Undoing<'_>, stream: Stream) -> Result<Vec<Reversal>> {
        match stream {
            Stream::Knowledge => undo(undoing).await,
            _ => Ok(Vec::new()),
        }
    }
}
