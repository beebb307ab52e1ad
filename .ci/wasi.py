"""Runs a WebAssembly test program under Wasmtime. Cargo calls this as the target's runner."""

import sys

import wasmtime


def run(arguments: list[str]) -> int:
    """Returns the program's exit status. A panic is a trap, which raises an exception."""
    wasi = wasmtime.WasiConfig()
    wasi.argv = arguments
    wasi.inherit_env()
    wasi.inherit_stdout()
    wasi.inherit_stderr()
    store = wasmtime.Store()
    store.set_wasi(wasi)
    linker = wasmtime.Linker(store.engine)
    linker.define_wasi()
    instance = linker.instantiate(store, wasmtime.Module.from_file(store.engine, arguments[0]))
    try:
        instance.exports(store)["_start"](store)
    except wasmtime.ExitTrap as trap:
        return trap.code
    return 0


sys.exit(run(sys.argv[1:]))
