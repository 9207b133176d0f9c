//! Lays out triples as a graph. The same triples always give the same picture.

use std::f64::consts::TAU;

const WIDTH: f64 = 960.0;
const HEIGHT: f64 = 560.0;
/// Room for the labels of the outermost terms.
const MARGIN: [f64; 2] = [90.0, 36.0];
const STEPS: u32 = 200;
/// How strongly every term is drawn to the middle, which keeps unconnected parts together. It is
/// stronger from above and below, since the picture is wide.
const GRAVITY: [f64; 2] = [0.25, 0.7];

#[derive(Debug, Default)]
pub struct Drawing {
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
}

#[derive(Debug)]
pub struct Node {
    pub term: String,
    pub at: [f64; 2],
    pub degree: usize,
}

#[derive(Debug)]
pub struct Edge {
    from: usize,
    to: usize,
    /// The predicates of all triples between the two terms.
    pub predicates: Vec<String>,
}

impl Drawing {
    /// Takes subject, predicate and object.
    pub fn of<'a>(triples: impl Iterator<Item = [&'a str; 3]>) -> Self {
        let mut drawing = Self::default();
        for [subject, predicate, object] in triples {
            let (from, to) = (drawing.node(subject), drawing.node(object));
            match drawing.edges.iter_mut().find(|edge| (edge.from, edge.to) == (from, to)) {
                Some(edge) => edge.predicates.push(predicate.to_owned()),
                None => drawing.edges.push(Edge { from, to, predicates: vec![predicate.to_owned()] }),
            }
        }
        (0..STEPS).for_each(|step| drawing.relax(1.0 - f64::from(step) / f64::from(STEPS)));
        drawing.fit();
        drawing
    }

    /// The x and y of an edge's start, and those of its end.
    pub fn ends(&self, edge: &Edge) -> [f64; 4] {
        let ([x1, y1], [x2, y2]) = (self.nodes[edge.from].at, self.nodes[edge.to].at);
        [x1, y1, x2, y2]
    }

    /// The part of the picture that is shown: all of its width, and the height that the terms take.
    pub fn view_box(&self) -> String {
        let top = self.nodes.iter().map(|node| node.at[1]).fold(HEIGHT / 2.0, f64::min) - MARGIN[1];
        format!("0 {top} {WIDTH} {}", HEIGHT - 2.0 * top)
    }

    fn node(&mut self, term: &str) -> usize {
        let known = self.nodes.iter().position(|node| node.term.to_lowercase() == term.to_lowercase());
        let index = known.unwrap_or(self.nodes.len());
        if known.is_none() {
            // Nodes start on a spiral, so that no two are at the same place.
            let (radius, angle) = ((index as f64 + 0.5).sqrt(), index as f64 * TAU * 0.381_966);
            self.nodes.push(Node {
                term: term.to_owned(),
                at: [radius * angle.cos(), radius * angle.sin()],
                degree: 0,
            });
        }
        self.nodes[index].degree += 1;
        index
    }

    /// One step of the Fruchterman-Reingold algorithm: all terms repel each other, and triples pull.
    fn relax(&mut self, temperature: f64) {
        let mut forces: Vec<[f64; 2]> =
            self.nodes.iter().map(|node| [0, 1].map(|axis| -node.at[axis] * GRAVITY[axis])).collect();
        let mut push = |one: usize, other: usize, strength: fn(f64) -> f64| {
            let apart = [0, 1].map(|axis| self.nodes[one].at[axis] - self.nodes[other].at[axis]);
            let strength = strength((apart[0] * apart[0] + apart[1] * apart[1]).max(1e-4));
            for axis in [0, 1] {
                forces[one][axis] += apart[axis] * strength;
                forces[other][axis] -= apart[axis] * strength;
            }
        };
        for one in 0..self.nodes.len() {
            (0..one).for_each(|other| push(one, other, |squared| 1.0 / squared));
        }
        self.edges.iter().for_each(|edge| push(edge.from, edge.to, |squared| -squared.sqrt() / 2.0));
        for (node, force) in self.nodes.iter_mut().zip(forces) {
            let step = (temperature / force[0].hypot(force[1]).max(1e-9)).min(0.5);
            node.at = [0, 1].map(|axis| node.at[axis] + force[axis] * step);
        }
    }

    fn fit(&mut self) {
        for (axis, size) in [WIDTH, HEIGHT].into_iter().enumerate() {
            let places = || self.nodes.iter().map(|node| node.at[axis]);
            let (least, most) = (places().fold(f64::MAX, f64::min), places().fold(f64::MIN, f64::max));
            let scale = ((size - 2.0 * MARGIN[axis]) / (most - least).max(1e-9)).min(160.0);
            for node in &mut self.nodes {
                node.at[axis] = (size / 2.0 + (node.at[axis] - least.midpoint(most)) * scale).round();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terms_lie_apart_and_inside_the_picture() {
        let names: Vec<String> = (0..30).map(|number| format!("term {number}")).collect();
        let tree = (1..30).map(|child| [names[child / 3].as_str(), "has", names[child].as_str()]);
        let drawing = Drawing::of(tree.chain([["alone", "is", "Alone"], ["term 0", "owns", "term 1"]]));
        assert_eq!((drawing.nodes.len(), drawing.edges.len()), (31, 30));
        for (index, Node { at: [x, y], .. }) in drawing.nodes.iter().enumerate() {
            assert!((0.0..WIDTH).contains(x) && (0.0..HEIGHT).contains(y));
            assert!(
                drawing.nodes[..index].iter().all(|other| (other.at[0] - x).hypot(other.at[1] - y) > 24.0)
            );
        }
    }
}
