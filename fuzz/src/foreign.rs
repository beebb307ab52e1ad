//! The fuzz targets for other programs' data.

use std::io::Read;

use bestiary::Source;
use bestiary::catalog::{self, Encoding, Parameters};
use bestiary_containers::{Container, Format, Options, describe};

use crate::{Script, volumes};

/// The plaintext, if all of it can be read. Every way of reading must agree.
fn extract(file: Vec<u8>, options: &Options) -> Option<Vec<u8>> {
    let described = describe(&file, options);
    let container = Container::open(file, options).ok()?;
    assert!(described.is_ok());
    let (mut whole, mut part) = (Vec::new(), Vec::new());
    container.copy_to(0..u64::MAX, &mut whole).ok()?;
    container.copy_to(3..700, &mut part).unwrap();
    assert_eq!(container.info().len, Some(whole.len() as u64));
    assert_eq!(part, whole[whole.len().min(3)..whole.len().min(700)]);
    if let Some(disk) = container.into_disk().filter(|_| !part.is_empty()) {
        let mut again = vec![0; part.len()];
        disk.read_range(3, &mut again).unwrap();
        assert_eq!(again, part);
    }
    Some(whole)
}

fn xor(bytes: &mut [u8], changes: &[u8]) {
    bytes.iter_mut().zip(changes).for_each(|(byte, change)| *byte ^= change);
}

/// LUKS2 metadata if the input starts with `{`, and otherwise changes to a LUKS1 or LUKS2 header,
/// or to a whole disk.
pub fn luks(input: &[u8]) -> bool {
    let mut script = Script(input);
    let file = if input.starts_with(b"{") {
        volumes::luks2(input)
    } else {
        let choice = script.byte();
        let mut file = if choice & 2 == 2 {
            volumes::whole_disk(&volumes::luks1())
        } else if choice & 1 == 1 {
            volumes::luks2(volumes::luks2_metadata().to_string().as_bytes())
        } else {
            volumes::luks1()
        };
        script.mangle(&mut file);
        xor(&mut file, script.0);
        file
    };
    extract(file, &volumes::options().format(Format::Luks)).is_some()
}

/// Changes to a volume's decrypted header, and then to the volume.
pub fn veracrypt(input: &[u8]) -> bool {
    let mut script = Script(input);
    let changes: [u8; 72] = script.bytes();
    let mut file = volumes::veracrypt(|header| xor(&mut header[64..], &changes));
    script.mangle(&mut file);
    extract(file, &volumes::options().format(Format::VeraCrypt)).is_some()
}

/// Changes to a database, and then its fields: each a type, a length and data.
pub fn psafe3(input: &[u8]) -> bool {
    let mut script = Script(input);
    let (mangling, mut fields): ([u8; 4], _) = (script.bytes(), Vec::new());
    while let [kind, len, rest @ ..] = script.0 {
        let (data, rest) = rest.split_at(rest.len().min(usize::from(*len)));
        fields.push((*kind, data));
        script.0 = rest;
    }
    let mut file = volumes::psafe3(&fields);
    Script(&mangling).mangle(&mut file);
    let json = extract(file, &volumes::options().format(Format::Psafe3));
    json.inspect(|json| {
        assert!(json.is_ascii() && serde_json::from_slice::<Vec<serde_json::Value>>(json).is_ok())
    })
    .is_some()
}

/// A whole file, with the passphrase of the samples.
pub fn mcrypt(input: &[u8]) -> bool {
    extract(input.to_vec(), &volumes::options().passphrase(b"twofish-test").format(Format::Mcrypt))
        .is_some()
}

/// Hex or Base64 text, which must mean the same however it is cut into reads.
pub fn encodings(input: &[u8]) -> bool {
    let Some((&choice, text)) = input.split_first() else { return false };
    let (ctr, mut p) = (catalog::find("twofish-ctr").unwrap(), Parameters::default());
    (p.key, p.nonce) = (Some(&b"key"[..]), Some(&[0; 16][..]));
    p.encoding = Some(if choice & 1 == 0 { Encoding::Hex } else { Encoding::Base64 });
    let decrypt = |input: &mut dyn Read| {
        let mut plaintext = Vec::new();
        ctr.decrypt(&p, input, &mut plaintext).ok().map(|_| plaintext)
    };
    let (front, back) = text.split_at(text.len().min(usize::from(choice >> 1)));
    let whole = decrypt(&mut &*text);
    assert_eq!(whole, decrypt(&mut front.chain(back)));
    whole
        .inspect(|plaintext| {
            let mut tidy = Vec::new();
            ctr.encrypt(&p, &plaintext[..], &mut tidy).unwrap();
            assert_eq!(decrypt(&mut &tidy[..]).as_ref(), Some(plaintext));
        })
        .is_some()
}
