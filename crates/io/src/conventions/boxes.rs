//! Bounding boxes of groups of spots in the x-y plane, which show whether the groups share a coordinate frame.

use tissuegraph_data::Labels;

use super::positions::PositionArray;

/// The bounding box of some spots with finite positions.
#[derive(Clone, Copy, Debug)]
pub struct BoundingBox {
    min: [f64; 2],
    max: [f64; 2],
    spot_count: usize,
}

impl BoundingBox {
    /// `None` if none of the `rows` has a position.
    pub fn new(positions: &PositionArray, rows: &[usize]) -> Option<Self> {
        let create_point_box = |&row: &usize| {
            let point = [0, 1].map(|axis| positions.values[[row, axis]]);
            let is_finite = point.iter().all(|value| value.is_finite());
            is_finite.then_some(Self { min: point, max: point, spot_count: 1 })
        };
        rows.iter().filter_map(create_point_box).reduce(Self::merge)
    }

    fn merge(self, other: Self) -> Self {
        Self {
            min: [0, 1].map(|axis| self.min[axis].min(other.min[axis])),
            max: [0, 1].map(|axis| self.max[axis].max(other.max[axis])),
            spot_count: self.spot_count + other.spot_count,
        }
    }

    fn sides(&self) -> [f64; 2] {
        [0, 1].map(|axis| self.max[axis] - self.min[axis])
    }

    fn area(&self) -> f64 {
        self.sides().iter().product()
    }

    /// The ratio of the longer side to the shorter.
    pub fn aspect_ratio(&self) -> f64 {
        let [width, height] = self.sides();
        width.max(height) / width.min(height)
    }

    /// The sides of the intersection; a negative side is the gap between the boxes on that axis.
    fn intersect(&self, other: &Self) -> [f64; 2] {
        [0, 1].map(|axis| self.max[axis].min(other.max[axis]) - self.min[axis].max(other.min[axis]))
    }
}

/// The bounding box of each group that has a position.
pub struct GroupBoxes(Vec<BoundingBox>);

impl GroupBoxes {
    pub fn new(positions: &PositionArray, groups: &Labels) -> Self {
        Self(
            groups
                .group_rows()
                .iter()
                .filter_map(|rows| BoundingBox::new(positions, rows))
                .collect(),
        )
    }

    /// The total area of the boxes divided by the area of the box that encloses them: about the number of groups if
    /// each has a local frame, and at most 1 if they are disjoint.
    pub fn compute_coverage(&self) -> f64 {
        let union = self.0.iter().copied().reduce(BoundingBox::merge);
        self.0.iter().map(BoundingBox::area).sum::<f64>() / union.map_or(0.0, |union| union.area())
    }

    /// Whether two boxes share more than a tenth of the smaller one's area.
    pub fn has_overlap(&self) -> bool {
        self.iter_pairs().any(|(first, second)| {
            let area: f64 = first.intersect(second).iter().map(|side| side.max(0.0)).product();
            area > 0.1 * first.area().min(second.area())
        })
    }

    /// Whether two boxes are within one and a half spot pitches of each other.
    pub fn has_contact(&self) -> bool {
        self.iter_pairs().any(|(first, second)| {
            let pitch = (first.area() / first.spot_count as f64).sqrt();
            first.intersect(second).iter().all(|&side| side >= -1.5 * pitch)
        })
    }

    fn iter_pairs(&self) -> impl Iterator<Item = (&BoundingBox, &BoundingBox)> {
        let boxes = self.0.iter().enumerate();
        boxes.flat_map(|(index, first)| self.0[..index].iter().map(move |second| (first, second)))
    }
}
