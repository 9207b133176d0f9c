//! The graph's state: triples of term numbers, and three sorted indexes, so that one write costs a
//! few tree operations however many there are.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use serde::{Deserialize, Serialize};
use silica_core::{Error, Result, entities::Addressed, text};
use silica_events::{
    Contributor, Event, KnowledgeEvent, Record, Seq, Statement, Stream, Timestamp, TripleId,
};
use silica_snapshots::Entity;

use super::{
    GraphStats, PredicateCount, TripleView,
    terms::{Role, Term, TermId, Terms},
};

const ROLES: [Role; 3] = [Role::Subject, Role::Predicate, Role::Object];
const FIRST_TRIPLE: TripleId = TripleId(Seq::START);
const TOP_PREDICATES: usize = 10;

/// Every triple.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Graph {
    pub(super) terms: Terms,
    triples: BTreeMap<TripleId, Stored>,
    /// The edges from subject to object.
    pub(super) forwards: Edges,
    /// The edges from object to subject.
    pub(super) backwards: Edges,
    by_predicate: BTreeSet<(TermId, TripleId)>,
    endorsements: BTreeMap<TripleId, BTreeSet<Contributor>>,
    /// The events about each triple after the one that added it, for undo.
    changes: BTreeSet<(TripleId, Seq)>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Stored {
    terms: [TermId; 3],
    /// The triple's own spellings, if one of them differs from that in [`Terms`].
    spellings: Option<Box<[String; 3]>>,
    confidence: f64,
    author: Contributor,
    cause: Option<Seq>,
    created: Timestamp,
}

/// Triples by the term at one end, and then by the term at the other.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Edges(BTreeSet<(TermId, TermId, TripleId)>);

impl Edges {
    /// The other end of each triple at `term`, in order.
    pub fn at(&self, term: TermId) -> impl Iterator<Item = (TermId, TripleId)> {
        let rest = self.0.range((term, TermId::FIRST, FIRST_TRIPLE)..);
        rest.take_while(move |edge| edge.0 == term).map(|&(_, other, id)| (other, id))
    }

    pub fn between(&self, term: TermId, other: TermId) -> impl Iterator<Item = TripleId> {
        let rest = self.0.range((term, other, FIRST_TRIPLE)..);
        rest.take_while(move |edge| (edge.0, edge.1) == (term, other)).map(|edge| edge.2)
    }
}

/// A subject, a predicate and an object, of which each may be left open.
pub type Pattern<'a> = [Option<&'a str>; 3];

impl Entity for Graph {
    const VERSION: u32 = 2;

    fn apply(&mut self, record: &Record) {
        let Some(Event::Knowledge(event)) = &record.event else { return };
        self.changes.extend(subject(record).filter(|id| id.0 != record.seq()).map(|id| (id, record.seq())));
        match event {
            KnowledgeEvent::TripleAdded(added) => {
                self.put(
                    TripleId(record.seq()),
                    &added.claim,
                    added.by,
                    record.envelope.cause,
                    record.time(),
                );
            }
            KnowledgeEvent::TripleUpdated(updated) => {
                let id = TripleId(updated.triple);
                if !self.duplicates_of(&updated.claim).contains(&id) {
                    self.endorsements.remove(&id);
                }
                if let Some(old) = self.take(id) {
                    self.put(id, &updated.claim, old.author, old.cause, old.created);
                }
            }
            KnowledgeEvent::TripleDeleted(deleted) => {
                self.take(TripleId(deleted.triple));
                self.endorsements.remove(&TripleId(deleted.triple));
            }
            KnowledgeEvent::TripleRestored(restored) => {
                let id = TripleId(restored.triple);
                self.take(id);
                self.put(id, &restored.claim, restored.author, restored.call, restored.created);
                self.endorsements.remove(&id);
                for endorser in &restored.endorsers {
                    self.endorsements.entry(id).or_default().insert(*endorser);
                }
            }
            KnowledgeEvent::TripleEndorsed(endorsed) => {
                self.endorsements.entry(TripleId(endorsed.triple)).or_default().insert(endorsed.by);
            }
        }
    }
}

impl Addressed for Graph {
    type Id = ();

    fn stream((): ()) -> Stream {
        Stream::Knowledge
    }
}

impl Graph {
    /// The triple with this id.
    pub fn get(&self, id: TripleId) -> Result<TripleView> {
        let stored = self.triples.get(&id).ok_or_else(|| unknown(&id.to_string()))?;
        let usual = || stored.terms.map(|term| self.terms.get(term).spelling.to_string());
        let [subject, predicate, object] = stored.spellings.as_deref().cloned().unwrap_or_else(usual);
        Ok(TripleView {
            id,
            claim: Statement { subject, predicate, object, confidence: stored.confidence },
            author: stored.author.into(),
            cause: stored.cause,
            created: stored.created,
            endorsed_by: self.endorsements.get(&id).into_iter().flatten().map(|&by| by.into()).collect(),
        })
    }

    /// Whether some triple has this subject or object.
    pub fn mentions(&self, term: &str) -> bool {
        self.terms.find(term).is_some_and(|term| is_entity(self.terms.get(term)))
    }

    /// The triples that fit a pattern, newest first.
    pub fn matching(&self, pattern: Pattern<'_>) -> Box<dyn Iterator<Item = TripleId> + '_> {
        let terms = pattern.map(|text| text.map(|text| self.terms.find(text)));
        let mut found: Vec<TripleId> = match terms.map(Option::flatten) {
            _ if terms.contains(&Some(None)) => Vec::new(),
            [None, None, None] => return Box::new(self.triples.keys().rev().copied()),
            [None, Some(predicate), None] => {
                let all = (predicate, FIRST_TRIPLE)..=(predicate, TripleId(Seq(u64::MAX)));
                return Box::new(self.by_predicate.range(all).rev().map(|entry| entry.1));
            }
            [Some(subject), _, Some(object)] => self.forwards.between(subject, object).collect(),
            [Some(subject), _, None] => self.forwards.at(subject).map(|edge| edge.1).collect(),
            [None, _, Some(object)] => self.backwards.at(object).map(|edge| edge.1).collect(),
        };
        if let [_, Some(Some(predicate)), _] = terms {
            found.retain(|&id| self.by_predicate.contains(&(predicate, id)));
        }
        found.sort_unstable_by_key(|&id| Reverse(id));
        Box::new(found.into_iter())
    }

    /// The triples with the same terms as `claim` and any confidence, newest first.
    pub fn duplicates_of(&self, claim: &Statement) -> Vec<TripleId> {
        self.matching([Some(&claim.subject), Some(&claim.predicate), Some(&claim.object)]).collect()
    }

    /// The triples with the subject and predicate of `claim` but another object, newest first.
    pub fn conflicts_with(&self, claim: &Statement) -> Vec<TripleId> {
        let same: BTreeSet<TripleId> = self.duplicates_of(claim).into_iter().collect();
        let alike = self.matching([Some(&claim.subject), Some(&claim.predicate), None]);
        alike.filter(|id| !same.contains(id)).collect()
    }

    /// Counts the triples and their terms.
    pub fn stats(&self) -> GraphStats {
        let having = |role| self.terms.all().iter().filter(move |term| term.uses(role) > 0);
        let mut predicates: Vec<&Term> = having(Role::Predicate).collect();
        predicates.sort_by_key(|&term| (Reverse(term.uses(Role::Predicate)), &term.spelling));
        let count = |term: &&Term| PredicateCount {
            predicate: term.spelling.to_string(),
            triples: term.uses(Role::Predicate),
        };
        GraphStats {
            triples: self.triples.len(),
            entities: self.terms.all().iter().filter(|term| is_entity(term)).count(),
            subjects: having(Role::Subject).count(),
            predicates: predicates.len(),
            objects: having(Role::Object).count(),
            endorsed: self.endorsements.len(),
            top_predicates: predicates.iter().take(TOP_PREDICATES).map(count).collect(),
        }
    }

    /// All events about a triple, also one that was deleted.
    pub(super) fn history(&self, &id: &TripleId) -> Vec<Seq> {
        let later = self.changes.range((id, Seq::START)..=(id, Seq(u64::MAX)));
        [id.0].into_iter().chain(later.map(|&(_, seq)| seq)).collect()
    }

    pub(super) fn len(&self) -> usize {
        self.triples.len()
    }

    pub(super) fn confidence(&self, id: TripleId) -> f64 {
        self.triples.get(&id).map_or(0.0, |stored| stored.confidence)
    }

    fn put(
        &mut self,
        id: TripleId,
        claim: &Statement,
        author: Contributor,
        cause: Option<Seq>,
        created: Timestamp,
    ) {
        let texts = [&claim.subject, &claim.predicate, &claim.object];
        let terms = ROLES.map(|role| self.terms.acquire(texts[role as usize], role));
        let is_usual = terms.iter().zip(texts).all(|(&term, text)| *self.terms.get(term).spelling == **text);
        let spellings = (!is_usual).then(|| Box::new(texts.map(String::clone)));
        let [subject, predicate, object] = terms;
        self.forwards.0.insert((subject, object, id));
        self.backwards.0.insert((object, subject, id));
        self.by_predicate.insert((predicate, id));
        self.triples
            .insert(id, Stored { terms, spellings, confidence: claim.confidence, author, cause, created });
    }

    fn take(&mut self, id: TripleId) -> Option<Stored> {
        let stored = self.triples.remove(&id)?;
        let [subject, predicate, object] = stored.terms;
        self.forwards.0.remove(&(subject, object, id));
        self.backwards.0.remove(&(object, subject, id));
        self.by_predicate.remove(&(predicate, id));
        stored.terms.into_iter().zip(ROLES).for_each(|(term, role)| self.terms.release(term, role));
        Some(stored)
    }
}

/// The triple that an event is about.
pub(super) fn subject(record: &Record) -> Option<TripleId> {
    let Some(Event::Knowledge(event)) = &record.event else { return None };
    Some(TripleId(match event {
        KnowledgeEvent::TripleAdded(_) => record.seq(),
        KnowledgeEvent::TripleUpdated(updated) => updated.triple,
        KnowledgeEvent::TripleDeleted(deleted) => deleted.triple,
        KnowledgeEvent::TripleEndorsed(endorsed) => endorsed.triple,
        KnowledgeEvent::TripleRestored(restored) => restored.triple,
    }))
}

fn is_entity(term: &Term) -> bool {
    term.uses(Role::Subject) + term.uses(Role::Object) > 0
}

fn unknown(id: &str) -> Error {
    Error::not_found(format!(
        "there is no triple `{}`; `query` and `search` give ids, which look like `triple-12`",
        text::brief(id)
    ))
}

/// Reads a triple's id, with or without its prefix.
pub(super) fn parse_id(id: &str) -> Result<TripleId> {
    let number = id.trim().strip_prefix("triple-").unwrap_or(id.trim());
    number.parse().map(|number| TripleId(Seq(number))).map_err(|_| unknown(id))
}
