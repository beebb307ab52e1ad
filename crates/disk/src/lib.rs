//! The only way to storage. It is for bestiary's own crates, and may change in any version.
//!
//! A user's path is resolved once, by [`Place::resolve`] or [`Dir::open`]. From then on everything is
//! opened, renamed, synced and locked relative to a folder's handle, and no link is followed. So work goes
//! on where it began if a folder is renamed, and a planted link leads it nowhere.
//!
//! | To | Use |
//! |---|---|
//! | Reach a folder, a name in one, or an open file | [`Dir`], [`Place`], [`File`] |
//! | Make a file that appears only when it is whole | [`Draft`], and over it [`AtomicFile`] and [`Batch`] |
//! | Tell a temporary file from a leftover | [`Run`], [`sweep`] |
//! | Read what a user names, which may be a pipe | [`Input`] |
//! | Test any of that on a disk that fails, tears and forgets | [`simulator`] |
//!
//! `docs/storage.md` says what is assumed of a disk.

#[cfg(not(any(unix, windows)))]
compile_error!("bestiary needs a Unix-like system or Windows; bestiary-ciphers runs anywhere");

mod atomic;
mod backend;
mod batch;
mod copies;
mod descriptors;
mod dir;
mod draft;
mod file;
mod input;
pub mod names;
#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod os;
mod output;
mod protected;
mod run;
pub mod simulator;
mod status;
#[cfg(test)]
mod tests;
pub mod time;

pub use self::atomic::AtomicFile;
pub use self::backend::{Access, Heir, Link, Time};
pub use self::batch::Batch;
pub use self::descriptors::Descriptors;
pub use self::dir::{Dir, Place, names_folder, noting_url};
pub use self::draft::Draft;
pub use self::file::{Appender, File};
pub use self::input::Input;
#[cfg(windows)]
pub use self::os::at_console_event;
pub use self::os::{is_bad_sector, is_possible_name, name_from_bytes, read_exact_at, size_of_file};
pub use self::output::Output;
pub use self::protected::Protected;
pub use self::run::{
    Run, abandon_temporaries, is_in_use, remove_if_left_over, sweep, track_temporaries,
};
pub use self::status::{Kind, Space, Status};
