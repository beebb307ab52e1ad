//! Telling the formats apart.

use bestiary_base::{Error, ErrorKind, Result};
use bestiary_catalog::Named;
use bestiary_file::{Source, sniff};

use crate::bytes::{has_another_header, peek};
use crate::options::{Format, Options};
use crate::{luks, mcrypt, openpgp, psafe3};

/// The format that was named, or else the one that the bytes show. Without a magic number, that is
/// VeraCrypt. Fails if an option does not suit the format.
pub(crate) fn of(source: &dyn Source, options: &Options) -> Result<Format> {
    let header = options.header.as_deref().unwrap_or(source);
    let format = options.format.map_or_else(|| detect(header), Ok)?;
    let is_disk = matches!(format, Format::Luks | Format::VeraCrypt);
    let misfits = [
        (options.pim.is_some() && format != Format::VeraCrypt, "PIM"),
        (options.header.is_some() && !is_disk, "separate header"),
        (!options.keyfiles.is_empty() && !is_disk, "key files"),
    ];
    match misfits.into_iter().find(|&(is_misfit, _)| is_misfit) {
        Some((_, what)) => {
            Err(Error::invalid(format!("the format is {}, which has no {what}", format.name())))
        }
        None if options.header.is_none() => Ok(format),
        None if format == Format::VeraCrypt && luks::has_magic(source)? => {
            Err(has_another_header())
        }
        None => Ok(format),
    }
}

pub(crate) fn by_magic(start: &[u8]) -> Option<Format> {
    let formats = [
        (start.starts_with(psafe3::MAGIC), Format::Psafe3),
        (mcrypt::has_magic(start), Format::Mcrypt),
        (luks::starts(start), Format::Luks),
    ];
    formats.into_iter().find_map(|(fits, format)| fits.then_some(format))
}

fn detect(source: &dyn Source) -> Result<Format> {
    let start = peek(source, 0, openpgp::START_LEN)?;
    let ours = (
        "it is a bestiary file",
        "open it with `bestiary decrypt`, or `mount` it with none of the flags for a disk; its key file goes with -k",
    );
    let other = sniff::is_ours(&start).then_some(ours).or(sniff::other_program(&start));
    if let Some((what, hint)) = other.or(openpgp::is_message(&start).then_some(sniff::OPENPGP)) {
        return Err(Error::new(
            ErrorKind::Unsupported,
            format!("this cannot be extracted: {what}"),
        )
        .with_hint(hint));
    }
    Ok(match by_magic(&start) {
        Some(format) => format,
        None if luks::has_magic(source)? => Format::Luks,
        None => Format::VeraCrypt,
    })
}
