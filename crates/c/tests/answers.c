/* Runs known answers through the installed library: by name, and through SUPERCOP's signatures.
 *
 * Each line of input is an algorithm, its options with commas between them, and in hex a key, a nonce,
 * associated data, an SMN and a message. An empty field is "." and an absent one "-". Each line of
 * output is the result in hex. Every buffer has its exact length, so that Valgrind sees an overrun. */

#define _GNU_SOURCE
#include <bestiary.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition)                                                          \
    do {                                                                          \
        if (!(condition)) {                                                       \
            fprintf(stderr, "line %d: %s\n", __LINE__, bestiary_error_message()); \
            exit(1);                                                              \
        }                                                                         \
    } while (0)

typedef struct {
    uint8_t *at;
    size_t len;
} bytes;

static int digit(char c) { return c <= '9' ? c - '0' : c - 'a' + 10; }

static bytes next_field(void) {
    const char *hex = strtok(NULL, " \n");
    bytes field = {NULL, strlen(hex) / 2};
    if (*hex != '-') field.at = malloc(field.len);
    for (size_t i = 0; i < field.len; i++) field.at[i] = digit(hex[2 * i]) << 4 | digit(hex[2 * i + 1]);
    return field;
}

static bestiary_algorithm find(const char *name) {
    for (size_t i = 0;; i++) {
        bestiary_algorithm algorithm;
        CHECK(bestiary_algorithm_at(i, &algorithm) == BESTIARY_OK);
        if (!strcmp(algorithm.name, name)) return algorithm;
    }
}

static void *symbol(const char *name, const char *suffix) {
    char whole[64];
    snprintf(whole, sizeof whole, "bestiary_%s_%s", name, suffix);
    for (char *dash; (dash = strchr(whole, '-'));) *dash = '_';
    return dlsym(RTLD_DEFAULT, whole);
}

/* Works in place, as SUPERCOP's own tests do. */
static void supercop(const char *name, bytes key, bestiary_message m, bytes input, bytes expected) {
    bestiary_aead_encrypt_fn *encrypt = symbol(name, "aead_encrypt");
    bestiary_aead_decrypt_fn *decrypt = symbol(name, "aead_decrypt");
    bestiary_stream_xor_fn *xor = symbol(name, "stream_xor");
    uint8_t *buffer = memcpy(malloc(expected.len), input.at, input.len);
    unsigned long long len = input.len;
    CHECK(xor || (encrypt && decrypt));
    CHECK(!(xor ? xor(buffer, buffer, len, m.nonce, key.at)
                : encrypt(buffer, &len, buffer, len, m.aad, m.aad_len, m.smn, m.nonce, key.at)));
    CHECK(len == expected.len && !memcmp(buffer, expected.at, len));
    if (xor) {
        /* The keystream goes over its own nonce. */
        bestiary_stream_fn *stream = symbol(name, "stream");
        uint8_t *keystream = memcpy(malloc(len + m.nonce_len), m.nonce, m.nonce_len);
        CHECK(stream && !stream(keystream, len, keystream, key.at));
        for (size_t i = 0; i < len; i++) CHECK((keystream[i] ^ input.at[i]) == expected.at[i]);
        free(keystream);
    }
    if (decrypt) {
        CHECK(!decrypt(buffer, &len, m.smn, buffer, len, m.aad, m.aad_len, m.nonce, key.at));
        CHECK(len == input.len && !memcmp(buffer, input.at, len));
        memcpy(buffer, expected.at, expected.len);
        buffer[expected.len - 1] ^= 1;
        CHECK(decrypt(buffer, &len, m.smn, buffer, expected.len, m.aad, m.aad_len, m.nonce, key.at) == -1);
    }
    free(buffer);
}

int main(void) {
    char *line = NULL;
    size_t room = 0, through_supercop = 0;
    for (size_t i = 0; i < bestiary_algorithm_count(); i++) {
        bestiary_algorithm each;
        CHECK(!bestiary_algorithm_at(i, &each));
        CHECK(strstr(each.name, "twofish") || symbol(each.name, "aead_encrypt") || symbol(each.name, "stream_xor"));
    }
    while (getline(&line, &room, stdin) > 0) {
        char *name = strtok(line, " "), *options = strtok(NULL, " ");
        for (char *comma; (comma = strchr(options, ','));) *comma = ' ';
        bytes key = next_field(), nonce = next_field(), aad = next_field(), smn = next_field();
        bytes input = next_field(), output = {NULL, 0};
        bestiary_message message = {nonce.at, nonce.len, aad.at, aad.len, smn.at, smn.len};
        bestiary_algorithm algorithm = find(name);
        bool is_digest = !strcmp(algorithm.kind, "digest"), is_plain = *options == '-';

        bestiary_cipher *cipher;
        CHECK(!bestiary_cipher_new(&cipher, name, key.at, key.len, is_plain ? NULL : options));
        __typeof__(&bestiary_encrypt) run = is_digest ? bestiary_digest : bestiary_encrypt;
        /* With no room, it says how much it needs. */
        run(cipher, &message, input.at, input.len, NULL, &output.len);
        output.at = malloc(output.len);
        CHECK(!run(cipher, &message, input.at, input.len, output.at, &output.len));
        for (size_t i = 0; i < output.len; i++) printf("%02x", output.at[i]);
        puts("");

        if (!is_digest) {
            bytes back = {malloc(output.len), output.len};
            bestiary_message again = message;
            again.smn = smn.at ? malloc(smn.len) : NULL;
            CHECK(!bestiary_decrypt(cipher, &again, output.at, output.len, back.at, &back.len));
            CHECK((back.len == input.len || strstr(options, "zero")) && !memcmp(back.at, input.at, input.len));
            CHECK(!smn.at || !memcmp(again.smn, smn.at, smn.len));
            free(back.at), free(again.smn);
        }
        bool is_usual = is_plain && key.len == algorithm.key_len && nonce.len == algorithm.nonce_len;
        if (is_usual && !strstr(name, "twofish")) {
            supercop(name, key, message, input, output);
            through_supercop++;
        }
        bestiary_cipher_free(cipher);
        free(key.at), free(nonce.at), free(aad.at), free(smn.at), free(input.at), free(output.at);
    }
    free(line);
    CHECK(through_supercop > 100);
    return 0;
}
