//! Traces, bare parts and experiments.

mod experiments;
mod parts;
mod traces;
