//! Tests of the readers and the writer, through the public API.

mod annotations;
mod formats;
mod fuzz;
mod in_memory;
mod study;
mod tables;
mod versions;
