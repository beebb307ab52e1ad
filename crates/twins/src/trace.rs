//! Recording the values inside a twin.
//!
//! A twin marks its steps with `step!` and its values with `note!`. Neither does anything outside
//! [`record`], so a reader can pass over those lines.

use std::cell::{Cell, RefCell};

/// One part of a cipher's work, and the values that it gave.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    /// The section of the paper that defines it.
    pub section: &'static str,
    /// What is being done.
    pub title: String,
    /// Names and values in hex. A word is written as a number, and a string of bytes in its order.
    pub values: Vec<(String, String)>,
}

thread_local! {
    static IS_ON: Cell<bool> = const { Cell::new(false) };
    static STEPS: RefCell<Vec<Step>> = const { RefCell::new(Vec::new()) };
}

/// Runs `work`, and also returns the steps that the twins took meanwhile on this thread.
pub fn record<T>(work: impl FnOnce() -> T) -> (T, Vec<Step>) {
    IS_ON.set(true);
    let result = work();
    IS_ON.set(false);
    (result, STEPS.take())
}

#[inline]
pub(crate) fn is_on() -> bool {
    IS_ON.get()
}

pub(crate) fn begin(section: &'static str, title: String) {
    STEPS.with_borrow_mut(|steps| steps.push(Step { section, title, values: Vec::new() }));
}

pub(crate) fn add(name: String, value: String) {
    STEPS.with_borrow_mut(|steps| steps.last_mut().map(|step| step.values.push((name, value))));
}

/// Starts a step: its section, and its title as for `format!`.
macro_rules! step {
    ($section:literal, $($title:tt)+) => {
        if $crate::trace::is_on() {
            $crate::trace::begin($section, format!($($title)+));
        }
    };
}
pub(crate) use step;

/// Adds values to the step, each as `"name" = value`. A name may have `{variables}` in it.
macro_rules! note {
    ($($name:literal = $value:expr),+) => {
        if $crate::trace::is_on() {
            use $crate::trace::Hex;
            $($crate::trace::add(format!($name), $value.hex());)+
        }
    };
}
pub(crate) use note;

pub(crate) trait Hex {
    fn hex(&self) -> String;
}

impl Hex for u8 {
    fn hex(&self) -> String {
        format!("{self:02x}")
    }
}

impl Hex for u32 {
    fn hex(&self) -> String {
        format!("{self:08x}")
    }
}

impl Hex for u64 {
    fn hex(&self) -> String {
        format!("{self:016x}")
    }
}

impl Hex for [u8] {
    fn hex(&self) -> String {
        self.iter().map(Hex::hex).collect()
    }
}

impl Hex for [u32] {
    fn hex(&self) -> String {
        Vec::from_iter(self.iter().map(Hex::hex)).join(" ")
    }
}

/// Words of this many bits.
impl Hex for (&[u64], usize) {
    fn hex(&self) -> String {
        Vec::from_iter(self.0.iter().map(|word| format!("{word:00$x}", self.1 / 4))).join(" ")
    }
}
