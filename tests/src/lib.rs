//! End-to-end tests through the facade. The checks from Python are in `python/`.
#![cfg(test)]

mod accuracy;
mod domains;
mod embedder;
mod layers;
mod model_format;
mod records;
mod samples;
mod support;
