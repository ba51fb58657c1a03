//! A text file as a stream of blocks of whole lines.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use rayon::prelude::*;

use crate::IoError;
use crate::error::{LineError, Result, make_corrupt_error};

/// The maximum length of a line. A genes × beads table has all barcodes in one line.
const MAX_LINE_BYTES: usize = 128 << 20;
const BLOCK_BYTES: usize = 1 << 19;
pub const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// A run of complete lines.
#[derive(Default)]
pub struct Block {
    pub bytes: Vec<u8>,
    /// The number of lines of the file before this block.
    line_offset: usize,
}

impl Block {
    /// An error in the first line that starts at or after `offset`.
    pub fn make_error(&self, offset: usize, cause: LineError) -> IoError {
        let terminator_length =
            self.bytes[offset..].iter().take_while(|byte| b"\r\n".contains(byte)).count();
        IoError::Line {
            line: self.line_offset + count_lines(&self.bytes[..offset + terminator_length]) + 1,
            cause,
        }
    }

    /// Removes the first `byte_count` bytes.
    pub fn skip(&mut self, byte_count: usize) {
        self.line_offset += count_lines(&self.bytes[..byte_count]);
        self.bytes.drain(..byte_count);
    }
}

fn count_lines(bytes: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', bytes).count()
}

/// Opens a file, and decompresses it if it starts with the gzip magic number. The extension is ignored, since
/// browsers and GEO decompress files without renaming them.
pub fn open_decompressed(path: &Path) -> Result<Box<dyn Read + Send>> {
    let mut file = BufReader::with_capacity(1 << 16, File::open(path)?);
    Ok(match file.fill_buf()?.starts_with(&GZIP_MAGIC) {
        true => Box::new(MultiGzDecoder::new(file)),
        false => Box::new(file),
    })
}

pub struct TextFile {
    reader: Box<dyn Read + Send>,
    /// The first block, in which a format looks for its header.
    pub head: Block,
    /// The bytes read after the last complete line.
    remainder: Vec<u8>,
    line_count: usize,
}

impl TextFile {
    pub fn open(path: &Path) -> Result<Self> {
        let bytes = open_decompressed(path)?;
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        let mut file = Self {
            reader: Box::new(text),
            head: Block::default(),
            remainder: Vec::new(),
            line_count: 0,
        };
        // The head has a header and several rows, however long they are.
        while file.line_count < 8
            && file.head.bytes.len() < 16 * BLOCK_BYTES
            && let Some(block) = file.read_block()?
        {
            file.head.bytes.extend(block.bytes);
        }
        Ok(file)
    }

    fn read_block(&mut self) -> Result<Option<Block>> {
        let mut bytes = std::mem::take(&mut self.remainder);
        let end = loop {
            let read_size = BLOCK_BYTES.max(bytes.len());
            bytes.reserve(read_size);
            let read_result = self.reader.by_ref().take(read_size as u64).read_to_end(&mut bytes);
            if read_result.map_err(make_corrupt_error)? < read_size {
                break bytes.len();
            }
            if let Some(end) = find_last_line_end(&bytes) {
                break end;
            }
            if bytes.len() >= MAX_LINE_BYTES {
                let cause = LineError::TooLong { max_bytes: MAX_LINE_BYTES };
                return Err(IoError::Line { line: self.line_count + 1, cause });
            }
        };
        self.remainder = bytes.split_off(end);
        let line_offset = self.line_count;
        self.line_count += count_lines(&bytes);
        Ok((end > 0).then_some(Block { bytes, line_offset }))
    }

    /// Parses the head and every later block in parallel, and folds the results in order. The next batch of blocks is
    /// read and decompressed concurrently.
    pub fn parse<T: Send>(
        mut self,
        parse: impl Fn(&Block) -> Result<T> + Sync,
        mut fold: impl FnMut(T) -> Result<()> + Send,
    ) -> Result<()> {
        let mut batch = vec![std::mem::take(&mut self.head)];
        let batch_size = 2 * rayon::current_num_threads();
        while !batch.is_empty() {
            let (next_batch, fold_result) = rayon::join(
                || std::iter::from_fn(|| self.read_block().transpose()).take(batch_size).collect(),
                || {
                    let parts: Vec<_> = batch.par_iter().map(&parse).collect();
                    parts.into_iter().try_for_each(|part| fold(part?))
                },
            );
            batch = fold_result.and(next_batch)?;
        }
        Ok(())
    }
}

/// The offset after the last line terminator outside quotes.
fn find_last_line_end(bytes: &[u8]) -> Option<usize> {
    let mut quote_count = memchr::memchr_iter(b'"', bytes).count();
    memchr::memrchr3_iter(b'"', b'\n', b'\r', bytes).find_map(|index| {
        quote_count -= usize::from(bytes[index] == b'"');
        (bytes[index] != b'"' && quote_count.is_multiple_of(2)).then_some(index + 1)
    })
}
