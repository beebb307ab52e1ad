//! A progress bar for work that turns out to be long.

use std::io::{self, IsTerminal, Read};
use std::sync::{Arc, Once};
use std::time::Duration;

use bestiary::Options;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::{signals, ui};

/// Work that is over sooner than this shows nothing.
const PATIENCE: Duration = Duration::from_millis(400);

/// Draws only on a terminal, and clears itself when dropped.
pub struct Progress(Meter);

#[derive(Clone)]
struct Meter {
    bar: ProgressBar,
    started: Arc<Once>,
    visible: bool,
    total: Option<u64>,
    /// What is drawn when the total is known.
    template: &'static str,
}

impl Meter {
    fn show(&self, done: u64, total: Option<u64>) -> io::Result<()> {
        if self.visible {
            let total = total.or(self.total);
            // The clock starts with the work, and not with a prompt before it.
            self.started.call_once(|| self.bar.reset());
            self.bar.set_position(done);
            if total != self.bar.length() || (self.bar.is_hidden() && self.bar.elapsed() > PATIENCE)
            {
                self.restyle(total);
            }
        }
        signals::at_progress()
    }

    fn restyle(&self, total: Option<u64>) {
        let template = match total {
            Some(_) => self.template,
            None => "{bytes}, {bytes_per_sec}",
        };
        self.bar.set_style(ProgressStyle::with_template(template).expect("the template is valid"));
        total.map_or_else(|| self.bar.unset_length(), |total| self.bar.set_length(total));
        if self.bar.elapsed() > PATIENCE {
            self.bar.set_draw_target(ProgressDrawTarget::term_like_with_hz(
                Box::new(console::Term::buffered_stderr()),
                10,
            ));
        }
    }
}

impl Progress {
    /// `total` serves when the library does not know one. `shares_terminal` says that the data itself
    /// is being typed or shown, which a bar would disturb.
    pub fn new(total: Option<u64>, shares_terminal: bool) -> Self {
        Self(Meter {
            bar: ProgressBar::hidden(),
            started: Arc::new(Once::new()),
            visible: io::stderr().is_terminal() && !shares_terminal,
            total,
            template: "{wide_bar} {bytes} of {total_bytes}, {bytes_per_sec}, {eta} left",
        })
    }

    /// Counts things other than bytes. `template` is in indicatif's language.
    pub fn counting(template: &'static str) -> Self {
        let mut progress = Self::new(None, false);
        progress.0.template = template;
        progress
    }

    /// A function to report to, which fails at a signal.
    pub fn hook(&self) -> impl Fn(u64, Option<u64>) -> io::Result<()> + use<> {
        let meter = self.0.clone();
        move |done, total| meter.show(done, total)
    }

    /// Has the library report here, warn clear of the bar, and stop at a signal.
    pub fn attach(&self, options: Options) -> Options {
        let bar = self.0.bar.clone();
        options
            .progress(self.hook())
            .on_warning(move |path, message| bar.suspend(|| ui::warn_of(path, message)))
    }

    /// Counts what is read from `input`.
    pub fn count<R: Read>(&self, input: R) -> impl Read + use<R> {
        struct Counted<R>(R, Meter, u64);
        impl<R: Read> Read for Counted<R> {
            fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
                let read = self.0.read(buffer)?;
                self.2 += read as u64;
                self.1.show(self.2, None).map(|()| read)
            }
        }
        Counted(input, self.0.clone(), 0)
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.bar.finish_and_clear();
    }
}
