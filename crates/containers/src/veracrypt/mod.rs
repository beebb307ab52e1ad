//! VeraCrypt and TrueCrypt volumes, from their volume format specifications.
//!
//! A volume has no magic number, and does not say how it was encrypted. So every key derivation is
//! tried on every place where a header may be, and every cascade of ciphers on each result.

mod cascade;
mod derivation;
mod header;
mod places;
mod unread;

use std::sync::Arc;

use bestiary_base::{Error, ErrorKind, Result};
use bestiary_file::{Source, sniff};

use self::derivation::Derivation;
use self::header::Header;
use self::places::{Candidate, Place};
use crate::bytes::{has_another_header, peek};
use crate::disk::Disk;
use crate::info::Info;
use crate::options::{Options, Work};
use crate::trials::{Trial, first_success};

/// The places in `home` that may hold a header, of which there must be one.
fn candidates(home: &dyn Source, is_separate: bool) -> Result<Vec<Candidate>> {
    let start = peek(home, 0, 512)?;
    if [b"TrueCrypt", b"VeraCrypt"]
        .iter()
        .any(|name| start.windows(9).take(64).any(|run| run == *name))
    {
        return Err(header::system_encryption());
    }
    let found = places::candidates(home, is_separate)?;
    if found.is_empty() {
        let message =
            "this is not a LUKS, VeraCrypt, TrueCrypt, Password Safe 3 or mcrypt container";
        let hint = "for bare ciphertext there is `bestiary raw identify`";
        return Err(Error::new(ErrorKind::Unsupported, message).with_hint(hint));
    }
    Ok(found)
}

/// Refuses what can be seen not to be a volume that we read, before a passphrase is asked for.
pub(crate) fn check(source: &dyn Source, options: &Options) -> Result<()> {
    candidates(options.header.as_deref().unwrap_or(source), options.header.is_some()).map(drop)
}

/// The first of `candidates` that opens, trying the cheapest and likeliest first.
fn search(
    candidates: &[Candidate],
    derivations: &[Derivation],
    work: &Work,
) -> Result<Option<(Header, Place, Derivation)>> {
    let mut trials = Vec::new();
    for (place, bytes) in candidates {
        for derivation in derivations.iter().filter(|each| each.is_truecrypt || !place.is_old()) {
            let (place, bytes, derivation) = (*place, bytes.clone(), derivation.clone());
            let (cost, is_memory_hard) =
                (derivation.cost * place.rarity, derivation.kdf.is_memory_hard());
            let run = move || {
                let header = Header::open(&bytes, &derivation)?;
                Ok(header.map(|header| (header, place, derivation)))
            };
            trials.push((cost, Trial { is_memory_hard, run: Box::new(run) }));
        }
    }
    trials.sort_by_key(|(cost, _)| *cost);
    first_success(trials.into_iter().map(|(_, trial)| trial).collect(), work)
}

/// Fails if `source` has a header that the same secret opens, for other keys than those of the
/// separate `header`, or out of its place. One under another passphrase cannot be told from damage.
fn check_separate(
    (header, place, derivation): (&Header, Place, &Derivation),
    source: &dyn Source,
    all: &[Derivation],
    search: impl Fn(&[Candidate], &[Derivation]) -> Result<Option<(Header, Place, Derivation)>>,
) -> Result<()> {
    let name = if header.is_hidden() { "hidden" } else { place.name };
    let mut own = places::candidates(source, false)?;
    own.retain(|(other, _)| other.name == name);
    // A place that does not open costs every derivation, so all but the first get only the likeliest.
    let (first, others) = own.split_at(own.len().min(1));
    let found = match search(first, all) {
        Ok(None) => search(others, std::slice::from_ref(derivation)),
        found => found,
    };
    match found {
        Ok(Some((own, ..))) if !own.has_keys_of(header) => Err(has_another_header()),
        Ok(Some((own, place, _))) if place.is_backup => {
            place.check(&own, &own.extent(source.size()?)?, source)
        }
        Err(error) if error.kind() != ErrorKind::Damaged => Err(error),
        _ => Ok(()),
    }
}

/// `start_is_doubtful` if a partition table suggests that the volume starts elsewhere.
pub(crate) fn open(
    source: Arc<dyn Source>,
    start_is_doubtful: bool,
    options: &Options,
) -> Result<(Info, Disk)> {
    let home = options.header.as_deref().unwrap_or(&*source);
    let candidates = candidates(home, options.header.is_some())?;
    let derivations = derivation::all(options)?;
    let search =
        |candidates: &[Candidate], among: &[Derivation]| search(candidates, among, &options.work);
    let Some((header, place, derivation)) = search(&candidates, &derivations)? else {
        return Err(refusal(&candidates, &derivations));
    };
    let extent = header.extent(source.size()?)?;
    let (layers, work) = (header.layers(), options.work.clone());
    let disk = Disk { source: source.clone(), extent, layers, work };
    // An old header is found from the volume's end, and says nothing of its start. But a file system's first
    // sector is far from random, and decrypts only from the right start.
    let is_start_assumed = place.is_old() && sniff::looks_random(&peek(&disk, 0, 512)?);
    if is_start_assumed && (start_is_doubtful || !sniff::looks_random(&peek(&*source, 0, 512)?)) {
        return Err(places::misplaced());
    }
    match options.header {
        Some(_) => check_separate((&header, place, &derivation), &*source, &derivations, search)?,
        None if place.is_old() => {}
        None => place.check(&header, &extent, &*source)?,
    }
    // On many cores a backup can finish first, which says nothing against the header that it copies.
    let mut originals =
        candidates.iter().filter(|(other, _)| !other.is_backup && other.name == place.name);
    let needs_backup = place.is_backup
        && !originals
            .next()
            .is_some_and(|(_, bytes)| matches!(Header::open(bytes, &derivation), Ok(Some(_))));

    let mut info = Info::new(if derivation.is_truecrypt { "TrueCrypt" } else { "VeraCrypt" });
    info.add("volume", if header.is_hidden() { "hidden" } else { place.name });
    info.add(
        "header",
        format!("version {}{}", header.version(), if needs_backup { ", the backup" } else { "" }),
    );
    info.add("encryption", header.cascade);
    info.add("key derivation", &derivation.kdf);
    info.add("data offset", extent.offset);
    if let Some(len) = derivation.cut_at {
        info.warnings.push(format!("only the first {len} bytes of the passphrase count here"));
    }
    if needs_backup {
        info.warnings.push("the first header does not open, so the backup header was used".into());
    }
    if is_start_assumed {
        let warning = "it shows no file system; if the outer volume starts later than the input does, give its offset";
        info.warnings.push(warning.into());
    }
    info.of_disk(extent.len);
    Ok((info, disk))
}

fn refusal(candidates: &[Candidate], derivations: &[Derivation]) -> Error {
    let names = |is_truecrypt: bool| {
        let chosen = derivations.iter().filter(|each| each.is_truecrypt == is_truecrypt);
        let mut names = Vec::from_iter(chosen.map(|each| each.name));
        names.sort_unstable();
        names.dedup();
        names.join(", ")
    };
    let truecrypt = Some(names(true))
        .filter(|names| !names.is_empty())
        .map(|names| format!(" and TrueCrypt's {names}"));
    let message = format!(
        "no header opens with this passphrase, PIM and key files; tried VeraCrypt's {}{}, with every cipher and cascade, in {} places",
        names(false),
        truecrypt.unwrap_or_default(),
        candidates.len()
    );
    let hint = "these would look the same: a system partition, a 64-bit cipher in LRW, damage to every header, and random data";
    Error::new(ErrorKind::WrongKey, message).with_hint(hint)
}
