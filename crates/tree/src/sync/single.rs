//! Making a single encrypted file match a plain one.

use std::io::Write;
use std::time::{Duration, SystemTime};

use bestiary_base::Result;
use bestiary_disk::names::SideFile;
use bestiary_disk::time::STEP;
use bestiary_disk::{Draft, Output, Place, Protected, Status, sweep, time};
use bestiary_file::{Intent, Options, OptionsExt, check_trust, open_reader};

use super::state::SyncOptions;
use crate::attributes::{Attributes, MOST_AHEAD, newer, time_of_content};
use crate::compare::Plain;
use crate::ends::Ends;
use crate::folder::side_files;
use crate::summary::Change;

pub(super) fn sync_file(
    ends: &Ends,
    options: &Options,
    how: &SyncOptions,
) -> Result<Option<Change>> {
    let (plain, target) = (Plain::open_settled(&ends.source)?, &ends.target);
    options.work().report(0, Some(plain.attributes.len))?;
    if !how.dry_run {
        sweep(&target.dir);
    }
    let Some(old) = target.find()? else {
        return (if how.dry_run { Ok(()) } else { create(&plain, target, options) })
            .map(|()| Some(Change::Created));
    };
    Protected::credentials(&how.protected).check_place(target)?;
    check_trust(target, options)?;
    let like = plain.attributes;
    // A commit that was cut short has moved the time, whatever has become of the content.
    let is_unsettled = target.side_file(SideFile::Journal).find()?.is_some();
    let has_time = is_moved_on(old.modified, like.modified);
    let is_later = !has_time && time_of_content(&old) > like.modified;
    let is_guarded = is_later && !is_unsettled && !how.force;
    if how.dry_run && side_files(target).next().is_some() && !is_guarded {
        // Opening the file would recover it, which is a change.
        return Ok(Some(Change::Updated));
    }
    // With the same content, going back could lead to a second in which a copier holds the file under an old key.
    let keeps_time =
        has_time || (old.modified > like.modified && old.modified < SystemTime::now() + MOST_AHEAD);
    let restamped =
        (!keeps_time || Attributes::from(old).mode != like.mode).then_some(Change::Updated);
    if is_guarded || how.dry_run {
        let is_same =
            plain.matches(&open_reader(target, Intent::Read, options)?, options.work())?;
        match (is_same, how.dry_run) {
            (false, _) if is_guarded => return Err(newer("encrypted file")),
            (false, _) => return Ok(Some(Change::Updated)),
            (true, true) => return Ok(restamped),
            (true, false) => {}
        }
    }
    // It is never written anew. It may have slots for others, which would be lost.
    with_write_permission(target, &old, || {
        let (change, _, locked) = plain.update(target, options)?;
        let modified = match change {
            None if keeps_time => old.modified,
            Some(_) if !is_later => unused_time(like.modified, &old, locked.size()?),
            _ => like.modified,
        };
        // The file is still locked, so the time cannot come to vouch for another writer's change.
        let (stamp, now) = (Attributes { modified, ..like }, Attributes::at(target)?);
        if !stamp.has_stamp_of(&now) {
            stamp.stamp(target)?;
        }
        // Until the clock has caught up, a plain file that is saved would look older.
        let ahead = modified
            .duration_since(SystemTime::now())
            .ok()
            .filter(|ahead| change.is_some() && *ahead < 2 * STEP);
        std::thread::sleep(ahead.map_or(Duration::ZERO, |ahead| ahead + Duration::from_millis(20)));
        // A disk with coarse times may have given it the same one again.
        let is_restamped = !Attributes::at(target)?.has_stamp_of(&old.into());
        Ok(change.or(is_restamped.then_some(Change::Updated)))
    })
}

/// The copy of a read-only file is read-only too. `work` sets the mode that it is to end with.
fn with_write_permission<T>(
    target: &Place,
    old: &Status,
    work: impl FnOnce() -> Result<T>,
) -> Result<T> {
    const READ_AND_WRITE: u32 = 0o600;
    let is_lifted = old.mode & READ_AND_WRITE != READ_AND_WRITE
        && target.set_mode(old.mode | READ_AND_WRITE).is_ok();
    work().inspect_err(|_| drop(is_lifted.then(|| target.set_mode(old.mode))))
}

fn create(plain: &Plain, target: &Place, options: &Options) -> Result<()> {
    let (draft, file) = Draft::create(&target.dir, true)?;
    let mut output = Output::new_file(file.clone());
    output.limit_threads(options.work().threads);
    plain.encrypt(&mut output, options)?;
    output.flush()?;
    file.set_modified(plain.attributes.modified)?;
    draft.with_mode(plain.attributes.mode).take_name(target, false)?;
    Ok(target.dir.sync_names()?)
}

/// Whether `found` is `wanted`, or that and some steps.
fn is_moved_on(found: SystemTime, wanted: SystemTime) -> bool {
    found.duration_since(wanted).is_ok_and(|apart| apart.as_nanos().is_multiple_of(STEP.as_nanos()))
}

/// `wanted`, or if a copier may hold the file's old bytes under that second, the first step after it that is free.
fn unused_time(wanted: SystemTime, old: &Status, size: u64) -> SystemTime {
    let spent = time::second(old.modified).saturating_sub((size > old.len).into());
    let steps = spent.saturating_add(1).saturating_sub(time::second(wanted));
    u32::try_from(steps).ok().and_then(|steps| wanted.checked_add(STEP * steps)).unwrap_or(wanted)
}
