//! The difference between a tree before and after a job, which Python applies to the live object.

use std::sync::Arc;

use tissuegraph::anndata::{AnnData, AnnDataSlot, Array, ArrayData, Dict, Element};

/// An entry to set or to remove.
pub struct Change {
    pub slot: AnnDataSlot,
    /// The key in the slot, then the keys in nested mappings.
    pub path: Vec<String>,
    /// `None` removes the entry.
    pub element: Option<Element>,
}

/// Moves the entries of `slots` out of `after`, and returns those that `before` does not share, with the removals.
pub fn take_changes(before: &AnnData, after: &mut AnnData, slots: &[AnnDataSlot]) -> Vec<Change> {
    let mut changes = Vec::new();
    for &slot in slots {
        collect_changes(
            slot,
            &[],
            before.slot(slot),
            std::mem::take(after.slot_mut(slot)),
            &mut changes,
        );
    }
    changes
}

fn collect_changes(
    slot: AnnDataSlot,
    parents: &[String],
    before: &Dict,
    after: Dict,
    changes: &mut Vec<Change>,
) {
    let join_path = |key: &String| [parents, std::slice::from_ref(key)].concat();
    let removed_keys = before.keys().filter(|key| !after.contains_key(*key));
    changes.extend(removed_keys.map(|key| Change { slot, path: join_path(key), element: None }));
    for (key, element) in after {
        match (before.get(&key), element) {
            (Some(Element::Dict(before)), Element::Dict(after)) => {
                collect_changes(slot, &join_path(&key), before, after, changes)
            }
            (Some(before), after) if is_shared(before, &after) => {}
            (_, mut element) => {
                // Python has the barcodes already.
                if let (AnnDataSlot::Obsm, Element::DataFrame(frame)) = (slot, &mut element) {
                    frame.index = Element::Null;
                }
                changes.push(Change { slot, path: join_path(&key), element: Some(element) });
            }
        }
    }
}

/// Whether one element is a clone of the other. It compares pointers, never values.
fn is_shared(left: &Element, right: &Element) -> bool {
    match (left, right) {
        (Element::Null, Element::Null) => true,
        (Element::Array(left), Element::Array(right))
        | (Element::Categorical { codes: left, .. }, Element::Categorical { codes: right, .. })
        | (Element::Nullable { values: left, .. }, Element::Nullable { values: right, .. }) => {
            is_shared_array(left, right)
        }
        (Element::Sparse(left), Element::Sparse(right)) => is_shared_array(&left.data, &right.data),
        (Element::DataFrame(left), Element::DataFrame(right)) => {
            is_shared(&left.index, &right.index)
                && left.columns.keys().eq(right.columns.keys())
                && left
                    .columns
                    .values()
                    .zip(right.columns.values())
                    .all(|(left, right)| is_shared(left, right))
        }
        _ => false,
    }
}

fn is_shared_array(left: &Array, right: &Array) -> bool {
    match (&left.values, &right.values) {
        (ArrayData::Numbers(_, left), ArrayData::Numbers(_, right)) => Arc::ptr_eq(left, right),
        (ArrayData::Strings(left), ArrayData::Strings(right)) => Arc::ptr_eq(left, right),
        _ => false,
    }
}
