//! Runs a program and measures it.

use std::io::Read;
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use anyhow::{Context, ensure};
use serde_json::Value;

/// A program's output and resource usage.
pub struct Measurement {
    /// The last line of its output, as JSON; null if that is not JSON.
    pub json: Value,
    pub seconds: f64,
    /// Its user and system time on all cores; NaN where the system does not report it.
    pub cpu_seconds: f64,
    /// Its peak resident memory; NaN where the system does not report it.
    pub peak_mib: f64,
}

impl Measurement {
    /// The number under `key` in the program's JSON.
    pub fn get_number(&self, key: &str) -> anyhow::Result<f64> {
        self.json[key].as_f64().with_context(|| format!("no \"{key}\" in {}", self.json))
    }
}

/// Runs a command to completion. A non-zero exit status is an error.
pub fn measure(command: &mut Command) -> anyhow::Result<Measurement> {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: this only gives freed memory back to the system.
    unsafe {
        libc::malloc_trim(0);
    }
    // On Linux a child inherits its parent's peak RSS, which this resets. On other systems the file is absent.
    std::fs::write("/proc/self/clear_refs", "5").ok();
    let start_time = Instant::now();
    let mut child = command
        .stdout(Stdio::piped())
        .spawn()
        .with_context(|| format!("cannot start {command:?}"))?;
    let mut stdout_text = String::new();
    child.stdout.take().context("no output")?.read_to_string(&mut stdout_text)?;
    let (succeeded, cpu_seconds, peak_mib) = wait_with_usage(child)?;
    let seconds = start_time.elapsed().as_secs_f64();
    ensure!(succeeded, "{command:?} failed");
    let json = stdout_text
        .lines()
        .last()
        .and_then(|line| serde_json::from_str(line).ok())
        .unwrap_or_default();
    Ok(Measurement { json, seconds, cpu_seconds, peak_mib })
}

#[cfg(unix)]
fn wait_with_usage(child: Child) -> std::io::Result<(bool, f64, f64)> {
    // SAFETY: `rusage` is plain integers, for which zeros are valid.
    let (mut status, mut usage) = (0, unsafe { std::mem::zeroed::<libc::rusage>() });
    // SAFETY: the child is ours and has not been waited for, and both pointers are to live locals.
    if unsafe { libc::wait4(child.id() as libc::pid_t, &mut status, 0, &mut usage) } < 0 {
        return Err(std::io::Error::last_os_error());
    }
    let units_per_mib = if cfg!(target_os = "macos") { 1 << 20 } else { 1 << 10 };
    let cpu_seconds =
        [usage.ru_utime, usage.ru_stime].map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6);
    Ok((status == 0, cpu_seconds.iter().sum(), usage.ru_maxrss as f64 / f64::from(units_per_mib)))
}

#[cfg(not(unix))]
fn wait_with_usage(mut child: Child) -> std::io::Result<(bool, f64, f64)> {
    Ok((child.wait_with_usage()?.success(), f64::NAN, f64::NAN))
}
