//! The sectors of a LUKS1 image from `qemu-img`, by the migration page's commands.

use bestiary_testkit::pattern;
use openssl::hash::MessageDigest;
use openssl::pkcs5::pbkdf2_hmac;
use openssl::sha::sha256;

use crate::shell::{Shell, recipes};

const PASSPHRASE: &str = "twofish";

/// Two 256-bit keys.
const KEY_LEN: usize = 64;

/// Enough sectors that their number needs two bytes, and that `raw` takes them in several pieces.
const DISK_LEN: usize = 4099 * 512;

fn number(bytes: &[u8], offset: usize) -> usize {
    u32::from_be_bytes(*bytes[offset..].first_chunk().unwrap()) as usize
}

fn pbkdf2<const N: usize>(secret: &[u8], salt: &[u8], iterations: usize) -> [u8; N] {
    let mut key = [0; N];
    pbkdf2_hmac(secret, salt, iterations, MessageDigest::sha256(), &mut key).unwrap();
    key
}

/// Undoes the anti-forensic split: XORs the stripes together, hashing between one and the next.
fn merge(stripes: &[u8]) -> [u8; KEY_LEN] {
    let mut key = [0; KEY_LEN];
    for (n, stripe) in stripes.chunks(KEY_LEN).enumerate() {
        if n > 0 {
            for (i, part) in (0u32..).zip(key.chunks_mut(32)) {
                part.copy_from_slice(&sha256(&[&i.to_be_bytes(), &*part].concat()));
            }
        }
        key.iter_mut().zip(stripe).for_each(|(byte, other)| *byte ^= other);
    }
    key
}

/// Opens the first key slot, which is itself in Twofish-XTS.
fn volume_key(shell: &Shell) -> [u8; KEY_LEN] {
    let image = shell.read("disk.luks");
    assert!(image[8..].starts_with(b"twofish\0") && image[40..].starts_with(b"xts-plain64\0"));
    assert_eq!(number(&image, 108), KEY_LEN);

    let slot = &image[208..256];
    let slot_key: [u8; KEY_LEN] = pbkdf2(PASSPHRASE.as_bytes(), &slot[8..40], number(slot, 4));
    shell.write("stripes", &image[512 * number(slot, 40)..][..KEY_LEN * number(slot, 44)]);
    let key = merge(&shell.run(&format!(
        "bestiary raw decrypt --alg twofish-xts --key {} --iv {:032} --sector-size 512 stripes",
        hex::encode(slot_key),
        0
    )));
    let digest: [u8; 20] = pbkdf2(&key, &image[132..164], number(&image, 164));
    assert_eq!(digest, image[112..132], "the header's digest of the volume key");
    key
}

/// One test, since `qemu-img` spends seconds timing PBKDF2 for each new image.
#[test]
fn each_side_reads_the_sectors_that_the_other_wrote() {
    let [decrypt, encrypt] = recipes("LUKS");
    let convert = format!("qemu-img convert --object secret,id=pass,data={PASSPHRASE}");
    let (shell, mut disk) = (Shell::new(), pattern(DISK_LEN));
    shell.write("original.img", &disk);
    shell.run(&format!(
        "{convert} -f raw -O luks -o key-secret=pass,iter-time=10,hash-alg=sha256 \
         -o cipher-alg=twofish-256,cipher-mode=xts,ivgen-alg=plain64 original.img disk.luks"
    ));
    shell.write("volume-key.hex", hex::encode(volume_key(&shell)));
    shell.run(decrypt);
    assert!(shell.read("disk.img") == disk, "we read qemu-img's sectors");

    disk.reverse();
    shell.write("disk.img", &disk);
    shell.run(encrypt);
    shell.run(&format!(
        "{convert} --image-opts driver=luks,key-secret=pass,file.filename=new.luks -O raw new.img"
    ));
    assert!(shell.read("new.img") == disk, "qemu-img reads ours");
}
