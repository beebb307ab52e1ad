//! A child process under `ptrace`.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::process::{Child, Command};

use iced_x86::Register;
use nix::libc::user_regs_struct;
use nix::sys::ptrace;
use nix::sys::signal::Signal;
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::Pid;

pub struct Tracee {
    child: Child,
    pid: Pid,
    memory: File,
    /// The registers where it is stopped, or nothing once it has ended.
    registers: Option<user_regs_struct>,
}

impl Tracee {
    /// Runs this program with `arguments`, until it asks to be traced and stops itself.
    pub fn start(backend: &str, arguments: [&str; 3]) -> Self {
        let mut command = Command::new(std::env::current_exe().unwrap());
        let child = command.args(arguments).env("BESTIARY_BACKEND", backend).spawn().unwrap();
        let pid = Pid::from_raw(child.id() as i32);
        let registers = wait(pid);
        let memory =
            File::options().read(true).write(true).open(format!("/proc/{pid}/mem")).unwrap();
        Self { child, pid, memory, registers }
    }

    /// The address of its next instruction, unless it has ended.
    pub fn position(&self) -> Option<u64> {
        self.registers.map(|registers| registers.rip)
    }

    pub fn read<const N: usize>(&self, address: u64) -> [u8; N] {
        let mut bytes = [0; N];
        self.memory.read_exact_at(&mut bytes, address).unwrap();
        bytes
    }

    pub fn step(&mut self) {
        ptrace::step(self.pid, None).unwrap();
        self.registers = wait(self.pid);
    }

    /// Runs at full speed, up to the instruction at `address`.
    pub fn run_to(&mut self, address: u64) {
        const BREAKPOINT: [u8; 1] = [0xcc];
        let after = self.with_code(address, BREAKPOINT, |pid| ptrace::cont(pid, None));
        assert_eq!(after.rip, address + 1);
        self.set_registers(user_regs_struct { rip: address, ..after });
    }

    /// The contents of a general, mask or vector register. The safe interface to `ptrace` has only
    /// the first kind, so the process is made to copy out the others.
    pub fn value(&mut self, register: Register) -> Vec<u8> {
        let (r, n) = (self.registers.unwrap(), register.number() as u8);
        if register.is_k() {
            // kmovq rax, kn
            return self.execute([0xc4, 0xe1, 0xfb, 0x93, 0xc0 | n]).rax.to_le_bytes().into();
        }
        if register.is_vector_register() {
            // vmovdqu64 [rsp - 256], zmmn, which is below all of the stack that is in use.
            let (high, low) = (0xf1 ^ (n & 8) << 4 ^ (n & 16), 0x44 | (n & 7) << 3);
            self.execute([0x62, high, 0xfe, 0x48, 0x7f, low, 0x24, 0xfc]);
            return self.read::<64>(r.rsp - 256).into();
        }
        let first = [r.rax, r.rcx, r.rdx, r.rbx, r.rsp, r.rbp, r.rsi, r.rdi];
        let last = [r.r8, r.r9, r.r10, r.r11, r.r12, r.r13, r.r14, r.r15];
        [first, last].as_flattened()[register.number()].to_le_bytes().into()
    }

    /// Returns the registers after one instruction of ours, and puts them back as they were.
    fn execute<const N: usize>(&mut self, instruction: [u8; N]) -> user_regs_struct {
        let before = self.registers.unwrap();
        let after = self.with_code(before.rip, instruction, |pid| ptrace::step(pid, None));
        self.set_registers(before);
        after
    }

    /// Lets it go on with `code` in place of its own at `address`, and returns where it stops.
    fn with_code<const N: usize>(
        &self,
        address: u64,
        code: [u8; N],
        resume: fn(Pid) -> nix::Result<()>,
    ) -> user_regs_struct {
        let original: [u8; N] = self.read(address);
        self.memory.write_all_at(&code, address).unwrap();
        resume(self.pid).unwrap();
        let after = wait(self.pid).unwrap();
        self.memory.write_all_at(&original, address).unwrap();
        after
    }

    fn set_registers(&mut self, registers: user_regs_struct) {
        ptrace::setregs(self.pid, registers).unwrap();
        self.registers = Some(registers);
    }
}

impl Drop for Tracee {
    fn drop(&mut self) {
        if self.registers.is_some() {
            _ = self.child.kill().and_then(|()| self.child.wait());
        }
    }
}

/// The registers at the process's next stop, or nothing if it ends well.
fn wait(pid: Pid) -> Option<user_regs_struct> {
    match waitpid(pid, None).unwrap() {
        WaitStatus::Stopped(_, Signal::SIGTRAP | Signal::SIGSTOP) => {
            Some(ptrace::getregs(pid).unwrap())
        }
        WaitStatus::Exited(_, 0) => None,
        other => panic!("the work failed: {other:?}"),
    }
}
