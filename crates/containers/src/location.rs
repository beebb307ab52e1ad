//! Where in the input the container lies.

use std::io;
use std::ops::Range;

use bestiary_base::{Error, ErrorKind, Result};
use bestiary_file::{Source, sniff};

use crate::bytes::peek;
use crate::info::Info;
use crate::options::{Format, Options, Part};
use crate::partitions::{self, Partition, Table};
use crate::{format, luks};

const CHOOSE: &str = "choose one by its number, with --partition or Python's `partition=`; or give the container's offset";

/// A part of a source, as a source of its own.
pub(crate) struct Window<S>(pub(crate) S, pub(crate) Range<u64>);

impl<S: Source> Source for Window<S> {
    fn size(&self) -> io::Result<u64> {
        Ok(self.0.size()?.min(self.1.end).saturating_sub(self.1.start))
    }

    fn read_range(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let start = self.1.start.saturating_add(offset);
        match start.checked_add(buffer.len() as u64) {
            Some(end) if end <= self.1.end => self.0.read_range(start, buffer),
            _ => Err(io::ErrorKind::UnexpectedEof.into()),
        }
    }
}

/// What the start of a partition shows.
#[derive(Clone, Copy, PartialEq)]
enum Look {
    Luks,
    Random,
    Other,
    Missing,
}

impl Look {
    fn of(window: &dyn Source) -> Result<Self> {
        Ok(if luks::has_magic(window)? {
            Self::Luks
        } else if sniff::looks_random(&peek(window, 0, 512)?) {
            Self::Random
        } else {
            Self::Other
        })
    }

    fn words(self) -> &'static str {
        match self {
            Self::Luks => "LUKS",
            Self::Random => "random bytes, as in VeraCrypt",
            Self::Other => "no container",
            Self::Missing => "past the end of the input",
        }
    }
}

/// The bytes that are taken for the container, and what is round them.
pub(crate) struct Location {
    pub(crate) range: Range<u64>,
    /// The input's size.
    size: u64,
    /// If the input is a whole disk, its table. `looks` has an entry for each partition.
    table: Option<Table>,
    looks: Vec<Look>,
    /// The partition that `range` is.
    chosen: Option<u32>,
    /// What the user chose.
    part: Option<Part>,
}

impl Location {
    pub(crate) fn of(source: &dyn Source, options: &Options) -> Result<Self> {
        let table = match options.part {
            // An offset serves where the table is lost.
            Some(Part::Offset(_)) => partitions::table(source).ok().flatten(),
            // A table may have been written over a container's start, but not beside its magic number.
            None if format::by_magic(&peek(source, 0, 512)?).is_some() => None,
            _ => partitions::table(source)?,
        };
        let size = source.size()?;
        let look = |each: &Partition| match each.range.clone() {
            range if range.start >= size => Ok(Look::Missing),
            range => Look::of(&Window(source, range)),
        };
        let looks = table.iter().flat_map(|table| &table.partitions).map(look);
        let (looks, part) = (looks.collect::<Result<_>>()?, options.part);
        let whole = Self { range: 0..u64::MAX, size, table, looks, chosen: None, part };
        let luks = Vec::from_iter(whole.all().filter(|&(_, look)| look == Look::Luks));
        let may_be_luks = options.header.is_none()
            && options.pim.is_none()
            && options.format.is_none_or(|f| f == Format::Luks);
        let (partition, look) = match (part, &luks[..]) {
            (Some(Part::Partition(number)), _) => {
                let found = whole.all().find(|(each, _)| each.number == number);
                found.ok_or_else(|| {
                    whole.choice(&format!("there is no partition {number}")).unwrap_or_else(|| {
                        Error::invalid(
                            "the input has no partition table, so no partition can be chosen",
                        )
                    })
                })?
            }
            (Some(Part::Offset(offset)), _) if offset >= size => {
                return Err(Error::invalid(format!("the input ends before the offset {offset}")));
            }
            // A container that fills a partition has to be told where that ends.
            (Some(Part::Offset(offset)), _) => {
                let found = whole.all().find(|(each, _)| each.range.start == offset && offset > 0);
                match found {
                    Some(found) => found,
                    None => return Ok(Self { range: offset..u64::MAX, ..whole }),
                }
            }
            (None, &[sole]) if may_be_luks => sole,
            (None, _) => return Ok(whole),
        };
        let Partition { number, range } = partition;
        if look == Look::Missing {
            return Err(Error::damaged(format!("the input ends before partition {number} starts")));
        }
        Ok(Self { range: range.clone(), chosen: Some(*number), ..whole })
    }

    fn all(&self) -> impl Iterator<Item = (&Partition, Look)> {
        self.table.iter().flat_map(|table| &table.partitions).zip(self.looks.iter().copied())
    }

    /// Each partition's number and description.
    fn described(&self) -> impl Iterator<Item = (u32, String)> {
        self.all().map(|(Partition { number, range }, look)| {
            let len = range.end - range.start;
            (*number, format!("{len} bytes at {}: {}", range.start, look.words()))
        })
    }

    pub(crate) fn has_luks_partition(&self) -> bool {
        self.looks.contains(&Look::Luks)
    }

    /// Whether this is a whole disk in which nothing has been chosen.
    fn is_open_question(&self) -> bool {
        self.table.is_some() && self.part.is_none() && self.chosen.is_none()
    }

    /// Whether the table gives a reason to doubt that a container starts here.
    pub(crate) fn is_doubtful(&self) -> bool {
        let start = self.range.start;
        self.is_open_question()
            || self.chosen.is_none() && self.all().any(|(each, _)| start < each.range.end)
    }

    /// The error that lists the partitions, if there is a table.
    fn choice(&self, why: &str) -> Option<Error> {
        let Table { name, warning, .. } = self.table.as_ref()?;
        let list = self.described().map(|(number, words)| format!("{number} ({words})"));
        let mut list = match Vec::from_iter(list).join(", ") {
            list if list.is_empty() => "no partitions".to_owned(),
            list => format!("the partitions {list}"),
        };
        list.extend(warning.map(|warning| format!("; {warning}")));
        let message = format!("{why}: its partition table is {name}, with {list}");
        Some(Error::invalid(message).with_hint(CHOOSE))
    }

    /// The error to give if this is a whole disk in which nothing has been chosen.
    pub(crate) fn question(&self) -> Option<Error> {
        self.choice("the input is a whole disk").filter(|_| self.is_open_question())
    }

    /// A passphrase that does not open the partition that we chose may be right for another.
    pub(crate) fn explained(&self, error: Error) -> Error {
        let has_other = self.part.is_none() && self.looks.contains(&Look::Random);
        match self.chosen {
            Some(number) if has_other && error.kind() == ErrorKind::WrongKey => self
                .choice(&format!("only partition {number} was tried, and {error}"))
                .map_or(error, |listed| {
                    Error::new(ErrorKind::WrongKey, listed.to_string()).with_hint(CHOOSE)
                }),
            _ => error,
        }
    }

    /// What a whole disk is, if nothing in it has been chosen.
    pub(crate) fn as_disk(&self) -> Option<Info> {
        self.is_open_question().then(|| self.added_to(Info::new("a whole disk")))
    }

    pub(crate) fn added_to(&self, mut info: Info) -> Info {
        let Some(table) = &self.table else { return info };
        info.add("partition table", table.name);
        for (number, words) in self.described() {
            let mark = if self.chosen == Some(number) { ", chosen" } else { "" };
            info.add(format!("partition {number}"), format!("{words}{mark}"));
        }
        info.warnings.extend(table.warning.map(String::from));
        if let Some(number) = self.chosen.filter(|_| self.range.end > self.size) {
            let lost = self.range.end - self.size;
            info.warnings.push(format!(
                "the input was cut short: the last {lost} bytes of partition {number} are missing"
            ));
        }
        info
    }
}
