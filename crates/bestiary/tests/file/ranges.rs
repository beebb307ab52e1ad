//! Reading at any offset, verifying and salvaging.

use std::io::{self, Seek, SeekFrom};
use std::sync::Mutex;

use bestiary::{Source, Suite};

use super::*;

/// A source that notes the length of each request.
struct Counting(Vec<u8>, Mutex<Vec<usize>>);

impl Source for Counting {
    fn size(&self) -> io::Result<u64> {
        self.0.size()
    }

    fn read_range(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.1.lock().unwrap().push(buffer.len());
        self.0.read_range(offset, buffer)
    }
}

#[test]
fn any_range_from_several_threads() {
    let plaintext = pattern(SEGMENT + 2 * DATA + 77);
    let end = plaintext.len();
    for &suite in Suite::ALL {
        let reader =
            Reader::new(encrypted(&plaintext, &options().suite(suite)), &options()).unwrap();
        std::thread::scope(|scope| {
            for start in [0, 1, DATA - 1, DATA, SEGMENT - DATA - 1, SEGMENT, end - 1, end, end + 1]
            {
                let (reader, plaintext) = (&reader, &plaintext);
                scope.spawn(move || {
                    for len in [0, 1, 2, DATA, DATA + 2, 70 * DATA] {
                        let (expected, mut buffer) =
                            (&plaintext[start.min(end)..(start + len).min(end)], vec![0; len]);
                        let read = reader.read_at(start as u64, &mut buffer).unwrap();
                        assert!(&buffer[..read] == expected);
                        buffer.clear();
                        assert_eq!(
                            reader
                                .copy_to(start as u64..(start + len) as u64, &mut buffer)
                                .unwrap(),
                            read as u64
                        );
                        assert!(buffer == expected);
                    }
                });
            }
        });
        assert_eq!(reader.read_at(u64::MAX, &mut [0; 9]).unwrap(), 0);
    }
}

#[test]
fn seeking_is_like_a_plain_file_s() {
    let mut reader = Reader::new(encrypted(b"0123456789", &options()), &options()).unwrap();
    assert_eq!(reader.seek(SeekFrom::End(-3)).unwrap(), 7);
    assert_eq!(io::read_to_string(&mut reader).unwrap(), "789");
    assert_eq!(reader.seek(SeekFrom::Current(5)).unwrap(), 15);
    assert_eq!(io::read_to_string(&mut reader).unwrap(), "");
    assert!(reader.seek(SeekFrom::Current(-16)).is_err());
}

#[test]
fn neighbours_come_in_one_request_and_each_record_once() {
    let source = Counting(encrypted(&pattern(SEGMENT + 20 * DATA), &options()), Mutex::default());
    let requests = || std::mem::take(&mut *source.1.lock().unwrap());
    let mut reader = Reader::new(&source, &options()).unwrap();
    assert_eq!(requests().len(), 2);
    reader.read_at((SEGMENT - 300_001) as u64, &mut vec![0; 1 << 20]).unwrap();
    assert_eq!(requests().len(), 3);

    reader.seek(SeekFrom::Start(100)).unwrap();
    (0..16 * 30).for_each(|_| reader.read_exact(&mut [0; 4096]).unwrap());
    assert_eq!(requests(), [RECORD; 31]);
}

fn ranges(list: &[(usize, usize)]) -> Vec<Range<u64>> {
    list.iter().map(|&(start, end)| start as u64..end as u64).collect()
}

fn without(plaintext: &[u8], gaps: &[Range<u64>]) -> Vec<u8> {
    let mut plaintext = plaintext.to_vec();
    gaps.iter().for_each(|gap| plaintext[gap.start as usize..gap.end as usize].fill(0));
    plaintext
}

fn salvaged(file: &[u8]) -> (bestiary::Report, Vec<u8>) {
    let mut output = Vec::new();
    (bestiary::salvage(file, &mut output, &options()).unwrap(), output)
}

#[test]
fn verify_names_each_damaged_range_and_salvage_saves_the_rest() {
    let plaintext = pattern(SEGMENT + 2 * DATA + 5);
    let (end, mut file) = (plaintext.len(), encrypted(&plaintext, &options().suite(Suite::Phelix)));
    assert!(Reader::new(&file, &options()).unwrap().verify().unwrap().is_intact());
    assert!(salvaged(&file).0.is_intact());

    for at in [record(1).start, record(2).start + 9, record(7).end - 1, record(258).start + 22] {
        file[at] ^= 1;
    }
    let gaps = ranges(&[(DATA, 3 * DATA), (7 * DATA, 8 * DATA), (end - 5, end)]);
    let reader = Reader::new(&file, &options()).unwrap();
    assert_eq!(reader.verify().unwrap().gaps, gaps);
    assert_eq!(reader.copy_to(gaps[0].end..gaps[1].start, io::sink()).unwrap(), 4 * DATA as u64);
    assert!(reader.read_at(gaps[1].end - 1, &mut [0]).is_err());
    assert!(salvaged(&file).1 == without(&plaintext, &gaps));

    // The first index goes too.
    file[record(255).end + 30] ^= 1;
    let report = Reader::new(&file, &options()).unwrap().verify().unwrap();
    assert_eq!(report.gaps, ranges(&[(0, SEGMENT), (end - 5, end)]));
    assert!(report.faults[0].to_string().starts_with("index 0"));
    let (report, output) = salvaged(&file);
    assert_eq!((&report.gaps, report.len), (&gaps, Some(end as u64)));
    assert_eq!(report.unproven, ranges(&[(0, DATA), (3 * DATA, 7 * DATA), (8 * DATA, SEGMENT)]));
    assert!(output == without(&plaintext, &gaps));

    // And the root, and a byte of the header's padding.
    file.truncate(record(257).end - 1);
    file[2000] ^= 1;
    let (report, output) = salvaged(&file);
    assert_eq!((&report.gaps[..], report.len, report.faults.len()), (&gaps[..2], None, 2));
    assert!(output == without(&plaintext[..SEGMENT + DATA], &gaps[..2]));
}

#[test]
fn salvage_finds_a_short_last_record_without_the_root() {
    let file = encrypted(&pattern(DATA + 5), &options());
    for cut in 1..=61 + 69 {
        let (report, output) = salvaged(&file[..file.len() - cut]);
        assert!(output == pattern(DATA + 5) && report.gaps.is_empty() && !report.is_intact());
    }
}
