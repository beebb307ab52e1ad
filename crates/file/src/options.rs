//! What a caller brings to a file.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{fmt, io};

use crate::credential::{Cost, Keyring, Role};
use crate::format::header::Header;
use crate::format::record::Unlocked;
use crate::format::slot::NewSlots;
use crate::work::{Wait, Work};
use crate::{Credential, Error, ErrorKind, Key, Result, Suite, VersionId};

type Warn = dyn Fn(&Path, &str) + Send + Sync;

/// Credentials and settings for creating or opening files. One value serves any number of them.
#[derive(Clone)]
pub struct Options {
    pub(crate) keyring: Keyring,
    suite: Option<Suite>,
    /// Whether the caller has chosen that, and has not been told of its standing yet. Clones share it.
    owes_warning: Arc<AtomicBool>,
    /// Only if the caller chose one.
    pub(crate) cost: Option<Cost>,
    pub(crate) lock_timeout: Duration,
    version: Option<VersionId>,
    pub(crate) work: Work,
    warn: Option<Arc<Warn>>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            keyring: Keyring::default(),
            suite: None,
            owes_warning: Arc::default(),
            cost: None,
            lock_timeout: Duration::from_secs(5),
            version: None,
            work: Work::default(),
            warn: None,
        }
    }
}

impl Options {
    /// The defaults, with no credential yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a credential. A new file gets a slot for each, and any one of them opens it.
    pub fn credential(mut self, credential: impl Into<Credential>) -> Self {
        self.keyring.credentials.push(credential.into());
        self
    }

    /// Binds the file to a string, such as its name, that must be given again to open it. Files under
    /// one credential then cannot be swapped. The string is compared exactly, and is not stored.
    pub fn context(mut self, context: impl Into<String>) -> Self {
        self.keyring.context = Some(context.into());
        self
    }

    /// The suite of a new file. The default is Twofish, or in `reencrypt` the
    /// file's present one. The others are for research, and the first file made with one earns a
    /// [warning](Self::on_warning).
    pub fn suite(mut self, suite: Suite) -> Self {
        (self.suite, self.owes_warning) = (Some(suite), Arc::new(true.into()));
        self
    }

    /// The most threads to work on. The default is one for each core; 1 starts none.
    pub fn threads(mut self, threads: usize) -> Self {
        self.work.threads = threads.max(1);
        self
    }

    /// Refuses any other version of the file, and so a whole old file put back. A stream shows its
    /// version only at its end, after its data has been released.
    pub fn expect_version(mut self, version: VersionId) -> Self {
        self.version = Some(version);
        self
    }

    /// The Argon2id cost of new passphrase slots. The default is 64 MiB, 3 passes and 4 lanes.
    pub fn argon2_cost(mut self, memory_kib: u32, passes: u32, lanes: u32) -> Self {
        self.cost = Some(Cost { memory_kib, passes, lanes });
        self
    }

    /// The most memory that a passphrase slot may ask for. The default is 1 GiB.
    pub fn max_argon2_memory(mut self, memory_kib: u32) -> Self {
        self.keyring.most_memory_kib = memory_kib;
        self
    }

    /// The most passes that a passphrase slot may ask for. The default is 16.
    pub fn max_argon2_passes(mut self, passes: u32) -> Self {
        self.keyring.most_passes = passes;
        self
    }

    /// How long to wait for another process's lock before failing with [`ErrorKind::Locked`]. The
    /// default is five seconds.
    pub fn lock_timeout(mut self, timeout: Duration) -> Self {
        self.lock_timeout = timeout;
        self
    }

    /// Calls `progress`, from any thread, with the bytes done and the total if that is known. It runs
    /// during whole-file work: the functions of this crate, [`Reader::copy_to`](crate::Reader::copy_to),
    /// [`Reader::verify`](crate::Reader::verify) and [`Editor::commit`](crate::Editor::commit). An
    /// error from it stops the work, and undoes a commit.
    pub fn progress(
        mut self,
        progress: impl Fn(u64, Option<u64>) -> io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        self.work.progress = Some(Arc::new(progress));
        self
    }

    /// Calls `warn`, from any thread, with a file's path and something that its user should hear of,
    /// though the work goes on: that the last sync in its log is damaged and has been left out, say, or
    /// that a change of keys has locked someone out. The path is empty if the warning is about no one file.
    pub fn on_warning(mut self, warn: impl Fn(&Path, &str) + Send + Sync + 'static) -> Self {
        self.warn = Some(Arc::new(warn));
        self
    }

    pub(crate) fn warn_of_each(&self, path: &Path, messages: &[String]) {
        messages.iter().for_each(|message| self.warn(path, message));
    }

    pub(crate) fn hears_warnings(&self) -> bool {
        self.warn.is_some()
    }

    /// The suite that the caller has chosen, if any, for a file that is about to be made.
    pub(crate) fn suite_of_new_file(&self) -> Option<Suite> {
        if self.hears_warnings() && self.owes_warning.swap(false, Ordering::Relaxed) {
            self.suite.and_then(Suite::warning).inspect(|warning| self.warn("".as_ref(), warning));
        }
        self.suite
    }

    /// For another look at a file whose warnings have been given.
    pub(crate) fn without_warnings(&self) -> Self {
        Self { warn: None, ..self.clone() }
    }

    /// Calls `poll` often, on the caller's thread, while waiting for a lock or for Argon2id. An error
    /// from it ends the wait.
    pub fn while_waiting(
        mut self,
        poll: impl Fn() -> io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        self.keyring.wait = Wait(Some(Arc::new(poll)));
        self
    }

    pub(crate) fn new_cost(&self) -> Cost {
        self.cost.unwrap_or(Cost { memory_kib: 64 << 10, passes: 3, lanes: 4 })
    }

    /// The header and keys of a new file.
    pub(crate) fn new_file(&self) -> Result<Unlocked> {
        let (keyring, cost) = (&self.keyring, &|_: &_| self.keyring.allow(self.new_cost()));
        let new = NewSlots { credentials: &keyring.credentials, cost, keyring };
        let (header, keys) = Header::create(self.suite_of_new_file().unwrap_or_default(), &new)?;
        Unlocked::new(header, keys.into())
    }

    pub(crate) fn expected_version(&self) -> Expected {
        Expected(self.version)
    }
}

/// What bestiary's own crates need of [`Options`].
pub trait OptionsExt {
    /// The threads, and the hook for progress.
    fn work(&self) -> &Work;
    /// The suite of a new file.
    fn new_suite(&self) -> Suite;
    /// The version that a file must be, if any.
    fn pin(&self) -> Option<VersionId>;
    /// How long a lock is waited for.
    fn patience(&self) -> Duration;
    /// The same with this pin, or with none.
    fn with_pin(self, version: Option<VersionId>) -> Self;
    /// For a folder's key file, which is too small to deserve reports of progress.
    fn for_folder_key(self) -> Self;
    /// For the other files in that folder: `key` as the one credential, its suite, and no context or pin.
    fn for_folder(self, key: Key, suite: Suite) -> Self;
    /// For the file that has, or is to have, this `file_id`.
    fn for_file_id(self, file_id: [u8; 16]) -> Self;
    /// The same with no reports of progress.
    fn quietly(self) -> Self;
    /// The credentials.
    fn credentials(&self) -> &[Credential];
    /// Tells the hook for warnings, if there is one.
    fn warn(&self, path: &Path, message: &str);
    /// Lets the caller end a wait.
    fn poll(&self) -> Result<()>;
}

impl OptionsExt for Options {
    fn work(&self) -> &Work {
        &self.work
    }

    fn new_suite(&self) -> Suite {
        self.suite.unwrap_or_default()
    }

    fn pin(&self) -> Option<VersionId> {
        self.version
    }

    fn patience(&self) -> Duration {
        self.lock_timeout
    }

    fn with_pin(self, version: Option<VersionId>) -> Self {
        Self { version, ..self }
    }

    fn for_folder_key(mut self) -> Self {
        self.keyring.role = Role::FolderKey;
        self.quietly().with_pin(None)
    }

    fn for_folder(mut self, key: Key, suite: Suite) -> Self {
        (self.keyring.credentials, self.keyring.context) = (vec![key.into()], None);
        Self { suite: Some(suite), owes_warning: Arc::default(), version: None, ..self }
    }

    fn for_file_id(mut self, file_id: [u8; 16]) -> Self {
        self.keyring.file_id = Some(file_id);
        self
    }

    fn quietly(self) -> Self {
        Self { work: self.work.quietly(), ..self }
    }

    fn credentials(&self) -> &[Credential] {
        &self.keyring.credentials
    }

    fn warn(&self, path: &Path, message: &str) {
        self.warn.iter().for_each(|warn| warn(path, message));
    }

    fn poll(&self) -> Result<()> {
        self.keyring.wait.poll()
    }
}

/// The version that a file must be, if any.
#[derive(Clone, Copy)]
pub(crate) struct Expected(Option<VersionId>);

impl Expected {
    pub(crate) fn check(self, found: VersionId) -> Result<VersionId> {
        match self.0 {
            Some(expected) if expected != found => {
                let message = format!("the file is version {found}, not the expected {expected}");
                Err(Error::new(ErrorKind::WrongVersion, message)
                    .with_hint("it has been changed, rolled back or replaced"))
            }
            _ => Ok(found),
        }
    }

    /// For a file whose log holds changes. Those have no version id, so it matches no pin.
    pub(crate) fn refuse_logged(self) -> Result<()> {
        let Some(expected) = self.0 else { return Ok(()) };
        let message = format!("the file has changes in its log, so it is not version {expected}");
        Err(Error::new(ErrorKind::WrongVersion, message)
            .with_hint("opening it without a pin commits them, as a new version"))
    }

    pub(crate) fn is_set(self) -> bool {
        self.0.is_some()
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options")
            .field("credentials", &self.keyring.credentials)
            .field("suite", &self.suite)
            .finish_non_exhaustive()
    }
}
