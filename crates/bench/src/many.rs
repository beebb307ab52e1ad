//! Many messages under one key, against libgcrypt called once for each.

use std::time::Duration;

use bestiary_bench::gcrypt;
use bestiary_ciphers::Twofish;
use bestiary_ciphers::modes::many::{self, Message};
use bestiary_ciphers::modes::{Gcm, GcmMessage};

use crate::cases::{IV, KEY};
use crate::race::{Case, Task, message};
use crate::report::{Section, machine, ratio};
use crate::{peers, race};

/// How many messages, and their length.
const SHAPES: [(usize, usize); 4] = [(1024, 16), (1024, 64), (256, 4096), (16, 4096)];
const TAG: usize = 16;

/// Ciphers messages of this length, which lie end to end. In GCM a tag follows each.
type Work = Box<dyn FnMut(&mut [u8], usize, bool)>;

fn ours(mode: Option<many::Mode>) -> Work {
    let cipher = Twofish::with_key(KEY).unwrap();
    let Some(mode) = mode else {
        let gcm = Gcm::from(cipher);
        return Box::new(move |all, len, decrypt| {
            let parts = all.chunks_mut(len + TAG).map(|sealed| sealed.split_at_mut(len));
            let mut messages = Vec::from_iter(
                parts.map(|(data, tag)| GcmMessage::new(&IV[..12], b"", data, tag).unwrap()),
            );
            if decrypt {
                gcm.open_many(&mut messages, Result::unwrap)
            } else {
                gcm.seal_many(&mut messages)
            }
        });
    };
    Box::new(move |all, len, decrypt| {
        let mut messages = Vec::from_iter(all.chunks_mut(len).map(|data| Message::new(IV, data)));
        let apply = if decrypt { many::decrypt } else { many::encrypt };
        apply(&cipher, mode, &mut messages).unwrap();
    })
}

fn theirs(mode: gcrypt::Mode) -> Work {
    let mut cipher = gcrypt::Cipher::new(mode, KEY);
    let (nonce, tag_len) = if mode == gcrypt::Mode::Gcm { (&IV[..12], TAG) } else { (&IV[..], 0) };
    Box::new(move |all, len, decrypt| {
        for (data, tag) in all.chunks_mut(len + tag_len).map(|sealed| sealed.split_at_mut(len)) {
            if decrypt {
                cipher.decrypt(nonce, b"", data, tag.try_into().ok());
            } else if let Some(made) = cipher.encrypt(nonce, b"", data) {
                tag.copy_from_slice(&made);
            }
        }
    })
}

pub fn run() -> Section {
    let modes = [
        ("CBC", Some(many::Mode::Cbc), gcrypt::Mode::Cbc),
        ("CFB", Some(many::Mode::Cfb), gcrypt::Mode::Cfb),
        ("GCM", None, gcrypt::Mode::Gcm),
    ];
    let mut cases = Vec::new();
    for (name, our_mode, their_mode) in modes {
        for (verb, decrypt) in [("encrypt", false), ("decrypt", true)] {
            for (count, len) in SHAPES {
                let mut input = message(count * (len + our_mode.map_or(TAG, |_| 0)));
                if decrypt {
                    theirs(their_mode)(&mut input, len, false);
                }
                let [a, b] = [ours(our_mode), theirs(their_mode)].map(|mut work| {
                    let mut output = input.clone();
                    work(&mut output, len, decrypt);
                    let work = move |all: &mut [u8]| work(all, len, decrypt);
                    cases.push(Case::new(
                        &format!("{name}, {verb}"),
                        Task::Encrypt(len),
                        &input,
                        work,
                    ));
                    output
                });
                assert!(a == b, "the two differ in {name}");
            }
        }
    }
    race::run(&mut cases, Duration::from_secs(15));

    let mut section = Section::default();
    section.paragraph(format!("{}. Peers: {}.", machine(), peers::versions()));
    let shapes = SHAPES.map(|(count, len)| format!("{count} of {len} B"));
    let heading =
        Vec::from_iter(["Ours ÷ libgcrypt"].into_iter().chain(shapes.iter().map(String::as_str)));
    let rows = cases.chunks(2 * SHAPES.len()).map(|row| {
        let cells = row.chunks(2).map(|pair| ratio(pair[0].speed(), pair[1].speed()));
        Vec::from_iter([row[0].name.clone()].into_iter().chain(cells))
    });
    section.table(&heading, rows);
    section
}
