//! `bestiary._native`: thin bindings, under the Python package that gives them their public shape.
//! `_native.pyi` has their types.

mod atomic;
mod bare;
mod callbacks;
mod calls;
mod ciphers;
mod containers;
mod files;
mod folders;
mod health;
mod items;
mod keys;
mod lab;
mod many;
mod open;
mod options;
mod parameters;
mod pending;
mod pi;
mod raw;
mod shared;
mod whole;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    use std::ffi::OsString;

    use bestiary_disk::names::SideFile;
    use pyo3::prelude::*;

    #[pymodule_export]
    use super::{
        atomic::{AtomicFile, Temporary, check_target},
        bare::{
            PyState, ScreamRound, SimplifiedTwofish, phelix_block, phelix_h, pi_permute, pi_star,
            twofish_h, twofish_mds, twofish_mds_inverse, twofish_q0, twofish_q1, twofish_rs,
            twofish_sbox,
        },
        calls::bytes_of,
        ciphers::{Cipher, Transform, algorithms, padding_suffix, unpadded_len},
        containers::Container,
        files::{Decryptor, Editor, Encryptor, Reader},
        folders::{
            inspect_folder, list_folder, repair_folder, restore, salvage_in_folder, sync,
            verify_folder,
        },
        health::{inspect, repair, salvage, verify},
        keys::{add_slots, keygen, opened_slots, reencrypt, remove_slot, trust},
        lab::{experiments, run_experiment, trace},
        many::raw_many,
        options::{Options, Passphrase},
        pending::Pending,
        pi::CommonState,
        raw::{identify_ciphertext, raw},
        shared::{SharedFile, check_gaps},
        whole::{decrypt, decrypt_file, encrypt, encrypt_file},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_export]
    const SEGMENT_LEN: u64 = bestiary_file::shared::SEGMENT_LEN;

    #[pymodule_export]
    const JOURNAL_SUFFIX: &str = SideFile::Journal.suffix();

    #[pymodule_export]
    const LOG_SUFFIX: &str = SideFile::Log.suffix();

    /// The libraries work out some facts about the machine at their first use, under a lock. A child
    /// that was forked at that moment would wait for it for ever, so it is done now, with the GIL held.
    #[pymodule_init]
    fn init(_module: &Bound<'_, PyModule>) -> PyResult<()> {
        drop(bestiary::Options::new());
        bestiary::catalog::all().iter().for_each(|algorithm| _ = algorithm.backend());
        Ok(())
    }

    /// Runs the command line, and returns its exit code.
    #[pyfunction]
    fn main(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
        py.detach(|| bestiary_cli::run(arguments))
    }
}
