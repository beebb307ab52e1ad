//! What π-Cipher can do that other ciphers cannot.

use std::sync::Arc;

use bestiary::Error;
use bestiary_catalog::keyed::{self, Aead};
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use zeroize::Zeroizing;

use crate::calls::{Bytes, Outcome, sized};

/// The state after the key, the nonce and the associated data.
#[pyclass(frozen, module = "bestiary._native")]
pub struct CommonState {
    pub state: keyed::CommonState,
    /// The cipher that made it, which knows the lengths of a message's parts.
    pub cipher: Arc<dyn Aead>,
}

#[pymethods]
impl CommonState {
    fn seal<'py>(
        &self,
        py: Python<'py>,
        data: Bytes,
        smn: Option<Bytes>,
    ) -> Outcome<Bound<'py, PyBytes>> {
        let len = self.cipher.sealed_len(smn.as_deref(), &data);
        let seal = |output: &mut [u8]| -> Outcome<()> {
            let (c0, rest) = output.split_at_mut(smn.as_ref().map_or(0, |smn| smn.len()));
            let (body, tag) = rest.split_at_mut(data.len());
            c0.copy_from_slice(smn.as_deref().unwrap_or_default());
            body.copy_from_slice(&data);
            Ok(self.state.seal(smn.is_some().then_some(c0), body, tag).map_err(Error::from)?)
        };
        Ok(PyBytes::new_with(py, len, |output| Ok(sized(py, len, || seal(output))?))?)
    }

    /// Returns the plaintext and the SMN, which is empty if there is none.
    fn open<'py>(
        &self,
        py: Python<'py>,
        data: Bytes,
        with_smn: bool,
    ) -> Outcome<(Bound<'py, PyBytes>, Bound<'py, PyBytes>)> {
        let body = self.cipher.split(&data, with_smn)?.body;
        let mut smn = Zeroizing::new(data[..body.start].to_vec());
        let mut open = |output: &mut [u8]| -> Outcome<()> {
            output.copy_from_slice(&data[body.clone()]);
            let c0 = with_smn.then_some(&mut smn[..]);
            Ok(self.state.open(c0, output, &data[body.end..]).map_err(Error::from)?)
        };
        let len = body.len();
        let plaintext = PyBytes::new_with(py, len, |output| Ok(sized(py, len, || open(output))?))?;
        Ok((plaintext, PyBytes::new(py, &smn)))
    }

    /// Returns the new block and the new tag.
    fn update_block(
        &self,
        c0: Option<Bytes>,
        index: u64,
        block: Bytes,
        plaintext: Bytes,
        tag: Bytes,
    ) -> Outcome<(Vec<u8>, Vec<u8>)> {
        let (mut block, mut tag) = (block.to_vec(), tag.to_vec());
        self.state
            .update_block(c0.as_deref(), index, &mut block, &plaintext, &mut tag)
            .map_err(Error::from)?;
        Ok((block, tag))
    }
}
