//! Top-k selection from a stream of candidates.

/// `(distance, index)` pairs in ascending order.
pub(super) type TopK = Vec<(f32, u32)>;

/// The maximum distance at which a candidate can enter the list.
#[inline(always)]
pub(super) fn get_threshold(nearest: &TopK, k: usize) -> f32 {
    nearest.get(k.wrapping_sub(1)).map_or(f32::INFINITY, |last| last.0)
}

/// Inserts a candidate, unless the list already contains it or `k` nearer ones.
#[inline(always)]
pub(super) fn insert_candidate(nearest: &mut TopK, k: usize, candidate: (f32, u32)) {
    if candidate.0 <= get_threshold(nearest, k)
        && nearest.iter().all(|entry| entry.1 != candidate.1)
    {
        nearest.insert(nearest.partition_point(|entry| *entry < candidate), candidate);
        nearest.truncate(k);
    }
}

/// Inserts the candidates `get_index(j)`, other than `query`, with the sort keys `half_norms[j] − products[j]`. With
/// `half_norms = ‖b‖² / 2` and `products = a · b`, these keys order the candidates by their distance from `a`.
#[inline(always)]
pub(super) fn insert_from_products(
    nearest: &mut TopK,
    k: usize,
    query: u32,
    (half_norms, products): (&[f32], &[f32]),
    get_index: impl Fn(usize) -> u32,
) {
    const CHUNK_SIZE: usize = 32;
    for (chunk, (half_norms, products)) in
        half_norms.chunks(CHUNK_SIZE).zip(products.chunks(CHUNK_SIZE)).enumerate()
    {
        // Most chunks contain no qualifying candidate, which one vector comparison detects.
        let threshold = get_threshold(nearest, k);
        let mut mask = 0u32;
        for (offset, (half_norm, product)) in half_norms.iter().zip(products).enumerate() {
            mask |= u32::from(half_norm - product <= threshold) << offset;
        }
        while mask != 0 {
            let offset = mask.trailing_zeros() as usize;
            mask &= mask - 1;
            let candidate = get_index(chunk * CHUNK_SIZE + offset);
            if candidate != query {
                insert_candidate(nearest, k, (half_norms[offset] - products[offset], candidate));
            }
        }
    }
}
