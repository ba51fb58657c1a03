//! Ends the process on a signal or a failed allocation, with one message and no temporary file.
//! Neither case can unwind, so only async-signal-safe calls are made.

use std::sync::atomic::{AtomicBool, Ordering};

use libc::c_int;

use crate::outputs::list_partial_paths;

const SIGNALS: [(c_int, &str); 3] = [
    (libc::SIGHUP, "error: terminated by SIGHUP\n"),
    (libc::SIGINT, "error: interrupted by SIGINT\n"),
    (libc::SIGTERM, "error: terminated by SIGTERM\n"),
];

pub fn install_signal_handlers() {
    // SAFETY: a zeroed `sigaction` is valid, the pointers are live, and `handle_signal` is
    // async-signal-safe.
    unsafe {
        // A write beyond `ulimit -f` then fails as it does on a full disk.
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
        for (signal, _) in SIGNALS {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &raw mut action);
            // `nohup` and background jobs inherit signals that must stay ignored.
            if action.sa_sigaction != libc::SIG_IGN {
                action.sa_sigaction = handle_signal as extern "C" fn(c_int) as libc::sighandler_t;
                action.sa_flags = libc::SA_RESETHAND | libc::SA_NODEFER;
                libc::sigaction(signal, &raw const action, std::ptr::null_mut());
            }
        }
    }
}

extern "C" fn handle_signal(signal: c_int) {
    let message = SIGNALS.iter().find(|entry| entry.0 == signal).map_or("", |entry| entry.1);
    clean_up(message.as_bytes());
    // SAFETY: both calls are async-signal-safe. The default action is back in place, so the parent
    // sees the signal. It is ignored by a container's first process, which exits as a shell would.
    unsafe {
        libc::raise(signal);
        libc::_exit(128 + signal);
    }
}

/// Exits with status 1, without allocating.
pub fn exit_with_message(message: &[u8]) -> ! {
    clean_up(message);
    // SAFETY: `_exit` has no precondition.
    unsafe { libc::_exit(1) }
}

fn clean_up(message: &[u8]) {
    static HAS_REPORTED: AtomicBool = AtomicBool::new(false);
    // Several threads can run out of memory at once. The first reports and ends the process.
    if HAS_REPORTED.swap(true, Ordering::Relaxed) {
        // SAFETY: `sleep` has no precondition.
        unsafe { libc::sleep(1) };
    }
    for path in list_partial_paths() {
        // SAFETY: `path` is a C string.
        unsafe { libc::unlink(path.as_ptr()) };
    }
    // SAFETY: the pointer and the length are those of `message`.
    unsafe { libc::write(libc::STDERR_FILENO, message.as_ptr().cast(), message.len()) };
}
