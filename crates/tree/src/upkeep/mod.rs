//! What is done to a folder other than copying or mounting it.

pub(crate) mod browse;
mod reattach;
pub(crate) mod reencrypt;
mod repair;
pub(crate) mod slots;
mod succession;
mod verify;
