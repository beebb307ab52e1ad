//! Times as whole seconds, which is all that copiers and some file systems go by.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// By which a time is moved on, where that is to be recognised later. No other two times are a whole number of these
/// apart, but by rare chance.
pub const STEP: Duration = Duration::new(1, 100);

/// The whole seconds from 1970 to `time`, rounded down.
pub fn second(time: SystemTime) -> i64 {
    split(time).0
}

/// That, and the nanoseconds that are left.
pub fn split(time: SystemTime) -> (i64, u32) {
    let nanoseconds = match time.duration_since(UNIX_EPOCH) {
        Ok(after) => after.as_nanos() as i128,
        Err(before) => -(before.duration().as_nanos() as i128),
    };
    (nanoseconds.div_euclid(1_000_000_000) as i64, nanoseconds.rem_euclid(1_000_000_000) as u32)
}

/// The inverse of [`split`], if this system has such a time.
pub fn join(seconds: i64, nanoseconds: u32) -> Option<SystemTime> {
    let whole = Duration::from_secs(seconds.unsigned_abs());
    let time =
        if seconds < 0 { UNIX_EPOCH.checked_sub(whole) } else { UNIX_EPOCH.checked_add(whole) };
    time?.checked_add(Duration::from_nanos(nanoseconds.into()))
}

/// Waits until the clock has left the second of `time`, if it is in that now.
pub fn wait_out_second(time: SystemTime) {
    // A file system's clock may lag by a tick.
    const LAG: Duration = Duration::from_millis(20);
    let (now, nanoseconds) = split(SystemTime::now() - LAG);
    if now == second(time) {
        std::thread::sleep(Duration::from_secs(1) - Duration::from_nanos(nanoseconds.into()));
    }
}

#[test]
fn a_time_is_split_and_joined_on_either_side_of_1970() {
    let (before, after) = (Duration::from_millis(1500), Duration::new(7, 1));
    for (time, parts) in [(UNIX_EPOCH - before, (-2, 500_000_000)), (UNIX_EPOCH + after, (7, 1))] {
        // Windows counts in steps of 100 ns.
        let parts = if cfg!(windows) { (parts.0, parts.1 / 100 * 100) } else { parts };
        assert_eq!((split(time), join(parts.0, parts.1)), (parts, Some(time)));
    }
}
