//! Access to tensor storage for CPU kernels.

use std::cell::Cell;

use candle_core::{CpuStorage, InplaceOp1, Layout, Result, Storage, Tensor, bail};
use ndarray::{ArrayView2, ArrayViewMut2};
use tissuegraph_linalg::blocks::for_each_block;
use tissuegraph_linalg::vectorized;

/// The contents of a contiguous tensor: `values` if it holds `f32`, `indices` if `u32`.
#[derive(Clone, Copy, Default)]
pub(crate) struct HostView<'a> {
    pub(crate) values: &'a [f32],
    pub(crate) indices: &'a [u32],
    shape: (usize, usize),
}

impl<'a> HostView<'a> {
    #[inline(always)]
    pub(crate) fn row(&self, row: usize) -> &'a [f32] {
        &self.values[row * self.shape.1..][..self.shape.1]
    }

    /// The range of the entries of a sparse `row`, if this view holds CSR row offsets.
    #[inline(always)]
    pub(crate) fn row_range(&self, row: usize) -> std::ops::Range<usize> {
        self.indices[row] as usize..self.indices[row + 1] as usize
    }

    pub(crate) fn matrix(&self) -> ArrayView2<'a, f32> {
        ArrayView2::from_shape(self.shape, self.values).expect("the tensor holds f32")
    }
}

/// Calls `callback` with views of CPU `tensors`, which are copied if they are not contiguous.
pub(crate) fn with_inputs<T, const N: usize>(
    tensors: [&Tensor; N],
    callback: impl FnOnce([HostView; N]) -> T,
) -> Result<T> {
    let tensors =
        tensors.iter().map(|tensor| tensor.detach().contiguous()).collect::<Result<Vec<_>>>()?;
    let guards: Vec<_> = tensors.iter().map(Tensor::storage_and_layout).collect();
    let mut inputs = [HostView::default(); N];
    for (input, (storage, layout)) in inputs.iter_mut().zip(&guards) {
        let (start, length) = (layout.start_offset(), layout.shape().elem_count());
        input.shape =
            if let &[rows, columns] = layout.dims() { (rows, columns) } else { (length, 1) };
        match &**storage {
            Storage::Cpu(CpuStorage::F32(values)) => input.values = &values[start..start + length],
            Storage::Cpu(CpuStorage::U32(indices)) => {
                input.indices = &indices[start..start + length]
            }
            _ => bail!("a CPU kernel expected an f32 or u32 tensor on the CPU"),
        }
    }
    Ok(callback(inputs))
}

/// Calls `callback` with the mutable values of a contiguous CPU `tensor`.
pub(crate) fn with_values_mut(
    tensor: &Tensor,
    callback: impl FnOnce(&mut [f32]) -> Result<()>,
) -> Result<()> {
    struct InplaceCallback<F>(Cell<Option<F>>);

    impl<F: FnOnce(&mut [f32]) -> Result<()>> InplaceOp1 for InplaceCallback<F> {
        fn name(&self) -> &'static str {
            "update"
        }

        fn cpu_fwd(&self, storage: &mut CpuStorage, layout: &Layout) -> Result<()> {
            match (storage, layout.contiguous_offsets(), self.0.take()) {
                (CpuStorage::F32(values), Some((start, end)), Some(callback)) => {
                    callback(&mut values[start..end])
                }
                _ => bail!("only contiguous f32 tensors can be updated in place"),
            }
        }
    }

    tensor.inplace_op1(&InplaceCallback(Cell::new(Some(callback))))
}

/// Calls `callback(index, row)` for each row, on all threads and vectorised. Mark `callback` `#[inline(always)]`.
pub(crate) fn for_each_row(
    output: ArrayViewMut2<f32>,
    callback: impl Fn(usize, &mut [f32]) + Sync,
) {
    let width = output.ncols().max(1);
    for_each_block(output, (8192 / width).clamp(1, 256), |rows, block| {
        let block = block.into_slice().expect("outputs are contiguous");
        vectorized!(for (index, row) in rows.zip(block.chunks_exact_mut(width)) {
            callback(index, row);
        });
    });
}
