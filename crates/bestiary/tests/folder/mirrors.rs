//! Copiers such as rsync, which skip a file whose size and time, to the second, are as in their last copy.

use std::io::Write;

use super::*;

/// All that such a copier may hold, whenever it last ran.
#[derive(Default)]
struct Copies(BTreeMap<(PathBuf, usize, u64), Vec<u8>>);

impl Copies {
    #[track_caller]
    fn look_at(&mut self, place: &Place, top: &str) {
        for (name, (bytes, _, time)) in place.picture(top) {
            let (bytes, second) = (
                bytes.unwrap_or_default(),
                time.duration_since(SystemTime::UNIX_EPOCH).unwrap().as_secs(),
            );
            assert!(
                *self.0.entry((name.clone(), bytes.len(), second)).or_insert_with(|| bytes.clone())
                    == bytes,
                "{name:?}"
            );
        }
    }
}

#[test]
fn no_sync_leaves_other_bytes_under_the_same_size_and_second() {
    let (place, mut copies) =
        (Place::with(&[("large", &pattern(2 * DATA)), ("small", b"1")]), Copies::default());
    let both = ["plain/large", "plain/small"];
    both.iter().for_each(|name| {
        place.set_time(name, SystemTime::UNIX_EPOCH + Duration::from_secs(1 << 30))
    });
    fs::create_dir(place.path("all")).unwrap();
    for _ in 0..4 {
        for (plain, encrypted) in [("plain", "all/enc"), ("plain/large", "all/one")] {
            let how = SyncOptions::new().checksum(true);
            changes(
                bestiary::sync(place.path(plain), place.path(encrypted), &options(), &how).unwrap(),
            );
        }
        copies.look_at(&place, "all");
        both.iter().for_each(|name| place.flip(name, 0));
    }
}

#[test]
fn nor_does_any_other_change() {
    let (place, mut copies) = (Place::synced(&[("a", b"1")]), Copies::default());
    let file = place.path("enc/one");
    bestiary::encrypt(&b"0"[..], fs::File::create(&file).unwrap(), &options()).unwrap();
    for round in 0..3 {
        copies.look_at(&place, "enc");
        let mut editor = bestiary::Editor::open(&file, &options()).unwrap();
        editor.write_all(&[round]).unwrap();
        editor.commit().unwrap();
        drop(editor);
        for path in [&file, &place.path("enc")] {
            copies.look_at(&place, "enc");
            bestiary::add_slots(path, &options(), &[Key::generate().unwrap().into()]).unwrap();
            copies.look_at(&place, "enc");
            bestiary::reencrypt(path, &options(), true).unwrap();
        }
    }
}
