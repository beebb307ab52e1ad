//! The bytes of a log: a preamble that names the version it starts from, and a chain of sealed frames.

use std::io::Read;
use std::ops::Range;
use std::sync::Arc;

use bestiary_base::buffer::Buffer;
use hmac::Mac;

use crate::format::header::{Header, TransactionId};
use crate::format::keys::{HmacSha256, Keys};
use crate::format::layout::{Layout, SECTOR, TAG, aligned_pieces};
use crate::format::overlay::Overlay;
use crate::format::record::Unlocked;
use crate::format::suite::Item;
use crate::format::{LOG_MAGIC, Salt, field, random, unless_unsound};
use crate::source::{Section, fetch};
use crate::{Error, Result, Source};

/// The preamble's fields before its copy of the header.
const FIXED: usize = 48;
/// A frame's size, its salt and the salt before it.
const LINKS: usize = 36;
/// Those, and their HMAC.
const HEAD: usize = LINKS + 32;
const LARGEST_FRAME: usize = 4 << 20;
/// The most that a frame can hold.
pub(crate) const CAPACITY: usize = LARGEST_FRAME - HEAD - TAG;
/// The most that all the frames may take, with any zeros after them.
const FRAMES: u64 = 64 << 20;

/// Where the frames start in the log of a file whose header has `header_len` bytes.
fn first_frame(header_len: u64) -> u64 {
    header_len + SECTOR
}

/// Whether `log` has nothing but zeros where its frames would be.
pub(crate) fn is_blank(log: &dyn Source) -> Result<bool> {
    let header_len = Preamble::read(log)?.map_or(SECTOR, |preamble| preamble.header.len());
    if log.size()? > first_frame(header_len) + FRAMES {
        return Ok(false);
    }
    Ok(bytes_in_use(log, first_frame(header_len)..log.size()?)? == 0)
}

/// How many of the bytes in `range` are not zero.
fn bytes_in_use(log: &dyn Source, range: Range<u64>) -> Result<usize> {
    let count = |piece| Ok(fetch(log, piece)?.iter().filter(|&&byte| byte != 0).count());
    aligned_pieces(range, 1 << 20).map(count).sum()
}

/// The start of a log, which says what version of the file its frames apply to. That is its base.
pub(crate) struct Preamble {
    pub(crate) id: TransactionId,
    pub(crate) layout: Layout,
    pub(crate) root_salt: Salt,
    pub(crate) header: Header,
}

impl Preamble {
    /// Returns nothing if this is not the start of a log. The result proves nothing until it is verified.
    pub(crate) fn read(log: &dyn Source) -> Result<Option<Self>> {
        let (mut input, mut fixed) = (Section(log, 0..log.size()?), [0; FIXED]);
        if input.read(&mut fixed)? < FIXED || !fixed.starts_with(&LOG_MAGIC) {
            return Ok(None);
        }
        let (id, size): (TransactionId, _) = (field(&fixed, 8), field(&fixed, 24));
        let read = Header::read(&mut input).and_then(Header::finished).and_then(|header| {
            let layout = Layout::of_size(header.len(), u64::from_le_bytes(size))?;
            Ok(Self { id, layout, root_salt: field(&fixed, 32), header })
        });
        Ok(unless_unsound(read)?.filter(|_| !id.contains(&0)))
    }

    /// The id that `log` claims, however damaged the rest of it is.
    pub(crate) fn id_of(log: &dyn Source) -> Result<Option<TransactionId>> {
        Ok((log.size()? >= 24).then(|| fetch(log, 8..24)).transpose()?.map(|id| field(&id, 0)))
    }

    fn bytes(&self) -> Vec<u8> {
        let size = self.layout.size().to_le_bytes();
        [&LOG_MAGIC[..], &self.id, &size, &self.root_salt, self.header.bytes()].concat()
    }

    /// Starts a log for `file`, whose header this has. Returns it, and all its bytes up to the first frame.
    pub(crate) fn sign(self, file: Arc<Unlocked>) -> (Log, Vec<u8>) {
        let mut bytes = self.bytes();
        let mac: [u8; 32] = file.keys.log_mac().chain_update(&bytes).finalize().into_bytes().into();
        let end = first_frame(self.header.len());
        bytes.extend(mac);
        bytes.resize(end as usize, 0);
        (
            Log {
                head_mac: file.keys.log_head_mac(&mac),
                mac,
                file,
                end,
                last: self.id,
                ends_in_lost_frame: false,
                base: self,
            },
            bytes,
        )
    }

    /// Checks the preamble of `log` with the file's keys. Returns nothing if it is damaged.
    pub(crate) fn verify(self, log: &dyn Source, keys: Arc<Keys>) -> Result<Option<Log>> {
        use subtle::ConstantTimeEq;
        let at = FIXED as u64 + self.header.len();
        let Ok(file) = Unlocked::new(self.header.clone(), keys) else { return Ok(None) };
        if log.size()? < at + 32 {
            return Ok(None);
        }
        let (found, (signed, _)) = (fetch(log, at..at + 32)?, self.sign(file.into()));
        Ok(bool::from(found.ct_eq(&signed.mac)).then_some(signed))
    }
}

/// A log whose preamble holds, as far as its frames have been read or written.
pub(crate) struct Log {
    pub(crate) base: Preamble,
    pub(crate) file: Arc<Unlocked>,
    mac: [u8; 32],
    head_mac: HmacSha256,
    /// Where the next frame goes.
    pub(crate) end: u64,
    /// The salt of the last frame, or the id if there is none.
    last: Salt,
    /// Whether it was found with a frame begun where the good ones end. A crash may have torn that, or it may
    /// have been synced and have rotted since: the two look the same.
    pub(crate) ends_in_lost_frame: bool,
}

/// What the frames of a log come to.
pub(crate) struct Frames {
    /// Nothing, if there is no good frame.
    pub(crate) overlay: Option<Overlay>,
    /// Why they end, if that is damage and not a torn write.
    pub(crate) damage: Option<Error>,
}

/// The size of the frame for a change of `len` bytes.
pub(crate) fn frame_size(len: usize) -> u64 {
    ((HEAD + len + TAG) as u64).next_multiple_of(SECTOR)
}

impl Log {
    /// The most that the log may have in all.
    pub(crate) fn limit(&self) -> u64 {
        first_frame(self.file.header.len()) + FRAMES
    }

    fn head_mac(&self, at: u64, frame: &[u8]) -> HmacSha256 {
        self.head_mac.clone().chain_update(at.to_le_bytes()).chain_update(&frame[..LINKS])
    }

    /// Whether a frame was begun at `at`, where the log has these bytes.
    fn has_head(&self, at: u64, bytes: &[u8]) -> bool {
        bytes.len() >= HEAD && self.head_mac(at, bytes).verify_slice(&bytes[LINKS..HEAD]).is_ok()
    }

    /// The frame at the end of the log, ready for the suite.
    fn item<'a>(&self, frame: &'a mut [u8]) -> Item<'a> {
        let material = self.file.keys.log_frame(&self.mac, self.end, &field(frame, 4));
        let (head, rest) = frame.split_at_mut(HEAD);
        let (body, tag) = rest.split_last_chunk_mut().expect("a frame has room for its tag");
        Item { material, aad: head.to_vec(), body, tag }
    }

    /// Seals a change as the next frame, and returns its salt and its bytes.
    pub(crate) fn seal(&self, change: &[u8]) -> Result<(Salt, Buffer)> {
        let (size, salt) = (frame_size(change.len()), random()?);
        let mut frame = Buffer::zeros(size as usize);
        frame[..LINKS]
            .copy_from_slice(&[&(size as u32).to_le_bytes()[..], &salt, &self.last].concat());
        let mac = self.head_mac(self.end, &frame).finalize().into_bytes();
        frame[LINKS..HEAD].copy_from_slice(&mac);
        frame[HEAD..][..change.len()].copy_from_slice(change);
        self.file.keys.suite.seal(&mut [self.item(&mut frame)])?;
        Ok((salt, frame))
    }

    /// Moves past a frame that the log now has, and applies its change. Returns false, and does neither,
    /// if the change breaks a rule.
    #[must_use]
    pub(crate) fn advance(
        &mut self,
        salt: Salt,
        change: &[u8],
        overlay: &mut Option<Overlay>,
    ) -> bool {
        let applied = Overlay::apply(overlay, self.base.layout.len, change, salt).is_some();
        if applied {
            (self.end, self.last) = (self.end + frame_size(change.len()), salt);
        }
        applied
    }

    /// Reads and applies the frames of `log`, as far as they are good.
    pub(crate) fn replay(&mut self, log: &dyn Source) -> Result<Frames> {
        let (whole, mut overlay) = (log.size()?, None);
        let size = whole.min(self.limit());
        let fault = loop {
            let head = fetch(log, self.end.min(size)..size.min(self.end + HEAD as u64))?;
            if !self.has_head(self.end, &head) {
                break None;
            }
            let len = u32::from_le_bytes(field(&head, 0)) as usize;
            if len == 0 || len > LARGEST_FRAME || !len.is_multiple_of(SECTOR as usize) {
                break Some("a frame has an impossible size");
            }
            if head[20..LINKS] != self.last {
                break Some("a frame does not follow the one before it");
            }
            if self.end + len as u64 > size {
                break None;
            }
            let mut frame = Buffer::zeros(len);
            frame[..HEAD].copy_from_slice(&head);
            log.read_range(self.end + HEAD as u64, &mut frame[HEAD..])?;
            if self.file.keys.suite.open(&mut [self.item(&mut frame)]) != [true] {
                break None;
            }
            if !self.advance(field(&head, 4), &frame[HEAD..len - TAG], &mut overlay) {
                break Some("a frame holds an impossible change");
            }
        };
        let fault = match fault {
            None if whole > size => Some("the log is longer than the format allows"),
            None if self.has_later_head(log, size)? => {
                Some("a frame is bad, and a later one is not")
            }
            fault => fault,
        };
        let damage = fault.map(|fault| {
            Error::damaged(format!("the log is damaged after byte {}: {fault}", self.end))
        });
        // Where no frame was begun there are only zeros, of which one may have rotted.
        self.ends_in_lost_frame = bytes_in_use(log, self.end..size)? > 1;
        Ok(Frames { overlay, damage })
    }

    /// A frame is begun only once the one before it is durable. So a later one shows that the frames do
    /// not end in a torn write.
    fn has_later_head(&self, log: &dyn Source, size: u64) -> Result<bool> {
        for piece in aligned_pieces(self.end + SECTOR..size, 1 << 20) {
            let bytes = fetch(log, piece.clone())?;
            let mut sectors = piece.step_by(SECTOR as usize).zip(bytes.chunks(SECTOR as usize));
            if sectors.any(|(at, sector)| self.has_head(at, sector)) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
