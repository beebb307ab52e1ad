"""Installs the C library, compiles programs against that copy, and runs them under Valgrind."""

import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
VALGRIND = ["valgrind", "--quiet", "--error-exitcode=9", "--leak-check=full"]
VALGRIND += ["--show-leak-kinds=definite", "--errors-for-leak-kinds=definite"]
FAMILIES = ["twofish", "pi-cipher", "phelix", "py", "scream"]


def question(vector):
    """A known answer's inputs, as `answers.c` reads them."""
    names = ["tag_bits", "rounds", "width", "padding", "family_key"]
    options = ",".join(
        f"{name.replace('_', '-')}={vector[name]}" for name in names if name in vector
    )
    pattern = bytes(i % 251 for i in range(vector.get("plaintext_len", 0))).hex()
    fields = [vector.get(name, "-") for name in ("key", "nonce", "aad", "smn")]
    fields.append(vector.get("plaintext", pattern))
    return " ".join([vector["alg"], options or "-", *(field or "." for field in fields)])


def main(folder, profile):
    def run(*command, **options):
        return subprocess.check_output(command, cwd=folder, text=True, **options)

    run(HERE.parent / "install", "prefix", profile)
    os.environ["PKG_CONFIG_PATH"] = f"{folder}/prefix/lib/pkgconfig"
    os.environ["LD_LIBRARY_PATH"] = f"{folder}/prefix/lib"
    shared = run("pkg-config", "--cflags", "--libs", "bestiary").split()
    static = run("pkg-config", "--cflags", "--libs", "--static", "bestiary")
    static = static.replace("-lbestiary_c", "-l:libbestiary_c.a").split()
    strict = ["-Wall", "-Wextra", "-Werror", "-g"]

    [example] = re.findall(r"```c\n(.*?)```", (ROOT / "docs/c.md").read_text(), re.DOTALL)
    Path(folder, "example.c").write_text(example)
    run("cc", "-std=c99", "-pedantic", *strict, "example.c", "-o", "example", *shared)
    assert run("./example") == "attack at dawn\n"

    run("c++", "-std=c++17", "-pedantic", *strict, HERE / "files.cpp", "-o", "files", *static)
    run(*VALGRIND, "./files", ROOT / "testdata/kit")

    run("cc", *strict, "-O1", HERE / "answers.c", "-o", "answers", *shared, "-ldl")
    files = [ROOT / f"testdata/vectors/{name}.jsonl" for name in FAMILIES]
    vectors = [json.loads(line) for file in files for line in file.read_text().splitlines()]
    answers = run(*VALGRIND, "./answers", input="\n".join(map(question, vectors))).splitlines()
    for vector, answer in zip(vectors, answers, strict=True):
        if "ciphertext" not in vector:
            answer = hashlib.sha256(bytes.fromhex(answer)).hexdigest()
        assert answer == vector.get("ciphertext", vector.get("ciphertext_sha256")), vector
    print(f"{len(vectors)} known answers hold")


with tempfile.TemporaryDirectory() as temporary:
    main(temporary, sys.argv[1] if sys.argv[1:] else "release")
