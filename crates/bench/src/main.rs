mod cases;
mod race;
fn main() {
    let filters: Vec<String> = std::env::args().skip(1).collect();
    let mut cases = cases::all();
    cases.retain(|c| {
        filters.is_empty()
            || c.name.contains("RC4")
            || c.name == "libgcrypt CTR"
            || filters.iter().any(|f| c.name.contains(f))
    });
    race::run(&mut cases, std::time::Duration::from_secs(if filters.is_empty() { 15 } else { 4 }));
    let s = |n: &str| cases.iter().find(|c| c.name == n).unwrap().speed();
    for c in &cases {
        println!(
            "{:36} {:8.0} {:6.2} {:6.2}",
            c.name,
            c.speed(),
            c.speed() / s("OpenSSL RC4"),
            c.speed() / s("libgcrypt CTR")
        );
    }
}
