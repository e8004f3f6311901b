//! Some agents name a project only by a hash of its path, which can be tested but not reversed.

use sha2::Digest;

/// Whether `hash` is the digest of `path`, in hexadecimal.
pub(crate) fn is_hash_of<D: Digest>(hash: &str, path: &str) -> bool {
    let byte_at = |index: usize| u8::from_str_radix(hash.get(2 * index..2 * index + 2)?, 16).ok();
    D::digest(path).iter().enumerate().all(|(index, &byte)| byte_at(index) == Some(byte))
}

/// A hash, as agents write it in names and ids.
pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
