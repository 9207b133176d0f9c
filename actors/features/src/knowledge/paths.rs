//! Finding the shortest paths between two terms.
//!
//! A breadth-first search back from the goal gives each term's distance to it. Paths are then searched for
//! one length at a time, and only through terms that are near enough, so the shortest need no backtracking.

use silica_events::TripleId;

use super::{Graph, state::Edges, terms::TermId};

/// The search for longer paths than the shortest can backtrack, so it is bounded.
const MOST_STEPS_AFTER_FIRST: usize = 50_000;
const UNREACHED: u8 = u8::MAX;

/// The paths that were found.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Paths {
    /// Each path's triples in order, shortest path first. No path meets a term twice.
    pub found: Vec<Vec<TripleId>>,
    /// Whether the search stopped while there could be more.
    pub cut_short: bool,
}

impl Graph {
    /// Up to `most` paths of up to `max_depth` triples, each followed from subject to object, or with
    /// `both_ways` in either direction. Between two terms, the triple with the highest confidence is used.
    pub(super) fn paths(&self, from: &str, to: &str, both_ways: bool, max_depth: u8, most: usize) -> Paths {
        let term = |text| self.terms.find(text).filter(|_| self.mentions(text));
        let (Some(start), Some(goal)) = (term(from), term(to)) else { return Paths::default() };
        let (forwards, backwards) = ([&self.forwards, &self.backwards], [&self.backwards, &self.forwards]);
        let ways = if both_ways { 2 } else { 1 };
        let mut search = PathSearch {
            edges: &forwards[..ways],
            goal,
            distances: Distances::to(goal, self.terms.all().len()),
            path: vec![start],
            found: Vec::new(),
            wanted: most.saturating_add(1),
            steps_left: MOST_STEPS_AFTER_FIRST,
        };
        for length in 0..=max_depth.min(UNREACHED - 1) {
            if search.distances.of(start) <= length {
                search.extend(start, length);
            }
            if search.is_over() {
                break;
            }
            search.distances.widen(&backwards[..ways], length + 1);
        }
        let triples = |path: &Vec<TermId>| {
            path.windows(2).filter_map(|pair| self.most_confident(search.edges, pair[0], pair[1])).collect()
        };
        Paths { found: search.found.iter().take(most).map(triples).collect(), cut_short: search.is_over() }
    }

    fn most_confident(&self, edges: &[&Edges], term: TermId, next: TermId) -> Option<TripleId> {
        let joining = edges.iter().flat_map(|edges| edges.between(term, next));
        joining.min_by(|&a, &b| self.confidence(b).total_cmp(&self.confidence(a)))
    }
}

/// How many triples lie between each term and the goal, as far as the search has come.
struct Distances {
    by_term: Vec<u8>,
    frontier: Vec<TermId>,
}

impl Distances {
    fn to(goal: TermId, terms: usize) -> Self {
        let mut by_term = vec![UNREACHED; terms];
        by_term[goal.index()] = 0;
        Self { by_term, frontier: vec![goal] }
    }

    fn of(&self, term: TermId) -> u8 {
        self.by_term[term.index()]
    }

    fn widen(&mut self, edges: &[&Edges], distance: u8) {
        for term in std::mem::take(&mut self.frontier) {
            for (other, _) in edges.iter().flat_map(|edges| edges.at(term)) {
                if self.of(other) == UNREACHED {
                    self.by_term[other.index()] = distance;
                    self.frontier.push(other);
                }
            }
        }
    }
}

struct PathSearch<'a> {
    edges: &'a [&'a Edges],
    goal: TermId,
    distances: Distances,
    path: Vec<TermId>,
    found: Vec<Vec<TermId>>,
    wanted: usize,
    steps_left: usize,
}

impl PathSearch<'_> {
    fn is_over(&self) -> bool {
        self.found.len() >= self.wanted || self.steps_left == 0
    }

    /// Finds the paths from `here`, the end of the current path, to the goal in exactly `left` steps.
    fn extend(&mut self, here: TermId, left: u8) {
        if here == self.goal {
            if left == 0 {
                self.found.push(self.path.clone());
            }
            return;
        }
        let mut onward: Vec<TermId> =
            self.edges.iter().flat_map(|edges| edges.at(here)).map(|edge| edge.0).collect();
        if !self.found.is_empty() {
            self.steps_left = self.steps_left.saturating_sub(onward.len());
        }
        onward.retain(|&term| self.distances.of(term) < left && !self.path.contains(&term));
        onward.sort();
        onward.dedup();
        for term in onward {
            if self.is_over() {
                return;
            }
            self.path.push(term);
            self.extend(term, left - 1);
            self.path.pop();
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use silica_events::{
        Contributor, Envelope, Event, Hash, Owner, Record, Seq, Statement, Stream, Timestamp, TripleAdded,
    };
    use silica_snapshots::Entity;

    use super::*;

    fn graph(edges: &[(u8, u8)]) -> Graph {
        let mut graph = Graph::default();
        for (seq, (from, to)) in (0..).zip(edges) {
            let (subject, object) = (from.to_string(), to.to_string());
            let claim = Statement { subject, predicate: "to".into(), object, confidence: 1.0 };
            let event = Event::from(TripleAdded { by: Contributor::User, claim });
            let envelope = Envelope {
                seq: Seq(seq),
                stream: Stream::Knowledge,
                previous: Seq::START,
                kind: event.kind(),
                time: Timestamp(0),
                cause: None,
                owner: Owner::Engine,
                body_bytes: 0,
                body_hash: Hash::default(),
                chain: Hash::default(),
            };
            graph.apply(&Record { envelope, event: Some(event), is_redacted: false });
        }
        graph
    }

    /// The length of every path from the end of `path` to 1, by brute force.
    fn lengths(joined: &dyn Fn(u8, u8) -> bool, path: &[u8]) -> Vec<usize> {
        let here = path[path.len() - 1];
        if here == 1 {
            return vec![path.len() - 1];
        }
        let onward = (0..7).filter(|next| joined(here, *next) && !path.contains(next));
        onward.flat_map(|next| lengths(joined, &[path, &[next]].concat())).collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn the_paths_are_the_shortest_that_trying_everything_finds(
            edges in prop::collection::vec((0..7u8, 0..7u8), 0..25),
            both_ways: bool,
            max_depth in 1..7u8,
            most in 1..12usize,
        ) {
            let joined = |a, b| edges.contains(&(a, b)) || (both_ways && edges.contains(&(b, a)));
            let mut expected = lengths(&joined, &[0]);
            expected.retain(|&length| length <= max_depth.into());
            expected.sort_unstable();
            let paths = graph(&edges).paths("0", "1", both_ways, max_depth, most);
            prop_assert_eq!(paths.cut_short, expected.len() > most);
            expected.truncate(most);
            prop_assert_eq!(paths.found.iter().map(Vec::len).collect::<Vec<_>>(), expected);
            for path in paths.found {
                let end = path.iter().try_fold(0, |here, id| match edges[id.0.0 as usize] {
                    (from, to) if from == here => Some(to),
                    (from, to) => (both_ways && to == here).then_some(from),
                });
                prop_assert_eq!(end, Some(1));
            }
        }
    }

    #[test]
    fn a_dense_dead_end_is_given_up() {
        let clique = (2..40).flat_map(|a| (0..40).filter(|&b| b != 1).flat_map(move |b| [(a, b), (b, a)]));
        let paths = graph(&clique.chain([(0, 1)]).collect::<Vec<_>>()).paths("0", "1", false, 30, 5);
        assert_eq!((paths.found.len(), paths.cut_short), (1, true));
    }
}
