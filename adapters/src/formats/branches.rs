//! A log whose records form a tree. A rewind deletes nothing: the next record names an earlier parent.

use std::collections::{HashMap, HashSet};

use xxhash_rust::xxh3::xxh3_64;

/// The records so far, in the order of the log. Ids are held as hashes.
#[derive(Default)]
pub(crate) struct Tree {
    nodes: Vec<Node>,
    position_by_id: HashMap<u64, usize>,
}

struct Node {
    id: u64,
    /// The position of its parent, which is always an earlier one.
    parent: Option<usize>,
    /// Set on a compaction: the position of the first record that the model still sees.
    first_kept: Option<usize>,
}

impl Tree {
    /// A record whose parent is missing is taken to follow the one before it, since a damaged line
    /// must not make a whole conversation inactive. `parent` is `None` only for a new root.
    pub(crate) fn add(&mut self, id: &str, parent: Option<&str>) {
        let (id, position) = (xxh3_64(id.as_bytes()), self.nodes.len());
        let parent = parent.and_then(|parent| self.position(parent).or(position.checked_sub(1)));
        self.position_by_id.insert(id, position);
        self.nodes.push(Node { id, parent, first_kept: None });
    }

    /// Says that the latest record is a summary of those before `first_kept`.
    pub(crate) fn compact(&mut self, first_kept: &str) {
        let first_kept = self.position(first_kept);
        if let Some(latest) = self.nodes.last_mut() {
            latest.first_kept = first_kept;
        }
    }

    /// The records that are not on the way to the latest one, or that its last compaction replaced.
    pub(crate) fn inactive(&self) -> Inactive {
        let mut ids = HashSet::from_iter(self.nodes.iter().map(|node| node.id));
        let (mut next, mut first_kept) = (self.nodes.len().checked_sub(1), None);
        while let Some(node) = next.filter(|_| next >= first_kept).map(|at| &self.nodes[at]) {
            ids.remove(&node.id);
            (next, first_kept) = (node.parent, first_kept.or(node.first_kept));
        }
        Inactive(ids)
    }

    fn position(&self, id: &str) -> Option<usize> {
        self.position_by_id.get(&xxh3_64(id.as_bytes())).copied()
    }
}

#[derive(Default)]
pub(crate) struct Inactive(HashSet<u64>);

impl Inactive {
    pub(crate) fn contains(&self, id: &str) -> bool {
        !self.0.is_empty() && self.0.contains(&xxh3_64(id.as_bytes()))
    }

    /// For a bookmark: a reading can be continued only while this stays the same.
    pub(crate) fn hash(&self) -> u64 {
        self.0.iter().fold(0, |hash, id| hash ^ id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each record is its id, its parent's, and the first that it keeps. `-` stands for none.
    fn inactive(records: &[&str]) -> String {
        let mut tree = Tree::default();
        for record in records {
            tree.add(&record[..1], Some(&record[1..2]).filter(|parent| *parent != "-"));
            tree.compact(&record[2..]);
        }
        let inactive = tree.inactive();
        records.iter().map(|record| &record[..1]).filter(|id| inactive.contains(id)).collect()
    }

    #[test]
    fn a_rewind_leaves_a_branch_behind() {
        assert_eq!(inactive(&["a-", "ba", "cb", "da"]), "bc");
        assert_eq!(inactive(&["a-", "ba", "c-"]), "ab");
    }

    #[test]
    fn only_a_compaction_on_the_active_branch_counts() {
        assert_eq!(inactive(&["a-", "ba", "cbb", "dc"]), "a");
        assert_eq!(inactive(&["a-", "ba", "cbb", "db"]), "c");
    }

    #[test]
    fn a_missing_parent_changes_nothing() {
        assert_eq!(inactive(&["a-", "cb", "dd"]), "");
    }
}
