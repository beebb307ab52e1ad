//! For studying the five designs. **Nothing here is for real data**: it leaks through timing, and
//! wipes nothing.
//!
//! | To | Use |
//! |---|---|
//! | See every value inside a cipher | [`trace`] |
//! | Call one part of a cipher | [`parts`] |
//! | Check what a paper claims | [`experiments`] |
//!
//! ```
//! use bestiary_lab::parts::twofish::Twofish;
//!
//! // The variant that section 8.1 of the Twofish paper attacks.
//! let cipher = Twofish::new(&[0; 16], 5)?.without_output_whitening();
//! assert_eq!(cipher.decrypt(cipher.encrypt([7; 16])), [7; 16]);
//!
//! let report = bestiary_lab::experiment("py-indices")?.run(&Default::default())?;
//! assert!(report.rows.iter().all(|row| row.agrees == Some(true)));
//! # Ok::<(), bestiary_lab::Error>(())
//! ```

mod experiments;
mod heat;
pub mod parts;
mod report;
mod sampling;
mod trace;

pub use bestiary_base::{Error, Result};
pub use bestiary_twins::trace::Step;

pub use self::experiments::{Experiment, experiment, experiments};
pub use self::report::{Report, Row};
pub use self::sampling::Settings;
pub use self::trace::{TRACE_LIMIT, trace};
