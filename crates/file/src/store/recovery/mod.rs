//! What to do with a file that may be in mid-update, for opening, salvage and repair alike.
//!
//! `reading` gathers the facts, `verdict` decides, and `carry_out` does the writing.

pub(crate) mod carry_out;
mod findings;
mod reading;
pub(crate) mod verdict;

pub(crate) use self::findings::{Content, Findings, never_given_up};
pub(crate) use self::reading::{Outcome, Replay};
