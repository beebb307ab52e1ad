//! How a change of one bit spreads through each design.

use bestiary_base::Result;
use bestiary_ciphers::cipher::BlockCipherEncrypt;
use bestiary_ciphers::twofish::{Full, Keyed};
use bestiary_twins::pi::Pi;
use bestiary_twins::{phelix, py};

use crate::heat::HeatMap;
use crate::parts::scream::RoundFunction;
use crate::report::{Report, Row};
use crate::sampling::{Dice, Run};

struct Shape {
    title: String,
    step: &'static str,
    steps: usize,
    input: &'static str,
    inputs: usize,
    output_bits: usize,
}

/// A mean over the samples, and its standard error.
type Estimate = (f64, f64);

/// For each step, how many output bits change: for each changed input, and last for all together.
struct Spread {
    shape: Shape,
    changed: Vec<Vec<Estimate>>,
}

/// `draw` makes one sample: a function from the input to change, if any, to all the steps' outputs.
fn measure<F: Fn(Option<usize>) -> Vec<u8>>(
    run: &Run<'_>,
    shape: Shape,
    draw: impl Fn(&mut Dice) -> F + Sync,
) -> Result<Spread> {
    let Shape { steps, inputs, output_bits, .. } = shape;
    let moments = run.tally(2 * steps * (inputs + 1), |dice, _, moments| {
        let mut add = |step: usize, column: usize, bits: u64| {
            let [sum, squares] = &mut moments.as_chunks_mut().0[step * (inputs + 1) + column];
            (*sum, *squares) = (*sum + bits, squares.saturating_add(bits * bits));
        };
        let (outputs, mut totals) = (draw(dice), vec![0; steps]);
        let unchanged = outputs(None);
        for input in 0..inputs {
            let changed = outputs(Some(input));
            for (step, (a, b)) in
                changed.chunks(output_bits / 8).zip(unchanged.chunks(output_bits / 8)).enumerate()
            {
                let bits = a.iter().zip(b).map(|(a, b)| u64::from((a ^ b).count_ones())).sum();
                add(step, input, bits);
                totals[step] += bits;
            }
        }
        totals.into_iter().enumerate().for_each(|(step, bits)| add(step, inputs, bits));
    })?;
    let n = run.samples as f64;
    let estimate = |(column, &[sum, squares]): (usize, &[u64; 2])| {
        let (mean, scale) = (sum as f64 / n, if column == inputs { inputs as f64 } else { 1.0 });
        (mean / scale, ((squares as f64 / n - mean * mean).max(0.0) / (n - 1.0)).sqrt() / scale)
    };
    let changed = moments
        .as_chunks()
        .0
        .chunks(inputs + 1)
        .map(|row| row.iter().enumerate().map(estimate).collect())
        .collect();
    Ok(Spread { shape, changed })
}

impl Spread {
    /// The inputs that change least and most, with the mean of all between them.
    fn extremes(&self, step: usize) -> [Estimate; 3] {
        let (&mean, each) = self.changed[step - 1].split_last().expect("there is a column for all");
        let pick = |better: fn(&f64, &f64) -> bool| {
            each.iter()
                .copied()
                .reduce(|a, b| if better(&b.0, &a.0) { b } else { a })
                .unwrap_or(mean)
        };
        [pick(f64::lt), mean, pick(f64::gt)]
    }

    fn heat_map(self) -> HeatMap {
        let Shape { title, step, input, inputs, output_bits, .. } = self.shape;
        let fractions = |row: Vec<Estimate>| {
            row[..inputs].iter().map(|(bits, _)| bits / output_bits as f64).collect()
        };
        HeatMap { title, step, input, rows: self.changed.into_iter().map(fractions).collect() }
    }

    /// A report of the mean and the least at some steps.
    fn report(self, shown: impl IntoIterator<Item = usize>) -> Report {
        let rows = |step: usize| {
            let ([least, mean, _], name) = (self.extremes(step), self.shape.step);
            [(format!("{name} {step}, mean"), mean), (format!("{name} {step}, least"), least)]
                .map(|(what, (bits, error))| Row::measured(what, bits, error, 2))
        };
        let bits = self.shape.output_bits;
        let report = Report::of(shown.into_iter().flat_map(rows)).note(format!(
            "These are changed output bits, of {bits}. A random function gives {}. The least is that of the {} that changes fewest.",
            bits / 2,
            self.shape.input
        ));
        Report { heat_maps: vec![self.heat_map()], ..report }
    }
}

fn flipped<T: AsMut<[u8]>>(mut bytes: T, bit: Option<usize>) -> T {
    bit.inspect(|bit| bytes.as_mut()[bit / 8] ^= 1 << (bit % 8));
    bytes
}

fn bytes_of(words: &[u32]) -> impl Iterator<Item = u8> {
    words.iter().flat_map(|word| word.to_le_bytes())
}

pub(super) fn twofish(run: &Run<'_>) -> Result<Report> {
    let shape = Shape {
        title: "Twofish".into(),
        step: "round",
        steps: 6,
        input: "plaintext bit",
        inputs: 128,
        output_bits: 128,
    };
    let spread = measure(run, shape, |dice| {
        let (key, block) = (dice.bytes::<16>(), dice.bytes::<16>());
        let ciphers = Vec::from_iter((1..=6).map(|rounds| {
            Keyed::<Full>::variant(&key, rounds, None).expect("the sizes are valid")
        }));
        move |bit| {
            let encrypt = |cipher: &Keyed<Full>| {
                let mut block = flipped(block, bit).into();
                cipher.encrypt_block(&mut block);
                block
            };
            ciphers.iter().flat_map(encrypt).collect()
        }
    })?;
    Ok(spread.report(1..=6))
}

pub(super) fn pi(run: &Run<'_>) -> Result<Report> {
    let figures = [
        (16, ["120.732", "127.255", "128.731"]),
        (32, ["226.063", "256.765", "251.472"]),
        (64, ["400.88", "485.646", "515.76"]),
    ];
    let mut report = Report::default();
    for (omega, printed) in figures {
        let (title, bits) = (format!("π with ω = {omega}"), 16 * omega);
        let shape = Shape {
            title,
            step: "round",
            steps: 2,
            input: "state bit",
            inputs: bits,
            output_bits: bits,
        };
        let spread = measure(run, shape, |dice| {
            let state = dice.vec(bits / 8);
            move |bit| {
                (1..=2)
                    .flat_map(|rounds| {
                        Pi { omega, version: 1, rounds, width: 4 }.pi(&flipped(state.clone(), bit))
                    })
                    .collect()
            }
        })?;
        for (name, ((ours, error), printed)) in
            ["least", "mean", "most"].into_iter().zip(spread.extremes(1).into_iter().zip(printed))
        {
            // The printed figure has an error too, from its own 1,000 samples.
            let theirs = error * (run.samples as f64 / 1000.0).sqrt();
            report.rows.push(
                Row::measured(format!("ω = {omega}, round 1, {name}"), ours, error, 2)
                    .printed_within(printed, 3.0 * (error.hypot(theirs) - error)),
            );
        }
        let (ours, error) = spread.extremes(2)[1];
        report.rows.push(Row::measured(format!("ω = {omega}, round 2, mean"), ours, error, 2));
        report.heat_maps.push(spread.heat_map());
    }
    Ok(report
        .note("These are changed bits of the state. A random function gives 8ω. The least and the most are over the input bits.")
        .note("Figure 10 prints a mean above its maximum. Our figures suggest that the two were exchanged."))
}

pub(super) fn phelix(run: &Run<'_>) -> Result<Report> {
    let shape = Shape {
        title: "Phelix".into(),
        step: "half block",
        steps: 6,
        input: "state bit",
        inputs: 160,
        output_bits: 160,
    };
    let spread = measure(run, shape, |dice| {
        let (start, keys): ([u32; 5], [[u32; 2]; 6]) = (
            std::array::from_fn(|_| dice.word()),
            std::array::from_fn(|_| [dice.word(), dice.word()]),
        );
        move |bit: Option<usize>| {
            let (mut z, mut outputs) = (start, Vec::new());
            bit.inspect(|bit| z[bit / 32] ^= 1 << (bit % 32));
            for [k0, k1] in keys {
                z = phelix::h(z, k0, k1);
                outputs.extend(bytes_of(&z));
            }
            outputs
        }
    })?;
    Ok(spread.report(1..=6))
}

pub(super) fn py(run: &Run<'_>) -> Result<Report> {
    let shape = Shape {
        title: "Py: one bit of a word of Y, or last of s".into(),
        step: "step",
        steps: 128,
        input: "state word",
        inputs: 261,
        output_bits: 64,
    };
    let spread = measure(run, shape, |dice| {
        let (start, bit) = (
            py::Py::new(py::Variant::named("tpy"), &dice.bytes::<32>(), &dice.bytes::<16>()),
            dice.below(32),
        );
        move |word: Option<usize>| {
            let mut state = start.clone();
            word.inspect(|&word| *state.y.get_mut(word).unwrap_or(&mut state.s) ^= 1 << bit);
            bytes_of(Vec::from_iter((0..128).map(|_| state.step())).as_flattened()).collect()
        }
    })?;
    Ok(spread.report([1, 4, 16, 64, 128]).note("The step is the same in Py and TPy. A word of Y has no effect until the step happens to read it."))
}

pub(super) fn scream(run: &Run<'_>) -> Result<Report> {
    let shape = Shape {
        title: "Scream".into(),
        step: "F",
        steps: 4,
        input: "input bit",
        inputs: 128,
        output_bits: 128,
    };
    let spread = measure(run, shape, |dice| {
        let (f, block) = (RoundFunction::keyed(&dice.bytes()), dice.bytes::<16>());
        move |bit| {
            std::iter::successors(Some(flipped(block, bit)), |&x| Some(f.apply(x)))
                .skip(1)
                .take(4)
                .flatten()
                .collect()
        }
    })?;
    Ok(spread.report(1..=4))
}
