//! The check for AVX-512 and `vpclmulqdq`, which Valgrind cannot run. Several processes do the same work on different
//! secrets, and are moved through it together. They must execute the same instructions, and each of
//! those must touch the same bytes of memory.
//!
//! Unlike Valgrind, this sees only what the secrets that it tries bring about. So it tries the two
//! extremes, which make every carry and none, beside an ordinary value.

use std::collections::{BTreeSet, HashMap};

use bestiary_testkit::pattern;
use iced_x86::{
    Decoder, DecoderOptions, FlowControl, Instruction, InstructionInfo, InstructionInfoFactory,
    Mnemonic, OpAccess, OpKind, Register,
};
use nix::sched::{CpuSet, sched_getcpu, sched_setaffinity};
use nix::sys::personality::{self, Persona};
use nix::sys::ptrace;
use nix::sys::signal::{Signal, raise};
use nix::unistd::Pid;

use crate::claims::{self, Claim, FEW_LENGTHS, SECRET, SECRET_LEN};
use crate::tracee::Tracee;

/// The argument that makes this program one of those that are traced.
pub const ROLE: &str = "--traced";

/// The names are of one length, so that the processes' stacks begin at the same address.
const SECRETS: [&str; 3] = ["mixed", "zeros", "allff"];

/// Returns whether every verdict on AVX-512 was the expected one.
pub fn check_avx512() -> bool {
    assert!(std::env::var_os("BESTIARY_BACKEND").is_none(), "each check chooses its own back end");
    if bestiary_ciphers::backend() != "avx512" {
        println!("avx512: SKIPPED, as this CPU lacks it");
        return !std::env::var("BESTIARY_EXPECT_BACKENDS")
            .is_ok_and(|names| names.contains("avx512"));
    }
    check("avx512", "avx512", |_| true)
}

/// The same for GCM on AVX2. Valgrind hides `vpclmulqdq` from it, and so sees only the other GHASH.
pub fn check_vpclmulqdq() -> bool {
    if !(is_x86_feature_detected!("avx2") && is_x86_feature_detected!("vpclmulqdq")) {
        println!("avx2 with vpclmulqdq: SKIPPED, as this CPU lacks it");
        return true;
    }
    check("avx2", "avx2 with vpclmulqdq", |claim| {
        claim.name.starts_with("twofish-gcm") || claim.name.starts_with("a branch")
    })
}

fn check(backend: &str, label: &str, is_wanted: fn(&Claim) -> bool) -> bool {
    // The children inherit both settings. They get the same addresses, and share a core with this
    // process, which makes each stop several times cheaper.
    personality::set(personality::get().unwrap() | Persona::ADDR_NO_RANDOMIZE).unwrap();
    let mut core = CpuSet::new();
    core.set(sched_getcpu().unwrap()).unwrap();
    sched_setaffinity(Pid::from_raw(0), &core).unwrap();

    let (mut all_as_expected, mut instructions) = (true, 0);
    for (i, claim) in claims::all(FEW_LENGTHS).iter().enumerate() {
        if is_wanted(claim) {
            let difference = first_difference(backend, i, &mut instructions);
            all_as_expected &= crate::report(label, claim, difference);
        }
    }
    let outcome = if all_as_expected { "as claimed" } else { "FAILED" };
    println!("{label}: {outcome}; {instructions} instructions were compared");
    all_as_expected
}

pub fn be_traced(claim: &str, secret: &str) -> bool {
    let mut bytes = pattern(SECRET_LEN);
    match secret {
        "zeros" => bytes.fill(0),
        "allff" => bytes.fill(0xff),
        _ => {}
    }
    SECRET.set(bytes).unwrap();
    let claim = claims::all(FEW_LENGTHS).swap_remove(claim.parse().unwrap());
    ptrace::traceme().expect("this system lets a process be traced");
    raise(Signal::SIGSTOP).unwrap();
    (claim.work)();
    true
}

/// Goes through one claim's work, and describes the first place where the processes part.
fn first_difference(backend: &str, claim: usize, instructions: &mut usize) -> Option<String> {
    let mut tracees =
        SECRETS.map(|secret| Tracee::start(backend, [ROLE, &claim.to_string(), secret]));
    let mut stretches = HashMap::new();
    loop {
        let start = tracees[0].position()?;
        let stretch = stretches.entry(start).or_insert_with(|| {
            let stretch = Stretch::at(&tracees[0], start);
            if stretch.jump.is_some() {
                tracees.iter_mut().for_each(|tracee| tracee.take_over(start));
            }
            stretch
        });
        for &(register, mask) in &stretch.addressing {
            let value = |tracee: &mut Tracee| {
                let mut bytes = tracee.value(register);
                bytes.iter_mut().zip(mask.to_le_bytes()).for_each(|(byte, mask)| *byte &= mask);
                bytes
            };
            if differ(tracees.each_mut().map(value)) {
                return Some(format!("an address after {start:#x}"));
            }
        }
        for tracee in &mut tracees {
            match (stretch.end, &stretch.jump) {
                (Some(end), _) => tracee.run_to(end),
                (None, Some(jump)) => tracee.jump(jump),
                (None, None) => tracee.step(),
            }
        }
        if differ(tracees.each_ref().map(Tracee::position)) {
            return Some(format!("a branch at {start:#x}"));
        }
        *instructions += stretch.instructions;
    }
}

fn differ<T: PartialEq>(values: [T; SECRETS.len()]) -> bool {
    values.iter().any(|value| *value != values[0])
}

/// One branch, or else straight code whose every address follows from registers as they are at its
/// start. A stop takes as long as thousands of instructions, so there is one only between stretches.
#[derive(Default)]
struct Stretch {
    instructions: usize,
    /// The registers that decide which bytes it touches: bases, indices, masks and repeat counts.
    /// Each comes with those of its low 64 bits that count.
    addressing: BTreeSet<(Register, u64)>,
    /// The address after straight code.
    end: Option<u64>,
    /// The branch, if it is a direct jump.
    jump: Option<Instruction>,
}

impl Stretch {
    fn at(tracee: &Tracee, start: u64) -> Self {
        let (mut stretch, mut written) = (Self::default(), BTreeSet::new());
        let mut factory = InstructionInfoFactory::new();
        loop {
            let address = stretch.end.unwrap_or(start);
            let bytes: [u8; 15] = tracee.read(address);
            let instruction = Decoder::with_ip(64, &bytes, address, DecoderOptions::NONE).decode();
            assert!(!instruction.is_invalid(), "cannot decode {bytes:x?}");
            let info = factory.info(&instruction);
            let addressing = addressing(&instruction, info);
            let branches = instruction.flow_control() != FlowControl::Next;
            if stretch.instructions > 0
                && (branches || addressing.iter().any(|(register, _)| written.contains(register)))
            {
                return stretch;
            }
            stretch.instructions += 1;
            stretch.addressing.extend(addressing);
            if branches {
                let is_direct =
                    instruction.is_jcc_short_or_near() || instruction.is_jmp_short_or_near();
                return Self { jump: is_direct.then_some(instruction), ..stretch };
            }
            stretch.end = Some(instruction.next_ip());
            // A push or a pop moves the stack pointer by a constant, which keeps equal values equal.
            let is_push_or_pop = instruction.stack_pointer_increment() != 0;
            let changed = info.used_registers().iter().filter(|used| {
                let is_read = matches!(used.access(), OpAccess::Read | OpAccess::CondRead);
                !(is_read || is_push_or_pop && used.register() == Register::RSP)
            });
            written.extend(changed.map(|used| used.register().full_register()));
        }
    }
}

/// The registers that decide which bytes one instruction touches, as in [`Stretch::addressing`].
fn addressing(instruction: &Instruction, info: &InstructionInfo) -> BTreeSet<(Register, u64)> {
    use Mnemonic::{Bt, Btc, Btr, Bts, Lea, Nop, Vmaskmovpd, Vmaskmovps, Vpmaskmovd, Vpmaskmovq};
    let mut whole =
        Vec::from_iter(info.used_memory().iter().flat_map(|at| [at.base(), at.index()]));
    let mut mask = None;
    if instruction.is_string_instruction() {
        assert_eq!(
            instruction.rflags_modified(),
            0,
            "cannot follow a search or a comparison of strings"
        );
        whole.push(Register::RCX);
    }
    if instruction.op_kinds().any(|kind| kind == OpKind::Memory)
        && !matches!(instruction.mnemonic(), Lea | Nop)
    {
        // A prefetch has an address, though it does not count as using memory.
        whole.extend([instruction.memory_base(), instruction.memory_index()]);
        // In these, the second operand is a bit's offset or a mask.
        if matches!(
            instruction.mnemonic(),
            Bt | Btc | Btr | Bts | Vmaskmovpd | Vmaskmovps | Vpmaskmovd | Vpmaskmovq
        ) {
            whole.push(instruction.op1_register());
        }
        // A mask has a bit for each element, and the compiler may leave anything above those.
        let size = instruction.memory_size();
        let bits = if size.is_packed() && !size.is_broadcast() { size.element_count() } else { 64 };
        mask = Some((instruction.op_mask(), u64::MAX >> (64 - bits)));
    }
    (whole.into_iter().map(|register| (register, u64::MAX)).chain(mask))
        .filter(|&(register, _)| register != Register::None && !register.is_ip())
        .map(|(register, bits)| (register.full_register(), bits))
        .collect()
}
