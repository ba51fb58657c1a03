//! Thresholds of glibc's allocator for the two phases of a job. Other allocators keep their defaults.

/// For reading: unmaps each block of 1 MiB or more as soon as it is freed, so that the reallocations of a
/// growing matrix do not raise peak memory. Smaller blocks stay on the heap, or each chunk's buffers would be
/// page-faulted in again.
pub fn return_freed_memory() {
    set_thresholds(1 << 20, 4 << 20);
}

/// For computing: keeps freed blocks of up to 32 MiB on the heap for reuse. glibc raises its thresholds by
/// itself in other programs, but stops doing so once [`return_freed_memory`] has set them.
pub fn keep_freed_memory() {
    set_thresholds(32 << 20, 256 << 20);
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn set_thresholds(mmap_threshold: i32, trim_threshold: i32) {
    // SAFETY: `mallopt` takes plain integers, and only affects later allocations.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, mmap_threshold);
        libc::mallopt(libc::M_TRIM_THRESHOLD, trim_threshold);
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn set_thresholds(_mmap_threshold: i32, _trim_threshold: i32) {}
