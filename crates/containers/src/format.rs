//! Telling the formats apart.

use bestiary_base::{Error, ErrorKind, Result};
use bestiary_catalog::Named;
use bestiary_file::{Source, sniff};

use crate::bytes::{has_another_header, peek};
use crate::options::{Format, Options};
use crate::{luks, mcrypt, partitions, psafe3};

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
        None if partitions::has_table(source)? => Err(Error::invalid(
            "the input has a partition table, so the header is not for all of it",
        )
        .with_hint(partitions::HINT)),
        None if format == Format::VeraCrypt && luks::has_magic(source)? => {
            Err(has_another_header())
        }
        None => Ok(format),
    }
}

fn detect(source: &dyn Source) -> Result<Format> {
    let start = peek(source, 0, 512)?;
    let ours = ("it is a bestiary file", "open it with `bestiary decrypt`");
    if let Some((what, hint)) =
        sniff::is_ours(&start).then_some(ours).or(sniff::other_program(&start))
    {
        return Err(Error::new(
            ErrorKind::Unsupported,
            format!("this cannot be extracted: {what}"),
        )
        .with_hint(hint));
    }
    Ok(if start.starts_with(psafe3::MAGIC) {
        Format::Psafe3
    } else if mcrypt::has_magic(&start) {
        Format::Mcrypt
    } else if luks::has_magic(source)? {
        Format::Luks
    } else {
        Format::VeraCrypt
    })
}
