//! A bar chart, as SVG.

use std::fmt::Write;

/// A group's title and its bars: a label, MB/s, and whether the code is ours.
pub type Group = (&'static str, Vec<(&'static str, f64, bool)>);

const LEFT: f64 = 250.0;
const LONGEST: f64 = 440.0;
const ROW: f64 = 21.0;

pub fn draw(groups: &[Group], caption: &str) -> String {
    let fastest = groups.iter().flat_map(|group| &group.1).map(|bar| bar.1).fold(0.0, f64::max);
    let (mut body, mut y) = (String::new(), 34.0);
    for (title, bars) in groups {
        y += 1.4 * ROW;
        writeln!(body, r#"<text x="14" y="{y:.0}" font-weight="bold">{title}</text>"#).unwrap();
        for &(label, speed, ours) in bars {
            y += ROW;
            let (width, colour) =
                ((LONGEST * speed / fastest).max(1.0), if ours { "#1f6fb2" } else { "#a3a9b0" });
            writeln!(
                body,
                r#"<text x="{}" y="{y:.0}" text-anchor="end">{label}</text>"#,
                LEFT - 8.0
            )
            .unwrap();
            writeln!(
                body,
                r#"<rect x="{LEFT}" y="{:.0}" width="{width:.1}" height="15" fill="{colour}"/>"#,
                y - 12.0
            )
            .unwrap();
            writeln!(body, r#"<text x="{:.0}" y="{y:.0}">{speed:.0}</text>"#, LEFT + width + 6.0)
                .unwrap();
        }
    }
    let (baseline, height) = (y + 1.5 * ROW, y + 2.2 * ROW);
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 750 {height:.0}" width="750" font-family="sans-serif" font-size="13" fill="#1c2128">
<rect width="100%" height="100%" fill="#fff"/>
<text x="14" y="28" font-size="16" font-weight="bold">MB/s on one core, 64 KiB messages</text>
<text x="736" y="28" text-anchor="end"><tspan fill="#1f6fb2">■ bestiary</tspan> <tspan dx="10" fill="#7d848c">■ others</tspan></text>
{body}<text x="14" y="{baseline:.0}" font-size="11" fill="#57606a">{caption}</text>
</svg>
"##
    )
}
