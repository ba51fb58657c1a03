//! Identifiers that distinguish one fit from another.

use serde::Serialize;
use serde_json::json;

/// The CRC-32 of the JSON form of fitted values, as eight hexadecimal digits.
pub(crate) fn compute_fit_id(fitted: &impl Serialize) -> String {
    format!("{:08x}", crc32fast::hash(json!(fitted).to_string().as_bytes()))
}
