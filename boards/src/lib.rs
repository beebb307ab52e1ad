//! What the programs share: a way to start, to report, and to measure the stack.

#![no_std]
#![cfg_attr(target_arch = "avr", feature(asm_experimental_arch))]
#![deny(unsafe_code)]

pub mod answers;
#[allow(unsafe_code)]
pub mod system;

/// Prints a line with a name and a number.
#[inline(never)]
pub fn report(name: &str, mut number: u16) {
    name.bytes().chain([b' ']).for_each(system::put);
    let mut digits = [b'0'; 5];
    for digit in digits.iter_mut().rev() {
        *digit += (number % 10) as u8;
        number /= 10;
    }
    let zeros = digits[..4].iter().take_while(|&&digit| digit == b'0').count();
    digits.into_iter().skip(zeros).chain([b'\n']).for_each(system::put);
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
