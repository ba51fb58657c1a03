//! A constant sparse matrix on a device, and its products.

use std::sync::Arc;

use candle_core::{Device, Result, Tensor, bail};
use tissuegraph_data::{SparseMatrix, sparse};
use tissuegraph_linalg::sum_weighted_rows;

use crate::Features;
use crate::autograd::attach;
use crate::backend::{Kernel, Output, check_shape, for_each_row, get_matrix_shape, is_host};

/// A constant sparse matrix on a device: a graph, or the expression of spots.
///
/// It also stores its transpose, so that a product and its gradient both reduce along rows. Cloning is cheap.
///
/// ```
/// use tissuegraph_data::{ndarray::array, sparse};
/// use tissuegraph_gnn_layers::candle_core::{Device, Tensor};
///
/// let mean = sparse::from_dense(array![[0.5, 0.5]].view());
/// let mean = tissuegraph_gnn_layers::SparseTensor::new(&mean, &Device::Cpu)?;
/// let product = mean.matmul(&Tensor::new(&[[2f32], [4.0]], &Device::Cpu)?)?;
/// assert_eq!(product.to_vec2::<f32>()?, [[3.0]]);
/// # Ok::<(), tissuegraph_gnn_layers::candle_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct SparseTensor {
    pub(crate) matrix: CsrTensor,
    pub(crate) transposed: CsrTensor,
    squared_norm: f64,
}

/// A matrix in compressed sparse row (CSR) format. `values` is a column vector.
#[derive(Clone, Debug)]
pub(crate) struct CsrTensor {
    pub(crate) shape: (usize, usize),
    pub(crate) offsets: Tensor,
    pub(crate) indices: Tensor,
    pub(crate) values: Tensor,
    segments: Option<Arc<RowSegments>>,
}

/// Long rows split into segments, for load balancing on a GPU: otherwise a product would wait for the thread of
/// the most widely expressed gene.
#[derive(Debug)]
struct RowSegments {
    /// The offset of each segment's first entry.
    offsets: Tensor,
    /// The matrix that sums the segments of each row.
    sums: CsrTensor,
}

impl RowSegments {
    const SEGMENT_LEN: usize = 256;

    fn new(matrix: &SparseMatrix, device: &Device) -> Result<Option<Self>> {
        let offsets = matrix.proper_indptr();
        let rows = offsets.windows(2).map(|bounds| bounds[0]..bounds[1]);
        if is_host(device) || rows.clone().all(|row| row.len() <= 2 * Self::SEGMENT_LEN) {
            return Ok(None);
        }
        let (mut segment_offsets, mut row_offsets) = (Vec::new(), vec![0]);
        for row in rows {
            segment_offsets.extend(row.step_by(Self::SEGMENT_LEN).map(|start| start as u32));
            row_offsets.push(segment_offsets.len());
        }
        let segment_count = segment_offsets.len();
        segment_offsets.push(matrix.nnz() as u32);
        let (shape, segments) =
            ((matrix.rows(), segment_count), (0..segment_count as u32).collect());
        let sums = CsrTensor::new(
            &SparseMatrix::new(shape, row_offsets, segments, vec![1.0; segment_count]),
            device,
        )?;
        Ok(Some(Self { offsets: Tensor::new(segment_offsets, device)?, sums }))
    }
}

impl SparseTensor {
    /// Copies `matrix` to `device`.
    ///
    /// # Errors
    /// If `matrix` is not in CSR format or has 2³² or more entries.
    pub fn new(matrix: &SparseMatrix, device: &Device) -> Result<Self> {
        if !matrix.is_csr() || u32::try_from(matrix.nnz()).is_err() {
            bail!(
                "matrix is {:?} with {} entries; expected CSR with fewer than 2³²; convert or split it",
                matrix.storage(),
                matrix.nnz()
            );
        }
        Ok(Self {
            matrix: CsrTensor::new(matrix, device)?,
            transposed: CsrTensor::new(&sparse::transpose(matrix), device)?,
            squared_norm: matrix.data().iter().map(|&value| f64::from(value).powi(2)).sum(),
        })
    }

    /// The permutation matrix `P` for which row `i` of `P X` is row `order[i]` of `X`.
    ///
    /// # Errors
    /// If an index in `order` is not below its length.
    pub fn from_permutation(order: &[u32], device: &Device) -> Result<Self> {
        let size = order.len();
        match SparseMatrix::try_new(
            (size, size),
            (0..=size).collect(),
            order.to_vec(),
            vec![1.0; size],
        ) {
            Ok(matrix) => Self::new(&matrix, device),
            Err(_) => bail!("order has an index outside 0..{size}"),
        }
    }

    /// The row count and the column count.
    pub fn shape(&self) -> (usize, usize) {
        self.matrix.shape
    }

    /// The squared Frobenius norm.
    pub fn squared_norm(&self) -> f64 {
        self.squared_norm
    }

    /// `self · dense`, in `O(entries · columns)` time.
    ///
    /// # Errors
    /// If `dense` is not an `f32` matrix with one row per column of `self`.
    pub fn matmul(&self, dense: &Tensor) -> Result<Tensor> {
        let transposed = self.transposed.clone();
        attach(self.matrix.matmul(dense)?, [dense], move |_, gradient| {
            Ok([Some(transposed.matmul(gradient)?.into_constant())])
        })
    }

    /// `dense` minus the equally many rows of this matrix that start at `first_row`. Not differentiated.
    pub(crate) fn subtract_from(&self, dense: &Tensor, first_row: usize) -> Result<Tensor> {
        let (CsrTensor { offsets, indices, values, .. }, (row_count, width)) =
            (&self.matrix, dense.dims2()?);
        let scalars = &[width.into(), first_row.into()];
        let kernel = Kernel {
            name: "subtract_sparse",
            thread_count: row_count * width,
            inputs: [offsets, indices, values, dense],
            scalars,
        };
        let difference =
            kernel.compute((row_count, width), |[offsets, columns, entries, dense], output| {
                for_each_row(
                    output,
                    #[inline(always)]
                    |row, output| {
                        output.copy_from_slice(dense.row(row));
                        offsets.row_range(first_row + row).for_each(|entry| {
                            output[columns.indices[entry] as usize] -= entries.values[entry]
                        });
                    },
                );
            });
        Ok(difference?.into_constant())
    }
}

impl Features for SparseTensor {
    fn matmul(&self, weight: &Tensor) -> Result<Tensor> {
        self.matmul(weight)
    }
}

impl CsrTensor {
    fn new(matrix: &SparseMatrix, device: &Device) -> Result<Self> {
        Ok(Self {
            shape: matrix.shape(),
            offsets: Tensor::from_iter(
                matrix.proper_indptr().iter().map(|&offset| offset as u32),
                device,
            )?,
            indices: Tensor::from_slice(matrix.indices(), matrix.nnz(), device)?,
            values: Tensor::from_slice(matrix.data(), (matrix.nnz(), 1), device)?,
            segments: RowSegments::new(matrix, device)?.map(Arc::new),
        })
    }

    /// The same sparsity pattern with other values.
    pub(crate) fn with_values(&self, values: Tensor) -> Result<Self> {
        check_shape("the edge weight vector", &values, self.values.dims2()?)?;
        Ok(Self { values, ..self.clone() })
    }

    pub(crate) fn matmul(&self, dense: &Tensor) -> Result<Output> {
        check_shape("the dense factor", dense, (self.shape.1, get_matrix_shape(dense)?.1))?;
        match self.segments.as_deref() {
            Some(RowSegments { offsets, sums }) => {
                sums.matmul(&self.sum_row_ranges(offsets, dense)?.into_constant())
            }
            None => self.sum_row_ranges(&self.offsets, dense),
        }
    }

    /// For each range of entries between consecutive `offsets`, the weighted sum of the rows of `dense` that they index.
    fn sum_row_ranges(&self, offsets: &Tensor, dense: &Tensor) -> Result<Output> {
        let (range_count, width) = (offsets.elem_count() - 1, dense.dim(1)?);
        let kernel = Kernel {
            name: "sparse_product",
            thread_count: range_count * width,
            inputs: [offsets, &self.indices, &self.values, dense],
            scalars: &[width.into()],
        };
        kernel.compute((range_count, width), |[offsets, columns, entries, dense], output| {
            let get_terms = |row| {
                (&columns.indices[offsets.row_range(row)], &entries.values[offsets.row_range(row)])
            };
            sum_weighted_rows(&get_terms, entries.values.len(), dense.matrix(), output);
        })
    }
}
