//! The transforms and scores of an alignment.

use std::fmt;

use ndarray::Axis;
use serde::{Deserialize, Serialize};
use tissuegraph_data::{Labels, Layout};
use tissuegraph_metrics::{MetricError, alignment_accuracy};
use tissuegraph_spatial_graph::Space;

use super::{Alignment, iter_coupling};
use crate::error::Result;

/// Each section's transform and goodness of fit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AlignmentSummary {
    /// The sections, in order.
    pub sections: Vec<SectionSummary>,
    /// The mean of the sections' agreements.
    pub agreement: Option<f64>,
    /// The mean of the sections' accuracies.
    pub accuracy: Option<f64>,
}

/// One section's transform, and its scores against the section before it or PASTE's centre.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SectionSummary {
    /// The sample's name.
    pub sample: String,
    /// With `shift`, the transform: `aligned = matrix · position + shift`.
    pub matrix: [[f64; 2]; 2],
    /// See `matrix`.
    pub shift: [f64; 2],
    /// The rotation angle, from x towards y.
    pub degrees: f64,
    /// Whether y is negated before the rotation.
    pub flipped: bool,
    /// The scale factor, which is 1 unless the sections' units differ.
    pub scale: f64,
    /// The correlation of smoothed expression where the sections overlap.
    pub correlation: Option<f64>,
    /// The fraction of the smaller section that the other covers.
    pub overlap: Option<f64>,
    /// The relative margin of the score over that of the best clearly different pose, from 0 to 1.
    pub margin: Option<f64>,
    /// Whether the correlation or the margin is too low to rely on the pose.
    pub doubtful: bool,
    /// PASTE's objective.
    pub objective: Option<f64>,
    /// PASTE's accuracy: the fraction of the coupling that joins spots with one annotation.
    pub accuracy: Option<f64>,
    /// The fraction of both sections' annotated spots whose nearest neighbour in the other section has the same annotation.
    pub agreement: Option<f64>,
}

impl Alignment {
    /// The transforms and their scores, with the agreement of `truth` between sections if it is given.
    ///
    /// # Errors
    /// If `truth` has another length than the dataset of the fit.
    pub fn summarize(&self, truth: Option<&Labels>) -> Result<AlignmentSummary> {
        if let Some(truth) = truth.filter(|truth| truth.len() != self.samples.len()) {
            return Err(MetricError::LengthMismatch(truth.len(), self.samples.len()).into());
        }
        let groups = self.samples.group_rows();
        let summarize_section = |(index, name): (usize, &String)| {
            let (transform, previous) = (self.transforms[index], self.previous_samples[index]);
            let fit = self.fits[index];
            let link = self.links.iter().find(|link| link.moving == index);
            // The centre has the first section's spots, so their coupling says nothing.
            let pair_link = link.filter(|link| link.fixed != link.moving);
            let stacked_previous = previous.filter(|_| self.method.layout() == Layout::Stacked);
            SectionSummary {
                sample: name.clone(),
                matrix: transform.matrix,
                shift: transform.shift,
                degrees: transform.get_rotation_degrees(),
                flipped: transform.is_flipped(),
                scale: transform.get_scale_factor(),
                correlation: fit.map(|fit| fit.correlation),
                overlap: fit.map(|fit| fit.overlap),
                margin: fit.map(|fit| fit.margin),
                doubtful: fit.is_some_and(|fit| fit.is_unreliable()),
                objective: link.map(|link| link.objective),
                // A section without annotated spots has no scores.
                accuracy: truth.zip(pair_link).and_then(|(truth, link)| {
                    alignment_accuracy(truth, iter_coupling(link, &groups)).ok()
                }),
                agreement: truth.zip(stacked_previous).and_then(|(truth, previous)| {
                    let (a, b) = (&groups[previous], &groups[index]);
                    alignment_accuracy(
                        truth,
                        self.match_nearest(a, b).chain(self.match_nearest(b, a)),
                    )
                    .ok()
                }),
            }
        };
        let sections: Vec<_> =
            self.samples.names().iter().enumerate().map(summarize_section).collect();
        let compute_mean = |score: fn(&SectionSummary) -> Option<f64>| {
            ndarray::Array1::from_iter(sections.iter().filter_map(score)).mean()
        };
        let (agreement, accuracy) =
            (compute_mean(|section| section.agreement), compute_mean(|section| section.accuracy));
        Ok(AlignmentSummary { sections, agreement, accuracy })
    }

    /// Each of `spots` with its nearest neighbour among `others`, and a mass of 1.
    fn match_nearest(
        &self,
        spots: &[usize],
        others: &[usize],
    ) -> impl Iterator<Item = (usize, usize, f64)> {
        let positions = |spots| self.positions.select(Axis(0), spots);
        let nearest = Space::new(positions(others).view(), None)
            .find_nearest_to_positions(positions(spots).view(), 1);
        spots
            .iter()
            .enumerate()
            .map(move |(index, &spot)| (spot, others[nearest.indices(index)[0] as usize], 1.0))
    }
}

impl fmt::Display for AlignmentSummary {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        writeln!(formatter, "{} sections in one frame", self.sections.len())?;
        self.sections.iter().try_for_each(|section| writeln!(formatter, "  {section}"))
    }
}

impl fmt::Display for SectionSummary {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { sample, degrees, shift: [x, y], .. } = self;
        let flipped = if self.flipped { "flipped, " } else { "" };
        write!(
            formatter,
            "{sample}: {flipped}rotated by {degrees:.1}°, translated by ({x:.1}, {y:.1})"
        )?;
        let scores = [
            ("scale", Some(self.scale).filter(|scale| (scale - 1.0).abs() > 1e-6)),
            ("correlation", self.correlation),
            ("overlap", self.overlap),
            ("margin", self.margin),
            ("objective", self.objective),
            ("accuracy", self.accuracy),
            ("agreement", self.agreement),
        ];
        for (name, score) in scores.into_iter().filter_map(|(name, score)| Some((name, score?))) {
            write!(formatter, ", {name} {score:.3}")?;
        }
        formatter.write_str(if self.doubtful { " (doubtful)" } else { "" })
    }
}
