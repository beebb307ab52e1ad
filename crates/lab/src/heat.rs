//! Heat maps, as SVG.

/// For each step and each changed input, the fraction of output bits that changed.
#[derive(Clone, Debug)]
pub(crate) struct HeatMap {
    pub(crate) title: String,
    /// What the rows and the columns are.
    pub(crate) step: &'static str,
    pub(crate) input: &'static str,
    pub(crate) rows: Vec<Vec<f64>>,
}

const WIDTH: usize = 640;
const LEFT: usize = 90;
/// From no change to a half. Values are rounded to these, so that equal neighbours can be merged.
const COLOURS: [&str; 11] = [
    "#440154", "#482475", "#414487", "#355f8d", "#2a788e", "#21918c", "#22a884", "#44bf70",
    "#7ad151", "#bddf26", "#fde725",
];

fn shade(fraction: f64) -> usize {
    ((fraction * 20.0).round() as usize).min(10)
}

fn text(x: usize, y: usize, anchor: &str, words: impl std::fmt::Display) -> String {
    format!("<text x=\"{x}\" y=\"{y}\" text-anchor=\"{anchor}\">{words}</text>\n")
}

impl HeatMap {
    /// Draws it from `top` down, and returns where it ends.
    fn draw(&self, top: usize, svg: &mut String) -> usize {
        let (rows, columns) = (self.rows.len(), self.rows[0].len());
        let (top, height) = (top + 30, (24 * rows).min(256));
        *svg += &text(LEFT, top - 10, "start", &self.title);
        let scale = (WIDTH as f64 / columns as f64, height as f64 / rows as f64);
        *svg += &format!(
            "<g transform=\"translate({LEFT} {top}) scale{scale:?}\" shape-rendering=\"crispEdges\">\n"
        );
        let mut paths = COLOURS.map(|_| String::new());
        for (y, row) in self.rows.iter().enumerate() {
            let mut x = 0;
            for run in row.chunk_by(|a, b| shade(*a) == shade(*b)) {
                paths[shade(run[0])] += &format!("M{x} {y}.5h{}", run.len());
                x += run.len();
            }
        }
        for (colour, path) in COLOURS.iter().zip(paths).filter(|(_, path)| !path.is_empty()) {
            *svg += &format!("<path stroke=\"{colour}\" d=\"{path}\"/>\n");
        }
        *svg += "</g>\n";
        let bottom = top + height;
        *svg += &text(LEFT - 6, top + 14, "end", format!("{} 1", self.step));
        *svg += &text(LEFT - 6, bottom - 6, "end", format!("{} {rows}", self.step));
        *svg += &text(
            LEFT + WIDTH / 2,
            bottom + 16,
            "middle",
            format!("{} ({columns} of them)", self.input),
        );
        bottom + 24
    }
}

pub(crate) fn svg(maps: &[HeatMap]) -> String {
    let mut body = String::new();
    let bottom = maps.iter().fold(0, |top, map| map.draw(top, &mut body)) + 10;
    body += &text(LEFT + 170, bottom + 12, "end", "output bits changed: none");
    for (i, colour) in COLOURS.iter().enumerate() {
        body += &format!(
            "<rect x=\"{}\" y=\"{bottom}\" width=\"20\" height=\"14\" fill=\"{colour}\"/>\n",
            LEFT + 176 + 20 * i
        );
    }
    body += &text(LEFT + 402, bottom + 12, "start", "a half, as for a random function");
    let size = format!("width=\"{}\" height=\"{}\"", LEFT + WIDTH + 20, bottom + 26);
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" {size} font-family=\"sans-serif\" font-size=\"13\">\n\
         <rect {size} fill=\"white\"/>\n{body}</svg>\n"
    )
}
