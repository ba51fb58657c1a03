//! The centroid of polygons with holes, by the shoelace formula.

/// Accumulates `Σ ±A·c / Σ ±A` over rings of area `A` and centroid `c`, where holes are negative.
#[derive(Default)]
pub struct Centroid {
    /// The first vertex. Coordinates are relative to it, so that the cross products do not cancel.
    origin: Option<[f64; 2]>,
    area: f64,
    moment: [f64; 2],
}

impl Centroid {
    /// Adds a polygon: its exterior ring, then its holes. Rings may have either orientation.
    pub fn add_polygon(
        &mut self,
        rings: impl IntoIterator<Item = impl IntoIterator<Item = [f64; 2]>>,
    ) {
        for (ring_index, ring) in rings.into_iter().enumerate() {
            let mut vertices = ring.into_iter();
            let Some(first) = vertices.next() else { continue };
            let origin = *self.origin.get_or_insert(first);
            let to_local = |[x, y]: [f64; 2]| [x - origin[0], y - origin[1]];
            let (mut previous, mut area, mut moment) = (to_local(first), 0.0, [0.0; 2]);
            for vertex in vertices.chain([first]).map(to_local) {
                let cross = previous[0] * vertex[1] - vertex[0] * previous[1];
                area += cross / 2.0;
                moment = [0, 1].map(|i| moment[i] + (previous[i] + vertex[i]) * cross / 6.0);
                previous = vertex;
            }
            let sign = if ring_index == 0 { area.signum() } else { -area.signum() };
            self.area += sign * area;
            self.moment = [0, 1].map(|i| self.moment[i] + sign * moment[i]);
        }
    }

    /// The centroid; the first vertex if the area is zero; NaN if there is no vertex.
    pub fn finish(self) -> [f64; 2] {
        let origin = self.origin.unwrap_or([f64::NAN; 2]);
        if self.area > 0.0 {
            [0, 1].map(|i| origin[i] + self.moment[i] / self.area)
        } else {
            origin
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn make_square(x: f64, y: f64, side: f64) -> [[f64; 2]; 4] {
        [[x, y], [x + side, y], [x + side, y + side], [x, y + side]]
    }

    #[test]
    fn holes_and_parts_are_weighted_by_area() {
        let mut clockwise_part = make_square(10.0, 0.0, 3.0);
        clockwise_part.reverse();
        let mut centroid = Centroid::default();
        centroid.add_polygon([make_square(0.0, 0.0, 4.0), make_square(1.0, 1.0, 1.0)]);
        centroid.add_polygon([clockwise_part]);
        // (16·2 − 1.5 + 9·11.5) / 24 and (16·2 − 1.5 + 9·1.5) / 24
        let [x, y] = centroid.finish();
        assert!((x - 134.0 / 24.0).abs() < 1e-12 && (y - 44.0 / 24.0).abs() < 1e-12);
    }
}
