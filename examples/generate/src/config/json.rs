//! Reads a JSON file so that every error names its field.

use serde::de::DeserializeOwned;

use crate::Fallible;

pub fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Fallible<T> {
    // Some Windows editors start a file with a byte order mark.
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    serde_json::from_slice::<serde_json::Value>(bytes)
        .map_err(|cause| format!("not plain JSON in UTF-8: {cause}"))?;
    Ok(serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(bytes))?)
}
