//! Keeps the memory of freed tensors mapped between training steps.

use std::hint::black_box;

/// Address space that the allocator reuses for tensors while this value is alive. Create it on the thread
/// that trains, before the first step.
///
/// Each training step allocates and frees the same tensors. glibc returns freed memory at the end of a heap
/// to the kernel, so that the next step page-faults it in again. A reservation allocates large blocks and
/// shrinks each to a few bytes. These remainders pin the heap, and the gaps between them hold the tensors.
/// No allocator option is set, and only the pages that tensors use become resident. With other allocators a
/// reservation does nothing.
///
/// ```
/// let reservation = tissuegraph_gnn_layers::HeapReservation::new(256 << 20);
/// // Train here.
/// drop(reservation);
/// ```
#[derive(Debug)]
#[must_use = "the reservation ends when it is dropped"]
pub struct HeapReservation {
    _pinned_blocks: Vec<Vec<u8>>,
}

impl HeapReservation {
    /// Reserves about `byte_count` bytes, or as many as are available.
    pub fn new(byte_count: usize) -> Self {
        /// Just below 32 MiB, from which glibc always maps a block separately.
        const BLOCK_BYTES: usize = 31 << 20;
        /// Too large for glibc's per-thread cache, which would keep the heap pinned after the drop.
        const PINNED_BYTES: usize = 4096;
        if !cfg!(all(target_os = "linux", target_env = "gnu")) || byte_count == 0 {
            return Self { _pinned_blocks: Vec::new() };
        }
        let allocate_block = |_| {
            let mut block = Vec::<u8>::new();
            block.try_reserve_exact(BLOCK_BYTES).ok().map(|()| black_box(block))
        };
        // glibc serves blocks of a size from its heap once it has unmapped one of that size.
        drop(allocate_block(0));
        let mut blocks: Vec<_> =
            (0..=byte_count.div_ceil(BLOCK_BYTES)).map_while(allocate_block).collect();
        blocks.iter_mut().for_each(|block| block.shrink_to(PINNED_BYTES));
        Self { _pinned_blocks: blocks }
    }
}
