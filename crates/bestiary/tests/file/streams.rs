//! Whole files, written and read from front to back.

use std::io::{self, Write};
use std::sync::mpsc;

use bestiary::{Encryptor, Suite};

use super::*;

fn stored_size(len: usize) -> usize {
    let (records, segments) = (len.div_ceil(DATA), len.div_ceil(SEGMENT));
    HEADER + len + (37 + 16) * (records + segments) + 37 + 8
}

fn round_trip(len: usize, options: &Options, piece: usize) {
    let plaintext = pattern(len);
    let mut writer = Encryptor::new(Vec::new(), options).unwrap();
    for (i, piece) in plaintext.chunks(piece).enumerate() {
        writer.write_all(piece).unwrap();
        if i % 7 == 0 {
            writer.flush().unwrap();
        }
    }
    let (written, version) = writer.finish().unwrap();
    assert_eq!(bestiary::inspect(&written).unwrap().version, Some(version));
    for file in [written, encrypted(&plaintext, options)] {
        assert_eq!(file.len(), stored_size(len));
        assert_opens(&file, options, &plaintext);
    }
}

#[test]
fn sizes_around_records_and_batches_in_every_suite() {
    for (threads, &suite) in [1, 3].into_iter().cycle().zip(Suite::ALL) {
        for boundary in [1, DATA, 2 * DATA, 8 * DATA, 16 * DATA, 64 * DATA] {
            (boundary - 1..=boundary + 1)
                .for_each(|len| round_trip(len, &options().suite(suite).threads(threads), 40_001));
        }
    }
}

#[test]
fn sizes_around_segments() {
    for len in
        [SEGMENT - DATA, SEGMENT - 1, SEGMENT, SEGMENT + 1, SEGMENT + DATA, SEGMENT + DATA + 1]
    {
        round_trip(len, &options(), 3 << 20);
    }
    (2 * SEGMENT - 1..=2 * SEGMENT + 1)
        .for_each(|len| round_trip(len, &options().suite(Suite::Phelix), 1 << 16));
}

#[test]
fn no_salt_or_key_is_used_twice() {
    let files = [(); 2].map(|()| encrypted(&[0; 3 * DATA], &options()));
    let records = files.iter().flat_map(|file| (0..3).map(|n| &file[record(n)]));
    let distinct: std::collections::HashSet<&[u8]> =
        records.flat_map(|record| [&record[5..21], &record[21..37]]).collect();
    assert_eq!(distinct.len(), 12);
}

#[test]
fn a_writer_dropped_unfinished_yields_no_valid_file() {
    for len in [0, 1, DATA, 17 * DATA, SEGMENT + 1] {
        let mut file = Vec::new();
        let mut writer = Encryptor::new(&mut file, &options()).unwrap();
        writer.write_all(&pattern(len)).and_then(|()| writer.flush()).unwrap();
        drop(writer);
        assert_refused(&file, &options(), ErrorKind::Damaged, "cut short");
    }
}

/// Fails once, at its second write.
struct Hiccup(usize);

impl Write for Hiccup {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 += 1;
        if self.0 == 2 { Err(io::ErrorKind::StorageFull.into()) } else { Ok(bytes.len()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn errors_stick() {
    let mut writer = Encryptor::new(Hiccup(0), &options().threads(1)).unwrap();
    assert_eq!(
        writer.write_all(&pattern(40 * DATA)).unwrap_err().kind(),
        io::ErrorKind::StorageFull
    );
    assert!(writer.write(b"more").is_err() && writer.finish().is_err());

    let mut file = encrypted(&pattern(3 * DATA), &options());
    file[record(1).start + 50] ^= 1;
    let mut reader = Decryptor::new(&file[..], &options()).unwrap();
    reader.read_exact(&mut [0; DATA]).unwrap();
    for _ in 0..3 {
        assert_eq!(
            bestiary::Error::from(reader.read(&mut [0; 9]).unwrap_err()).kind(),
            ErrorKind::Damaged
        );
    }
    assert_eq!(reader.version(), None);
}

/// Gives a byte at a time, and is interrupted in between.
struct Trickle<'a>(&'a [u8], bool);

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.1 = !self.1;
        if self.1 {
            Err(io::ErrorKind::Interrupted.into())
        } else {
            (&mut self.0).take(1).read(buffer)
        }
    }
}

#[test]
fn short_and_interrupted_reads() {
    let (plaintext, mut file, mut back) = (pattern(DATA + 9), Vec::new(), Vec::new());
    let version = bestiary::encrypt(Trickle(&plaintext, false), &mut file, &options()).unwrap();
    assert_eq!(bestiary::decrypt(Trickle(&file, false), &mut back, &options()).unwrap(), version);
    assert!(back == plaintext);
}

#[test]
fn a_pipe_releases_a_record_without_waiting_for_the_next() {
    let file = encrypted(&pattern(4 * DATA), &options());
    let ((input, mut feed), (mut drain, output)) = (io::pipe().unwrap(), io::pipe().unwrap());
    let (done, result) = mpsc::channel();
    std::thread::spawn(move || done.send(bestiary::decrypt(input, output, &options())));
    let mut sent = 0;
    for n in 0..4 {
        feed.write_all(&file[sent..record(n).end]).unwrap();
        sent = record(n).end;
        drain.read_exact(&mut [0; DATA]).unwrap();
    }
    drop(feed);
    assert_eq!(result.recv().unwrap().unwrap_err().kind(), ErrorKind::Damaged);
}
