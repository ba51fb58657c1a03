//! Resolves the spots' positions, their sample column and the samples' layout.

use tissuegraph_anndata::{AnnData, ColumnValues, DataFrame};
use tissuegraph_data::{Labels, Layout, Note};

use super::placeholders::remove_placeholders;
use super::{Usage, samples};
use crate::conventions::StudyMetadataExt;
use crate::conventions::positions::{self, PositionArray, SPATIAL};
use crate::error::{PositionError, Result};
use crate::{Needs, Positions, ReadOptions};

pub struct SpotLayout {
    pub positions: Option<PositionArray>,
    pub sample_key: Option<String>,
    pub layout: Layout,
}

impl SpotLayout {
    /// Resolves the layout of `data`, and records in its metadata the choices that later reads must repeat.
    pub fn resolve(
        data: &mut AnnData,
        options: &ReadOptions,
        needs: Needs,
        notes: &mut Vec<Note>,
    ) -> Result<Self> {
        let mut positions =
            find_unaligned_positions(data, &options.positions, needs.positions, notes)?;
        let mut sample_key = read_stated_sample_key(data, options);
        let metadata = data.read_metadata();
        let mut layout = metadata.layout.filter(|_| sample_key.is_some()).unwrap_or_default();
        if options.sample_key.is_none()
            && sample_key.is_none()
            && needs.positions != Positions::Unused
            && let Some(detected) = samples::detect_samples(data, positions.as_ref())?
        {
            let message = format!(
                "obs[\"{}\"] marks {} sections, so they are taken as samples",
                detected.key,
                if detected.layout == Layout::Given { "adjoining" } else { "separate" }
            );
            notes.push(Note::with_hint(message, "{sample_key=none} joins them"));
            (sample_key, layout) = (Some(detected.key), detected.layout);
        }
        if let Some(located) = &mut positions {
            let labels = sample_key.as_ref().map(|key| data.obs.read_column(key)).transpose()?;
            let labels = labels.map(ColumnValues::into_labels);
            let list_all_rows = || vec![(0..data.obs.len()).collect()];
            let groups = labels.as_ref().map_or_else(list_all_rows, Labels::group_rows);
            remove_placeholders(located, &groups);
            if needs.counts && metadata.is_sample_key_stated.is_none() {
                samples::ensure_no_overlay(
                    data,
                    located,
                    &groups,
                    labels.as_ref().map(Labels::names),
                )?;
            }
        }
        // Positions that are all placeholders or NaN count as absent.
        let has_any_position =
            |located: &PositionArray| (0..data.obs.len()).any(|row| located.has_position(row));
        positions = positions
            .filter(|located| needs.positions == Positions::Required || has_any_position(located));
        if matches!(layout, Layout::Stacked | Layout::Stitched) && positions.is_some() {
            let is_applicable =
                |key: &String| options.positions.is_empty() && data.obsm.contains_key(key);
            match metadata.aligned.filter(is_applicable) {
                Some(_) if !needs.aligned_positions => {}
                Some(key) => positions = Some(positions::read_obsm_positions(data, &key)?),
                None => layout = Layout::Separate,
            }
        }
        Ok(Self { positions, sample_key, layout })
    }

    /// Excludes the spots that have no position or no sample.
    pub fn retain_located(
        &self,
        obs: &DataFrame,
        usage: &mut Usage,
        rows: &mut Vec<usize>,
    ) -> Result<()> {
        if let Some(located) = &self.positions {
            usage.retain(rows, "without a position", |row| located.has_position(row))?;
        }
        if let Some(key) = &self.sample_key {
            let labels = obs.read_column(key)?.into_labels();
            usage.retain(rows, "without a sample", |row| labels.codes()[row].is_some())?;
        }
        Ok(())
    }
}

/// The positions at the `requested` location, else at the one in the metadata, else under a conventional name.
fn find_unaligned_positions(
    data: &mut AnnData,
    requested: &[String],
    requirement: Positions,
    notes: &mut Vec<Note>,
) -> Result<Option<PositionArray>> {
    if requirement == Positions::Unused {
        return Ok(None);
    }
    let stored_location = data.read_metadata().positions.unwrap_or_default();
    let located = positions::find_positions(
        data,
        if requested.is_empty() { &stored_location } else { requested },
    )?;
    match &located {
        None if requirement == Positions::Required => {
            return Err(PositionError::Missing.into());
        }
        Some(located) if !data.obsm.contains_key(SPATIAL) => {
            notes.push(format!("the positions are taken from {}", located.location).into());
            data.obsm.insert(SPATIAL.into(), located.to_element());
        }
        Some(_) if !requested.is_empty() => data.update_metadata(|metadata| metadata.positions = Some(requested.into())),
        Some(located) if stored_location.is_empty() && !located.is_default() => notes.push(format!(
            "obsm[\"{SPATIAL}\"] is local to each field of view, so the positions are taken from {}",
            located.location
        ).into()),
        _ => {}
    }
    Ok(located.map(PositionArray::without_constant_z))
}

/// The sample column from the options or the metadata. One from the options is recorded in the metadata.
fn read_stated_sample_key(data: &mut AnnData, options: &ReadOptions) -> Option<String> {
    let stated = samples::resolve_sample_key(data, options.sample_key.as_deref());
    if options.sample_key.is_some() {
        data.update_metadata(|metadata| {
            if stated != metadata.sample_key {
                // The stored layout described other samples.
                (metadata.sample_key, metadata.layout, metadata.series_key) =
                    (stated.clone(), None, None);
            }
            metadata.is_sample_key_stated = Some(true);
        });
    }
    stated
}
