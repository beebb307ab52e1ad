//! Where in the input the container lies.

use std::io;
use std::ops::Range;

use bestiary_base::{Error, Result};
use bestiary_file::{Source, sniff};

use crate::bytes::peek;
use crate::info::Info;
use crate::options::{Format, Options, Part};
use crate::partitions::{self, Partition, Table};
use crate::{format, luks};

const CHOOSE: &str = "choose one by its number, with --partition or Python's `partition=`";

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

/// The bytes that are taken for the container, and what is round them.
pub(crate) struct Location {
    pub(crate) range: Range<u64>,
    /// If the input is a whole disk, its kind of table, and each partition's number and description.
    disk: Option<(&'static str, Vec<(u32, String)>)>,
    /// The partition that `range` is.
    chosen: Option<u32>,
    /// Whether this is a whole disk in which nothing has been chosen.
    is_open_question: bool,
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
        let all = table.as_ref().map_or(&[][..], |table| &table.partitions);
        let mut luks = Vec::new();
        let mut described = Vec::new();
        for partition in all {
            let window = Window(source, partition.range.clone());
            let Range { start, end } = partition.range;
            let content = if luks::has_magic(&window)? {
                luks.push(partition);
                "LUKS"
            } else if sniff::looks_random(&peek(&window, 0, 512)?) {
                "random bytes, as in VeraCrypt"
            } else {
                "no container"
            };
            described
                .push((partition.number, format!("{} bytes at {start}: {content}", end - start)));
        }
        let disk = table.as_ref().map(|&Table { name, .. }| (name, described));
        let whole = Self { range: 0..u64::MAX, disk, chosen: None, is_open_question: false };
        let may_be_luks =
            options.header.is_none() && options.format.is_none_or(|f| f == Format::Luks);
        let partition: &Partition = match (options.part, &luks[..]) {
            (Some(Part::Partition(number)), _) => {
                all.iter().find(|each| each.number == number).ok_or_else(|| {
                    whole.choice(&format!("there is no partition {number}")).unwrap_or_else(|| {
                        Error::invalid(
                            "the input has no partition table, so no partition can be chosen",
                        )
                    })
                })?
            }
            (Some(Part::Offset(offset)), _) if offset >= source.size()? => {
                return Err(Error::invalid(format!("the input ends before the offset {offset}")));
            }
            // A container that fills a partition has to be told where that ends.
            (Some(Part::Offset(offset)), _) => {
                match all.iter().find(|each| each.range.start == offset && offset > 0) {
                    Some(partition) => partition,
                    None => return Ok(Self { range: offset..u64::MAX, ..whole }),
                }
            }
            (None, &[sole]) if may_be_luks => sole,
            (None, _) => return Ok(Self { is_open_question: table.is_some(), ..whole }),
        };
        Ok(Self { range: partition.range.clone(), chosen: Some(partition.number), ..whole })
    }

    /// The error that lists the partitions, if there is a table.
    fn choice(&self, why: &str) -> Option<Error> {
        let (name, partitions) = self.disk.as_ref()?;
        let list = partitions.iter().map(|(number, words)| format!("{number} ({words})"));
        let list = Vec::from_iter(list).join(", ");
        let message = format!("{why}: its partition table is {name}, with the partitions {list}");
        Some(Error::invalid(message).with_hint(CHOOSE))
    }

    /// The error to give if this is a whole disk in which nothing has been chosen.
    pub(crate) fn question(&self) -> Option<Error> {
        self.choice("the input is a whole disk").filter(|_| self.is_open_question)
    }

    /// What a whole disk is, if nothing in it has been chosen.
    pub(crate) fn as_disk(&self) -> Option<Info> {
        self.is_open_question.then(|| self.added_to(Info::new("a whole disk")))
    }

    pub(crate) fn added_to(&self, mut info: Info) -> Info {
        if let Some((name, partitions)) = &self.disk {
            info.add("partition table", name);
            for (number, words) in partitions {
                let mark = if self.chosen == Some(*number) { ", chosen" } else { "" };
                info.add(format!("partition {number}"), format!("{words}{mark}"));
            }
        }
        info
    }
}
