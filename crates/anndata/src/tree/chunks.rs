//! Assembles the chunks of an HDF5 or Zarr array.

use std::ops::Range;

use crate::error::Result;

/// A regular grid of chunks over an array. Chunks at the edge are stored at full size.
#[derive(Clone, Debug)]
pub struct ChunkGrid {
    pub shape: Vec<usize>,
    pub chunk_shape: Vec<usize>,
}

impl ChunkGrid {
    /// `None` unless `chunk_shape` has a positive length for each axis. A scalar is one row.
    pub fn new(shape: &[usize], chunk_shape: &[usize]) -> Option<Self> {
        let promote_scalar = |axes: &[usize]| if axes.is_empty() { vec![1] } else { axes.to_vec() };
        (shape.len() == chunk_shape.len() && !chunk_shape.contains(&0)).then(|| Self {
            shape: promote_scalar(shape),
            chunk_shape: promote_scalar(chunk_shape),
        })
    }

    pub fn chunk_len(&self) -> usize {
        self.chunk_shape.iter().product()
    }

    /// The grid coordinates of the chunks that hold these rows.
    pub fn iter_coordinates(&self, rows: Range<usize>) -> impl Iterator<Item = Vec<usize>> + use<> {
        let first = rows.start / self.chunk_shape[0];
        let mut counts: Vec<_> = self
            .shape
            .iter()
            .zip(&self.chunk_shape)
            .map(|(axis, chunk)| axis.div_ceil(*chunk))
            .collect();
        counts[0] = rows.end.div_ceil(self.chunk_shape[0]) - first;
        (0..counts.iter().product()).map(move |mut flat_index: usize| {
            let mut coordinates = vec![0; counts.len()];
            for (coordinate, count) in coordinates.iter_mut().zip(&counts).rev() {
                (*coordinate, flat_index) = (flat_index % count, flat_index / count);
            }
            coordinates[0] += first;
            coordinates
        })
    }

    /// Fills `out` with `rows`, which start at a chunk boundary. One array element is `width` items
    /// of `out`, and `decode_chunk` decodes one whole chunk.
    pub fn read<T: Clone + Default>(
        &self,
        rows: Range<usize>,
        width: usize,
        out: &mut [T],
        mut decode_chunk: impl FnMut(&[usize], &mut [T]) -> Result<()>,
    ) -> Result<()> {
        let row_len = self.shape[1..].iter().product::<usize>() * width;
        let (chunk_len, mut scratch) = (self.chunk_len() * width, Vec::new());
        for coordinates in self.iter_coordinates(rows.clone()) {
            let out = &mut out[(coordinates[0] * self.chunk_shape[0] - rows.start) * row_len..];
            if self.chunk_shape[1..] == self.shape[1..] && out.len() >= chunk_len {
                decode_chunk(&coordinates, &mut out[..chunk_len])?;
            } else {
                scratch.resize(chunk_len, T::default());
                decode_chunk(&coordinates, &mut scratch)?;
                self.copy_chunk(0, &coordinates, width, &scratch, out);
            }
        }
        Ok(())
    }

    /// Copies the part of `chunk` that is inside the array, from `axis` inwards.
    fn copy_chunk<T: Clone>(
        &self,
        axis: usize,
        coordinates: &[usize],
        width: usize,
        chunk: &[T],
        out: &mut [T],
    ) {
        let get_stride = |axes: &[usize]| axes[axis + 1..].iter().product::<usize>() * width;
        let (chunk_stride, array_stride) = (get_stride(&self.chunk_shape), get_stride(&self.shape));
        let start = coordinates[axis] * self.chunk_shape[axis];
        let count = self.chunk_shape[axis].min(self.shape[axis] - start);
        let out = if axis == 0 { out } else { &mut out[start * array_stride..] };
        if self.chunk_shape[axis + 1..] == self.shape[axis + 1..] {
            return out[..count * array_stride].clone_from_slice(&chunk[..count * array_stride]);
        }
        for (chunk, out) in chunk.chunks(chunk_stride).zip(out.chunks_mut(array_stride)).take(count)
        {
            self.copy_chunk(axis + 1, coordinates, width, chunk, out);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use tissuegraph_data::ndarray::Array3;

    use super::*;

    proptest! {
        #[test]
        fn any_chunk_shape_reassembles_the_array(shape in [1..7usize, 1..7, 1..7], chunk in [1..8usize, 1..8, 1..8]) {
            let grid = ChunkGrid::new(&shape, &chunk).unwrap();
            let mut out = vec![(0, 0, 0); shape.iter().product()];
            let decode_chunk = |coordinates: &[usize], out: &mut [_]| {
                let get_origin = |axis: usize| coordinates[axis] * chunk[axis];
                let index = |(i, j, k)| (get_origin(0) + i, get_origin(1) + j, get_origin(2) + k);
                out.copy_from_slice(Array3::from_shape_fn(chunk, index).as_slice().unwrap());
                Ok(())
            };
            grid.read(0..shape[0], 1, &mut out, decode_chunk).unwrap();
            prop_assert_eq!(out, Array3::from_shape_fn(shape, |index| index).into_raw_vec_and_offset().0);
        }
    }
}
