//! Reading a corrupt file returns a result or an error: it never panics, or allocates more than the file's size
//! justifies.
//!
//! Each file of `fixtures/formats` is a target. It is truncated at every 13th length and then mutated in 200 seeded
//! ways, both compressed and decompressed. The full run takes minutes, and `FUZZ_SEED` varies it:
//!
//! ```text
//! FUZZ_STEP=1 FUZZ_ROUNDS=1000 cargo test --release -p tissuegraph-io --test io fuzz -- --nocapture
//! ```

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use rand::RngExt;
use tissuegraph_data::{Rng, Seed};
use tissuegraph_io::{Needs, OutputFile, ReadOptions, Study};

const MAX_ALLOCATED_BYTES: usize = 1 << 30;

/// An allocator that tracks the current and peak allocated bytes.
struct CountingAllocator;
static ALLOCATED_BYTES: AtomicUsize = AtomicUsize::new(0);
static PEAK_BYTES: AtomicUsize = AtomicUsize::new(0);

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

// SAFETY: every call goes unchanged to the system's allocator.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        PEAK_BYTES
            .fetch_max(ALLOCATED_BYTES.fetch_add(layout.size(), Relaxed) + layout.size(), Relaxed);
        // SAFETY: the caller's guarantees are those that `System` needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        ALLOCATED_BYTES.fetch_sub(layout.size(), Relaxed);
        // SAFETY: `pointer` came from `System` with this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

fn read_env_integer(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

/// Copies a directory recursively, and appends the copies' paths to `files`.
fn copy_directory(source: &Path, destination: &Path, files: &mut Vec<PathBuf>) {
    std::fs::create_dir_all(destination).unwrap();
    for entry in source.read_dir().unwrap().map(Result::unwrap) {
        let target = destination.join(entry.file_name());
        if entry.path().is_dir() {
            copy_directory(&entry.path(), &target, files);
        } else {
            std::fs::write(&target, std::fs::read(entry.path()).unwrap()).unwrap();
            files.push(target);
        }
    }
}

fn mutate_bytes(bytes: &[u8], rng: &mut Rng) -> Vec<u8> {
    const TOKENS: [&[u8]; 10] = [
        b"\n",
        b",",
        b"\"",
        b"\t",
        b"-",
        b"0",
        b"99999999",
        b"99999999999999999999",
        b"1e308",
        b"\xff",
    ];
    let mut bytes = bytes.to_vec();
    for _ in 0..rng.random_range(1..=4) {
        // HDF5 is mostly zero padding that is never read, so mutate near a non-zero byte.
        let start = rng.random_range(0..bytes.len());
        let nonzero_index = (start..bytes.len())
            .find(|&index| bytes[index] != 0 && rng.random_bool(0.1))
            .unwrap_or(start);
        let index = (nonzero_index + rng.random_range(0..8)).min(bytes.len() - 1);
        let end = (index + rng.random_range(1..=8)).min(bytes.len());
        match rng.random_range(0..if bytes.is_ascii() { 7 } else { 4 }) {
            0 => bytes[index] ^= 1 << rng.random_range(0..8),
            1 => bytes[index] = rng.random(),
            2 => bytes[index..end].fill(0xff),
            3 => bytes[index..end].fill(0),
            4 if end < bytes.len() => drop(bytes.drain(index..end)),
            _ => {
                drop(bytes.splice(
                    index..index,
                    TOKENS[rng.random_range(0..TOKENS.len())].iter().copied(),
                ))
            }
        }
    }
    bytes
}

fn fuzz_format(format: &str) {
    let directory = tempfile::tempdir().unwrap();
    let (input, mut files) = ([directory.path().join(format)], Vec::new());
    copy_directory(
        &tissuegraph_fixtures::get_fixture_path("formats").join(format),
        &input[0],
        &mut files,
    );
    files.sort();
    let output = directory.path().join("out.h5ad");
    let (mut max_duration, mut case_count, mut rejected_count) = (Duration::ZERO, 0, 0);
    let mut run_case = |file: &Path, bytes: &[u8], case: String| {
        std::fs::write(file, bytes).unwrap();
        let start = Instant::now();
        let outcome = std::panic::catch_unwind(|| {
            let study = Study::open(&input, &ReadOptions::default(), Needs::COUNTS)?;
            study.write(&OutputFile::new(&output, false, &[])?)
        });
        let case = format!("{}, {case}", file.display());
        rejected_count += usize::from(outcome.expect(&case).is_err());
        assert!(PEAK_BYTES.load(Relaxed) < MAX_ALLOCATED_BYTES, "{case} took too much memory");
        (max_duration, case_count) = (max_duration.max(start.elapsed()), case_count + 1);
        drop(std::fs::remove_file(&output));
    };
    // A Zarr store has many similar files, so the rounds are divided among them.
    let round_divisor = if format.starts_with("zarr") { files.len() as u64 } else { 1 };
    for file in &files {
        let original = std::fs::read(file).unwrap();
        let mut decompressed = Vec::new();
        drop(flate2::read::GzDecoder::new(&original[..]).read_to_end(&mut decompressed));
        for bytes in [&decompressed, &original].into_iter().filter(|bytes| !bytes.is_empty()) {
            (0..bytes.len()).step_by(read_env_integer("FUZZ_STEP", 13) as usize).for_each(
                |length| run_case(file, &bytes[..length], format!("truncated to {length}")),
            );
            let mut rng = Seed(read_env_integer("FUZZ_SEED", 0)).rng("corruption");
            for round in 0..read_env_integer("FUZZ_ROUNDS", 200).div_ceil(round_divisor) {
                run_case(file, &mutate_bytes(bytes, &mut rng), format!("round {round}"));
            }
        }
        std::fs::write(file, original).unwrap();
    }
    let peak = PEAK_BYTES.load(Relaxed) >> 20;
    println!(
        "{format}: {rejected_count} of {case_count} rejected, slowest {max_duration:.2?}, peak so far {peak} MiB"
    );
    assert!(
        0 < rejected_count && rejected_count < case_count,
        "the mutations do not reach the reader"
    );
}

macro_rules! define_targets {
    ($($format:ident),*) => {$(
        #[test]
        fn $format() {
            fuzz_format(stringify!($format));
        }
    )*};
}
define_targets!(
    h5ad, zarr2, zarr3, visium, visium_hd, xenium, merscope, cosmx, slide_seq, gem, gef
);
define_targets!(segmented_cells, seqfish, cell_bins);
