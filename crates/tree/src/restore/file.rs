//! Writing one plain file or link.

use std::path::Path;

use bestiary_base::Result;
use bestiary_disk::{Kind, Link, Place};
use bestiary_file::{Options, OptionsExt, Reader, ReaderExt};

use super::state::Restoring;
use crate::attributes::{Attributes, newer};
use crate::compare::Plain;
use crate::folder::{Folder, Found};
use crate::summary::Change;
use crate::waiting::Content;

/// What is to be restored, open.
pub(super) enum Original {
    File(Box<Reader>),
    Link(Link),
}

impl Restoring<'_> {
    pub(super) fn restore_entry(
        &self,
        folder: &Folder,
        found: &Found,
        old: Option<Attributes>,
        options: &Options,
    ) -> Result<()> {
        let (store, item) = (folder.store(&found.directory)?, &found.item);
        let original = match item.kind() {
            Kind::Link => Original::Link(store.read_link(item, options)?),
            _ => Original::File(store.open(item, options)?.into()),
        };
        let like = Attributes::new(item.kind(), 0, item.head.mode, store.time_of(item)?);
        self.write(&found.path, &original, &like, old, options)
    }

    /// `old` is what the target has at that path, which is a file or a link.
    pub(super) fn write(
        &self,
        path: &Path,
        original: &Original,
        like: &Attributes,
        old: Option<Attributes>,
        options: &Options,
    ) -> Result<()> {
        let change = if old.is_some_and(|old| old.kind == like.kind) {
            Change::Updated
        } else {
            Change::Created
        };
        if self.how.dry_run && old.is_none() {
            // Even the target's folder may be missing.
            self.note(path, Ok(Some(change)));
            return Ok(());
        }
        let target = self.target.at(path)?;
        if let Some(old) = old {
            let is_same = old.kind == like.kind && holds_already(&target, &old, original, options);
            // A new mode or time would also be that of its other hard links, outside the target.
            if is_same && (old.has_stamp_of(like) || target.status()?.links <= 1) {
                return self.restamp(path, &target, &old, like);
            }
            self.protected.check_place(&target)?;
            if !is_same && old.modified > like.modified && !self.how.force {
                return Err(newer(old.kind.name()));
            }
            if self.how.dry_run {
                self.note(path, Ok(Some(change)));
                return Ok(());
            }
        }
        let new = match original {
            Original::Link(link) => self.waiting.link(&target.dir, link, like.modified)?,
            Original::File(reader) => {
                let (content, size) = (Content::Plain(like.mode), (reader.len(), like.modified));
                self.waiting
                    .file(&target.dir, content, size, options, |file| reader.copy_with_holes(file))?
                    .0
            }
        };
        self.waiting.add(new, target, old.is_some(), (path.into(), change), &|note, named| {
            self.on_named(note, named)
        });
        Ok(())
    }

    /// For a target whose content is right.
    fn restamp(
        &self,
        path: &Path,
        target: &Place,
        old: &Attributes,
        like: &Attributes,
    ) -> Result<()> {
        let is_right = old.has_stamp_of(like);
        if !is_right && !self.how.dry_run {
            like.stamp(target)?;
            self.waiting.batch.note(&target.dir);
        }
        self.note(path, Ok((!is_right).then_some(Change::Updated)));
        Ok(())
    }
}

/// Whether the target can stay. Its content decides, since the reason for a restore may be damage that left its size
/// and time alone. One that cannot be read is replaced, and damage to the original shows again when that is copied.
fn holds_already(target: &Place, old: &Attributes, original: &Original, options: &Options) -> bool {
    match original {
        // As paths, `a/` and `a` would be equal.
        Original::Link(link) => {
            target.read_link().is_ok_and(|old| old.text.as_os_str() == link.text.as_os_str())
        }
        Original::File(reader) => {
            old.len == reader.len()
                && Plain::open(target)
                    .and_then(|plain| plain.matches(reader, options.work()))
                    .unwrap_or(false)
        }
    }
}
