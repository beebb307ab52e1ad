//! Everything that is derived from a file key.

use hkdf::Hkdf;
use hmac::{KeyInit, Mac};
use sha2::{Digest, Sha256};
use zeroize::Zeroizing;

use super::Salt;
use super::record_id::RecordId;
use super::suite::{MATERIAL, Suite};
use crate::credential::{Mark, Role, Secret};

pub(crate) type HmacSha256 = hmac::Hmac<Sha256>;

pub(crate) fn hmac(key: &[u8]) -> HmacSha256 {
    HmacSha256::new_from_slice(key).expect("HMAC takes a key of any length")
}

/// The context at a fixed width, so that a long one costs a record nothing.
pub(crate) fn context_hash(context: Option<&str>) -> [u8; 32] {
    let hash = |context| {
        Sha256::new_with_prefix(b"bestiary v1 context\0").chain_update(context).finalize().into()
    };
    context.map_or([0; 32], hash)
}

/// The keys of one file.
pub(crate) struct Keys {
    file_key: Secret,
    hkdf: Hkdf<Sha256>,
    pub(crate) suite: Suite,
    pub(crate) context_hash: [u8; 32],
    /// How many data records have been through the cipher.
    #[cfg(test)]
    pub(crate) ciphered: std::sync::atomic::AtomicU64,
}

impl Keys {
    pub(crate) fn new(
        file_key: Secret,
        file_id: &[u8; 16],
        suite: Suite,
        context_hash: [u8; 32],
    ) -> Self {
        Self {
            hkdf: Hkdf::new(Some(file_id), &file_key[..]),
            file_key,
            suite,
            context_hash,
            #[cfg(test)]
            ciphered: 0.into(),
        }
    }

    pub(crate) fn file_key(&self) -> &Secret {
        &self.file_key
    }

    fn derive<const N: usize>(&self, label: &[u8], fields: &[u8]) -> Zeroizing<[u8; N]> {
        let mut output = Zeroizing::new([0; N]);
        self.hkdf
            .expand_multi_info(
                &[label, &self.suite.id().to_le_bytes(), &self.context_hash, fields],
                &mut *output,
            )
            .expect("HKDF can give this much");
        output
    }

    /// The mark of whoever holds `secret`.
    pub(crate) fn mark(&self, role: Role, file_id: &[u8; 16], secret: &[u8]) -> Mark {
        let (label, context): (&[u8], &[u8]) = match role {
            Role::File => (b"bestiary v1 writer's mark\0", &[]),
            Role::FolderKey => (b"bestiary v1 folder's mark\0", &self.context_hash),
        };
        let mut key = Secret::default();
        Hkdf::<Sha256>::new(Some(file_id), secret)
            .expand(label, &mut *key)
            .expect("HKDF can give 32 bytes");
        let mac = hmac(&*key).chain_update(file_id).chain_update(&self.file_key[..]);
        mac.chain_update(context).finalize().into_bytes().into()
    }

    pub(crate) fn header_mac(&self, covered: &[u8]) -> [u8; 32] {
        hmac(&*self.derive::<32>(b"bestiary v1 header\0", &[]))
            .chain_update(covered)
            .finalize()
            .into_bytes()
            .into()
    }

    pub(crate) fn journal_mac(&self) -> HmacSha256 {
        hmac(&*self.derive::<32>(b"bestiary v1 journal\0", &[]))
    }

    pub(crate) fn checkpoint_mac(&self) -> HmacSha256 {
        hmac(&*self.derive::<32>(b"bestiary v1 checkpoint\0", &[]))
    }

    pub(crate) fn log_mac(&self) -> HmacSha256 {
        hmac(&*self.derive::<32>(b"bestiary v1 log\0", &[]))
    }

    pub(crate) fn log_head_mac(&self, log_mac: &[u8; 32]) -> HmacSha256 {
        hmac(&*self.derive::<32>(b"bestiary v1 log head\0", log_mac))
    }

    /// The key, nonce and any MAC key of the frame at offset `at` of a log.
    pub(crate) fn log_frame(
        &self,
        log_mac: &[u8; 32],
        at: u64,
        salt: &Salt,
    ) -> Zeroizing<[u8; MATERIAL]> {
        self.derive(b"bestiary v1 log frame\0", &[&log_mac[..], &at.to_le_bytes(), salt].concat())
    }

    pub(crate) fn commit_mac(&self) -> HmacSha256 {
        hmac(&*self.derive::<32>(b"bestiary v1 commit\0", &[]))
    }

    pub(crate) fn last_sector_mac(&self) -> HmacSha256 {
        hmac(&*self.derive::<32>(b"bestiary v1 last sector\0", &[]))
    }

    /// The key, nonce and any MAC key of one write of one record.
    pub(crate) fn record(&self, which: RecordId, salt: &Salt) -> Zeroizing<[u8; MATERIAL]> {
        #[cfg(test)]
        self.ciphered.fetch_add(
            matches!(which, RecordId::Data(_)).into(),
            std::sync::atomic::Ordering::Relaxed,
        );
        self.derive(
            b"bestiary v1 record\0",
            &[&[which.kind()][..], &which.position().to_le_bytes(), salt].concat(),
        )
    }
}
