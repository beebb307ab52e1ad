//! The target for logs.

use std::fs;

use bestiary::{Editor, LocalFile};

use crate::{CONTENT, Script, forge, options, read, sound_header};

/// A longer plaintext would only make the checkpoint slow.
const LONGEST: u64 = 1 << 18;

/// A change as a frame holds it, made from the script. `model` gets what it would do if it kept the rules.
fn change(script: &mut Script<'_>, model: &mut Vec<u8>) -> Vec<u8> {
    let [cut, count] = script.bytes();
    let mut number = || u64::from(u16::from_le_bytes(script.bytes()));
    let kept = (model.len() as u64).wrapping_add_signed(-i64::from(cut as i8));
    let len = kept.wrapping_add(8 + number() * 2) % LONGEST;
    let (mut change, mut end) = ([kept, len].map(u64::to_le_bytes).concat(), 0u64);
    model.truncate(kept as usize);
    model.resize(len as usize, 0);
    change.extend(script.spoil(u32::from(count % 4).to_le_bytes()));
    for _ in 0..count % 4 {
        let (gap, [length, fill]) = (i16::from_le_bytes(script.bytes()), script.bytes());
        let (offset, length) = (end.wrapping_add_signed(gap.into()), length ^ 1);
        change.extend([&offset.to_le_bytes()[..], &u32::from(length).to_le_bytes()].concat());
        change.extend(vec![fill; length.into()]);
        model.iter_mut().skip(offset as usize).take(length.into()).for_each(|byte| *byte = fill);
        end = offset.wrapping_add(length.into());
    }
    change.resize(4096 - 84, 0);
    change
}

/// A log whose HMACs and tags hold, beside its file.
pub fn log(input: &[u8]) -> bool {
    let (mut script, header, id) = (Script(input), sound_header(), [6; 16]);
    let mut file = forge::file(&header, [5; 16], CONTENT);
    let [frames, is_spoiled] = script.bytes();
    let size = (file.len() as u64).to_le_bytes();
    // Most inputs leave all but the changes sound, or few would get as far as those.
    let spoils = script.0.split_at(if is_spoiled % 4 == 0 { 0 } else { script.0.len() / 2 });
    let (mut spoiler, mut script) = (Script(spoils.0), Script(spoils.1));

    let (mut log, mac) = forge::preamble(&header, id, spoiler.spoil(size), spoiler.spoil([5; 16]));
    let (mut models, mut previous) = (vec![CONTENT.to_vec()], id);
    for salt in (0..=frames % 4).map(|n| [n; 16]) {
        let mut model = models[models.len() - 1].clone();
        let links = [&4096u32.to_le_bytes()[..], &salt, &previous].concat().try_into().unwrap();
        let change = change(&mut script, &mut model);
        log.extend(forge::frame(&mac, log.len() as u64, spoiler.spoil(links), &change));
        models.push(model);
        previous = salt;
    }
    file[40..56].copy_from_slice(&spoiler.spoil(id));
    spoiler.mangle(&mut log);
    spoiler.mangle(&mut file);

    let folder = tempfile::tempdir().unwrap();
    let (path, log_path) = (folder.path().join("x"), folder.path().join("x.bestiary-log"));
    fs::write(&path, &file).unwrap();
    fs::write(&log_path, &log).unwrap();
    let mut salvaged = Vec::new();
    let report = LocalFile::open(&path, &options())
        .and_then(|source| bestiary::salvage(source, &mut salvaged, &options()));
    if Editor::open(&path, &options()).is_err() {
        let is_unchanged = fs::read(&path).unwrap() == file && fs::read(log_path).unwrap() == log;
        assert!(is_unchanged, "a failed recovery changed the file or its log");
        return false;
    }
    let Some(recovered) = read(&fs::read(&path).unwrap(), &options()) else { return false };
    assert!(report.is_ok() && recovered == salvaged);
    assert!(models.contains(&recovered));
    true
}
