//! Hearing Ctrl-C, and the closing of the console's window.

use std::io;
use std::sync::OnceLock;

use windows_sys::Win32::System::Console::SetConsoleCtrlHandler;

use super::call::checked;

static END: OnceLock<fn() -> !> = OnceLock::new();

extern "system" fn handler(_event: u32) -> i32 {
    END.get().map_or(0, |end| end())
}

/// Has `end` called, on a thread of its own, when the console tells the process to stop. It runs inside
/// the system's call, because a process whose window is closed is killed as soon as that returns.
pub fn at_console_event(end: fn() -> !) -> io::Result<()> {
    END.get_or_init(|| end);
    // SAFETY: `handler` has the signature that the system expects, and lasts as long as the process.
    checked(unsafe { SetConsoleCtrlHandler(Some(handler), 1) })
}
