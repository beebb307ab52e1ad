// The encrypted file and the errors, from C++. It works in the current folder.

#include <bestiary.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <string>
#include <thread>

#include <sys/stat.h>

#define IS(code, call)                                                             \
    if ((call) != (code)) {                                                        \
        std::fprintf(stderr, "line %d: %s\n", __LINE__, bestiary_error_message()); \
        std::exit(1);                                                              \
    }

static const uint8_t KEY[32] = {1, 2, 3};

static bool says(const char *words) { return std::strstr(bestiary_error_message(), words); }

static void files() {
    std::ofstream("plain") << "attack at dawn";
    bestiary_options *options = bestiary_options_new(), *other = bestiary_options_new();
    char first[BESTIARY_VERSION_ID_SIZE], second[BESTIARY_VERSION_ID_SIZE];
    IS(BESTIARY_ERROR_ARGUMENT, bestiary_options_add_key(options, KEY, 16));
    IS(BESTIARY_OK, bestiary_options_add_key(options, KEY, sizeof KEY));
    IS(BESTIARY_OK, bestiary_options_set(options, "context", "notes"));
    IS(BESTIARY_OK, bestiary_encrypt_file("plain", "sealed", false, options, first));
    IS(BESTIARY_ERROR_IO, bestiary_encrypt_file("plain", "sealed", false, options, nullptr));
    IS(true, says("the target exists"));
    IS(true, bestiary_encrypt_file("absent", "new", false, options, nullptr) && says("the source"));
    IS(BESTIARY_ERROR_ARGUMENT, bestiary_encrypt_file("plain", "./plain", true, options, nullptr));

    bestiary_file *file;
    uint8_t word[9];
    size_t count;
    uint64_t size;
    IS(BESTIARY_OK, bestiary_file_open(&file, "sealed", true, options));
    IS(BESTIARY_OK, bestiary_file_write(file, 10, reinterpret_cast<const uint8_t *>("dusk!!"), 6));
    IS(BESTIARY_OK, bestiary_file_truncate(file, 15));
    IS(BESTIARY_OK, bestiary_file_commit(file, second));
    IS(BESTIARY_OK, bestiary_file_write(file, 0, KEY, 3));  // never committed
    IS(BESTIARY_ERROR_LIMIT, bestiary_file_write(file, UINT64_MAX - 1, KEY, 3));
    bestiary_file_close(file);

    IS(BESTIARY_OK, bestiary_file_open(&file, "sealed", false, options));
    IS(BESTIARY_OK, bestiary_file_size(file, &size));
    IS(BESTIARY_OK, bestiary_file_read(file, 10, word, sizeof word, &count));
    IS(true, size == 15 && count == 5 && !std::memcmp(word, "dusk!", 5));
    IS(BESTIARY_ERROR_ARGUMENT, bestiary_file_write(file, 0, KEY, 1));
    IS(BESTIARY_ERROR_ARGUMENT, bestiary_file_read(file, 0, nullptr, 1, &count));
    bestiary_file_close(file);

    std::string text;
    IS(BESTIARY_OK, bestiary_decrypt_file("sealed", "back", false, options, nullptr));
    std::getline(std::ifstream("back"), text);
    IS("attack at dusk!", text);
    std::ofstream("key") << std::string(64, '7');
    IS(BESTIARY_OK, bestiary_options_set(other, "key-file", "key"));
    IS(BESTIARY_ERROR_ARGUMENT, bestiary_encrypt_file("plain", "key", true, other, nullptr));
    IS(BESTIARY_ERROR_WRONG_KEY, bestiary_file_open(&file, "sealed", false, other));
    IS(nullptr, file);
    IS(BESTIARY_OK, bestiary_options_set(options, "expect-version", first));
    IS(BESTIARY_ERROR_DAMAGED, bestiary_decrypt_file("sealed", "back", true, options, nullptr));
    bestiary_options_free(options);
    bestiary_options_free(other);
}

static void copy(const std::string &from, const char *to) {
    std::ofstream(to, std::ios::binary) << std::ifstream(from, std::ios::binary).rdbuf();
}

static void trust_and_warnings(const std::string &kit) {
    bestiary_options *options = bestiary_options_new();
    bestiary_file *file;
    copy(kit + "/v1-x25519.bst", "unmarked");
    IS(BESTIARY_OK, bestiary_options_set(options, "identity", (kit + "/x25519-identity").c_str()));
    IS(BESTIARY_ERROR_UNTRUSTED, bestiary_file_open(&file, "unmarked", true, options));
    IS(true, says("keys trust"));
    IS(BESTIARY_OK, bestiary_trust_file("unmarked", options, nullptr));
    IS(BESTIARY_OK, bestiary_file_open(&file, "unmarked", true, options));
    bestiary_file_close(file);

    std::string heard;
    auto hear = [](void *heard, const char *, const char *message) { *static_cast<std::string *>(heard) += message; };
    copy(kit + "/v1-log-torn.bst", "torn");
    copy(kit + "/v1-log-torn.bst.bestiary-log", "torn.bestiary-log");
    IS(BESTIARY_OK, bestiary_options_set(options, "key-file", (kit + "/key").c_str()));
    IS(BESTIARY_ERROR_ARGUMENT, bestiary_options_on_warning(options, nullptr, nullptr));
    IS(BESTIARY_OK, bestiary_options_on_warning(options, hear, &heard));
    IS(BESTIARY_OK, bestiary_file_open(&file, "torn", false, options));
    IS(0u, heard.find("the last change in its log"));
    bestiary_file_close(file);
    bestiary_options_free(options);
}

static std::string contents(const char *name) {
    std::ifstream file(name);
    return {std::istreambuf_iterator<char>(file), {}};
}

static void logs_locks_and_pipes() {
    bestiary_options *options = bestiary_options_new();
    bestiary_file *file, *second;
    std::string warnings;
    auto note = [](void *all, const char *, const char *message) { *static_cast<std::string *>(all) += message; };
    auto text = [](const char *letters) { return reinterpret_cast<const uint8_t *>(letters); };
    IS(BESTIARY_OK, bestiary_options_add_key(options, KEY, sizeof KEY));
    IS(BESTIARY_OK, bestiary_options_on_warning(options, note, &warnings));
    IS(BESTIARY_OK, bestiary_options_set(options, "cipher", "phelix"));
    IS(BESTIARY_ERROR_ARGUMENT, bestiary_options_set(options, "lock-timeout", "-1"));
    IS(BESTIARY_OK, bestiary_options_set(options, "lock-timeout", "0.01"));

    IS(BESTIARY_OK, bestiary_file_open_or_create(&file, "log", options));
    IS(true, warnings.find("research") != std::string::npos);
    IS(BESTIARY_ERROR_LOCKED, bestiary_file_open(&second, "log", false, options));
    IS(BESTIARY_OK, bestiary_file_write(file, 0, text("one"), 3));
    IS(BESTIARY_OK, bestiary_file_sync(file));
    IS(false, contents("log.bestiary-log").empty());
    IS(BESTIARY_OK, bestiary_file_write(file, 3, text("two"), 3));
    IS(BESTIARY_OK, bestiary_file_rollback(file));
    IS(BESTIARY_OK, bestiary_file_commit(file, nullptr));
    bestiary_file_close(file);

    IS(0, mkfifo("pipe", 0600));
    std::thread writer([] { std::ofstream("pipe") << contents("log"); });
    IS(BESTIARY_OK, bestiary_decrypt_file("pipe", "from the pipe", false, options, nullptr));
    writer.join();
    IS("one", contents("from the pipe"));
    bestiary_options_free(options);
}

static void errors() {
    bestiary_cipher *cipher;
    uint8_t data[64] = {0};
    size_t len = sizeof data;
    unsigned long long long_len;
    bestiary_message message = {KEY, 12, nullptr, 0, nullptr, 0};
    IS(true, bestiary_cipher_new(&cipher, "felix", KEY, 32, nullptr) && says("did you mean phelix"));
    IS(true, bestiary_cipher_new(&cipher, "twofish-gcm", nullptr, 32, nullptr) && says("null"));
    IS(true, bestiary_cipher_new(&cipher, "twofish-gcm", KEY, 32, "rounds") && says("NAME=VALUE"));
    IS(BESTIARY_OK, bestiary_cipher_new(&cipher, "twofish-gcm", KEY, 32, nullptr));
    IS(BESTIARY_ERROR_ARGUMENT, bestiary_encrypt(nullptr, &message, data, 8, data, &len));
    IS(BESTIARY_ERROR_ARGUMENT, bestiary_encrypt(cipher, nullptr, data, 8, data, &len));
    IS(BESTIARY_ERROR_ARGUMENT, bestiary_encrypt(cipher, &message, data, 8, data, nullptr));
    IS(BESTIARY_ERROR_ARGUMENT, bestiary_encrypt(cipher, &message, data, SIZE_MAX, data, &len));
    IS(true, bestiary_encrypt(cipher, &message, data, 60, data, &len) && len == 76);
    len = sizeof data;
    IS(BESTIARY_ERROR_DAMAGED, bestiary_decrypt(cipher, &message, data, 15, data, &len));
    bestiary_cipher_free(cipher);
    bestiary_cipher_free(nullptr);

    // The output may overwrite the key, the nonce and the associated data.
    uint8_t apart[48], shared[48];
    std::memcpy(shared, KEY, 32);
    IS(0, bestiary_phelix_aead_encrypt(apart, &long_len, KEY, 32, KEY, 9, nullptr, KEY, KEY));
    IS(0, bestiary_phelix_aead_encrypt(shared, &long_len, shared, 32, shared, 9, nullptr, shared, shared));
    IS(0, std::memcmp(apart, shared, 32 + BESTIARY_PHELIX_ABYTES));
    IS(BESTIARY_ERROR_ARGUMENT, bestiary_tpy_stream_xor(data, data, 1, KEY, nullptr));
    IS(BESTIARY_ERROR_ARGUMENT,
       bestiary_pi64_256_v2_aead_encrypt(nullptr, &long_len, data, 1, nullptr, 0, nullptr, KEY, KEY));
}

// A call in place that is refused leaves its input, so that it can be corrected and made again.
static void refusals() {
    for (size_t i = 0; i < bestiary_algorithm_count(); i++) {
        bestiary_algorithm a;
        bestiary_cipher *cipher;
        static const uint8_t key[64] = {1};
        IS(BESTIARY_OK, bestiary_algorithm_at(i, &a));
        IS(std::strncmp(a.name, "pi", 2) == 0, a.smn_len > 0);
        if (!a.key_len) continue;
        IS(BESTIARY_OK, bestiary_cipher_new(&cipher, a.name, key, a.key_len, nullptr));
        for (auto call : {bestiary_encrypt, bestiary_decrypt})
            for (size_t nonce_len : {size_t{0}, size_t{3}, a.nonce_len})
                for (size_t len : {5, 101}) {
                    const std::string before(256, 'x');
                    std::string data = before;
                    auto bytes = reinterpret_cast<uint8_t *>(&data[0]);
                    bestiary_message message = {nonce_len ? key : nullptr, nonce_len, nullptr, 0, nullptr, 0};
                    size_t room = data.size();
                    IS(true, call(cipher, &message, bytes, len, bytes, &room) != BESTIARY_ERROR_ARGUMENT || data == before);
                }
        bestiary_cipher_free(cipher);
    }
}

static void keeps_input(const char *name, const char *options, size_t nonce_len, size_t len, bool decrypt) {
    const std::string before(len + 64, 'x');
    std::string data = before;
    auto bytes = reinterpret_cast<uint8_t *>(&data[0]);
    bestiary_message message = {KEY, nonce_len, nullptr, 0, nullptr, 0};
    bestiary_cipher *cipher;
    size_t room = data.size();
    IS(BESTIARY_OK, bestiary_cipher_new(&cipher, name, KEY, sizeof KEY, options));
    IS(true, (decrypt ? bestiary_decrypt : bestiary_encrypt)(cipher, &message, bytes, len, bytes, &room) && data == before);
    bestiary_cipher_free(cipher);
}

int main(int, char **arguments) {
    keeps_input("twofish-xts", "sector-size=520", 16, 528, false);
    keeps_input("twofish-cbc", "padding=pkcs7", 16, 17, true);
    keeps_input("twofish-ccm", nullptr, 13, 65536, false);
    refusals();
    files();
    trust_and_warnings(arguments[1]);
    logs_locks_and_pipes();
    errors();
}
