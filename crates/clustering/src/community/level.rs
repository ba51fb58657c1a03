//! One aggregation level of a graph, with the local moving and refinement phases.

use std::borrow::Cow;
use std::collections::VecDeque;

use rand::seq::SliceRandom;
use tissuegraph_data::{Rng, SparseMatrix, sparse};

/// A graph whose nodes may be aggregates of nodes. Self-loops contribute only to the degrees.
pub(super) struct Level<'a> {
    offsets: Cow<'a, [usize]>,
    targets: Cow<'a, [u32]>,
    weights: Cow<'a, [f32]>,
    degrees: Vec<f64>,
    /// The resolution divided by the sum of the degrees.
    penalty: f64,
}

impl<'a> Level<'a> {
    pub fn from_graph(graph: &'a SparseMatrix, resolution: f64) -> Self {
        let degrees = sparse::row_sums(graph);
        let penalty = resolution / degrees.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        let (targets, weights) = (graph.indices().into(), graph.data().into());
        Self { offsets: graph.proper_indptr(), targets, weights, degrees, penalty }
    }

    pub fn len(&self) -> usize {
        self.degrees.len()
    }

    pub fn create_singletons(&self) -> Vec<u32> {
        (0..self.len() as u32).collect()
    }

    fn iter_edges(&self, node: usize) -> impl Iterator<Item = (usize, f32)> {
        let range = self.offsets[node]..self.offsets[node + 1];
        let edges = self.targets[range.clone()].iter().zip(&self.weights[range]);
        edges
            .map(|(&neighbor, &weight)| (neighbor as usize, weight))
            .filter(move |edge| edge.0 != node)
    }

    fn shuffle_nodes(&self, rng: &mut Rng) -> Vec<u32> {
        let mut nodes = self.create_singletons();
        nodes.shuffle(rng);
        nodes
    }

    /// The summed degree of each community.
    fn compute_volumes(&self, communities: &[u32]) -> Vec<f64> {
        let mut volumes = vec![0.0; self.len()];
        communities
            .iter()
            .zip(&self.degrees)
            .for_each(|(&community, degree)| volumes[community as usize] += degree);
        volumes
    }

    /// The local moving phase: moves each node to the community with the largest modularity gain, until no gain is
    /// positive. After the first pass, only the neighbours of a moved node are revisited.
    pub fn move_nodes(&self, communities: &mut [u32], rng: &mut Rng) {
        let (mut volumes, mut community_weights) =
            (self.compute_volumes(communities), CommunityWeights::new(self.len()));
        let mut sizes = vec![0u32; self.len()];
        communities.iter().for_each(|&community| sizes[community as usize] += 1);
        let mut empty_communities: Vec<u32> =
            (0..).zip(&sizes).filter(|entry| *entry.1 == 0).map(|entry| entry.0).collect();
        let (mut queue, mut is_queued) =
            (VecDeque::from(self.shuffle_nodes(rng)), vec![true; self.len()]);
        while let Some(node) = queue.pop_front().map(|node| node as usize) {
            is_queued[node] = false;
            let (current, degree) = (communities[node], self.degrees[node]);
            self.iter_edges(node).for_each(|(neighbor, weight)| {
                community_weights.add(communities[neighbor], weight)
            });
            volumes[current as usize] -= degree;
            let compute_gain = |to: u32, edge_weight: f32| {
                f64::from(edge_weight) - self.penalty * degree * volumes[to as usize]
            };
            // The margin prevents oscillation due to rounding error.
            let mut best = (
                current,
                compute_gain(current, community_weights.weights[current as usize]) + 1e-6 * degree,
            );
            let empty_community = empty_communities
                .last()
                .filter(|_| sizes[current as usize] > 1)
                .map(|&community| (community, 0.0));
            for (community, edge_weight) in community_weights.drain().chain(empty_community) {
                if compute_gain(community, edge_weight) > best.1 {
                    best = (community, compute_gain(community, edge_weight));
                }
            }
            let target = best.0;
            volumes[target as usize] += degree;
            if target == current {
                continue;
            }
            empty_communities.pop_if(|community| *community == target);
            communities[node] = target;
            sizes[target as usize] += 1;
            sizes[current as usize] -= 1;
            empty_communities.extend((sizes[current as usize] == 0).then_some(current));
            for (neighbor, _) in self.iter_edges(node) {
                if communities[neighbor] != target
                    && !std::mem::replace(&mut is_queued[neighbor], true)
                {
                    queue.push_back(neighbor as u32);
                }
            }
        }
    }

    /// Leiden's refinement phase: splits the communities into connected subcommunities. Each node that is still a
    /// singleton joins the subcommunity of its own community with the largest gain.
    pub fn refine_partition(&self, communities: &[u32], rng: &mut Rng) -> Vec<u32> {
        let (mut subcommunities, mut volumes) = (self.create_singletons(), self.degrees.clone());
        let (mut is_singleton, mut community_weights) =
            (vec![true; self.len()], CommunityWeights::new(self.len()));
        for node in self.shuffle_nodes(rng).into_iter().map(|node| node as usize) {
            if !is_singleton[node] {
                continue;
            }
            let internal_edges =
                self.iter_edges(node).filter(|edge| communities[edge.0] == communities[node]);
            internal_edges.for_each(|(neighbor, weight)| {
                community_weights.add(subcommunities[neighbor], weight)
            });
            let cost = self.penalty * self.degrees[node];
            let gains = community_weights.drain().map(|(subcommunity, edge_weight)| {
                (subcommunity, f64::from(edge_weight) - cost * volumes[subcommunity as usize])
            });
            if let Some((subcommunity, 0.0..)) = gains.max_by(|a, b| a.1.total_cmp(&b.1)) {
                (subcommunities[node], is_singleton[subcommunity as usize]) = (subcommunity, false);
                volumes[subcommunity as usize] += self.degrees[node];
            }
        }
        subcommunities
    }

    /// The aggregate graph, whose nodes are the `group_count` groups.
    pub fn aggregate(&self, groups: &[u32], group_count: usize) -> Level<'static> {
        let mut members = self.create_singletons();
        members.sort_by_key(|&node| groups[node as usize]);
        let (mut offsets, mut targets, mut weights) = (vec![0], Vec::new(), Vec::new());
        let mut community_weights = CommunityWeights::new(group_count);
        for nodes in members.chunk_by(|&a, &b| groups[a as usize] == groups[b as usize]) {
            let group = groups[nodes[0] as usize];
            let edges = nodes.iter().flat_map(|&node| self.iter_edges(node as usize));
            let external_edges = edges.filter(|edge| groups[edge.0] != group);
            external_edges
                .for_each(|(neighbor, weight)| community_weights.add(groups[neighbor], weight));
            for (target, weight) in community_weights.drain() {
                targets.push(target);
                weights.push(weight);
            }
            offsets.push(targets.len());
        }
        let mut degrees = self.compute_volumes(groups);
        degrees.truncate(group_count);
        let (offsets, targets, weights) = (offsets.into(), targets.into(), weights.into());
        Level { offsets, targets, weights, degrees, penalty: self.penalty }
    }
}

/// A sparse accumulator of the edge weight from one node to each community.
struct CommunityWeights {
    weights: Vec<f32>,
    touched: Vec<u32>,
}

impl CommunityWeights {
    fn new(community_count: usize) -> Self {
        Self { weights: vec![0.0; community_count], touched: Vec::new() }
    }

    fn add(&mut self, community: u32, weight: f32) {
        let sum = &mut self.weights[community as usize];
        if *sum == 0.0 && weight > 0.0 {
            self.touched.push(community);
        }
        *sum += weight;
    }

    /// The accumulated weights. The iterator must be fully consumed, which resets the accumulator for the next node.
    fn drain(&mut self) -> impl Iterator<Item = (u32, f32)> {
        self.touched
            .drain(..)
            .map(|community| (community, std::mem::take(&mut self.weights[community as usize])))
    }
}
