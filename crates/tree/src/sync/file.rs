//! Bringing one file or link in a folder up to date.

use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use bestiary_base::{ErrorKind, Result, locked};
use bestiary_disk::names::SideFile;
use bestiary_disk::{Kind, Link, time};
use bestiary_file::{DATA, Options, OptionsExt, Reader, VersionId, encrypt};

use super::plan::Job;
use super::state::{Arrival, Syncing};
use crate::attributes::{Attributes, is_about, newer, time_of_content};
use crate::compare::Plain;
use crate::folder::{Directory, Fault, Item, LINK_TO_FOLDER, Store, link_in};
use crate::format::Head;
use crate::summary::Change;
use crate::waiting::Content;

/// A file of the source, open, or a link.
enum Source {
    File(Plain),
    Link(Link, Attributes),
}

impl Source {
    fn attributes(&self) -> &Attributes {
        match self {
            Self::File(plain) => &plain.attributes,
            Self::Link(_, attributes) => attributes,
        }
    }

    fn matches(&self, reader: &Reader, head: &Head, options: &Options) -> Result<bool> {
        match self {
            Self::File(plain) => plain.matches(reader, options.work()),
            // As paths, `a/` and `a` would be equal.
            Self::Link(link, _) => {
                Ok(link_in(reader, head)?.text.as_os_str() == link.text.as_os_str())
            }
        }
    }
}

/// Whether the stored file is at fault, so that the source is all that is left.
fn is_damage(kind: ErrorKind) -> bool {
    matches!(kind, ErrorKind::Damaged | ErrorKind::Interrupted | ErrorKind::NotBestiary)
}

impl Syncing<'_> {
    pub(super) fn copy_one(&self, job: &Job, options: &Options) {
        let copy = || {
            let source = self.open_source(job)?;
            match &job.old {
                Some(old) => self.update(job, old, &source, options),
                None => self.write_anew(job, &source, Change::Created, options),
            }
        };
        if let Err(error) = copy() {
            self.note(&job.path, Err(error));
            self.leave(&job.directory, job.old.as_deref());
        }
    }

    /// For an entry that could not be brought up to date.
    fn leave(&self, directory: &Directory, old: Option<&Item>) {
        locked(&self.progress).lacks_a_new_copy = true;
        old.inspect(|old| self.record_as_it_is(directory, old));
    }

    fn open_source(&self, job: &Job) -> Result<Source> {
        let place = self.source.at(&job.path)?;
        if job.source.kind != Kind::Link {
            return Plain::open_settled(&place).map(Source::File);
        }
        let link = place.read_link()?;
        let mode = job.source.mode | if link.is_to_folder { LINK_TO_FOLDER } else { 0 };
        Ok(Source::Link(link, Attributes { mode, ..job.source }))
    }

    fn update(&self, job: &Job, old: &Item, source: &Source, options: &Options) -> Result<()> {
        if old.fault == Some(Fault::Missing) {
            return self.write_anew(job, source, Change::Mended, options);
        }
        if old.has_side_file && self.how.dry_run {
            // Opening the file would recover it, which is a change.
            return self.done(job, None, Some(Change::Updated));
        }
        let store = self.store(&job.directory)?;
        let place = store.place(old);
        // A commit that was cut short has moved the time, whatever has become of the content.
        let is_unsettled =
            old.has_side_file && place.side_file(SideFile::Journal).find()?.is_some();
        let own_time = (!is_unsettled).then_some(time_of_content(&place.status()?));
        let opened = match old.fault {
            None | Some(Fault::PutBack) => store.open_any_version(old, options),
            Some(fault) => Err(fault.into()),
        };
        match opened
            .and_then(|reader| self.update_from(job, old, reader, own_time, source, options))
        {
            Err(error) if is_damage(error.kind()) => {
                self.check_not_newer(old.sealed.map(|(_, time)| time).or(own_time), source)?;
                self.write_anew(job, source, Change::Mended, options)
            }
            outcome => outcome,
        }
    }

    fn check_not_newer(&self, time: Option<SystemTime>, source: &Source) -> Result<()> {
        let is_newer = time.is_some_and(|time| time > source.attributes().modified);
        if is_newer && !self.how.force { Err(newer("encrypted copy")) } else { Ok(()) }
    }

    /// The same for a file that has opened. `own_time` is that of its stored file, if that means anything.
    fn update_from(
        &self,
        job: &Job,
        old: &Item,
        reader: Reader,
        own_time: Option<SystemTime>,
        source: &Source,
        options: &Options,
    ) -> Result<()> {
        let (like, version, len) = (source.attributes(), reader.version(), reader.len());
        let record = self.history.and_then(|history| history.get(&job.directory.id, &old.name));
        let known_time =
            record.filter(|record| record.version == Some(version)).map(|record| record.time);
        let is_tampered = old.fault.is_some() || (old.sealed.is_some() && known_time.is_none());
        let is_current = !self.how.checksum && (known_time, len) == (Some(like.modified), like.len);
        let is_same = is_current || source.matches(&reader, &old.head, options)?;
        drop(reader);
        if is_same {
            return self.keep(job, old, version, like, is_tampered);
        }
        self.check_not_newer(known_time.or(own_time), source)?;
        match source {
            _ if is_tampered => self.write_anew(job, source, Change::Mended, options),
            // A file of one record would be rewritten whole anyway, and a new one waits for the disk less.
            Source::File(plain) if len.min(like.len) > DATA as u64 && !self.how.dry_run => {
                self.change_in_place(job, old, plain, options)
            }
            _ => self.write_anew(job, source, Change::Updated, options),
        }
    }

    /// Notes an entry that is now as the source is, with its version and its time.
    fn done(
        &self,
        job: &Job,
        now: Option<(&Item, VersionId, SystemTime)>,
        change: Option<Change>,
    ) -> Result<()> {
        let mut progress = locked(&self.progress);
        now.inspect(|&(item, version, time)| {
            progress.records.push(&item.record(job.directory.id, Some(version), time))
        });
        progress.summary.note(&job.path, Ok(change));
        Ok(())
    }

    /// For an entry whose content is right.
    fn keep(
        &self,
        job: &Job,
        old: &Item,
        version: VersionId,
        like: &Attributes,
        is_tampered: bool,
    ) -> Result<()> {
        let store = self.store(&job.directory)?;
        let has_time = match old.sealed {
            Some((_, time)) => time == like.modified,
            None => is_about(store.time_of(old)?, like.modified),
        };
        let is_right =
            has_time && old.head.mode == like.mode && old.fault.is_none() && !is_tampered;
        let item = if is_right || self.how.dry_run {
            old.clone()
        } else {
            self.restamp(&job.directory, old, like)?
        };
        self.done(
            job,
            Some((&item, version, like.modified)),
            (!is_right).then_some(Change::Updated),
        )
    }

    /// Gives an entry the mode and the time of `like`.
    pub(super) fn restamp(
        &self,
        directory: &Directory,
        old: &Item,
        like: &Attributes,
    ) -> Result<Item> {
        self.disturbing(directory, old, |store| {
            let (mut item, stored) = (old.clone(), store.place(old).status()?.modified);
            if stored != like.modified {
                store.unshare(old)?;
                item =
                    store.set_time(old, like.modified, time::second(stored).saturating_sub(1))?;
            }
            self.with_mode(store, item, like.mode)
        })
    }

    fn with_mode(&self, store: &Store<'_>, item: Item, mode: u32) -> Result<Item> {
        let renamed = if item.head.mode == mode {
            Ok(item)
        } else {
            store.rename(&item, store, &item.name, mode, None)
        };
        self.waiting.batch.note(&store.dir);
        renamed
    }

    fn change_in_place(
        &self,
        job: &Job,
        old: &Item,
        plain: &Plain,
        options: &Options,
    ) -> Result<()> {
        let like = &plain.attributes;
        self.disturbing(&job.directory, old, |store| {
            let before = store.unshare(old)?;
            let (change, version, _locked) =
                plain.update(&store.place(old), &store.options_for(&old.head, options))?;
            let item = store.set_time(old, like.modified, time::second(before.modified))?;
            let item = self.with_mode(store, item, like.mode)?;
            self.done(job, Some((&item, version, like.modified)), change.or(Some(Change::Updated)))
        })
    }

    fn write_anew(
        &self,
        job: &Job,
        source: &Source,
        change: Change,
        options: &Options,
    ) -> Result<()> {
        if self.how.dry_run {
            return self.done(job, None, Some(change));
        }
        let (store, old, like) =
            (self.store_to_change(&job.directory)?, job.old.as_deref(), source.attributes());
        let replaces = old.map(|old| store.fingerprint(old)).transpose()?.unwrap_or_default();
        let id = Head::new_id(
            old.filter(|old| old.fault != Some(Fault::Stray)).map(|old| old.head.inode()),
        )?;
        let head = Head { replaces, ..Head::new(job.source.kind, like.mode, id) };
        let options = &store.options_for(&head, options);
        let (new, version) = self.waiting.file(
            &store.dir,
            Content::Stored,
            (like.len, like.modified),
            options,
            |output| match source {
                Source::File(plain) => plain.encrypt(output, options),
                Source::Link(link, _) => {
                    encrypt(link.text.as_os_str().as_encoded_bytes(), output, options)
                }
            },
        )?;
        // Unless the file has been synced already, the sync that it waits for covers a long name too.
        let item = store.prepare(head, job.name(), new.draft.is_synced())?;
        let (target, item) =
            (store.place(&item), Item { sealed: Some((Some(version), like.modified)), ..item });
        let arrival = Arrival {
            path: job.path.clone(),
            directory: job.directory.clone(),
            item,
            old: old.cloned(),
            change,
        };
        self.waiting
            .add(new, target, true, arrival, &|arrival, named| self.on_named(arrival, named));
        Ok(())
    }

    pub(super) fn on_named(
        &self,
        Arrival { path, directory, item, old, change }: Arrival,
        named: Result<()>,
    ) {
        match item.sealed.filter(|_| named.is_ok()) {
            Some((version, time)) => {
                self.record(&item.record(directory.id, version, time));
                self.supersede(&path, &directory, old, &item);
            }
            None => self.leave(&directory, old.as_ref()),
        }
        self.note(&path, named.map(|()| Some(change)));
    }

    /// Has `old` be removed once `new`, which has taken its place, is durable.
    pub(super) fn supersede(
        &self,
        path: &Path,
        directory: &Arc<Directory>,
        old: Option<Item>,
        new: &Item,
    ) {
        let Some(old) = old.filter(|old| old.stored != new.stored) else { return };
        let old =
            Item { long_name: old.long_name.filter(|&name| Some(name) != new.long_name), ..old };
        locked(&self.progress).superseded.push((path.into(), directory.clone(), old));
    }
}
