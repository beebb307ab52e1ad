//! What the programs share: a way to start, to report, and to measure the stack.

#![no_std]
#![cfg_attr(target_arch = "avr", feature(asm_experimental_arch))]
#![deny(unsafe_code)]

pub mod answers;
#[allow(unsafe_code)]
pub mod system;

/// Prints a line with a name and a number. It copies nothing, or `empty` would have a `memcpy`, and that would
/// be taken off the small form's size.
#[inline(never)]
pub fn report(name: &str, number: u16) {
    name.bytes().for_each(system::put);
    system::put(b' ');
    let mut place = 10_000;
    while place > 0 {
        if number >= place || place == 1 {
            system::put(b'0' + (number / place % 10) as u8);
        }
        place /= 10;
    }
    system::put(b'\n');
}

/// Runs `work`, reports how much stack it took, and ends the run. That line is the sign of success.
#[inline(always)]
pub fn run(work: fn()) -> ! {
    report("stack", system::stack_taken(work));
    system::halt()
}

#[panic_handler]
fn fail(panic: &core::panic::PanicInfo<'_>) -> ! {
    report("FAILED at line", panic.location().map_or(0, |location| location.line() as u16));
    system::halt()
}

/// Makes this function the program.
#[macro_export]
macro_rules! program {
    ($work:expr) => {
        // SAFETY: nothing else has this name, by which either board's start-up code calls the program.
        #[unsafe(no_mangle)]
        extern "C" fn main() -> ! {
            $crate::run($work)
        }
    };
}
