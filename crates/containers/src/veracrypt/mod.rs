//! VeraCrypt and TrueCrypt volumes in XTS, from their volume format specifications.
//!
//! A volume has no magic number, and does not say how it was encrypted. So every key derivation is
//! tried on every place where a header may be, and every cascade of ciphers on each result.

mod cascade;
mod derivation;
mod header;

use std::sync::Arc;

use bestiary::{Error, ErrorKind, Result, Source, sniff};
use bestiary_base::buffer::Buffer;

use self::derivation::Derivation;
use self::header::Header;
use crate::bytes::peek;
use crate::disk::Disk;
use crate::info::Info;
use crate::options::Options;
use crate::trials::{Trial, first_success};

/// A place where a header may be.
#[derive(Clone, Copy)]
struct Place {
    name: &'static str,
    /// From the start, or if negative from the end.
    offset: i64,
    /// How much later it is tried, as a factor on the cost.
    rarity: u64,
    is_backup: bool,
}

/// Where TrueCrypt 5 and earlier kept a hidden volume's header.
const OLD_HIDDEN: i64 = -1536;

const PLACES: [Place; 5] = [
    Place { name: "normal", offset: 0, rarity: 1, is_backup: false },
    Place { name: "hidden", offset: 65536, rarity: 3, is_backup: false },
    Place { name: "hidden", offset: OLD_HIDDEN, rarity: 3, is_backup: false },
    Place { name: "normal", offset: -131072, rarity: 30, is_backup: true },
    Place { name: "hidden", offset: -65536, rarity: 60, is_backup: true },
];

/// The places that hold random-looking bytes, with those bytes.
fn candidates(home: &dyn Source, is_separate: bool) -> Result<Vec<(Place, Arc<Buffer>)>> {
    let start = peek(home, 0, 512)?;
    if [b"TrueCrypt", b"VeraCrypt"]
        .iter()
        .any(|name| start.windows(9).take(64).any(|run| run == *name))
    {
        return Err(header::system_encryption());
    }
    let (size, mut found) = (home.size()?, Vec::<(Place, Arc<Buffer>)>::new());
    for mut place in PLACES {
        // A separate header from TrueCrypt 5 is 1 KiB, with the hidden volume's in its second half.
        if is_separate && place.offset == OLD_HIDDEN {
            place.offset = -512;
        }
        let Some(at) = (if place.offset < 0 { size } else { 0 }).checked_add_signed(place.offset)
        else {
            continue;
        };
        let bytes = peek(home, at, header::LEN)?;
        if sniff::looks_random(&bytes) && found.iter().all(|(_, other)| ***other != *bytes) {
            found.push((place, bytes.into()));
        }
    }
    if found.is_empty() {
        let message =
            "this is not a LUKS, VeraCrypt, TrueCrypt, Password Safe 3 or mcrypt container";
        let hint = if sniff::is_openpgp_packet(&start) {
            GPG
        } else {
            "for bare ciphertext there is `bestiary raw identify`"
        };
        return Err(Error::new(ErrorKind::Unsupported, message).with_hint(hint));
    }
    Ok(found)
}

const GPG: &str = "it starts like an OpenPGP message, which `gpg --decrypt` opens";

/// Refuses what can be seen not to be a volume that we read, before a passphrase is asked for.
pub(crate) fn check(source: &dyn Source, options: &Options) -> Result<()> {
    candidates(options.header.as_deref().unwrap_or(source), options.header.is_some()).map(drop)
}

pub(crate) fn open(source: Arc<dyn Source>, options: &Options) -> Result<(Info, Disk)> {
    let home = options.header.as_deref().unwrap_or(&*source);
    let (candidates, size) = (candidates(home, options.header.is_some())?, source.size()?);
    let (secret, derivations) = (Arc::new(derivation::secret(options)?), derivation::all(options)?);
    let mut trials = Vec::new();
    for (place, bytes) in &candidates {
        for derivation in derivations
            .iter()
            .filter(|each| each.is_truecrypt || !matches!(place.offset, OLD_HIDDEN | -512))
        {
            let (place, bytes, secret, derivation) =
                (*place, bytes.clone(), secret.clone(), derivation.clone());
            let (cost, is_memory_hard) =
                (derivation.cost * place.rarity, derivation.kdf.is_memory_hard());
            let run = move || {
                let header = Header::open(&bytes, &secret, &derivation)?;
                header
                    .map(|header| Ok((header.extent(size)?, header, place, derivation)))
                    .transpose()
            };
            trials.push((cost, Trial { is_memory_hard, run: Box::new(run) }));
        }
    }
    trials.sort_by_key(|(cost, _)| *cost);
    let trials = trials.into_iter().map(|(_, trial)| trial).collect();
    let Some((extent, header, place, derivation)) = first_success(trials, &options.work)? else {
        return Err(refusal(&candidates, &derivations, &peek(home, 0, 8)?));
    };
    // On many cores a backup can finish first, which says nothing against the header that it copies.
    let mut originals =
        candidates.iter().filter(|(other, _)| !other.is_backup && other.name == place.name);
    let needs_backup = place.is_backup
        && !originals.next().is_some_and(|(_, bytes)| {
            matches!(Header::open(bytes, &secret, &derivation), Ok(Some(_)))
        });

    let mut info = Info::new(if derivation.is_truecrypt { "TrueCrypt" } else { "VeraCrypt" });
    info.add("volume", if header.is_hidden() { "hidden" } else { place.name });
    info.add(
        "header",
        format!("version {}{}", header.version(), if needs_backup { ", the backup" } else { "" }),
    );
    info.add("encryption", format!("{} in XTS", header.cascade));
    info.add("key derivation", &derivation.kdf);
    info.add("data offset", extent.offset);
    if needs_backup {
        info.warnings.push("the first header does not open, so the backup header was used".into());
    }
    info.of_disk(extent.len);
    Ok((info, Disk { source, extent, layers: header.layers(), work: options.work.clone() }))
}

fn refusal(candidates: &[(Place, Arc<Buffer>)], derivations: &[Derivation], start: &[u8]) -> Error {
    let names = |is_truecrypt: bool| {
        let chosen = derivations.iter().filter(|each| each.is_truecrypt == is_truecrypt);
        Vec::from_iter(chosen.map(|each| each.name)).join(", ")
    };
    let truecrypt = Some(names(true))
        .filter(|names| !names.is_empty())
        .map(|names| format!(" and TrueCrypt's {names}"));
    let message = format!(
        "no header opens with this passphrase, PIM and key files; tried VeraCrypt's {}{}, with AES, Serpent, Twofish and their cascades, in {} places",
        names(false),
        truecrypt.unwrap_or_default(),
        candidates.len()
    );
    let hint = "these would look the same: Camellia, Kuznyechik, TrueCrypt's old CBC, a system partition, damage to every header, and random data";
    Error::new(ErrorKind::WrongKey, message).with_hint(if sniff::is_openpgp_packet(start) {
        GPG
    } else {
        hint
    })
}
