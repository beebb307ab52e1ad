//! A whole disk's table of partitions, which is an MBR or a GPT.

use std::ops::Range;

use bestiary_base::{Error, Result};
use bestiary_file::Source;
use hadris_part::gpt::calculate_partition_array_crc32;
use hadris_part::{GptHeader, GptPartitionEntry, MasterBootRecord, MbrPartition};

use crate::bytes::peek;
use crate::luks;

/// Real disks have 128 entries at most, and a forged table could ask for billions.
const MAX_PARTITIONS: usize = 1024;
/// The sizes of sectors, the commoner first.
const SECTORS: [u64; 2] = [512, 4096];
/// The types of an MBR's entry that holds a chain of further ones.
const EXTENDED: [u8; 3] = [0x05, 0x0f, 0x85];

pub(crate) struct Partition {
    /// As Linux numbers it: from 1, and an MBR's logical partitions from 5.
    pub(crate) number: u32,
    /// In bytes. An image that was cut short may end before it does.
    pub(crate) range: Range<u64>,
}

pub(crate) struct Table {
    /// `an MBR` or `a GPT`.
    pub(crate) name: &'static str,
    pub(crate) partitions: Vec<Partition>,
    /// Damage that did not stop it from being read.
    pub(crate) warning: Option<&'static str>,
}

/// The table that `source` starts with. Random bytes pass for one less than once in 2⁴⁰ times.
pub(crate) fn table(source: &dyn Source) -> Result<Option<Table>> {
    let mbr = boot_record(source, 0)?;
    let mut has_gpt = mbr.iter().flatten().any(|entry| entry.partition_type().is_protective());
    // An MBR that was written over a GPT leaves that behind, and counts instead of it.
    if let Some(entries) = mbr.filter(|_| !has_gpt) {
        // An MBR does not say how large its sectors are, so only what it points at can tell.
        let [usual, large] = SECTORS.map(|sector| of_mbr(source, sector, &entries));
        let (usual, large) = (usual?, large?);
        let is_large = !points_at_luks(source, &usual)? && points_at_luks(source, &large)?;
        let table = if is_large { large } else { usual };
        return Ok((!table.partitions.is_empty() || table.warning.is_some()).then_some(table));
    }
    for sector in SECTORS {
        has_gpt |= *peek(source, sector, 8)? == *b"EFI PART";
    }
    // A backup alone may be left from before the whole disk was encrypted, unless the start was wiped.
    if !has_gpt && peek(source, 0, 512)?.iter().any(|&byte| byte != 0) {
        return Ok(None);
    }
    let size = source.size()?;
    let firsts = SECTORS.map(|sector| (sector, sector));
    let backups = SECTORS.map(|sector| (sector, (size / sector).saturating_sub(1) * sector));
    for (sector, at) in firsts.into_iter().chain(backups) {
        if let Some(partitions) = of_gpt(source, sector, at)? {
            let warning =
                (at != sector).then_some("the partition table is damaged, so its backup was used");
            return Ok(Some(Table { name: "a GPT", partitions, warning }));
        }
    }
    if !has_gpt {
        return Ok(None);
    }
    Err(Error::damaged("both copies of the disk's partition table are damaged")
        .with_hint("give the container's offset instead"))
}

/// The four entries of an MBR, or of a link in the chain of logical partitions.
fn boot_record(source: &dyn Source, at: u64) -> Result<Option<[MbrPartition; 4]>> {
    let record = bytemuck::try_pod_read_unaligned::<MasterBootRecord>(&peek(source, at, 512)?);
    let entries = record.ok().filter(MasterBootRecord::has_valid_signature);
    let entries = entries.map(|record| record.get_partition_table().partitions);
    Ok(entries.filter(|entries| entries.iter().all(|entry| entry.boot_indicator & 0x7f == 0)))
}

fn points_at_luks(source: &dyn Source, table: &Table) -> Result<bool> {
    table.partitions.iter().try_fold(false, |does, partition| {
        Ok(does || luks::starts(&peek(source, partition.range.start, 8)?))
    })
}

fn of_mbr(source: &dyn Source, sector: u64, entries: &[MbrPartition; 4]) -> Result<Table> {
    let range = |base: u64, entry: &MbrPartition| {
        let start = base + u64::from(entry.start_lba.to_ne()) * sector;
        start..start + u64::from(entry.sector_count.to_ne()) * sector
    };
    let is_link = |entry: &&MbrPartition| EXTENDED.contains(&entry.part_type);
    let holds_data = |entry: &&MbrPartition| !entry.is_empty() && !is_link(entry);
    let primary = (1..).zip(entries).filter(|(_, entry)| holds_data(entry));
    let mut partitions =
        Vec::from_iter(primary.map(|(number, entry)| Partition { number, range: range(0, entry) }));

    // A logical partition counts from its own link, and the next link from the first.
    let mut links = Vec::from_iter(entries.iter().find(is_link).map(|entry| range(0, entry).start));
    let (mut number, mut warning) = (5, None);
    while let Some(&at) = links.last() {
        let Some(entries) = boot_record(source, at)? else {
            warning = Some("the chain of logical partitions is broken, so some may be missing");
            break;
        };
        if let Some(entry) = entries.iter().find(holds_data) {
            partitions.push(Partition { number, range: range(at, entry) });
            number += 1;
        }
        match entries.iter().find(is_link).map(|entry| range(links[0], entry).start) {
            Some(next) if links.len() < MAX_PARTITIONS && !links.contains(&next) => {
                links.push(next);
            }
            _ => break,
        }
    }
    Ok(Table { name: "an MBR", partitions, warning })
}

/// The partitions of the GPT whose header is `at` that byte, if its checksums hold.
fn of_gpt(source: &dyn Source, sector: u64, at: u64) -> Result<Option<Vec<Partition>>> {
    const ENTRY_LEN: usize = size_of::<GptPartitionEntry>();
    let bytes = peek(source, at, GptHeader::STANDARD_HEADER_SIZE as usize)?;
    let header = <GptHeader as hadris_part::GptHeaderReadExt>::read_from(&mut &bytes[..]);
    let Some(header) = header.ok().filter(|header| {
        header.verify_crc32()
            && header.size_of_partition_entry.to_ne() as usize == ENTRY_LEN
            && header.num_partition_entries.to_ne() as usize <= MAX_PARTITIONS
            && header.my_lba.to_ne() == at / sector
    }) else {
        return Ok(None);
    };
    let array = peek(
        source,
        header.partition_entry_lba.to_ne().saturating_mul(sector),
        header.num_partition_entries.to_ne() as usize * ENTRY_LEN,
    )?;
    let entries: Vec<GptPartitionEntry> =
        array.chunks_exact(ENTRY_LEN).map(bytemuck::pod_read_unaligned).collect();
    let used = (1..).zip(&entries).filter(|(_, entry)| !entry.is_unused());
    let partitions = used.map(|(number, entry)| {
        let [start, end] = [entry.first_lba.to_ne(), entry.last_lba.to_ne().saturating_add(1)]
            .map(|lba| lba.saturating_mul(sector));
        Partition { number, range: start..end.max(start) }
    });
    let holds =
        calculate_partition_array_crc32(&entries) == header.partition_entry_array_crc32.to_ne();
    Ok(holds.then(|| partitions.collect()))
}
