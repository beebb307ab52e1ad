//! What the commands share that work on many files, and go on after a failure.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use bestiary::Options;

use crate::failure::{Failure, Outcome};
use crate::progress::Progress;
use crate::{signals, ui};

/// Runs `work` with a progress bar. At a signal it gets the time to clear up after itself.
pub fn watched<T>(
    options: Options,
    work: impl FnOnce(&Options) -> bestiary::Result<T>,
) -> bestiary::Result<T> {
    let progress = Progress::new(None, false);
    let options = progress.attach(options).while_waiting(signals::check);
    let outcome = signals::shielded(|| work(&options));
    signals::lower_shield();
    outcome
}

/// Goes on after a failure, and ends with the highest exit code that any file earned.
pub fn for_each_file(files: &[PathBuf], mut work: impl FnMut(&Path) -> Outcome) -> Outcome {
    worst(files.iter().map(|path| work(path)))
}

/// Reports each failure as it comes, and each hint once.
pub fn worst(outcomes: impl Iterator<Item = Outcome>) -> Outcome {
    let mut given = HashSet::new();
    let codes = outcomes.filter_map(|outcome| {
        signals::yield_if_interrupted();
        let mut failure = outcome.err()?;
        failure.hints.retain(|hint| given.insert(hint.clone()));
        Some(ui::report(failure))
    });
    codes.max().map_or(Ok(()), |code| Err(Failure::already_reported(code)))
}

/// Gives a folder's findings their whole paths. That of its manifest comes last, since it speaks for all of the
/// folder, and so it is never "ok" while anything else is not.
pub fn in_folder<T>(
    top: &Path,
    mut findings: Vec<(PathBuf, T)>,
    is_sound: impl Fn(&T) -> bool,
) -> impl Iterator<Item = (PathBuf, T)> {
    let all_sound = findings.iter().all(|(_, found)| is_sound(found));
    let mut own = Vec::from_iter(findings.extract_if(.., |(path, _)| path == Path::new("")));
    own.retain(|(_, found)| all_sound || !is_sound(found));
    let inner = findings.into_iter().map(move |(path, found)| (top.join(path), found));
    inner.chain(own.into_iter().map(move |(_, found)| (top.into(), found)))
}
