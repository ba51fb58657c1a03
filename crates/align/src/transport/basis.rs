//! The spanning tree of the network simplex.
//!
//! Nodes are the rows, then the columns. They are kept in depth-first order in one array, so a
//! subtree is a slice: a pivot moves it with a few block copies, without the pointer chasing of a linked list.

/// The arc from a row to a column.
#[derive(Clone, Copy, Debug)]
pub(super) struct Arc {
    pub row: u32,
    pub column: u32,
    pub cost: f64,
}

/// A basic feasible solution. `parent`, `flow` and `cost` describe the arc above each node.
#[derive(Clone, Debug)]
pub(super) struct Basis {
    row_count: u32,
    parent: Vec<u32>,
    flow: Vec<i128>,
    cost: Vec<f64>,
    size: Vec<u32>,
    order: Vec<u32>,
    /// Each node's index in `order`.
    order_index: Vec<u32>,
    /// On a tree arc, the row's potential exceeds the column's by the cost.
    potential: Vec<f64>,
    paths: [Vec<u32>; 2],
    moved_nodes: Vec<u32>,
}

impl Basis {
    /// The north-west corner solution. The totals must be equal, and no smaller partial sums may
    /// be.
    pub fn from_northwest_corner(supplies: &[i128], demands: &[i128]) -> Self {
        let (row_count, node_count) = (supplies.len(), supplies.len() + demands.len());
        let mut remaining: Vec<i128> = supplies.iter().chain(demands).copied().collect();
        let (mut parent, mut flow) = (vec![0; node_count], vec![0; node_count]);
        let (mut row, mut column) = (0, row_count);
        let mut order = vec![0];
        let (mut child, mut parent_node) = (column, row);
        while order.len() < node_count {
            let amount = remaining[row].min(remaining[column]);
            (parent[child], flow[child]) = (parent_node as u32, amount);
            order.push(child as u32);
            remaining[row] -= amount;
            remaining[column] -= amount;
            if remaining[row] == 0 {
                row += 1;
                (child, parent_node) = (row, column);
            } else {
                column += 1;
                (child, parent_node) = (column, row);
            }
        }
        let (mut size, mut order_index) = (vec![1; node_count], vec![0; node_count]);
        for (index, &node) in order.iter().enumerate().skip(1).rev() {
            order_index[node as usize] = index as u32;
            size[parent[node as usize] as usize] += size[node as usize];
        }
        Self {
            row_count: row_count as u32,
            parent,
            flow,
            cost: vec![0.0; node_count],
            size,
            order,
            order_index,
            potential: vec![0.0; node_count],
            paths: Default::default(),
            moved_nodes: Vec::new(),
        }
    }

    /// The tree's arcs with their flows.
    pub fn arcs(&self) -> impl Iterator<Item = (Arc, i128)> {
        (1..self.parent.len()).map(|node| (self.get_parent_arc(node), self.flow[node]))
    }

    fn get_parent_arc(&self, node: usize) -> Arc {
        let (a, b) = (node as u32, self.parent[node]);
        Arc { row: a.min(b), column: a.max(b) - self.row_count, cost: self.cost[node] }
    }

    /// Sets the costs of the tree's arcs, and recomputes the potentials.
    pub fn set_costs(&mut self, get_cost: impl Fn(Arc) -> f64) {
        for index in 1..self.order.len() {
            let node = self.order[index] as usize;
            self.cost[node] = get_cost(self.get_parent_arc(node));
            let sign = if node < self.row_count as usize { 1.0 } else { -1.0 };
            self.potential[node] =
                self.potential[self.parent[node] as usize] + sign * self.cost[node];
        }
    }

    /// The potentials of the rows and of the columns.
    pub fn potentials(&self) -> (&[f64], &[f64]) {
        self.potential.split_at(self.row_count as usize)
    }

    /// The change in total cost per unit of flow along the arc.
    #[inline]
    pub fn reduced_cost(&self, arc: &Arc) -> f64 {
        arc.cost - self.potential[arc.row as usize]
            + self.potential[(self.row_count + arc.column) as usize]
    }

    /// Adds the entering arc to the tree, and removes the arc of its cycle whose flow drops to
    /// zero.
    pub fn pivot(&mut self, arc: &Arc) {
        let ends = [arc.row, self.row_count + arc.column];
        let mut paths = std::mem::take(&mut self.paths);
        self.collect_path(ends[0], ends[1], &mut paths[0]);
        self.collect_path(ends[1], ends[0], &mut paths[1]);

        // From either end of the new arc, the cycle's arcs alternately lose and gain flow.
        let (mut amount, mut side, mut leaving) = (i128::MAX, 0, 0);
        for (path_index, path) in paths.iter().enumerate() {
            for (index, &node) in path.iter().enumerate().step_by(2) {
                if self.flow[node as usize] < amount {
                    (amount, side, leaving) = (self.flow[node as usize], path_index, index);
                }
            }
        }
        for path in &paths {
            for (index, &node) in path.iter().enumerate() {
                self.flow[node as usize] += if index % 2 == 0 { -amount } else { amount };
            }
        }

        let (stem, ancestors) = paths[side].split_at(leaving + 1);
        let anchor = ends[1 - side];
        let shift = self.reduced_cost(arc) * if side == 0 { 1.0 } else { -1.0 };
        self.move_subtree(stem, anchor);
        self.moved_nodes.iter().for_each(|&node| self.potential[node as usize] += shift);

        let moved_count = self.moved_nodes.len() as u32;
        ancestors.iter().for_each(|&node| self.size[node as usize] -= moved_count);
        paths[1 - side].iter().for_each(|&node| self.size[node as usize] += moved_count);
        // Reverse the stem: each node takes over the arc that was below it.
        let (mut parent, mut flow, mut cost, mut size) = (anchor, amount, arc.cost, moved_count);
        for &node in stem {
            let index = node as usize;
            self.parent[index] = std::mem::replace(&mut parent, node);
            std::mem::swap(&mut self.flow[index], &mut flow);
            std::mem::swap(&mut self.cost[index], &mut cost);
            size = moved_count - std::mem::replace(&mut self.size[index], size);
        }
        self.paths = paths;
    }

    /// Collects the nodes from `node` up to, and excluding, the first whose subtree contains
    /// `other`.
    fn collect_path(&self, mut node: u32, other: u32, path: &mut Vec<u32>) {
        let target = self.order_index[other as usize];
        path.clear();
        while target.wrapping_sub(self.order_index[node as usize]) >= self.size[node as usize] {
            path.push(node);
            node = self.parent[node as usize];
        }
    }

    /// Re-roots the subtree of the stem's last node at its first node, and attaches it under
    /// `anchor`.
    fn move_subtree(&mut self, stem: &[u32], anchor: u32) {
        let first_index = self.order_index[stem[0] as usize] as usize;
        let mut block = first_index..first_index;
        self.moved_nodes.clear();
        for &node in stem {
            let start = self.order_index[node as usize] as usize;
            let end = start + self.size[node as usize] as usize;
            self.moved_nodes.extend_from_slice(&self.order[start..block.start]);
            self.moved_nodes.extend_from_slice(&self.order[block.end..end]);
            block = start..end;
        }
        let insertion_index = self.order_index[anchor as usize] as usize + 1;
        let (start, changed) = if insertion_index <= block.start {
            self.order.copy_within(insertion_index..block.start, insertion_index + block.len());
            (insertion_index, insertion_index..block.end)
        } else {
            self.order.copy_within(block.end..insertion_index, block.start);
            (insertion_index - block.len(), block.start..insertion_index)
        };
        self.order[start..][..block.len()].copy_from_slice(&self.moved_nodes);
        for (&node, index) in self.order[changed.clone()].iter().zip(changed.start as u32..) {
            self.order_index[node as usize] = index;
        }
    }
}
