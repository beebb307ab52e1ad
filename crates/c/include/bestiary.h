/* bestiary: Twofish, pi-Cipher, Phelix, Py and Scream, and an encrypted file. UNAUDITED.
 * Only Twofish is fit for data that matters. This file is made by crates/c/tests/header.rs.
 *
 * A function returns BESTIARY_OK or a negative code, which bestiary_error_message() explains.
 * A pointer must be valid for the length that goes with it. It may be null if that length is 0, or
 * where its function says so; any other null pointer is an error. */

#ifndef BESTIARY_H
#define BESTIARY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Success. Every other code is negative.
#define BESTIARY_OK 0

// The data is damaged, cut short, forged or of another version. SUPERCOP has the same code for that.
#define BESTIARY_ERROR_DAMAGED -1

// An argument cannot be used: a null pointer, a wrong length, or too little room for the output.
#define BESTIARY_ERROR_ARGUMENT -2

// No credential opens the file, or the context is not its own.
#define BESTIARY_ERROR_WRONG_KEY -3

// Reading or writing failed.
#define BESTIARY_ERROR_IO -4

// Going on would pass a limit.
#define BESTIARY_ERROR_LIMIT -5

// Another reader or writer holds the file.
#define BESTIARY_ERROR_LOCKED -6

// A fault in the library itself.
#define BESTIARY_ERROR_INTERNAL -7

// Only an age identity opens the file, and a stranger may have made it. See `bestiary_trust_file`.
#define BESTIARY_ERROR_UNTRUSTED -8

// The room for a version id: 64 hex digits and a zero.
#define BESTIARY_VERSION_ID_SIZE 65

// An algorithm and its key. Several threads may use one at once.
typedef struct bestiary_cipher bestiary_cipher;

// An open encrypted file, which is locked. Only one thread may use it at a time.
typedef struct bestiary_file bestiary_file;

// Credentials and settings for encrypted files. A new file gets a slot for each credential.
typedef struct bestiary_options bestiary_options;

// What `bestiary list` says of an algorithm. Its strings last as long as the library.
typedef struct bestiary_algorithm {
  // What `bestiary_cipher_new` takes.
  const char *name;
  // `authenticated`, `unauthenticated` or `digest`.
  const char *kind;
  // `unbroken`, `research` or `broken`. Only the first is fit for data that matters.
  const char *standing;
  // What is wrong with it, or what to mind in using it.
  const char *caveat;
  // The usual length of its key, or 0.
  size_t key_len;
  // The usual length of its nonce, or 0.
  size_t nonce_len;
  // The length of its whole tag or digest, or 0.
  size_t tag_len;
  // The length of its secret message number, or 0.
  size_t smn_len;
} bestiary_algorithm;

// What goes with one message. Leave what there is none of as null and 0.
typedef struct bestiary_message {
  // The nonce, IV, first counter block or first tweak. Null means none, which SIV allows; an empty
  // nonce is a pointer that is not null, with a length of 0.
  const uint8_t *nonce;
  // Its length.
  size_t nonce_len;
  // Associated data.
  const uint8_t *aad;
  // Its length.
  size_t aad_len;
  // π-Cipher's secret message number. Encryption reads it, and decryption writes it.
  uint8_t *smn;
  // Its length, which is that of a block.
  size_t smn_len;
} bestiary_message;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// How many algorithms there are.
size_t bestiary_algorithm_count(void);

// Describes the algorithm at `index`, from 0.
int bestiary_algorithm_at(size_t index, struct bestiary_algorithm *algorithm);

// Sets up a key for an algorithm that `bestiary list` names.
//
// `options` may be null. Otherwise it has words such as `rounds=8 padding=pkcs7`, named as the flags of
// `bestiary raw`: tag-bits, rounds, width, family-key, padding, short-block, counter, keying,
// sector-size and tweak-step; and threads, which is 1 by default.
int bestiary_cipher_new(struct bestiary_cipher **cipher,
                        const char *algorithm,
                        const uint8_t *key,
                        size_t key_len,
                        const char *options);

// Wipes and frees a cipher. Null is allowed.
void bestiary_cipher_free(struct bestiary_cipher *cipher);

// Encrypts one message into any encrypted SMN, the ciphertext and any tag. SIV puts its tag first.
//
// `message` may be null. `*output_len` is the room in `output`, and becomes the length written. If the
// room is too little, the call fails and `*output_len` becomes what is needed. The output may overlap
// any input. A wrong nonce or a ragged length is refused before anything is written. Any other failure
// may erase the output, and so an input that it overlaps.
int bestiary_encrypt(const struct bestiary_cipher *cipher,
                     const struct bestiary_message *message,
                     const uint8_t *input,
                     size_t input_len,
                     uint8_t *output,
                     size_t *output_len);

// The inverse of `bestiary_encrypt`. Padding needs room too. After a failure, `output` has no plaintext.
int bestiary_decrypt(const struct bestiary_cipher *cipher,
                     const struct bestiary_message *message,
                     const uint8_t *input,
                     size_t input_len,
                     uint8_t *output,
                     size_t *output_len);

// The MAC or hash of `input`, for twofish-cmac, twofish-dm or phelix. The rest is as in `bestiary_encrypt`.
int bestiary_digest(const struct bestiary_cipher *cipher,
                    const struct bestiary_message *message,
                    const uint8_t *input,
                    size_t input_len,
                    uint8_t *output,
                    size_t *output_len);

// Why this thread's last failed call failed. The text is valid until its next failure.
const char *bestiary_error_message(void);

// Encrypts a file or a FIFO on all cores. `target` appears only when it is complete, and replaces a file
// only with `overwrite`. `version` may be null, or gets the version id.
int bestiary_encrypt_file(const char *source,
                          const char *target,
                          bool overwrite,
                          const struct bestiary_options *options,
                          char *version);

// The inverse of `bestiary_encrypt_file`. Only its owner can read `target`.
int bestiary_decrypt_file(const char *source,
                          const char *target,
                          bool overwrite,
                          const struct bestiary_options *options,
                          char *version);

// Marks a file or a folder as yours, so that the age identities in `options` may change it. That is
// your word that nobody else made it. `version` may be null, or gets the version id.
int bestiary_trust_file(const char *name, const struct bestiary_options *options, char *version);

// Opens an encrypted file to read it at any offset, and if `writable`, to change it in place.
int bestiary_file_open(struct bestiary_file **file,
                       const char *name,
                       bool writable,
                       const struct bestiary_options *options);

// Opens an encrypted file to change it. One that is missing, or has no bytes at all, first becomes an
// encrypted file with no plaintext.
int bestiary_file_open_or_create(struct bestiary_file **file,
                                 const char *name,
                                 const struct bestiary_options *options);

// Closes a file, and discards any changes that were neither committed nor synced. Null is allowed.
void bestiary_file_close(struct bestiary_file *file);

// The length of the plaintext, with any changes so far.
int bestiary_file_size(const struct bestiary_file *file, uint64_t *size);

// Reads verified plaintext. `*count` becomes `len`, or less only at the end of the file.
int bestiary_file_read(struct bestiary_file *file,
                       uint64_t offset,
                       uint8_t *buffer,
                       size_t len,
                       size_t *count);

// Changes the plaintext, which grows if need be. Nothing is stored until a commit or a sync.
int bestiary_file_write(struct bestiary_file *file,
                        uint64_t offset,
                        const uint8_t *data,
                        size_t len);

// Cuts the plaintext short, or extends it with zeros.
int bestiary_file_truncate(struct bestiary_file *file, uint64_t size);

// Stores the changes so far, atomically and durably. `version` may be null, or gets the new version id.
int bestiary_file_commit(struct bestiary_file *file,
                         char *version);

// Makes the changes so far durable, as a rule with one write and one sync of the disk. They wait in a log
// beside the file, and get a version id at the next commit or when it is closed.
int bestiary_file_sync(struct bestiary_file *file);

// Discards every change since the last commit or sync. After one of those has failed, this makes the file
// usable again.
int bestiary_file_rollback(struct bestiary_file *file);

// Options with no credential yet.
struct bestiary_options *bestiary_options_new(void);

// Wipes and frees options. Null is allowed.
void bestiary_options_free(struct bestiary_options *options);

// Adds a key of 32 random bytes.
int bestiary_options_add_key(struct bestiary_options *options, const uint8_t *key, size_t key_len);

// Adds a credential or a setting, under the name of the command's flag: key-file, passphrase,
// recipient, identity, context, cipher, expect-version or lock-timeout. A passphrase is its text, in UTF-8,
// and a timeout is in seconds.
int bestiary_options_set(struct bestiary_options *options,
                         const char *name,
                         const char *value);

// Has `warn` called, with `context`, when the work goes on but the user should hear of something: that
// the last sync in a file's log is damaged and has been left out, or that the cipher is for research. `path`
// is the file's, or empty.
//
// It is called only from within a function that is given these options, so on several threads at once
// if they share them. Both strings last until it returns.
int bestiary_options_on_warning(struct bestiary_options *options,
                                void (*warn)(void *context, const char *path, const char *message),
                                void *context);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#ifdef __cplusplus
extern "C" {
#endif

/* SUPERCOP's signatures, each with a key and a nonce of the lengths above it. The output may overlap
 * any input. For pi-Cipher, a null nsec means that there is no secret message number, and the output is
 * then NSECBYTES shorter. */

typedef int bestiary_aead_encrypt_fn(unsigned char *c, unsigned long long *clen,
                                     const unsigned char *m, unsigned long long mlen,
                                     const unsigned char *ad, unsigned long long adlen,
                                     const unsigned char *nsec, const unsigned char *npub,
                                     const unsigned char *k);
typedef int bestiary_aead_decrypt_fn(unsigned char *m, unsigned long long *mlen, unsigned char *nsec,
                                     const unsigned char *c, unsigned long long clen,
                                     const unsigned char *ad, unsigned long long adlen,
                                     const unsigned char *npub, const unsigned char *k);
typedef int bestiary_stream_fn(unsigned char *c, unsigned long long clen, const unsigned char *n,
                               const unsigned char *k);
typedef int bestiary_stream_xor_fn(unsigned char *c, const unsigned char *m, unsigned long long mlen,
                                   const unsigned char *n, const unsigned char *k);

/* research: 2.5 of its 3 rounds have been attacked. */
#define BESTIARY_PI16_096_V2_KEYBYTES 12
#define BESTIARY_PI16_096_V2_NSECBYTES 16
#define BESTIARY_PI16_096_V2_NPUBBYTES 4
#define BESTIARY_PI16_096_V2_ABYTES 32
bestiary_aead_encrypt_fn bestiary_pi16_096_v2_aead_encrypt;
bestiary_aead_decrypt_fn bestiary_pi16_096_v2_aead_decrypt;

/* research: 2.5 of its 3 rounds have been attacked. */
#define BESTIARY_PI16_128_V2_KEYBYTES 16
#define BESTIARY_PI16_128_V2_NSECBYTES 16
#define BESTIARY_PI16_128_V2_NPUBBYTES 4
#define BESTIARY_PI16_128_V2_ABYTES 32
bestiary_aead_encrypt_fn bestiary_pi16_128_v2_aead_encrypt;
bestiary_aead_decrypt_fn bestiary_pi16_128_v2_aead_decrypt;

/* research: 2.5 of its 3 rounds have been attacked. */
#define BESTIARY_PI32_128_V2_KEYBYTES 16
#define BESTIARY_PI32_128_V2_NSECBYTES 32
#define BESTIARY_PI32_128_V2_NPUBBYTES 16
#define BESTIARY_PI32_128_V2_ABYTES 64
bestiary_aead_encrypt_fn bestiary_pi32_128_v2_aead_encrypt;
bestiary_aead_decrypt_fn bestiary_pi32_128_v2_aead_decrypt;

/* research: 2.5 of its 3 rounds have been attacked. */
#define BESTIARY_PI32_256_V2_KEYBYTES 32
#define BESTIARY_PI32_256_V2_NSECBYTES 32
#define BESTIARY_PI32_256_V2_NPUBBYTES 16
#define BESTIARY_PI32_256_V2_ABYTES 64
bestiary_aead_encrypt_fn bestiary_pi32_256_v2_aead_encrypt;
bestiary_aead_decrypt_fn bestiary_pi32_256_v2_aead_decrypt;

/* research: 2.5 of its 3 rounds have been attacked. */
#define BESTIARY_PI64_128_V2_KEYBYTES 16
#define BESTIARY_PI64_128_V2_NSECBYTES 64
#define BESTIARY_PI64_128_V2_NPUBBYTES 16
#define BESTIARY_PI64_128_V2_ABYTES 128
bestiary_aead_encrypt_fn bestiary_pi64_128_v2_aead_encrypt;
bestiary_aead_decrypt_fn bestiary_pi64_128_v2_aead_decrypt;

/* research: 2.5 of its 3 rounds have been attacked. */
#define BESTIARY_PI64_256_V2_KEYBYTES 32
#define BESTIARY_PI64_256_V2_NSECBYTES 64
#define BESTIARY_PI64_256_V2_NPUBBYTES 16
#define BESTIARY_PI64_256_V2_ABYTES 128
bestiary_aead_encrypt_fn bestiary_pi64_256_v2_aead_encrypt;
bestiary_aead_decrypt_fn bestiary_pi64_256_v2_aead_decrypt;

/* broken: its padding allows forgeries. */
#define BESTIARY_PI16_096_V1_KEYBYTES 12
#define BESTIARY_PI16_096_V1_NSECBYTES 16
#define BESTIARY_PI16_096_V1_NPUBBYTES 4
#define BESTIARY_PI16_096_V1_ABYTES 32
bestiary_aead_encrypt_fn bestiary_pi16_096_v1_aead_encrypt;
bestiary_aead_decrypt_fn bestiary_pi16_096_v1_aead_decrypt;

/* broken: its padding allows forgeries. */
#define BESTIARY_PI16_128_V1_KEYBYTES 16
#define BESTIARY_PI16_128_V1_NSECBYTES 16
#define BESTIARY_PI16_128_V1_NPUBBYTES 4
#define BESTIARY_PI16_128_V1_ABYTES 32
bestiary_aead_encrypt_fn bestiary_pi16_128_v1_aead_encrypt;
bestiary_aead_decrypt_fn bestiary_pi16_128_v1_aead_decrypt;

/* broken: its padding allows forgeries. */
#define BESTIARY_PI32_128_V1_KEYBYTES 16
#define BESTIARY_PI32_128_V1_NSECBYTES 32
#define BESTIARY_PI32_128_V1_NPUBBYTES 16
#define BESTIARY_PI32_128_V1_ABYTES 64
bestiary_aead_encrypt_fn bestiary_pi32_128_v1_aead_encrypt;
bestiary_aead_decrypt_fn bestiary_pi32_128_v1_aead_decrypt;

/* broken: its padding allows forgeries. */
#define BESTIARY_PI32_256_V1_KEYBYTES 32
#define BESTIARY_PI32_256_V1_NSECBYTES 32
#define BESTIARY_PI32_256_V1_NPUBBYTES 16
#define BESTIARY_PI32_256_V1_ABYTES 64
bestiary_aead_encrypt_fn bestiary_pi32_256_v1_aead_encrypt;
bestiary_aead_decrypt_fn bestiary_pi32_256_v1_aead_decrypt;

/* broken: its padding allows forgeries. */
#define BESTIARY_PI64_128_V1_KEYBYTES 16
#define BESTIARY_PI64_128_V1_NSECBYTES 64
#define BESTIARY_PI64_128_V1_NPUBBYTES 16
#define BESTIARY_PI64_128_V1_ABYTES 128
bestiary_aead_encrypt_fn bestiary_pi64_128_v1_aead_encrypt;
bestiary_aead_decrypt_fn bestiary_pi64_128_v1_aead_decrypt;

/* broken: its padding allows forgeries. */
#define BESTIARY_PI64_256_V1_KEYBYTES 32
#define BESTIARY_PI64_256_V1_NSECBYTES 64
#define BESTIARY_PI64_256_V1_NPUBBYTES 16
#define BESTIARY_PI64_256_V1_ABYTES 128
bestiary_aead_encrypt_fn bestiary_pi64_256_v1_aead_encrypt;
bestiary_aead_decrypt_fn bestiary_pi64_256_v1_aead_decrypt;

/* research: a repeated nonce gives away the key. */
#define BESTIARY_PHELIX_KEYBYTES 32
#define BESTIARY_PHELIX_NSECBYTES 0
#define BESTIARY_PHELIX_NPUBBYTES 16
#define BESTIARY_PHELIX_ABYTES 16
bestiary_aead_encrypt_fn bestiary_phelix_aead_encrypt;
bestiary_aead_decrypt_fn bestiary_phelix_aead_decrypt;

/* research: academic distinguishers; detects no tampering. */
#define BESTIARY_TPY_KEYBYTES 32
#define BESTIARY_TPY_NONCEBYTES 16
bestiary_stream_fn bestiary_tpy_stream;
bestiary_stream_xor_fn bestiary_tpy_stream_xor;

/* research: academic distinguishers; detects no tampering. */
#define BESTIARY_TPY6_KEYBYTES 32
#define BESTIARY_TPY6_NONCEBYTES 16
bestiary_stream_fn bestiary_tpy6_stream;
bestiary_stream_xor_fn bestiary_tpy6_stream_xor;

/* research: academic distinguishers; detects no tampering. */
#define BESTIARY_TPYPY_KEYBYTES 32
#define BESTIARY_TPYPY_NONCEBYTES 16
bestiary_stream_fn bestiary_tpypy_stream;
bestiary_stream_xor_fn bestiary_tpypy_stream_xor;

/* broken: chosen IVs give away the key. */
#define BESTIARY_PY_KEYBYTES 32
#define BESTIARY_PY_NONCEBYTES 16
bestiary_stream_fn bestiary_py_stream;
bestiary_stream_xor_fn bestiary_py_stream_xor;

/* broken: chosen IVs give away the key. */
#define BESTIARY_PY6_KEYBYTES 32
#define BESTIARY_PY6_NONCEBYTES 16
bestiary_stream_fn bestiary_py6_stream;
bestiary_stream_xor_fn bestiary_py6_stream_xor;

/* broken: chosen IVs give away the key. */
#define BESTIARY_PYPY_KEYBYTES 32
#define BESTIARY_PYPY_NONCEBYTES 16
bestiary_stream_fn bestiary_pypy_stream;
bestiary_stream_xor_fn bestiary_pypy_stream_xor;

/* research: academic distinguishers; detects no tampering. */
#define BESTIARY_SCREAM_KEYBYTES 16
#define BESTIARY_SCREAM_NONCEBYTES 16
bestiary_stream_fn bestiary_scream_stream;
bestiary_stream_xor_fn bestiary_scream_stream_xor;

/* research: academic distinguishers; detects no tampering. */
#define BESTIARY_SCREAM_F_KEYBYTES 16
#define BESTIARY_SCREAM_F_NONCEBYTES 16
bestiary_stream_fn bestiary_scream_f_stream;
bestiary_stream_xor_fn bestiary_scream_f_stream_xor;

/* broken: a toy, distinguishable after about 2^44 bytes. */
#define BESTIARY_SCREAM_0_KEYBYTES 16
#define BESTIARY_SCREAM_0_NONCEBYTES 16
bestiary_stream_fn bestiary_scream_0_stream;
bestiary_stream_xor_fn bestiary_scream_0_stream_xor;

#ifdef __cplusplus
}
#endif

#endif
