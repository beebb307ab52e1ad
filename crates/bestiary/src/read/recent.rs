//! A small cache that threads can share.

use std::collections::VecDeque;
use std::sync::Mutex;

use crate::locked;

/// The values most recently used, by number.
pub(super) struct Recent<T> {
    entries: Mutex<VecDeque<(u64, T)>>,
    capacity: usize,
}

impl<T: Clone> Recent<T> {
    pub(super) fn new(capacity: usize) -> Self {
        Self { entries: Mutex::default(), capacity }
    }

    pub(super) fn get(&self, number: u64) -> Option<T> {
        let mut entries = locked(&self.entries);
        let at = entries.iter().position(|entry| entry.0 == number)?;
        let entry = entries.remove(at)?;
        entries.push_front(entry.clone());
        Some(entry.1)
    }

    pub(super) fn put(&self, number: u64, value: T) {
        let mut entries = locked(&self.entries);
        entries.truncate(self.capacity - 1);
        entries.push_front((number, value));
    }

    pub(super) fn clear(&self) {
        locked(&self.entries).clear();
    }
}
