//! Key slots, each of which wraps the file key for one credential.

use std::fmt;

use hkdf::Hkdf;
use hmac::Mac;
use sha2::Sha256;
use subtle::ConstantTimeEq;
use zeroize::Zeroizing;

use super::keys::{HmacSha256, Keys, hmac};
use super::{Salt, field, random};
use bestiary_base::{Cause, Diagnosis};

use crate::credential::{Cost, Keyring, Mark, Role, Secret};
use crate::{Credential, Error, ErrorKind, Result};

const MAX_SLOTS: usize = 64;
/// Each may cost a whole Argon2id to try.
const MAX_PASSPHRASES: usize = 4;
/// Room for one recipient's stanza, which bounds the work of trying a slot.
const MAX_AGE_LEN: usize = 4096;
/// A salt, the wrapped key and an HMAC.
const WRAPPED: usize = 16 + 32 + 32;
const COST: usize = 12;
/// The type of the slot that holds writers' marks.
const MARKS: u16 = 5;

/// What opens a slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SlotKind {
    /// A [`Key`](crate::Key).
    Key,
    /// A [`Passphrase`](crate::Passphrase).
    Passphrase,
    /// An X25519 age identity.
    AgeX25519,
    /// A post-quantum age identity.
    AgePostQuantum,
    /// Something that a later version added. It is kept, and otherwise passed over.
    Unknown,
}

impl fmt::Display for SlotKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Key => "key",
            Self::Passphrase => "passphrase",
            Self::AgeX25519 => "age-x25519",
            Self::AgePostQuantum => "age-post-quantum",
            Self::Unknown => "unknown",
        })
    }
}

/// The known kinds, in the order of their type numbers from 1.
const KINDS: [SlotKind; 4] =
    [SlotKind::Key, SlotKind::Passphrase, SlotKind::AgeX25519, SlotKind::AgePostQuantum];

/// What new slots are made from.
pub(crate) struct NewSlots<'a> {
    /// Each gets a slot.
    pub(crate) credentials: &'a [Credential],
    /// How hard a passphrase is stretched.
    pub(crate) cost: &'a dyn Fn(&Credential) -> Result<Cost>,
    /// What the caller has at hand.
    pub(crate) keyring: &'a Keyring,
}

/// One slot of a header.
#[derive(Clone)]
pub struct Slot {
    number: u16,
    body: Vec<u8>,
}

impl fmt::Debug for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Slot").field(&self.kind()).finish()
    }
}

impl Slot {
    /// What opens it.
    pub fn kind(&self) -> SlotKind {
        *KINDS.get(usize::from(self.number).wrapping_sub(1)).unwrap_or(&SlotKind::Unknown)
    }

    /// For a passphrase, Argon2id's memory in KiB, its passes and its lanes.
    pub fn argon2_cost(&self) -> Option<(u32, u32, u32)> {
        self.cost().map(|cost| (cost.memory_kib, cost.passes, cost.lanes))
    }

    pub(crate) fn cost(&self) -> Option<Cost> {
        let word = |i: usize| u32::from_le_bytes(field(&self.body, 4 * i));
        (self.kind() == SlotKind::Passphrase).then(|| Cost {
            memory_kib: word(0),
            passes: word(1),
            lanes: word(2),
        })
    }

    fn encode(&self) -> Vec<u8> {
        [&self.number.to_le_bytes()[..], &(self.body.len() as u32).to_le_bytes(), &self.body]
            .concat()
    }

    fn is_well_formed(&self) -> bool {
        match self.kind() {
            SlotKind::Key => self.body.len() == WRAPPED,
            SlotKind::Passphrase => {
                self.body.len() == COST + WRAPPED && self.cost().and_then(Cost::params).is_some()
            }
            SlotKind::AgeX25519 | SlotKind::AgePostQuantum => self.body.len() <= MAX_AGE_LEN,
            SlotKind::Unknown => true,
        }
    }

    fn new(
        credential: &Credential,
        file_key: &Secret,
        file_id: &[u8; 16],
        new: &NewSlots<'_>,
    ) -> Result<Self> {
        let number =
            1 + KINDS.iter().take_while(|&&kind| kind != kind_for(credential)).count() as u16;
        let salt: Salt = random()?;
        let (mut body, kek) = match credential {
            Credential::Key(key) => (Vec::new(), (*key.0).clone()),
            Credential::Passphrase(passphrase) => {
                let cost = (new.cost)(credential)?;
                (
                    [cost.memory_kib, cost.passes, cost.lanes].map(u32::to_le_bytes).concat(),
                    passphrase.stretch(cost, &salt, &new.keyring.wait)?,
                )
            }
            #[cfg(feature = "age")]
            Credential::Recipient(recipient) => {
                return Ok(Self { number, body: recipient.wrap(file_key)? });
            }
            #[cfg(feature = "age")]
            Credential::Identity(identity) => {
                return Ok(Self { number, body: identity.recipient().wrap(file_key)? });
            }
        };
        let (wrapped, mac) = mask(number, &kek, &salt, file_id, file_key);
        body.extend(salt.iter().chain(&*wrapped));
        body.extend(mac.chain_update(&body).finalize().into_bytes());
        Ok(Self { number, body })
    }

    /// The key that wraps the file key here, if `credential` is a key or a passphrase and this slot is of its kind.
    pub(super) fn kek(&self, credential: &Credential, keyring: &Keyring) -> Result<Option<Secret>> {
        match (credential, self.kind(), self.cost()) {
            (Credential::Key(key), SlotKind::Key, _) => Ok(Some((*key.0).clone())),
            (Credential::Passphrase(passphrase), _, Some(cost)) => {
                let salt = field(&self.body, COST);
                passphrase.stretch(keyring.allow(cost)?, &salt, &keyring.wait).map(Some)
            }
            _ => Ok(None),
        }
    }

    /// The file key, if `credential` opens this slot.
    pub(crate) fn open(
        &self,
        credential: &Credential,
        file_id: &[u8; 16],
        keyring: &Keyring,
    ) -> Result<Option<Secret>> {
        #[cfg(feature = "age")]
        if let (Credential::Identity(identity), SlotKind::AgeX25519 | SlotKind::AgePostQuantum) =
            (credential, self.kind())
        {
            return Ok(identity.unwrap(&self.body));
        }
        let Some(kek) = self.kek(credential, keyring)? else { return Ok(None) };
        let at = self.body.len() - WRAPPED;
        let (salt, (covered, tag)) = (field(&self.body, at), self.body.split_at(at + 48));
        let (file_key, mac) = mask(self.number, &kek, &salt, file_id, &field(covered, at + 16));
        Ok(mac.chain_update(covered).verify_slice(tag).is_ok().then_some(file_key))
    }
}

/// XORs `key` with the slot's pad, and starts the slot's HMAC. An HMAC commits to its key; under GCM,
/// one slot could be made to open with many passphrases, and so test them all at once.
fn mask(
    number: u16,
    kek: &Secret,
    salt: &Salt,
    file_id: &[u8; 16],
    key: &[u8; 32],
) -> (Secret, HmacSha256) {
    let (number, mut derived) = (number.to_le_bytes(), Zeroizing::new([0; 64]));
    Hkdf::<Sha256>::new(Some(salt), &kek[..])
        .expand_multi_info(&[b"bestiary v1 slot\0", &number], &mut *derived)
        .expect("HKDF can give 64 bytes");
    let mac = hmac(&derived[32..]).chain_update(number).chain_update(file_id);
    (Secret::new(std::array::from_fn(|i| key[i] ^ derived[i])), mac)
}

fn kind_for(credential: &Credential) -> SlotKind {
    match credential {
        Credential::Key(_) => SlotKind::Key,
        Credential::Passphrase(_) => SlotKind::Passphrase,
        #[cfg(feature = "age")]
        _ if credential.recipient().is_some_and(|recipient| recipient.is_post_quantum()) => {
            SlotKind::AgePostQuantum
        }
        #[cfg(feature = "age")]
        _ => SlotKind::AgeX25519,
    }
}

fn check_counts(slots: usize, passphrases: usize) -> Result<(), String> {
    if !(1..=MAX_SLOTS).contains(&slots) {
        Err(format!("a file has 1 to {MAX_SLOTS} slots, not {slots}"))
    } else if passphrases > MAX_PASSPHRASES {
        Err(format!("a file has at most {MAX_PASSPHRASES} passphrase slots, not {passphrases}"))
    } else {
        Ok(())
    }
}

/// The credentials without repeats.
pub(crate) fn distinct(credentials: &[Credential]) -> Vec<&Credential> {
    let is_new =
        |&(i, c): &(usize, &Credential)| !credentials[..i].iter().any(|earlier| earlier.is_same(c));
    credentials.iter().enumerate().filter(is_new).map(|(_, credential)| credential).collect()
}

/// All the slots of a header.
#[derive(Clone, Default)]
pub(crate) struct Slots {
    /// Those that users see, and name by their places here.
    pub(crate) numbered: Vec<Slot>,
    /// These open nothing, and share one slot. It has no number, so adding a mark moves no other.
    pub(crate) marks: Vec<Mark>,
}

impl Slots {
    /// Cuts `count` slots from the front of `bytes`. The padding after them is left to the checksum and
    /// the HMAC.
    pub(super) fn parse(count: usize, bytes: &mut &[u8]) -> Result<Self, String> {
        check_counts(count, 0)?;
        let mut next = || {
            let prefix = bytes.split_off(..6)?;
            let body = bytes.split_off(..u32::from_le_bytes(field(prefix, 2)) as usize)?;
            Some(Slot { number: u16::from_le_bytes(field(prefix, 0)), body: body.to_vec() })
                .filter(Slot::is_well_formed)
        };
        let mut slots = Self::default();
        for i in 0..count {
            match next().ok_or(format!("slot {i} is malformed"))? {
                Slot { number: MARKS, body } => slots.marks.extend(body.as_chunks().0),
                slot => slots.numbered.push(slot),
            }
        }
        check_counts(count, slots.numbered.iter().filter_map(Slot::cost).count())?;
        Ok(slots)
    }

    /// How many slots are stored, and their bytes.
    pub(super) fn encode(&self) -> Result<(u32, Vec<u8>)> {
        let marks =
            (!self.marks.is_empty()).then(|| Slot { number: MARKS, body: self.marks.concat() });
        let all = Vec::from_iter(self.numbered.iter().chain(&marks).map(Slot::encode));
        if all.len() > MAX_SLOTS {
            let message = format!("a file has at most {MAX_SLOTS} slots, and its marks take one");
            return Err(Error::new(ErrorKind::Limit, message).with_hint("remove a slot first"));
        }
        Ok((all.len() as u32, all.concat()))
    }

    /// Appends a slot for each new credential, and a mark for each of those whose identity is at hand. In a
    /// folder's key, a key or a passphrase leaves a mark too.
    pub(crate) fn add(
        &mut self,
        new: &NewSlots<'_>,
        keys: &Keys,
        file_id: &[u8; 16],
    ) -> Result<()> {
        if new.credentials.is_empty() {
            return Err(Error::invalid("no key, passphrase or recipient was given"));
        }
        // Removing repeats compares each credential with every other. A list that is far too long skips
        // that, and is refused just below.
        let credentials = if new.credentials.len() > 2 * MAX_SLOTS {
            new.credentials.iter().collect()
        } else {
            distinct(new.credentials)
        };
        let old_kinds = self.numbered.iter().map(Slot::kind);
        check_kinds(&Vec::from_iter(old_kinds.chain(credentials.iter().map(|c| kind_for(c)))))?;
        let role = new.keyring.role;
        for credential in &credentials {
            let slot = Slot::new(credential, keys.file_key(), file_id, new)?;
            if role == Role::FolderKey
                && let Some(kek) = slot.kek(credential, new.keyring)?
            {
                self.mark(keys.mark(role, file_id, &*kek));
            }
            self.numbered.push(slot);
        }
        // An ordinary file with every slot in use can still be made. It has no room for a mark.
        if self.numbered.len() < MAX_SLOTS || role == Role::FolderKey {
            for identity in new.credentials.iter().chain(&new.keyring.credentials) {
                if let Some(secret) = identity.secret_of_identity()
                    && credentials.iter().any(|credential| credential.is_same(identity))
                {
                    self.mark(keys.mark(role, file_id, secret.as_bytes()));
                }
            }
        }
        Ok(())
    }

    /// Adds a mark, unless it is there.
    pub(super) fn mark(&mut self, mark: Mark) {
        if !self.has_mark(&mark) {
            self.marks.push(mark);
        }
    }

    pub(super) fn has_mark(&self, mark: &Mark) -> bool {
        self.marks.iter().any(|found| found.ct_eq(mark).into())
    }
}

/// Refuses a set of slots that no writer may make.
fn check_kinds(kinds: &[SlotKind]) -> Result<()> {
    check_counts(kinds.len(), kinds.iter().filter(|&&kind| kind == SlotKind::Passphrase).count())
        .map_err(Error::invalid)?;
    if kinds.contains(&SlotKind::AgeX25519) && kinds.contains(&SlotKind::AgePostQuantum) {
        return Err(Error::invalid("a file cannot have both post-quantum and X25519 recipients")
            .with_hint("a quantum computer would open it through the X25519 one"));
    }
    Ok(())
}

/// The file key, from the first slot that a credential opens. Passphrases are slow, so they go last.
pub(super) fn open(slots: &[Slot], file_id: &[u8; 16], keyring: &Keyring) -> Result<Secret> {
    let (slow, quick): (Vec<&Slot>, Vec<&Slot>) =
        slots.iter().partition(|slot| slot.cost().is_some());
    let mut untried = None;
    for slot in quick.into_iter().chain(slow) {
        for credential in &keyring.credentials {
            match slot.open(credential, file_id, keyring) {
                Ok(Some(file_key)) => return Ok(file_key),
                Ok(None) => {}
                Err(error) if error.kind() == ErrorKind::Io => return Err(error),
                Err(error) => untried = Some(error),
            }
        }
    }
    Err(untried.unwrap_or_else(|| refusal(slots, &keyring.credentials)))
}

/// Says why nothing opened: a wrong credential, or the wrong kind of one.
fn refusal(slots: &[Slot], credentials: &[Credential]) -> Error {
    let nouns = |kinds: &mut dyn Iterator<Item = SlotKind>| {
        let noun = |kind| match kind {
            SlotKind::Key => "a key",
            SlotKind::Passphrase => "a passphrase",
            SlotKind::AgeX25519 | SlotKind::AgePostQuantum => "an age identity",
            SlotKind::Unknown => "a newer kind of credential",
        };
        Vec::from_iter(kinds.map(noun).collect::<std::collections::BTreeSet<_>>())
    };
    let can_open = |credential: &&Credential| match credential {
        #[cfg(feature = "age")]
        Credential::Recipient(_) => false,
        _ => true,
    };
    let (needed, given) = (
        nouns(&mut slots.iter().map(Slot::kind)),
        nouns(&mut credentials.iter().filter(can_open).map(kind_for)),
    );
    let message = match &given[..] {
        [] => return Error::invalid("no key, passphrase or identity was given"),
        _ if slots.is_empty() => "the file has no slot that a credential could open".into(),
        _ if !given.iter().any(|noun| needed.contains(noun)) => {
            let has = |kind| slots.iter().any(|slot| slot.kind() == kind);
            let cause = Cause::OtherKindOfCredential {
                key: has(SlotKind::Key),
                passphrase: has(SlotKind::Passphrase),
                identity: has(SlotKind::AgeX25519) || has(SlotKind::AgePostQuantum),
            };
            let (needed, given) = (needed.join(" or "), given.join(" or "));
            let message = format!("the file opens with {needed}, not with {given}");
            return Error::new(ErrorKind::WrongKey, message).caused_by(cause);
        }
        [only] => format!(
            "wrong {}: it opens none of the file's slots",
            only.split_once(' ').map_or(*only, |(_, noun)| noun)
        ),
        _ => "wrong credentials: they open none of the file's slots".into(),
    };
    Error::new(ErrorKind::WrongKey, message)
}
