//! LUKS1 and LUKS2, from their on-disk format specifications.

mod header;
mod slot;
mod v1;
mod v2;

use std::sync::Arc;

use bestiary_base::Diagnosis;
use bestiary_base::{Error, ErrorKind, Result};
use bestiary_file::Source;

use self::header::{Header, MAGIC};
use crate::bytes::{has_another_header, peek, unsupported};
use crate::disk::{Disk, Extent};
use crate::info::Info;
use crate::options::{MAX_KEYFILE, Options};
use crate::sectors::Spec;
use crate::trials::{Trial, first_success};

/// What `cryptsetup-reencrypt` puts in place of the magic while it works on a LUKS1 volume.
const IN_REENCRYPTION: &[u8] = b"LUKS\xde\xad";

pub(crate) fn starts(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC) || bytes.starts_with(IN_REENCRYPTION)
}

/// Whether either copy of a header is there.
pub(crate) fn has_magic(source: &dyn Source) -> Result<bool> {
    Ok(starts(&peek(source, 0, MAGIC.len())?) || v2::has_second_copy(source)?)
}

fn read_header(source: &dyn Source) -> Result<Header> {
    let start = peek(source, 0, 8)?;
    match start.strip_prefix(MAGIC) {
        _ if start.starts_with(IN_REENCRYPTION) => Err(v2::reencrypting()),
        Some([0, 1]) => v1::read(source),
        Some([0, 2]) => v2::read(source),
        _ if v2::has_second_copy(source)? => v2::read(source),
        Some(&[high, low]) => {
            Err(unsupported(format!("LUKS version {}", u16::from_be_bytes([high, low]))))
        }
        _ => Err(Error::damaged("there is no LUKS header")),
    }
}

/// Where the data lies in `source`.
fn extent(header: &Header, source: &dyn Source, options: &Options) -> Result<Extent> {
    let (size, offset) = (source.size()?, header.offset);
    if offset == 0 && options.header.is_none() {
        return Err(Error::invalid("this is a detached LUKS header, which holds no data")
            .with_hint("give it as the header, and its disk as the input"));
    }
    if offset == 0 && has_magic(source)? {
        return Err(Error::invalid(
            "the header is a detached one, but the input has a header of its own",
        ));
    }
    // The input's own header may be too damaged to say, which is what a backup is for.
    if options.header.is_some() && read_header(source).is_ok_and(|own| !own.agrees_with(header)) {
        return Err(has_another_header());
    }
    let sector = header.sector_size as u64;
    if size.saturating_sub(offset) < sector {
        return Err(Error::cut_short(size, "before its data starts").with_hint(
            "if this is a backup of a header, give it as the header, and its disk as the input",
        ));
    }
    let len = header.len.unwrap_or((size - offset) / sector * sector);
    Ok(Extent { offset, len, sector_size: header.sector_size, first: header.first })
}

pub(crate) fn describe(source: &dyn Source, options: &Options) -> Result<Info> {
    let header = read_header(options.header.as_deref().unwrap_or(source))?;
    let mut info = header.info();
    // A header without its disk is still worth describing.
    if let Ok(extent) = extent(&header, source, options) {
        measure(&mut info, &header, &extent, source)?;
    }
    Ok(info)
}

fn measure(info: &mut Info, header: &Header, extent: &Extent, source: &dyn Source) -> Result<()> {
    let left = source.size()?.saturating_sub(extent.offset).saturating_sub(extent.len);
    if header.len.is_none() && left > 0 {
        info.warnings
            .push(format!("its last {left} bytes are not a whole sector, and are left out"));
    }
    info.of_disk(extent.len);
    Ok(())
}

pub(crate) fn open(source: Arc<dyn Source>, options: &Options) -> Result<(Info, Disk)> {
    let home = options.header.clone().unwrap_or(source.clone());
    let header = read_header(&home)?;
    let extent = extent(&header, &source, options)?;
    // A folder of key files may hold a large file beside the right one.
    let keyfiles = options.keyfiles.iter().filter(|keyfile| keyfile.len() <= MAX_KEYFILE);
    let secrets = Vec::from_iter(options.passphrase.iter().chain(keyfiles.clone()));
    if keyfiles.count() == 0 && !options.keyfiles.is_empty() {
        return Err(Error::new(ErrorKind::Limit, "a LUKS key file may have at most 8 MiB"));
    }

    let (mut trials, mut tried, mut untried) = (Vec::new(), Vec::new(), None);
    for (number, slot) in &header.slots {
        let usable = slot.as_ref().map_err(Error::repeat).and_then(|slot| {
            Ok((
                slot.clone(),
                Spec::parse(&header.encryption, slot.key_len)?,
                slot.material(&home)?,
            ))
        });
        let (slot, spec, material) = match usable {
            Ok(usable) => usable,
            Err(error) => {
                untried.get_or_insert((number, error));
                continue;
            }
        };
        tried.push(format!("slot {number} ({})", slot.kdf));
        let material = Arc::new(material);
        for &secret in &secrets {
            let secret = secret.clone();
            let (number, slot, material) =
                (*number, slot.clone().cheapened(options.stretches_once), material.clone());
            let is_memory_hard = slot.kdf.is_memory_hard();
            let run =
                move || Ok(slot.open(&secret, &material)?.map(|key| (number, spec.keyed(&key))));
            trials.push(Trial { is_memory_hard, run: Box::new(run) });
        }
    }
    let Some((number, layer)) = first_success(trials, &options.work)? else {
        let refusal = refusal(&tried, untried);
        return Err(match options.keyfiles.iter().any(|keyfile| keyfile.len() > MAX_KEYFILE) {
            true => refusal.with_hint("a key file of over 8 MiB was not tried"),
            false => refusal,
        });
    };
    let mut info = header.info();
    info.add("opened by", format!("slot {number}"));
    measure(&mut info, &header, &extent, &source)?;
    Ok((info, Disk { source, extent, layers: vec![layer], work: options.work.clone() }))
}

/// Why no slot opened. If one could not be tried, the passphrase may yet be right.
fn refusal(tried: &[String], untried: Option<(&u32, Error)>) -> Error {
    let wrong =
        format!("no key slot opens with this passphrase or key file; tried {}", tried.join(", "));
    match untried {
        None if tried.is_empty() => {
            Error::damaged("the header has no key slot, so nothing can open it")
        }
        None => Error::new(ErrorKind::WrongKey, wrong),
        Some((number, error)) if tried.is_empty() => {
            Error::new(error.kind(), format!("slot {number}: {error}"))
        }
        Some((number, error)) => {
            Error::new(error.kind(), format!("{wrong}; slot {number} was not tried: {error}"))
        }
    }
}
