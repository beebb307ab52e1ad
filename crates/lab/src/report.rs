//! What an experiment found, beside what its paper printed.

use crate::heat::{self, HeatMap};

/// One figure.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Row {
    /// What was measured.
    pub what: String,
    /// The published figure, if there is one.
    pub printed: Option<String>,
    /// Ours. It is infinite where the sample held no case to measure.
    pub ours: f64,
    /// Its standard error, which is zero for an exact figure.
    pub error: f64,
    /// Whether the two agree, within the printed rounding and three standard errors. It is `None` where
    /// they cannot be compared.
    pub agrees: Option<bool>,
    /// The decimals of `ours` that are worth showing.
    pub decimals: usize,
}

impl Row {
    /// An exact whole number.
    pub(crate) fn count(what: impl Into<String>, ours: u64) -> Self {
        Self::measured(what, ours as f64, 0.0, 0)
    }

    pub(crate) fn measured(
        what: impl Into<String>,
        ours: f64,
        error: f64,
        decimals: usize,
    ) -> Self {
        Self { what: what.into(), printed: None, ours, error, agrees: None, decimals }
    }

    /// The fraction of some independent trials that were hits.
    pub(crate) fn fraction(what: impl Into<String>, hits: u64, trials: u64) -> Self {
        let p = hits as f64 / trials as f64;
        Self::measured(what, p, (p * (1.0 - p) / trials as f64).sqrt(), 4)
    }

    /// The same fraction as −log₂ of it.
    pub(crate) fn rarity(what: impl Into<String>, hits: u64, trials: u64) -> Self {
        let Self { what, ours, error, .. } = Self::fraction(what, hits, trials);
        // A sample that is all hits shows no spread, yet one miss more would have moved the figure.
        let error = if hits == trials { 1.0 / trials as f64 } else { error };
        let error = if hits == 0 { 0.0 } else { error / ours / std::f64::consts::LN_2 };
        Self::measured(what, (1.0 / ours).log2(), error, 2)
    }

    /// log₂ of what one of `count` things costs, if together they cost `total`.
    pub(crate) fn cost(what: impl Into<String>, total: u64, count: u64) -> Self {
        Self::measured(what, (total as f64 / count as f64).log2(), 0.0, 1)
    }

    pub(crate) fn exact_if(self, is_exact: bool) -> Self {
        Self { error: if is_exact { 0.0 } else { self.error }, ..self }
    }

    /// Compares it with a printed number, which may have been rounded at its last digit.
    pub(crate) fn printed(self, number: &str) -> Self {
        let decimals = number.split_once('.').map_or(0, |(_, decimals)| decimals.len());
        self.printed_within(number, 0.5 / 10_f64.powi(decimals as i32))
    }

    pub(crate) fn printed_within(self, number: &str, slack: f64) -> Self {
        let distance =
            (self.ours - number.parse::<f64>().expect("the printed figure is a number")).abs();
        let agrees = self.ours.is_finite().then_some(distance <= slack + 3.0 * self.error);
        Self { agrees, ..self.beside(number) }
    }

    /// Shows a printed figure that ours is not expected to equal.
    pub(crate) fn beside(self, printed: &str) -> Self {
        Self { printed: Some(printed.into()), ..self }
    }
}

/// The result of a run.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// How many samples it took, if it takes any.
    pub samples: Option<u64>,
    /// The figures.
    pub rows: Vec<Row>,
    /// How to read them.
    pub notes: Vec<String>,
    pub(crate) heat_maps: Vec<HeatMap>,
}

impl Report {
    pub(crate) fn of(rows: impl IntoIterator<Item = Row>) -> Self {
        Self { rows: rows.into_iter().collect(), ..Self::default() }
    }

    pub(crate) fn note(mut self, text: impl Into<String>) -> Self {
        self.notes.push(text.into());
        self
    }

    /// Its heat maps as one picture, if it has any.
    pub fn svg(&self) -> Option<String> {
        (!self.heat_maps.is_empty()).then(|| heat::svg(&self.heat_maps))
    }
}
