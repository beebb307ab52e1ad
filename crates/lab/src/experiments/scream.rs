//! Section 4 of the Scream paper: a linear approximation of F, and its low diffusion.

use bestiary_base::Result;
use bestiary_twins::gf_mul;

use crate::parts::scream::RoundFunction;
use crate::report::{Report, Row};
use crate::sampling::Run;

fn times(a: u8, b: u8) -> u8 {
    gf_mul(a, b, 0x1c3)
}

fn parity(byte: u8) -> u8 {
    byte.count_ones() as u8 % 2
}

/// The input mask that best approximates the masked output of `f`, and the size of its correlation.
fn best_mask(f: impl Fn(u8) -> u8, output_mask: u8) -> (u8, f64) {
    let outputs = Vec::from_iter((0..=255).map(|x| (x, f(x) & output_mask)));
    let sum = |mask: u8| {
        outputs.iter().map(|(x, y)| 1 - 2 * i32::from(parity(x & mask ^ y))).sum::<i32>().abs()
    };
    let best = (0..=255).max_by_key(|&mask| sum(mask)).unwrap_or(0);
    (best, f64::from(sum(best)) / 256.0)
}

/// Output bytes 0 and 1 are S1[p] ⊕ 2·S1[q] and 2·S1[p] ⊕ S1[q], so byte 0 ⊕ 2·byte 1 is 5·S1[p]. The
/// first half round made that p as S2[x8] ⊕ 3·S2[x5] ⊕ x10. So three S-boxes stand between the two ends.
pub(super) fn linear(run: &Run<'_>) -> Result<Report> {
    let f = RoundFunction::fixed();
    let (s1, s2) = (|x: u8| f.s1()[usize::from(x)], |x: u8| f.s1()[usize::from(x ^ 0x15)]);
    let (on_p, first) = best_mask(|p| times(5, s1(p)), 1);
    let ((on_x8, second), (on_x5, third)) =
        (best_mask(s2, on_p), best_mask(|x| times(3, s2(x)), on_p));
    let counts = run.tally(1, |dice, _, counts| {
        let x = dice.bytes();
        let y = f.apply(x);
        counts[0] += u64::from(parity(
            (y[0] ^ times(2, y[1])) & 1 ^ x[10] & on_p ^ x[8] & on_x8 ^ x[5] & on_x5,
        ));
    })?;
    let bias = (counts[0] as f64 / run.samples as f64 - 0.5).abs();
    let error = 0.5 / (run.samples as f64).sqrt() / bias / std::f64::consts::LN_2;
    let rows = [
        Row::measured("−log₂ |Pr − ½|", -bias.log2(), error, 2).printed_within("9", 0.0),
        Row::measured("−log₂ of the correlation, 2 × |Pr − ½|", -bias.log2() - 1.0, error, 2),
        Row::measured(
            "the same, from the three S-boxes' tables",
            -(first * second * third).log2(),
            0.0,
            2,
        ),
    ];
    Ok(Report::of(rows).note("The paper prints Pr = ½ ± 2⁻⁹. It is the correlation that is 2⁻⁹, which makes the probability ½ ± 2⁻¹⁰. Under about 2²² samples, noise hides it."))
}

/// Whether byte 2 ⊕ 3·byte 3 of `y` is what Scream-0's F would give, going by two bytes of `x` and one sum from `y`.
///
/// As above, byte 0 ⊕ 2·byte 1 gives away p. In the sum that is predicted, the S-box beside p's cancels, and what is
/// left of the first half round depends on x0 and x13 alone.
fn is_predicted(fixed: &RoundFunction, x: [u8; 16], y: [u8; 16]) -> bool {
    let s1 = |x: u8| fixed.s1()[usize::from(x)];
    let p =
        (0..=255).find(|&p| times(5, s1(p)) == y[0] ^ times(2, y[1])).expect("S1 is a permutation");
    y[2] ^ times(3, y[3]) == times(4, s1(p ^ 0x15)) ^ times(7, s1(x[0])) ^ s1(x[13])
}

pub(super) fn diffusion(run: &Run<'_>) -> Result<Report> {
    let (fixed, keyed) = (RoundFunction::fixed(), RoundFunction::keyed(&run.dice().bytes()));
    // There is a bin for each output byte and input byte, and then two for the predictions.
    let counts = run.tally(256 + 2, |dice, _, counts| {
        let x = dice.bytes();
        let y = fixed.apply(x);
        for input in 0..16 {
            let mut changed = x;
            changed[input] ^= 1 + dice.below(255) as u8;
            for (output, byte) in fixed.apply(changed).into_iter().enumerate() {
                counts[16 * output + input] += u64::from(byte != y[output]);
            }
        }
        counts[256] += u64::from(is_predicted(&fixed, x, y));
        counts[257] += u64::from(is_predicted(&fixed, x, keyed.apply(x)));
    })?;
    let inputs = |of_output: &[u64]| of_output.iter().filter(|&&count| count > 0).count() as u64;
    let inputs = Vec::from_iter(counts[..256].chunks(16).map(inputs));
    let (fewest, most) =
        inputs.iter().fold((16, 0), |(fewest, most), &n| (n.min(fewest), n.max(most)));
    let rows = [
        Row::count("the fewest input bytes that an output byte depends on", fewest).printed("6"),
        Row::count(
            "output bytes with so few, of 16",
            inputs.iter().filter(|&&n| n == fewest).count() as u64,
        ),
        Row::count("the most that any depends on", most),
        Row::fraction("Scream-0: three bytes predict a fourth", counts[256], run.samples)
            .printed_within("1", 0.0),
        Row::fraction("Scream, whose S-boxes are secret: the same", counts[257], run.samples),
    ];
    Ok(Report::of(rows).note("The paper says that two bytes of x and one sum of bytes of F(x) give another such sum, but not which. With y = F(x), ours takes x0, x13 and y0 ⊕ 2·y1, and gives y2 ⊕ 3·y3. Chance is 1/256, or 0.0039. The distinguisher that the paper builds on such relations needs 2⁴⁴ bytes and 2⁸⁰ time, and is not run."))
}
