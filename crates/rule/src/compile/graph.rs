//! A `graph` step: resolves each node's `needs`, and orders the nodes by them.

use super::Compiler;
use super::link::{Body, Draft, NodeDraft};
use super::surroundings::Construct;
use crate::grammar;
use crate::limits::GRAPH_NODES;
use crate::problem::{Complaint, Position, excerpt, suggest};
use crate::yaml::{Content, Node};
use compact_str::format_compact;
use indexmap::IndexMap;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// What one node names, as places in the file's list, each with where it is named.
struct Edges {
    all: IndexMap<usize, Position>,
    any: IndexMap<usize, Position>,
}

impl Edges {
    fn iter(&self) -> impl Iterator<Item = (usize, Position)> {
        self.all.iter().chain(&self.any).map(|(needed, at)| (*needed, *at))
    }
}

impl Compiler {
    pub(super) fn graph(&mut self, node: &Node, path: &str) -> Option<Body> {
        let items = self.list(node)?;
        if !(1..=GRAPH_NODES).contains(&items.len()) {
            self.references.excuse(node);
            let message = format!("a graph takes from 1 step to the limit of {GRAPH_NODES}, and has {}", items.len());
            return self.refuse(node.at, Complaint::new(message));
        }
        let frame = self.frame(Construct::Graph);
        let drafts = self.nested(node, |this| {
            this.each(items.iter().enumerate(), |this, (place, item)| {
                let path = format_compact!("{path}.graph[{place}]");
                this.within(frame.part(place), |this| this.step(item, path, &grammar::NODE))
            })
        });
        let ids = items.iter().enumerate().filter_map(|(place, item)| Some((id(item)?, place))).collect();
        let edges = self.each(items.iter(), |this, item| {
            let (all, any) = (this.needed(item, "needs", &ids), this.needed(item, "needs_any", &ids));
            Some(Edges { all: all?, any: any? })
        })?;
        let order = match sort(&edges) {
            Ok(order) => order,
            Err(cycle) => return self.refuse_cycle(&cycle, items),
        };
        let ancestors = ancestors(&edges, &order);
        let nodes = drafts.map(|drafts| nodes(drafts, &edges, &order, &ancestors));
        self.references.ancestors.insert(frame.serial, ancestors);
        nodes.map(Body::Graph)
    }

    fn needed(&mut self, step: &Node, key: &str, ids: &IndexMap<&str, usize>) -> Option<IndexMap<usize, Position>> {
        let names = match step.get(key) {
            None => &[],
            Some(Node { content: Content::List(names), .. }) => &**names,
            Some(name) => std::slice::from_ref(name),
        };
        let needed = self.each(names.iter(), |this, node| {
            let name = this.text(node)?;
            ids.get(name).map(|place| (*place, node.at)).or_else(|| {
                let complaint = Complaint::new(format!("no step of this graph has the id `{}`", excerpt(name)));
                this.refuse(node.at, complaint.help(suggest(name, "ids in this graph", ids.keys().copied())))
            })
        });
        needed.map(IndexMap::from_iter)
    }

    fn refuse_cycle(&mut self, cycle: &[(usize, Position)], items: &[Node]) -> Option<Body> {
        let (last, at) = *cycle.last()?;
        let places = std::iter::once(last).chain(cycle.iter().map(|(place, _)| *place));
        let names: Vec<_> = places.filter_map(|place| id(&items[place])).collect();
        let complaint = Complaint::new(format!("the graph has a cycle: {}", excerpt(&names.join(" needs "))));
        self.refuse(at, complaint.help("remove one of these needs; to repeat steps, use `while`"))
    }
}

fn id(step: &Node) -> Option<&str> {
    step.get("id")?.as_scalar()?.as_str()
}

/// Each node after all that it needs, and otherwise as in the file. Fails with the edges of a cycle.
fn sort(edges: &[Edges]) -> Result<Vec<usize>, Vec<(usize, Position)>> {
    let mut unmet: Vec<usize> = edges.iter().map(|edges| edges.iter().count()).collect();
    let mut dependants = vec![Vec::new(); edges.len()];
    for (place, edges) in edges.iter().enumerate() {
        edges.iter().for_each(|(needed, _)| dependants[needed].push(place));
    }
    let mut ready: BinaryHeap<_> = (0..edges.len()).filter(|place| unmet[*place] == 0).map(Reverse).collect();
    let mut order = Vec::new();
    while let Some(Reverse(place)) = ready.pop() {
        order.push(place);
        for &dependant in &dependants[place] {
            unmet[dependant] -= 1;
            ready.extend((unmet[dependant] == 0).then_some(Reverse(dependant)));
        }
    }
    let Some(mut place) = unmet.iter().position(|count| *count > 0) else { return Ok(order) };
    // Every node that is left needs another that is left, so following those comes round.
    let mut walk = IndexMap::new();
    while !walk.contains_key(&place) {
        let edge = edges[place].iter().find(|(needed, _)| unmet[*needed] > 0).expect("it has an unmet need");
        walk.insert(place, edge);
        place = edge.0;
    }
    Err(walk.into_iter().skip_while(|(from, _)| *from != place).map(|(_, edge)| edge).collect())
}

/// Each node's, in ascending order.
fn ancestors(edges: &[Edges], order: &[usize]) -> Vec<Vec<usize>> {
    let mut reaches = vec![Vec::new(); edges.len()];
    for &place in order {
        let mut row = vec![false; edges.len()];
        for (needed, _) in edges[place].iter() {
            row[needed] = true;
            row.iter_mut().zip(&reaches[needed]).for_each(|(own, inherited)| *own |= inherited);
        }
        reaches[place] = row;
    }
    reaches.iter().map(|row| (0..row.len()).filter(|other| row[*other]).collect()).collect()
}

fn nodes(drafts: Vec<Draft>, edges: &[Edges], order: &[usize], ancestors: &[Vec<usize>]) -> Vec<NodeDraft> {
    let mut ranks = vec![0; order.len()];
    order.iter().zip(0..).for_each(|(place, rank)| ranks[*place] = rank);
    let ranked = |places: &mut dyn Iterator<Item = &usize>| places.map(|place| ranks[*place]).collect::<Vec<u32>>();
    let nodes = drafts.into_iter().enumerate().map(|(place, step)| {
        let mut ancestors = ranked(&mut ancestors[place].iter());
        ancestors.sort_unstable_by_key(|rank| Reverse(*rank));
        let (needs, needs_any) = (ranked(&mut edges[place].all.keys()), ranked(&mut edges[place].any.keys()));
        NodeDraft { step, rank: ranks[place], needs, needs_any, ancestors }
    });
    nodes.collect()
}
