//! The two boards' registers, and their free RAM.

pub use board::*;

/// An ATmega1284P or ATmega2560. The registers have their data sheets' names.
#[cfg(target_arch = "avr")]
mod board {
    const SP: usize = 0x5d;
    const TCCR1B: usize = 0x81;
    const TCNT1: usize = 0x84;
    const UCSR0A: usize = 0xc0;
    const UCSR0B: usize = 0xc1;
    const UDR0: usize = 0xc6;

    #[inline(always)]
    fn read(register: usize) -> u8 {
        // SAFETY: only the registers above are named, and no Rust value lies at any of them.
        unsafe { (register as *const u8).read_volatile() }
    }

    #[inline(always)]
    fn write(register: usize, value: u8) {
        // SAFETY: as in `read`, and the stack pointer is never written.
        unsafe { (register as *mut u8).write_volatile(value) }
    }

    /// The low byte must be read first, which latches the high one.
    #[inline(always)]
    fn read_pair(register: usize) -> u16 {
        u16::from_le_bytes([read(register), read(register + 1)])
    }

    /// The cycles that `work` takes, modulo 2¹⁶.
    #[inline(always)]
    pub fn cycles(work: impl FnOnce()) -> u16 {
        write(TCCR1B, 1);
        let start = read_pair(TCNT1);
        work();
        read_pair(TCNT1).wrapping_sub(start)
    }

    pub fn put(byte: u8) {
        write(UCSR0B, 1 << 3);
        while read(UCSR0A) & 1 << 5 == 0 {}
        write(UDR0, byte);
    }

    /// simavr ends at a sleep that nothing can wake.
    pub fn halt() -> ! {
        loop {
            // SAFETY: these touch no memory.
            unsafe { core::arch::asm!("cli", "sleep") }
        }
    }

    /// From the end of the statics to the stack.
    #[inline(always)]
    pub(super) fn free_ram() -> core::ops::Range<usize> {
        unsafe extern "C" {
            static __heap_start: u8;
        }
        (&raw const __heap_start) as usize..usize::from(read_pair(SP)) + 1
    }
}

/// A Cortex-M0, which talks to its emulator by semihosting.
#[cfg(target_arch = "arm")]
mod board {
    use cortex_m_semihosting::{debug, hio};

    pub fn put(byte: u8) {
        // A report that is lost fails the run.
        _ = hio::hstdout().and_then(|mut output| output.write_all(&[byte]));
    }

    pub fn halt() -> ! {
        loop {
            debug::exit(debug::EXIT_SUCCESS);
        }
    }

    /// From the end of the statics to the stack.
    #[inline(always)]
    pub(super) fn free_ram() -> core::ops::Range<usize> {
        cortex_m_rt::heap_start() as usize..cortex_m::register::msp::read() as usize
    }
}

/// The most bytes of stack that `work` takes, found by marking the free RAM and seeing how much is changed.
#[inline(never)]
pub fn stack_taken(work: fn()) -> u16 {
    const MARK: u8 = 0xa5;
    let free = board::free_ram();
    for at in free.clone() {
        // SAFETY: nothing lives there. There is no heap and no interrupt, and this loop calls nothing.
        unsafe { (at as *mut u8).write_volatile(MARK) }
    }
    core::hint::black_box(work)();
    // SAFETY: as above.
    let untouched =
        free.clone().take_while(|&at| unsafe { (at as *const u8).read_volatile() } == MARK).count();
    assert!(untouched > 32, "the stack came near the statics");
    (free.len() - untouched) as u16
}
