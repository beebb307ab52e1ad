//! Reading and writing a file's two side files, as `docs/format.md` fixes them. `store` decides when.

pub(crate) mod journal;
pub(crate) mod log;
