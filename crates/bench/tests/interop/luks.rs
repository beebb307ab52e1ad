//! `extract`, on volumes from `qemu-img` and `cryptsetup`.

use bestiary_bench::QEMU_IMG;
use bestiary_testkit::pattern;

use crate::shell::{Shell, recipes};

/// Enough sectors that their number needs two bytes, and that several threads take part.
const DISK_LEN: usize = 257 * 4096;

fn shell() -> Shell {
    let shell = Shell::new();
    shell.write("original.img", pattern(DISK_LEN));
    shell.write("pass", "twofish");
    shell
}

#[test]
fn luks1_from_qemu() {
    let shell = shell();
    let settings = [
        "twofish-256 xts plain64 sha256",
        "twofish-128 cbc essiv ripemd160",
        "twofish-256 cbc plain sha512",
        "serpent-256 xts essiv sha1",
        "aes-192 xts plain sha256",
    ];
    for setting in settings {
        let [cipher, mode, iv, hash] = Vec::from_iter(setting.split(' '))[..] else { panic!() };
        let essiv = if iv == "essiv" { ",ivgen-hash-alg=sha256" } else { "" };
        shell.run(&format!(
            "{QEMU_IMG}; qemu_img convert --object secret,id=pass,file=pass -f raw -O luks \
             -o key-secret=pass,iter-time=10,hash-alg={hash},cipher-alg={cipher} \
             -o cipher-mode={mode},ivgen-alg={iv}{essiv} original.img disk.luks"
        ));
        assert!(
            shell.run("bestiary extract --passphrase-file pass disk.luks") == pattern(DISK_LEN),
            "{setting}"
        );
    }
}

/// In AES, which `cryptsetup` can do without the kernel.
#[test]
fn luks2_from_cryptsetup() {
    let shell = shell();
    let cryptsetup = "PATH=$PATH:/usr/sbin cryptsetup --batch-mode --disable-locks";
    let pbkdf2 = "--pbkdf pbkdf2 --pbkdf-force-iterations 1000";
    let argon2 = "--pbkdf-force-iterations 4 --pbkdf-memory 256 --pbkdf-parallel 2";
    for settings in [
        format!("--cipher aes-xts-plain64 --sector-size 4096 --pbkdf argon2id {argon2}"),
        format!("--cipher aes-xts-benbi --sector-size 1024 --pbkdf argon2i {argon2}"),
        format!("--cipher aes-cbc-essiv:sha256 --sector-size 2048 --hash sha512 {pbkdf2}"),
        format!("--cipher aes-cbc-benbi --key-size 128 --sector-size 512 --hash sha1 {pbkdf2}"),
    ] {
        shell.run(&format!(
            "cp original.img disk; rm -f header; echo other > second
             {cryptsetup} reencrypt --encrypt --force-offline-reencrypt --header header --key-file pass {settings} disk
             {cryptsetup} luksAddKey --key-file pass --new-key-slot 17 {pbkdf2} header second"
        ));
        for secret in ["--passphrase-file pass", "--keyfile second"] {
            let plaintext = shell.run(&format!("bestiary extract {secret} --header header disk"));
            assert!(plaintext == pattern(DISK_LEN), "{settings}");
        }
    }
    shell.run(&format!("{cryptsetup} reencrypt --init-only --force-offline-reencrypt --key-slot 0 --key-file pass {pbkdf2} --header header disk"));
    let refused = shell.attempt("bestiary extract --passphrase-file pass --header header disk");
    assert!(
        refused.status.code() == Some(4)
            && String::from_utf8_lossy(&refused.stderr).contains("reencryption")
    );
}

/// Disks from `sfdisk`, each with LUKS in the partitions that are numbered.
#[test]
fn whole_disks_from_sfdisk() {
    let shell = shell();
    shell.run(&format!(
        "{QEMU_IMG}; qemu_img convert --object secret,id=pass,file=pass -f raw -O luks \
         -o key-secret=pass,iter-time=10,cipher-alg=twofish-256 original.img volume"
    ));
    let sectors = shell.read("volume").len() / 512;
    let make = |table: &str, mebibytes: &str| {
        shell.run(&format!(
            "rm -f disk; truncate -s 20M disk; printf '{table}' | PATH=$PATH:/usr/sbin sfdisk -q disk
             for at in {mebibytes}; do dd if=volume of=disk bs=1M seek=$at conv=notrunc; done"
        ))
    };
    let extract = |flags: &str| shell.attempt(&format!("bestiary extract {flags} disk"));
    let opens = |flags: &str| {
        assert!(extract(&format!("--passphrase-file pass {flags}")).stdout == pattern(DISK_LEN));
    };
    let says = |flags: &str, code, words: &str| {
        let ran = extract(flags);
        let said = String::from_utf8_lossy(&[ran.stdout, ran.stderr].concat()).into_owned();
        assert!(ran.status.code() == Some(code) && said.contains(words), "{said}");
    };

    let logical = format!("label: dos\n1M,1M\n2M,,E\n3M,1M\n5M,{sectors}\n12M,{sectors}\n");
    let gpt = format!("label: gpt\n1M,1M\n5M,{sectors}\n12M,{sectors}\n");
    for (table, second) in [(logical, 7), (gpt, 3)] {
        make(&table, "5");
        opens("");
        says("--info", 0, "at 5242880: LUKS, chosen");
        says("--passphrase-file pass --partition 9", 2, "no partition 9");
        shell.run("truncate -s -12M disk");
        if table.contains("gpt") {
            says("--info", 0, "at 12582912: past the end of the input");
            says("--passphrase-file pass --partition 3", 4, "ends before partition");
        } else {
            // The record of a logical partition lies just before it, and has been cut off too.
            says("--info", 0, "some may be missing");
        }
        shell.run(&format!("truncate -s {} disk", (5 << 20) + 512 * (sectors - 1)));
        says("--passphrase-file pass", 0, "the last 512 bytes of partition");

        make(&table, "5");
        shell.run("dd if=/dev/urandom of=disk bs=1M seek=12 count=1 conv=notrunc; echo no > wrong");
        says("--passphrase-file wrong", 3, "only partition");

        make(&table, "5 12");
        says("--info", 0, &format!("partition {second}:"));
        says("--passphrase-file pass", 2, "--partition");
        opens(&format!("--partition {second}"));
        opens("--offset 12M");
    }
    // A GPT has a second copy at the disk's end, and without either an offset still serves.
    shell.run("dd if=/dev/zero of=disk seek=1 count=1 conv=notrunc");
    opens("--partition 2");
    says("--info", 0, "its backup was used");
    shell.run("cp disk kept; dd if=/dev/zero of=disk bs=1M count=1 conv=notrunc");
    opens("--partition 2");
    shell.run("mv kept disk; truncate -s 19M disk");
    says("--passphrase-file pass", 4, "partition table");
    opens(&format!("--offset 5M --range 0:{DISK_LEN}"));

    // This is how an MBR counts on a disk with sectors of 4,096 bytes.
    make(&format!("label: dos\n256,{}\n", sectors / 8), "1");
    opens("");
    make("label: dos\n2M,,E\n5M,1M\n", "5");
    shell.run("dd if=/dev/zero of=disk bs=1M seek=2 count=1 conv=notrunc");
    says("--passphrase-file pass", 2, "no partitions; the chain of logical partitions is broken");
}

#[test]
fn the_manual_s_commands_get_the_files_out() {
    let (shell, [ext4]) = (shell(), recipes("Getting the files out"));
    shell.run(&format!(
        "mkdir tree; cp pass tree; PATH=$PATH:/usr/sbin mke2fs -q -t ext4 -d tree original 4M
         {QEMU_IMG}; qemu_img convert --object secret,id=pass,file=pass -f raw -O luks \
         -o key-secret=pass,iter-time=10,cipher-alg=twofish-256 original volume
         bestiary extract --passphrase-file pass -o disk.img volume"
    ));
    shell.run(ext4);
    assert_eq!(shell.read("files/pass"), b"twofish");
}
