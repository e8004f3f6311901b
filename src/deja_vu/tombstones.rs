//! Forgets what deja-vu has forgotten. Each tombstone is followed once, so an unforget here holds.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::archive::Writer;

/// `files` has the keys in each of deja-vu's files, or `None` for one that is missing. A session comes
/// back only if every file that named it is still there, and no longer names it.
pub fn follow_tombstones(writer: &Writer, files: &[Option<BTreeSet<String>>]) -> Result<()> {
    let mut removed = Vec::new();
    for (file, keys) in files.iter().enumerate() {
        let Some(keys) = keys else { continue };
        for key in keys {
            let is_borrowed = writer.is_borrowed(key)?.map_or_else(|| forget(writer, key), Ok)?;
            writer.add_deja_vu_key(key, file, is_borrowed)?;
        }
        let known = writer.deja_vu_keys(file)?.into_iter();
        removed.extend(known.filter(|(key, _)| !keys.contains(key)).map(|it| (file, it)));
    }
    for (file, (key, is_borrowed)) in removed {
        writer.remove_deja_vu_key(&key, file)?;
        if is_borrowed
            && writer.is_borrowed(&key)?.is_none()
            && let Some((agent, id)) = key.split_once(':')
            && let Some(tombstone) = writer.tombstone(agent, &id.into())?
        {
            writer.unforget(tombstone)?;
        }
    }
    Ok(())
}

/// Returns whether the session was not forgotten already.
fn forget(writer: &Writer, key: &str) -> Result<bool> {
    let Some((agent, id)) = key.split_once(':') else { return Ok(false) };
    let is_new = !writer.is_forgotten(agent, &id.into())?;
    writer.add_tombstone(agent, &id.into(), None)?;
    let stored = writer.sessions_with_id(id, "")?;
    stored
        .iter()
        .filter(|it| it.agent == agent && it.id() == id)
        .try_for_each(|it| writer.forget(it))?;
    Ok(is_new)
}
