//! Tissue images, as scanpy stores them in `uns["spatial"]`.

use tissuegraph_anndata::Element;
use tissuegraph_data::ndarray::Array3;

use super::Study;
use crate::conventions::positions::SPATIAL;
use crate::error::{Result, WithPath};

/// An image of a section, in the coordinate frame of [`Study::read_image_positions`].
#[derive(Clone, Debug, PartialEq)]
pub struct TissueImage {
    /// Rows × columns × RGB channels.
    pub pixels: Array3<u8>,
    /// Image pixels per unit of the positions.
    pub scale: f64,
    /// A spot's diameter in the unit of the positions, if the file gives it.
    pub spot_diameter: Option<f64>,
}

impl Study {
    /// The image of a sample, or of the only section. `sizes`, such as `hires` and `lowres`, are tried in order.
    ///
    /// # Errors
    /// If the image cannot be read.
    pub fn read_image(&self, sample: Option<&str>, sizes: &[&str]) -> Result<Option<TissueImage>> {
        let Some(libraries) = self.data.uns.get(SPATIAL).and_then(Element::as_dict) else {
            return Ok(None);
        };
        let sections: Vec<_> =
            libraries.iter().filter(|(_, entry)| entry.as_dict().is_some()).collect();
        let is_one_section = self.dataset().several_samples().is_none();
        let single_library = sections.first().filter(|_| sections.len() == 1 && is_one_section);
        let sample_library =
            sample.filter(|sample| self.data.get_uns(&[SPATIAL, sample]).is_some());
        let Some(library) = sample_library.or(single_library.map(|(name, _)| name.as_str())) else {
            return Ok(None);
        };

        let get_entry = |group, key: &str| self.data.get_uns(&[SPATIAL, library, group, key]);
        let get_scale_factor = |key: &str| get_entry("scalefactors", key)?.to_json().ok()?.as_f64();
        let selected = sizes.iter().find_map(|size| match get_entry("images", size)? {
            Element::Array(image) if (2..=3).contains(&image.shape.len()) && !image.is_empty() => {
                Some((
                    image,
                    image.number_type()?,
                    get_scale_factor(&format!("tissue_{size}_scalef"))?,
                ))
            }
            _ => None,
        });
        let Some((image, number_type, scale)) = selected else { return Ok(None) };
        let values = image.to_vec::<f32>().with_path(&self.name)?;
        let max_value = values.iter().copied().fold(0.0, f32::max);
        let gain = if number_type.is_float() && max_value <= 1.0 {
            255.0
        } else {
            255.0 / max_value.max(255.0)
        };
        let (width, channels) = (image.shape[1], image.shape.get(2).copied().unwrap_or(1));
        let pixels =
            Array3::from_shape_fn((image.row_count(), width, 3), |(row, column, channel)| {
                let channel = if channels < 3 { 0 } else { channel };
                (values[(row * width + column) * channels + channel] * gain + 0.5) as u8
            });
        Ok(Some(TissueImage {
            pixels,
            scale,
            spot_diameter: get_scale_factor("spot_diameter_fullres"),
        }))
    }
}
