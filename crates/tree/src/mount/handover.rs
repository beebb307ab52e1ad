//! Putting a file's changes into the store: a new version under a new entry, or a commit in place.

use std::io;
use std::time::SystemTime;

use bestiary_base::Result;
use bestiary_disk::time::second;
use bestiary_disk::{Access, File, Place, Status};
use bestiary_file::EditorExt;
use rustix::io::Errno;
use rustix::process::{getegid, geteuid};

use super::Id;
use super::content::{Change, Content, State, Way};
use super::errors::{errno_of, refuse};
use super::nodes::Home;
use super::volume::{Backing, Volume};
use crate::attributes::{marked, unlike_a_mark};
use crate::format::Head;

/// The user and the group that our own files get.
pub(super) fn own_ids() -> (u32, u32) {
    (geteuid().as_raw(), getegid().as_raw())
}

/// Gives a stored file that we have made its owner. Only root can give one away, and not every file system has owners.
pub(super) fn give_to(place: &Place, owner: (u32, u32)) {
    if owner != own_ids() {
        drop(
            place
                .set_owner(Some(owner.0), Some(owner.1))
                .or_else(|_| place.set_owner(None, Some(owner.1))),
        );
    }
}

impl Volume {
    /// Hands a file's changes over, and closes its backing file if there were any. Unless they are to be `durable`, a
    /// new file does not wait for the disk.
    pub(super) fn hand_over(&self, id: Id, content: &mut Content, durable: bool) -> Result<()> {
        let result = match &content.change {
            None => return Ok(()),
            Some(_) if self.home(id)? == Home::Orphan => return Ok(()),
            Some(_) => self.leave_snapshot(id, content).and_then(|()| match content.is_whole() {
                true => self.publish(id, content, durable),
                false => self.commit(id, content),
            }),
        };
        self.after(id, content, result)
    }

    /// Frees the memory and the descriptors of a file.
    pub(super) fn close(&self, id: Id, content: &mut Content) -> Result<()> {
        if content.change.is_some() && !content.is_whole() {
            return self.hand_over(id, content, false);
        }
        let result = self.put_in_working_file(id, content).map(drop);
        self.after(id, content, result)
    }

    /// Gives a new version an entry, in the place of the old one.
    fn publish(&self, id: Id, content: &mut Content, durable: bool) -> Result<()> {
        let changing = self.change_entry(id)?;
        let is_empty = content.len().is_ok_and(|len| len == 0);
        let file = self.put_in_working_file(id, content)?;
        let Some(Change { way: Way::Whole(Some(working)), base, replaces, shown, .. }) =
            content.change.as_deref_mut()
        else {
            return refuse(Errno::IO);
        };
        let file = file.map_or_else(|| working.place.open(Access::Write), Ok)?;
        give_to(&working.place, shown.owner);
        file.set_times(shown.accessed, unlike_a_mark(shown.modified))?;
        let is_careful = durable || (base.is_some() && !content.is_placeholder);
        if is_careful && let Err(error) = file.sync_all() {
            // After a failed sync nobody knows what the disk holds, and a second would not tell.
            content.state = State::Lost;
            return Err(error.into());
        }
        let (name, store) = (self.nodes().get(id)?.name.clone(), &changing.store);
        let replaces = *replaces;
        let item = store.prepare(
            Head { replaces, ..Head::new(shown.kind, shown.mode, working.id) },
            &name,
            true,
        )?;
        working.rename(&store.place(&item))?;

        let base = content.change.take().and_then(|change| change.base);
        (content.is_placeholder, content.last_version) =
            (base.is_none() && is_empty && !durable, None);
        self.nodes().get(id)?.home = Home::Listed;
        changing.note(item)?;
        let sync = || if is_careful { changing.sync_entries() } else { Ok(()) };
        let Some(base) = base else { return sync() };
        let remove = || {
            sync()?;
            // One that another computer has changed meanwhile stays, as a conflict copy.
            if [replaces, [0; 6]].contains(&store.fingerprint(&base)?) {
                return Ok(store.remove(&base)?);
            }
            self.nodes().listed(changing.id, false).map(|listed| listed.is_untidy = true)
        };
        // If a placeholder were to come back, nothing would be lost.
        if is_careful { changing.after_replacing(id, remove) } else { remove() }
    }

    /// Commits a change in place, and gives the file its time.
    fn commit(&self, id: Id, content: &mut Content) -> Result<()> {
        let (State::Editing(editor), Some(change)) = (&mut content.state, &content.change) else {
            return refuse(Errno::IO);
        };
        let changing = change.base.as_ref().map(|_| self.change_entry(id)).transpose()?;
        let (earlier, start) = (editor.file().status()?.modified, SystemTime::now());
        content.last_version = Some(editor.commit()?.into());
        let (State::Editing(editor), Some(change)) =
            (std::mem::take(&mut content.state), content.change.take())
        else {
            return refuse(Errno::IO);
        };
        let (file, Way::InPlace(before)) = (editor.into_file(), &change.way) else {
            return refuse(Errno::IO);
        };
        let (wanted, end) = (unlike_a_mark(change.shown.modified), file.status()?.modified);
        // A copier may hold other bytes under any second that the file has had, up to and during this commit. And a disk
        // may keep all far times as its last.
        let is_spent = second(wanted) <= second(before.modified).max(second(earlier))
            || (second(start) - 1..=second(end)).contains(&second(wanted))
            || second(wanted) > i32::MAX.into();
        let stamped = match (change.base.as_ref().zip(changing), &self.backing) {
            _ if !is_spent => Ok(file.set_modified(wanted)?),
            _ if !change.is_time_set && can_move_on(before, end) => {
                Ok(move_on(&file, before, wanted)?)
            }
            (Some((base, changing)), _) => changing
                .store
                .set_time(base, wanted, i64::MAX)
                .and_then(|item| changing.note(item).map(drop)),
            (None, Backing::File(..)) if !change.is_time_set => Ok(move_on(&file, before, wanted)?),
            (None, _) => Ok(file.set_modified(wanted)?),
        };
        // Only its owner may choose a file's time.
        stamped.or_else(|error| if errno_of(&error) == Errno::PERM { Ok(()) } else { Err(error) })
    }
}

/// Gives a file the next free second, for the sake of copiers, with a mark from which programs get its `true_time`.
fn move_on(file: &File, before: &Status, true_time: SystemTime) -> io::Result<()> {
    file.outdate_copies(before)?;
    let free = file.status()?.modified;
    match marked(second(free), true_time) {
        // A disk with coarse times loses the mark, and would only make the file later still.
        Some(time) if file.set_modified(time).is_ok() && file.status()?.modified != time => {
            file.set_modified(free)
        }
        _ => Ok(()),
    }
}

/// Whether the next free second is near enough to pass for the time of the change.
fn can_move_on(before: &Status, now: SystemTime) -> bool {
    second(before.modified) <= second(now)
}
