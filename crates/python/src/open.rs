//! What is inside a Python object that can be closed, and that a forked child may inherit.

use std::io;
use std::sync::{Mutex, MutexGuard};

use bestiary_base::locked;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::calls::Outcome;

/// Something that is open until it is taken.
pub struct Open<T> {
    value: Mutex<Option<T>>,
    /// For a writer, the process that opened it. A forked child shares its files, and has none of its
    /// threads, so there it is neither used nor dropped.
    owner: Option<u32>,
    /// Whether it has no threads, so that a child can drop it after all, to let go of its lock.
    child_may_drop: bool,
}

fn closed() -> PyErr {
    PyValueError::new_err("I/O operation on closed file")
}

impl<T> Open<T> {
    pub fn reader(value: T) -> Self {
        Self { value: Mutex::new(Some(value)), owner: None, child_may_drop: false }
    }

    pub fn writer(value: T) -> Self {
        Self {
            value: Mutex::new(Some(value)),
            owner: Some(std::process::id()),
            child_may_drop: false,
        }
    }

    pub fn editor(value: T) -> Self {
        let mut open = Self::writer(value);
        open.child_may_drop = true;
        open
    }

    fn is_inherited(&self) -> bool {
        self.owner.is_some_and(|owner| owner != std::process::id())
    }

    fn lock(&self) -> io::Result<MutexGuard<'_, Option<T>>> {
        if self.is_inherited() {
            return Err(io::Error::other(
                "a forked process must open the file itself to change it",
            ));
        }
        Ok(locked(&self.value))
    }

    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> Outcome<R>) -> Outcome<R> {
        work(self.lock()?.as_mut().ok_or_else(closed)?)
    }

    pub fn take(&self) -> Outcome<T> {
        Ok(self.lock()?.take().ok_or_else(closed)?)
    }

    /// Drops it, if it is open and that is safe in this process.
    pub fn close(&self) {
        if self.is_inherited() && self.child_may_drop {
            // If it is locked, a thread that the child does not have was in the middle of using it.
            return drop(self.value.try_lock().map(|mut value| value.take()));
        }
        drop(self.lock().map(|mut value| value.take()));
    }
}

impl<T> Drop for Open<T> {
    fn drop(&mut self) {
        if self.is_inherited() {
            std::mem::forget(std::mem::take(&mut self.value));
        }
    }
}
