//! A child process under `ptrace`.

use std::collections::HashSet;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::process::{Child, Command};

use iced_x86::{ConditionCode, Instruction, Register};
use nix::libc::user_regs_struct;
use nix::sys::ptrace;
use nix::sys::signal::Signal;
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::Pid;

const BREAKPOINT: [u8; 1] = [0xcc];

pub struct Tracee {
    child: Child,
    pid: Pid,
    memory: File,
    /// The registers where it is stopped, or nothing once it has ended.
    registers: Option<user_regs_struct>,
    /// Whether those have been changed here, and must be written back before it goes on.
    has_new_registers: bool,
    /// The addresses of the jumps that have a breakpoint for good, since they are never executed.
    jumps: HashSet<u64>,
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
        Self { child, pid, memory, registers, has_new_registers: false, jumps: HashSet::new() }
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
        self.registers = self.resume(|pid| ptrace::step(pid, None));
    }

    /// Does what a direct jump would. That saves a stop, which is where the time goes.
    pub fn jump(&mut self, jump: &Instruction) {
        use ConditionCode::{a, ae, b, be, e, g, ge, l, le, ne, no, np, ns, o, p, s};
        let before = self.registers.unwrap();
        let [carry, parity, zero, sign, overflow] =
            [0, 2, 6, 7, 11].map(|bit| before.eflags >> bit & 1 == 1);
        let code = jump.condition_code();
        let is_met = match code {
            ConditionCode::None => true,
            o | no => overflow,
            b | ae => carry,
            e | ne => zero,
            be | a => carry || zero,
            s | ns => sign,
            p | np => parity,
            l | ge => sign != overflow,
            le | g => zero || sign != overflow,
        };
        let is_taken = is_met != [no, ae, ne, a, ns, np, ge, g].contains(&code);
        let rip = if is_taken { jump.near_branch_target() } else { jump.next_ip() };
        self.set_registers(user_regs_struct { rip, ..before });
    }

    /// Puts a breakpoint on a jump that is left to [`jump`](Self::jump) from now on.
    pub fn take_over(&mut self, address: u64) {
        self.memory.write_all_at(&BREAKPOINT, address).unwrap();
        self.jumps.insert(address);
    }

    /// Runs at full speed, up to the instruction at `address`.
    pub fn run_to(&mut self, address: u64) {
        let run = |pid| ptrace::cont(pid, None);
        let after = match self.jumps.contains(&address) {
            true => self.resume(run).unwrap(),
            false => self.with_code(address, BREAKPOINT, run),
        };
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
        &mut self,
        address: u64,
        code: [u8; N],
        resume: fn(Pid) -> nix::Result<()>,
    ) -> user_regs_struct {
        let original: [u8; N] = self.read(address);
        self.memory.write_all_at(&code, address).unwrap();
        let after = self.resume(resume).unwrap();
        self.memory.write_all_at(&original, address).unwrap();
        after
    }

    fn set_registers(&mut self, registers: user_regs_struct) {
        (self.registers, self.has_new_registers) = (Some(registers), true);
    }

    fn resume(&mut self, how: fn(Pid) -> nix::Result<()>) -> Option<user_regs_struct> {
        if std::mem::take(&mut self.has_new_registers) {
            ptrace::setregs(self.pid, self.registers.unwrap()).unwrap();
        }
        how(self.pid).unwrap();
        wait(self.pid)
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
