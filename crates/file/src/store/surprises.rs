//! What a user may not expect of a change of keys. Finding it out may take Argon2id, so that is done only
//! for a caller who listens to warnings.

use crate::credential::{Keyring, Role};
use crate::format::record::Unlocked;
use crate::{Credential, Options, Slot, SlotKind, Suite};

/// The slots that `credentials` open, if anyone is listening.
fn opened_by(
    file: &Unlocked,
    options: &Options,
    credentials: Vec<Credential>,
) -> Option<Vec<usize>> {
    let keyring = Keyring { credentials, ..options.keyring.clone() };
    options.hears_warnings().then(|| file.slots_opened_by(&keyring))
}

pub(super) fn of_adding(file: &Unlocked, options: &Options, new: &[Credential]) -> Vec<String> {
    let repeated = opened_by(file, options, new.into()).into_iter().flatten();
    repeated
        .map(|slot| format!("a new credential had slot {slot} already, and now has two"))
        .collect()
}

pub(super) fn of_removing(file: &Unlocked, options: &Options, slot: usize) -> Vec<String> {
    let opened = opened_by(file, options, options.keyring.credentials.clone()).unwrap_or_default();
    let left = if opened.len() == 1 { ", and they open no other" } else { "" };
    let own = opened
        .contains(&slot)
        .then(|| format!("slot {slot} was opened by the credentials given{left}"));
    let caveat = match options.keyring.role {
        Role::File => {
            "removing a slot revokes nobody who has seen the file key; `bestiary reencrypt` does"
        }
        Role::FolderKey => {
            "removing a slot revokes nobody who has seen the folder's key; `bestiary reencrypt` does"
        }
    };
    own.into_iter().chain([caveat.into()]).collect()
}

pub(super) fn of_trusting(file: &Unlocked, has_identity: bool) -> Vec<String> {
    let suite = file.header.suite;
    let unmarked = (!has_identity)
        .then(|| "no mark was added, since no age identity was given that opens it".into());
    let weak = (suite != Suite::Twofish)
        .then(|| format!("what you add will be in {suite}, which is for research"));
    unmarked.into_iter().chain(weak).collect()
}

/// Who is locked out by a new file that has slots for `new` alone.
pub(super) fn of_reencrypting(
    old: &Unlocked,
    options: &Options,
    new: &[Credential],
) -> Vec<String> {
    let Some(known) = opened_by(old, options, [&options.keyring.credentials, new].concat()) else {
        return Vec::new();
    };
    #[cfg(feature = "age")]
    let has_recipient = new.iter().any(|credential| matches!(credential, Credential::Recipient(_)));
    #[cfg(not(feature = "age"))]
    let has_recipient = false;
    let lost = old
        .header
        .slots
        .numbered
        .iter()
        .map(Slot::kind)
        .enumerate()
        .filter(|(i, _)| !known.contains(i));
    let tell = |(i, kind)| match kind {
        SlotKind::AgeX25519 | SlotKind::AgePostQuantum if has_recipient => format!(
            "the age recipient of slot {i} no longer opens it, unless it is one of those given: a slot does not say whose it is"
        ),
        SlotKind::AgeX25519 | SlotKind::AgePostQuantum => {
            format!("the age recipient of slot {i} no longer opens it")
        }
        SlotKind::Key | SlotKind::Passphrase => {
            format!("the {kind} of slot {i} no longer opens it")
        }
        _ => format!("slot {i}, of a newer kind, is gone"),
    };
    lost.map(tell).collect()
}
