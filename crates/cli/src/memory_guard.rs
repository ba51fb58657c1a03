//! A global allocator that turns a lack of memory into an error message and exit status 1.
//!
//! Rust aborts when an allocation fails, as it does under `ulimit -v`. Under a cgroup limit it
//! succeeds, and the kernel kills the process later, so large blocks are checked in advance.

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::{Cursor, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use crate::termination::exit_with_message;

/// The system's allocator, which [`run_command`](crate::run_command) makes end the process with a message when memory runs
/// out. Until then it only forwards.
pub struct GuardedAllocator;

static IS_ENABLED: AtomicBool = AtomicBool::new(false);

pub fn enable_guard() {
    IS_ENABLED.store(true, Ordering::Relaxed);
}

/// `check_memory` allocates only smaller blocks, so it is not re-entered.
const MAX_UNCHECKED_BYTES: usize = 64 << 20;

// SAFETY: every call goes unchanged to the system's allocator, and nothing unwinds.
unsafe impl GlobalAlloc for GuardedAllocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        check_large_block(layout.size());
        // SAFETY: the caller's guarantees are those that `System` needs.
        require_block(unsafe { System.alloc(layout) }, layout.size())
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        check_large_block(layout.size());
        // SAFETY: as above.
        require_block(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    /// Not checked in advance: a growing vector doubles its capacity, and may never touch it.
    #[inline]
    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        // SAFETY: as above.
        require_block(unsafe { System.realloc(pointer, layout, new_size) }, new_size)
    }

    #[inline]
    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: `pointer` came from `System` with this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[inline]
fn check_large_block(byte_count: usize) {
    #[cold]
    fn check(byte_count: usize) {
        let check = || tissuegraph::io::check_memory("the next step of the job", byte_count);
        if let Ok(Err(error)) = std::panic::catch_unwind(check) {
            exit_with_message(format!("error: {error}\n").as_bytes());
        }
    }
    // macOS grows its swap on demand, so its available memory is no limit.
    if cfg!(target_os = "linux")
        && byte_count > MAX_UNCHECKED_BYTES
        && IS_ENABLED.load(Ordering::Relaxed)
    {
        check(byte_count);
    }
}

#[inline]
fn require_block(pointer: *mut u8, byte_count: usize) -> *mut u8 {
    #[cold]
    fn report_failure(byte_count: usize) -> ! {
        let mut message = Cursor::new([0; 256]);
        let remedy = "use a part of the input, fewer --threads or a higher memory limit";
        writeln!(message, "error: out of memory: cannot allocate {byte_count} bytes; {remedy}")
            .ok();
        exit_with_message(&message.get_ref()[..message.position() as usize])
    }
    if pointer.is_null() && IS_ENABLED.load(Ordering::Relaxed) {
        report_failure(byte_count)
    } else {
        pointer
    }
}
