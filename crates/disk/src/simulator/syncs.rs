//! Proving that a crate's tests would notice if any one of its syncs were left out.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::panic::catch_unwind;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use bestiary_base::locked;

use crate::backend::Caller;

/// The only ways to sync. Clippy refuses the standard library's.
const SYNCS: [&str; 4] = ["sync_data(", "sync_all(", "sync_names(", "sync_volume("];

/// A file, from the top of the workspace, and a line in it.
type Line = (PathBuf, u32);

#[derive(Default)]
struct Seen {
    reached: BTreeSet<Line>,
    left_out: Option<Line>,
}

/// What a simulator reports its syncs to. It takes that from the thread that makes it.
#[derive(Clone, Default)]
pub(super) struct Watch(Option<Arc<Mutex<Seen>>>);

thread_local!(static WATCH: RefCell<Watch> = RefCell::default());

impl Watch {
    pub(super) fn of_this_thread() -> Self {
        WATCH.with_borrow(Self::clone)
    }

    pub(super) fn leaves_out(&self, caller: Caller) -> bool {
        let Some(mut seen) = self.0.as_deref().map(locked) else { return false };
        let line = (caller.file().into(), caller.line());
        let is_left_out = seen.left_out.as_ref() == Some(&line);
        seen.reached.insert(line);
        is_left_out
    }
}

/// Runs a test without one line's syncs. Returns the lines that asked for one, unless it fails.
fn run(test: fn(), left_out: Option<Line>) -> Option<BTreeSet<Line>> {
    let seen = Arc::new(Mutex::new(Seen { left_out, ..Seen::default() }));
    WATCH.set(Watch(Some(seen.clone())));
    let passed = catch_unwind(test);
    WATCH.take();
    passed.ok().map(|()| std::mem::take(&mut locked(&seen).reached))
}

/// The lines under `folder` that call one of `names` on a value. Tests are passed over, and so is a function
/// that tracks its caller, since its syncs count as its caller's.
fn calls(top: &Path, folder: &Path, names: &[&str]) -> Vec<Line> {
    let mut lines = Vec::new();
    for entry in std::fs::read_dir(top.join(folder)).expect("the folder is there") {
        let path = folder.join(entry.expect("it can be listed").file_name());
        let is_exempt = |name| path.file_stem().is_some_and(|stem| stem == name);
        if ["tests", "simulator", "unix", "windows"].into_iter().any(is_exempt) {
            continue;
        }
        let Ok(text) = std::fs::read_to_string(top.join(&path)) else {
            lines.extend(calls(top, &path, names));
            continue;
        };
        let (mut before, mut tracks_caller) = ("", false);
        for (number, line) in (1..).zip(text.lines().map(str::trim)) {
            if line.contains("fn ") && !line.starts_with("//") {
                tracks_caller = before == "#[track_caller]";
            } else if !tracks_caller && names.iter().any(|name| line.contains(&format!(".{name}")))
            {
                lines.push((path.clone(), number));
            }
            before = line;
        }
    }
    lines
}

/// Leaves out each sync in `crates/NAME/src` in turn, and panics unless one of `tests` then fails.
/// `wrappers` are that crate's own methods that sync, and track their callers.
pub fn check_every_sync_is_needed(name: &str, wrappers: &[&str], tests: &[fn()]) {
    let top = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let mut lines =
        calls(&top, &Path::new("crates").join(name).join("src"), &[&SYNCS, wrappers].concat());
    assert!(!lines.is_empty());
    let reached = Vec::from_iter(
        tests.iter().map(|&test| run(test, None).expect("each test passes as it is")),
    );
    // The cuts are seeded, but keys are not, and the order of stored names follows them. So a run can miss the one
    // cut that shows a sync to be needed.
    for _ in 0..5 {
        lines.retain(|line| {
            let mut reaching =
                tests.iter().zip(&reached).filter(|(_, reached)| reached.contains(line));
            reaching.all(|(&test, _)| run(test, Some(line.clone())).is_some())
        });
    }
    assert!(lines.is_empty(), "no test misses these syncs: {lines:#?}");
}
