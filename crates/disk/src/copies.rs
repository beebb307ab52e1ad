//! Giving a changed file a time that copiers will notice.
//!
//! `rsync` and `rclone` skip a file whose size and time, to the second, are as in their last copy.
//! `docs/storage.md` has the rule, under "Copies by size and time".

use std::io;
use std::time::SystemTime;

use crate::file::File;
use crate::status::Status;
use crate::time::{STEP, join, second, wait_out_second};

/// A time that is further ahead of the clock than this is not built on, so that none runs away.
const MOST_AHEAD: i64 = 3600;

impl File {
    /// For a file that has just been changed in place, and was as `before` says until then. Its time moves past
    /// every second in which a copy of other bytes may have been taken at this size.
    pub fn outdate_copies(&self, before: &Status) -> io::Result<()> {
        let now = self.status()?;
        self.pass_second(last_second_of(before, &now).max(second(now.modified)))
    }

    /// The same for a new file that is to take the name of `old`. Nobody has seen it unfinished.
    pub fn outdate_copies_of(&self, old: &Status) -> io::Result<()> {
        let now = self.status()?;
        let spent = last_second_of(old, &now);
        if spent >= second(now.modified) { self.pass_second(spent) } else { Ok(()) }
    }

    /// For a file whose bytes have changed and whose content has not. Its time stays near that in `before`, so that it
    /// does not come to look newer than a plain file that has been saved since.
    pub fn outdate_copies_gently(&self, before: &Status) -> io::Result<()> {
        let now = second(self.status()?.modified);
        let steps = (1..=5).filter_map(|steps| before.modified.checked_add(STEP * steps));
        // A copy may have been taken during the change, and FAT has only every other second.
        for time in steps.filter(|&time| !(now - 1..=now).contains(&second(time))) {
            if self.set_modified(time).is_ok()
                && second(self.status()?.modified) > second(before.modified)
            {
                return Ok(());
            }
        }
        self.outdate_copies(before)
    }

    fn pass_second(&self, spent: i64) -> io::Result<()> {
        // FAT has only every other second.
        for time in (1..=2).filter_map(|step| join(spent.saturating_add(step), 0)) {
            match self.set_modified(time) {
                // Only its owner may choose a file's time. Anyone else has to wait for it.
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                    wait_out_second(SystemTime::now());
                    return self.backend().touch();
                }
                set => set?,
            }
            if second(self.status()?.modified) > spent {
                break;
            }
        }
        Ok(())
    }
}

/// The last second in which the old file may have had the new one's size. Within one second, sizes only grow.
fn last_second_of(old: &Status, new: &Status) -> i64 {
    let last = second(old.modified).saturating_sub((new.len > old.len).into());
    if last > second(new.modified).saturating_add(MOST_AHEAD) { i64::MIN } else { last }
}
