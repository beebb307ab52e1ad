//! What small reads and writes of large files cost, in bytes that the kernel counts.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use bestiary::{Editor, Key, Options, Reader, Source};

use crate::report::Section;

/// 2 KiB before a segment's end, which is the worst place: two records and two indexes.
const WORST: u64 = (512 << 20) - 2048;

/// The bytes that `work` reads and writes through system calls, the journal included.
fn moved(work: impl FnOnce()) -> f64 {
    let counters = || {
        let text = std::fs::read_to_string("/proc/self/io").unwrap();
        let value = |line: &str| {
            line.strip_prefix("rchar: ").or(line.strip_prefix("wchar: "))?.parse::<f64>().ok()
        };
        text.lines().filter_map(value).sum::<f64>()
    };
    let before = counters();
    work();
    counters() - before
}

struct Counting(File, AtomicU64);

impl Source for Counting {
    fn size(&self) -> io::Result<u64> {
        self.0.size()
    }

    fn read_range(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.1.fetch_add(1, Ordering::Relaxed);
        self.0.read_range(offset, buffer)
    }
}

fn small(path: &Path, options: &Options, gib: u64) -> [Vec<String>; 2] {
    bestiary::encrypt(io::repeat(7).take(gib << 30), File::create(path).unwrap(), options).unwrap();
    let read = moved(|| {
        assert_eq!(
            Reader::open(path, options).unwrap().read_at(WORST, &mut [0; 4096]).unwrap(),
            4096
        )
    });
    let written = moved(|| {
        let mut editor = Editor::open(path, options).unwrap();
        editor.seek(SeekFrom::Start(WORST)).and_then(|_| editor.write_all(&[1; 4096])).unwrap();
        editor.commit().unwrap();
    });
    [("open and read", read / 1024.0), ("open, write and commit", written / 1024.0)].map(
        |(what, kib)| {
            vec![format!("KiB moved to {what} 4 KiB, {gib} GiB file"), format!("{kib:.0}")]
        },
    )
}

pub fn run() -> Section {
    let (folder, options) =
        (tempfile::tempdir().unwrap(), Options::new().credential(Key::generate().unwrap()));
    let path = folder.path().join("large.bst");
    let mut rows = [small(&path, &options, 1), small(&path, &options, 10)].concat();

    let source = Counting(File::open(&path).unwrap(), AtomicU64::new(0));
    let mut reader = Reader::new(&source, &options).unwrap();
    let count = |work: &mut dyn FnMut()| {
        source.1.store(0, Ordering::Relaxed);
        work();
        source.1.load(Ordering::Relaxed)
    };
    let requests =
        count(&mut || _ = reader.read_at(WORST - (512 << 10), &mut vec![0; 1 << 20]).unwrap());
    rows.push(vec!["Requests for a 1 MiB read across two segments".into(), requests.to_string()]);

    // A record is ciphered when it is fetched, and sealed when it is written.
    let requests =
        count(&mut || (0..16 * 100).for_each(|_| reader.read_exact(&mut [0; 4096]).unwrap())) - 1;
    rows.push(vec![
        "Records fetched by 4 KiB reads through 100 records".into(),
        requests.to_string(),
    ]);
    let mut editor = Editor::open(&path, &options).unwrap();
    let written = moved(|| {
        editor.seek(SeekFrom::End(0)).unwrap();
        (0..16 * 100).for_each(|_| editor.write_all(&[0; 4096]).unwrap());
        editor.commit().unwrap();
    });
    let records = (written / 65573.0).floor();
    rows.push(vec!["Records written by 4 KiB appends of 100 records".into(), records.to_string()]);

    let mut section = Section::default();
    section.table(&["At the worst offset", "Measured"], rows);
    section
}
