//! Other programs' containers, written from their specifications with every key derivation at one
//! iteration. The fuzz targets and the containers' tests spoil them.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bestiary_ciphers::Twofish;
use bestiary_ciphers::modes::{Cbc, Ecb, Xts};
use bestiary_containers::Options;
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};
use sha2::{Digest, Sha256, Sha512};

const PASSPHRASE: &[u8] = b"words";
const SALT: [u8; 32] = [7; 32];
const VOLUME_KEY: [u8; 64] = *b"The data key has thirty-two byteand so has the key of the tweak.";

/// What opens them all.
pub fn options() -> Options {
    Options::new().passphrase(PASSPHRASE).stretch_once().threads(1)
}

/// The plaintext of every disk.
pub fn image() -> Vec<u8> {
    (0..8192).map(|i| (i % 251) as u8).collect()
}

fn stretched<const N: usize>(secret: &[u8]) -> [u8; N] {
    pbkdf2::pbkdf2_array::<Hmac<Sha256>, N>(secret, &SALT, 1).unwrap()
}

fn xts(key: &[u8], first: u128, sector_size: usize, data: &[u8]) -> Vec<u8> {
    let ([a, b], mut data) =
        ([&key[..32], &key[32..64]].map(|key| Twofish::with_key(key).unwrap()), data.to_vec());
    Xts::new(a, b).encrypt(first, sector_size, &mut data).unwrap();
    data
}

/// Bytes with others laid over them at some offsets.
fn laid_out(len: usize, parts: &[(usize, &[u8])]) -> Vec<u8> {
    let mut bytes = vec![0; len];
    parts.iter().for_each(|(at, part)| bytes[*at..][..part.len()].copy_from_slice(part));
    bytes
}

/// A key slot's sector, with one stripe.
fn stripes() -> Vec<u8> {
    xts(&stretched::<64>(PASSPHRASE), 0, 512, &laid_out(512, &[(0, &VOLUME_KEY)]))
}

/// A LUKS1 volume with its slot in sector 2 and its data from sector 3.
pub fn luks1() -> Vec<u8> {
    let word = |n: u32| n.to_be_bytes();
    let slot = [&word(0x00ac_71f3)[..], &word(1000), &SALT, &word(2), &word(1)].concat();
    let disabled = laid_out(48, &[(0, &word(0xdead))]).repeat(7);
    let fields: [(usize, &[u8]); 12] = [
        (0, b"LUKS\xba\xbe\0\x01twofish"),
        (40, b"xts-plain64"),
        (72, b"sha256"),
        (104, &word(3)),
        (108, &word(64)),
        (112, &stretched::<20>(&VOLUME_KEY)),
        (132, &SALT),
        (164, &word(1000)),
        (208, &slot),
        (256, &disabled),
        (1024, &stripes()),
        (1536, &xts(&VOLUME_KEY, 0, 512, &image())),
    ];
    laid_out(1536 + 8192, &fields)
}

/// The metadata of a sound [`luks2`] volume.
pub fn luks2_metadata() -> Value {
    let (salt, encryption) = (STANDARD.encode(SALT), "twofish-xts-plain64");
    json!({
        "keyslots": {"0": {
            "type": "luks2", "key_size": 64,
            "af": {"type": "luks1", "stripes": 1, "hash": "sha256"},
            "area": {"type": "raw", "offset": "32768", "size": "4096", "encryption": encryption, "key_size": 64},
            "kdf": {"type": "pbkdf2", "hash": "sha256", "iterations": 1000, "salt": salt},
        }},
        "segments": {"0": {
            "type": "crypt", "offset": "36864", "size": "dynamic", "iv_tweak": "0",
            "encryption": encryption, "sector_size": 512,
        }},
        "digests": {"0": {
            "type": "pbkdf2", "keyslots": ["0"], "segments": ["0"], "hash": "sha256", "iterations": 1000,
            "salt": salt, "digest": STANDARD.encode(stretched::<32>(&VOLUME_KEY)),
        }},
        "config": {"json_size": "12288", "keyslots_size": "4096"},
    })
}

/// A LUKS2 volume with this metadata in both copies of its header, whose checksums hold.
pub fn luks2(metadata: &[u8]) -> Vec<u8> {
    let copy = |magic: &[u8], offset: u64| {
        let metadata = &metadata[..metadata.len().min(12288)];
        let fields: [(usize, &[u8]); 6] = [
            (0, magic),
            (4, b"\xba\xbe\0\x02"),
            (8, &16384_u64.to_be_bytes()),
            (72, b"sha256"),
            (256, &offset.to_be_bytes()),
            (4096, metadata),
        ];
        let unsummed = laid_out(16384, &fields);
        laid_out(16384, &[(0, &unsummed), (448, &Sha256::digest(&unsummed))])
    };
    let slot = laid_out(4096, &[(0, &stripes())]);
    [copy(b"LUKS", 0), copy(b"SKUL", 16384), slot, xts(&VOLUME_KEY, 0, 512, &image())].concat()
}

/// A VeraCrypt volume in Twofish with a backup header. `change` gets the first header's plaintext,
/// whose checksums are then made to hold.
pub fn veracrypt(change: impl FnOnce(&mut [u8])) -> Vec<u8> {
    veracrypt_under(PASSPHRASE, change)
}

/// The same, under another passphrase.
pub fn veracrypt_under(passphrase: &[u8], change: impl FnOnce(&mut [u8])) -> Vec<u8> {
    const AREA: usize = 128 << 10;
    let (len, offset) = (8192_u64.to_be_bytes(), (AREA as u64).to_be_bytes());
    let mut plain = laid_out(
        512,
        &[(64, b"VERA\0\x05"), (100, &len), (108, &offset), (116, &len), (256, &VOLUME_KEY)],
    );
    let seal = |plain: &mut [u8], salt: u8| {
        let crc = |bytes: &[u8]| {
            crc::Crc::<u32>::new(&crc::CRC_32_ISO_HDLC).checksum(bytes).to_be_bytes()
        };
        let of_keys = crc(&plain[256..]);
        plain[72..76].copy_from_slice(&of_keys);
        let of_fields = crc(&plain[64..252]);
        plain[252..256].copy_from_slice(&of_fields);
        let salt = Sha512::digest([salt]);
        let key = pbkdf2::pbkdf2_array::<Hmac<Sha512>, 64>(passphrase, &salt, 1).unwrap();
        [&salt[..], &xts(&key, 0, 448, &plain[64..])].concat()
    };
    let backup = seal(&mut plain, 1);
    change(&mut plain);
    let data = xts(&VOLUME_KEY, 256, 512, &image());
    laid_out(2 * AREA + 8192, &[(0, &seal(&mut plain, 0)), (AREA, &data), (AREA + 8192, &backup)])
}

/// A Password Safe 3 database of these fields, each a type and its data, whose HMAC holds.
pub fn psafe3(fields: &[(u8, &[u8])]) -> Vec<u8> {
    psafe3_under(PASSPHRASE, fields)
}

/// The same, under another passphrase.
pub fn psafe3_under(passphrase: &[u8], fields: &[(u8, &[u8])]) -> Vec<u8> {
    let stretched = Sha256::digest(Sha256::digest([passphrase, &SALT].concat()));
    let (mut keys, iv, mut body) = (VOLUME_KEY, [9; 16], Vec::new());
    let mut mac = Hmac::<Sha256>::new_from_slice(&keys[32..]).unwrap();
    for (kind, data) in fields {
        body.extend([&(data.len() as u32).to_le_bytes()[..], &[*kind], data].concat());
        body.resize(body.len().next_multiple_of(16), 0xaa);
        mac.update(data);
    }
    Cbc::new(Twofish::with_key(&keys[..32]).unwrap(), &iv).encrypt(&mut body).unwrap();
    Ecb::new(Twofish::with_key(&stretched).unwrap()).encrypt(&mut keys).unwrap();
    let (iterations, hash, tag) =
        (2048_u32.to_le_bytes(), Sha256::digest(stretched), mac.finalize().into_bytes());
    [&b"PWS3"[..], &SALT, &iterations, &hash, &keys, &iv, &body, b"PWS3-EOFPWS3-EOF", &tag].concat()
}

/// A disk whose MBR has one extended partition, and in that a logical one with `volume`.
pub fn whole_disk(volume: &[u8]) -> Vec<u8> {
    let record = |kind: u8, sectors: usize| {
        let extent = [1, sectors as u32].map(u32::to_le_bytes);
        laid_out(512, &[(450, &[kind]), (454, extent.as_flattened()), (510, b"\x55\xaa")])
    };
    let sectors = volume.len() / 512;
    [&record(5, sectors + 1), &record(0x83, sectors), volume, &[0; 512]].concat()
}
