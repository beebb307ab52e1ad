//! Checking every file in a folder.

use std::path::PathBuf;
use std::sync::Mutex;

use super::entry::{Entry, Kind, Loan, list, open_reader};
use super::key::Folder;
use super::meter::Meter;
use crate::sys::names;
use crate::{Options, Report, Result, VersionId, locked};

/// A path within a folder, and either its version and state, or why it cannot be opened.
type Finding = (PathBuf, Result<(VersionId, Report)>);

impl Folder {
    /// Checks every byte of every file, on all cores, and returns what was found in each, in the order
    /// of their paths. The key file is among them, and so is any folder that cannot be listed.
    ///
    /// **It cannot tell that a file is missing, or has been swapped for another.**
    pub fn verify(&self) -> Result<Vec<Finding>> {
        let meter = Meter::new(&self.options);
        // Opening the folder has read all of its key file.
        let mut findings = vec![(names::KEY.into(), Ok((self.key_version, Report::default())))];
        let (mut unseen, mut files, mut loans) = (vec![PathBuf::new()], Vec::new(), Vec::new());
        while let Some(name) = unseen.pop().filter(|_| meter.advance(0).is_ok()) {
            let path = self.path.join(&name);
            let mut look = || -> Result<()> {
                let entry = Entry::at(&path)?;
                if entry.kind == Kind::File {
                    files.push((name.clone(), entry));
                } else if entry.kind == Kind::Folder {
                    loans.push(Loan::to_list(&path, &entry));
                    let inside = list(&path)?.into_iter().filter(|n| !names::is_reserved(n));
                    unseen.extend(inside.map(|inner| name.join(inner)));
                }
                Ok(())
            };
            if let Err(error) = look() {
                findings.push((name, Err(error)));
            }
        }

        let findings = Mutex::new(findings);
        let check = |(name, entry): &(PathBuf, Entry), options: &Options| {
            let found = open_reader(&self.path.join(name), entry, options)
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
