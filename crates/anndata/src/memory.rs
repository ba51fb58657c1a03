//! The memory that this process may still allocate.

use sysinfo::{MemoryRefreshKind, Process, ProcessRefreshKind, ProcessesToUpdate, System};

use crate::AnnDataError;
use crate::error::Result;
use crate::limits::MAX_UNCHECKED_BYTES;

/// Checks that `bytes` more fit in the available memory and swap, in the limit of the process's
/// cgroup (a container or a Slurm job), and in its `ulimit -v`. Up to 64 MiB pass unchecked.
///
/// # Errors
/// [`AnnDataError::OutOfMemory`], whose message names the `allocation`.
pub fn check_memory(allocation: &str, bytes: usize) -> Result<()> {
    if bytes <= MAX_UNCHECKED_BYTES {
        return Ok(());
    }
    match get_available_bytes() {
        Some(available_bytes) if bytes as u64 > available_bytes => Err(AnnDataError::OutOfMemory {
            allocation: allocation.into(),
            required_bytes: bytes as u64,
            available_bytes,
        }),
        _ => Ok(()),
    }
}

fn get_available_bytes() -> Option<u64> {
    let (mut system, pid) = (System::new().ok()?, sysinfo::get_current_pid().ok()?);
    system.refresh_memory_specifics(MemoryRefreshKind::everything());
    let refresh_kind = ProcessRefreshKind::nothing().without_tasks().with_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, refresh_kind);
    let process = system.process(pid);
    // A cgroup's free memory counts the page cache as used, so subtract its resident pages instead.
    let cgroups = [system.cgroup_limits(), process.and_then(Process::cgroup_limits)];
    let resident_bytes = (cgroups.into_iter().flatten())
        .map(|cgroup| cgroup.total_memory.saturating_sub(cgroup.rss))
        .fold(system.available_memory(), u64::min);
    let mapped_bytes = process.map_or(0, Process::virtual_memory);
    let virtual_bytes = get_address_space_limit().saturating_sub(mapped_bytes);
    Some((resident_bytes + system.free_swap()).min(virtual_bytes))
}

#[cfg(target_os = "linux")]
fn get_address_space_limit() -> u64 {
    let mut limit = libc::rlimit64 { rlim_cur: u64::MAX, rlim_max: u64::MAX };
    // SAFETY: the pointer is to a live `rlimit64`, which a failed call leaves unchanged.
    unsafe { libc::getrlimit64(libc::RLIMIT_AS, &raw mut limit) };
    limit.rlim_cur
}

#[cfg(not(target_os = "linux"))]
fn get_address_space_limit() -> u64 {
    u64::MAX
}

/// Asks Linux to back a large buffer that is about to be filled with 2 MiB pages, as NumPy does. Faulting it in
/// 4 KiB at a time takes longer than the copy.
pub(crate) fn request_huge_pages<T>(buffer: &mut [T]) {
    #[cfg(target_os = "linux")]
    {
        const HUGE_PAGE_BYTES: usize = 2 << 20;
        let start = buffer.as_mut_ptr().cast::<u8>();
        let padding = start.align_offset(HUGE_PAGE_BYTES);
        let length =
            size_of_val(buffer).saturating_sub(padding) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES;
        if length > 0 {
            // SAFETY: the range is inside `buffer`, and the advice does not change its contents.
            unsafe { libc::madvise(start.add(padding).cast(), length, libc::MADV_HUGEPAGE) };
        }
    }
    #[cfg(not(target_os = "linux"))]
    let _ = buffer;
}
