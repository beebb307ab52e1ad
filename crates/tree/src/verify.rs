//! Checking every file in a folder.

use std::path::PathBuf;
use std::sync::Mutex;

use bestiary_base::{Result, locked};
use bestiary_disk::{Kind, names};
use bestiary_file::{Options, Report, VersionId};

use crate::entry::Entry;
use crate::key::Folder;
use crate::loan::Loan;
use crate::meter::Meter;
use crate::stored::open_reader;
use crate::tree::Tree;

/// A path within a folder, and either its version and state, or why it cannot be opened.
type Finding = (PathBuf, Result<(VersionId, Report)>);

impl Folder {
    /// Checks every byte of every file, on all cores, and returns what was found in each, in the order
    /// of their paths. The key file is among them, and so is any folder that cannot be listed.
    ///
    /// **It cannot tell that a file is missing, or has been swapped for another.**
    pub fn verify(&self) -> Result<Vec<Finding>> {
        let (meter, tree) = (Meter::new(&self.options), Tree::new(self.dir.itself()));
        // Opening the folder has read all of its key file.
        let mut findings = vec![(names::KEY.into(), Ok((self.key_version, Report::default())))];
        let (mut unseen, mut files, mut loans) = (vec![PathBuf::new()], Vec::new(), Vec::new());
        while let Some(name) = unseen.pop().filter(|_| meter.advance(0).is_ok()) {
            let mut look = || -> Result<()> {
                let entry = Entry::at(&tree.at(&name)?)?;
                if entry.kind == Kind::File {
                    files.push((name.clone(), entry));
                } else if entry.kind == Kind::Folder {
                    loans.push(Loan::to_list(&tree, &name, &entry));
                    let inside = tree
                        .dir(&name)?
                        .list()?
                        .into_iter()
                        .filter(|(n, _)| !names::is_reserved(n));
                    unseen.extend(inside.map(|(inner, _)| name.join(inner)));
                }
                Ok(())
            };
            if let Err(error) = look() {
                findings.push((name, Err(error)));
            }
        }

        let findings = Mutex::new(findings);
        let check = |(name, entry): &(PathBuf, Entry), options: &Options| {
            let found = tree
                .at(name)
                .map_err(Into::into)
                .and_then(|place| open_reader(&place, entry, options))
                .map_err(Self::blame_file)
                .and_then(|reader| Ok((reader.version(), reader.verify()?)));
            locked(&findings).push((name.clone(), found));
        };
        meter.each(&files, |(_, entry)| entry.len, &self.options, check);
        // An inner folder's mode can be put back only while the outer one is still open.
        loans.into_iter().rev().for_each(drop);
        meter.verdict()?;

        let mut findings = std::mem::take(&mut *locked(&findings));
        findings.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(findings)
    }
}
