//! Knowing a whole disk from a volume, whose offsets count from the start of its partition.

use bestiary_base::Result;
use bestiary_file::Source;

use crate::bytes::peek;

/// What to do with a whole disk.
pub(crate) const HINT: &str =
    "give the partition alone: its device, or a copy that `dd` has cut out";

/// Whether `source` starts with an MBR or a GPT. Random bytes pass for one less than once in 2⁴⁰ times.
pub(crate) fn has_table(source: &dyn Source) -> Result<bool> {
    let start = peek(source, 0, 4096 + 8)?;
    let is_gpt = [512, 4096].into_iter().any(|at| start.get(at..at + 8) == Some(b"EFI PART"));
    let is_mbr =
        start.get(446..512).and_then(|end| end.strip_suffix(b"\x55\xaa")).is_some_and(|table| {
            // Each entry starts with its boot flag, and has its type in its fifth byte.
            let mut entries = table.chunks(16);
            entries.clone().all(|entry| entry[0] & 0x7f == 0) && entries.any(|entry| entry[4] != 0)
        });
    Ok(is_gpt || is_mbr)
}
