"""Asks a Python's own C headers for the values that src/stacks/python_offsets.inc must hold."""

import re
import subprocess
from pathlib import Path

TABLE = Path(__file__).resolve().parents[2] / "src/stacks/python_offsets.inc"
COLUMNS = [9, 10, 11, 12, 13, 14, 15]
ABSENT = "0"

# For each field, its value from each minor version on. From 3.13 it is a member of _Py_DebugOffsets.
FIELDS = {
    "interpreters_head": {9: "_PyRuntimeState, interpreters.head", 13: "runtime_state.interpreters_head"},
    "threads_head": {
        9: "PyInterpreterState, tstate_head",
        11: "PyInterpreterState, threads.head",
        13: "interpreter_state.threads_head",
    },
    "gil_holder": {9: "_PyRuntimeState, ceval.gil.last_holder", 12: None},
    "collector": {9: "PyInterpreterState, gc", 13: "interpreter_state.gc"},
    "collector_is_running": {9: "struct _gc_runtime_state, collecting", 13: "gc.collecting"},
    "thread_status": {12: "PyThreadState, _status", 13: "thread_state.status"},
    "thread_previous": {9: "PyThreadState, prev", 13: "thread_state.prev"},
    "thread_next": {9: "PyThreadState, next", 13: "thread_state.next"},
    "thread_interpreter": {9: "PyThreadState, interp", 13: "thread_state.interp"},
    "thread_frame": {9: "PyThreadState, frame", 11: "PyThreadState, cframe", 13: "thread_state.current_frame"},
    "thread_id": {9: "PyThreadState, thread_id", 13: "thread_state.thread_id"},
    "thread_native_id": {11: "PyThreadState, native_thread_id", 13: "thread_state.native_thread_id"},
    "frame_previous": {
        9: "PyFrameObject, f_back",
        11: "_PyInterpreterFrame, previous",
        13: "interpreter_frame.previous",
    },
    "frame_code": {9: "PyFrameObject, f_code", 11: "_PyInterpreterFrame, f_code", 13: "interpreter_frame.executable"},
    "frame_instruction": {
        9: "PyFrameObject, f_lasti",
        11: "_PyInterpreterFrame, prev_instr",
        13: "interpreter_frame.instr_ptr",
    },
    "frame_owner": {9: "PyFrameObject, f_gen", 11: "_PyInterpreterFrame, owner", 13: "interpreter_frame.owner"},
    "frame_copy_index": {14: "interpreter_frame.tlbc_index"},
    "code_file": {9: "PyCodeObject, co_filename", 13: "code_object.filename"},
    "code_name": {9: "PyCodeObject, co_name", 13: "code_object.name"},
    "code_line_table": {9: "PyCodeObject, co_lnotab", 10: "PyCodeObject, co_linetable", 13: "code_object.linetable"},
    "code_first_line": {9: "PyCodeObject, co_firstlineno", 13: "code_object.firstlineno"},
    "code_instructions": {11: "PyCodeObject, co_code_adaptive", 13: "code_object.co_code_adaptive"},
    "code_copies": {14: "code_object.co_tlbc"},
    "object_type": {9: "PyObject, ob_type", 13: "pyobject.ob_type"},
    "object_size": {9: "PyVarObject, ob_size", 13: "bytes_object.ob_size"},
    "type_name": {9: "PyTypeObject, tp_name", 13: "type_object.tp_name"},
    "bytes_data": {9: "PyBytesObject, ob_sval", 13: "bytes_object.ob_sval"},
    "string_state": {9: "PyASCIIObject, state", 13: "unicode_object.state"},
    "string_length": {9: "PyASCIIObject, length", 13: "unicode_object.length"},
    "string_ascii_data": {9: "PyCompactUnicodeObject, utf8_length", 13: "unicode_object.asciiobject_size"},
}

# What python_layout.cpp and the readers take for granted, with the first and the last minor version.
RELATIONS = [
    (9, 15, "AT(_PyRuntimeState, interpreters.main) == AT(_PyRuntimeState, interpreters.head) + 8"),
    (9, 11, "AT(_PyRuntimeState, main_thread) == AT(_PyRuntimeState, interpreters.head) + 40"),
    (12, 15, "AT(_PyRuntimeState, main_thread) == AT(_PyRuntimeState, interpreters.head) + 24"),
    (9, 11, "sizeof(PyCompactUnicodeObject) == sizeof(PyASCIIObject) + 24"),
    (12, 15, "sizeof(PyCompactUnicodeObject) == sizeof(PyASCIIObject) + 16"),
    (9, 11, "AT(_PyRuntimeState, ceval.gil.locked) == AT(_PyRuntimeState, ceval.gil.last_holder) + 8"),
    (9, 10, "AT(PyObject, ob_refcnt) == 0"),
    (11, 11, "AT(_PyCFrame, current_frame) == 8"),
    (12, 12, "AT(_PyCFrame, current_frame) == 0"),
    (11, 15, "FRAME_OWNED_BY_GENERATOR == 1 && FRAME_OWNED_BY_FRAME_OBJECT == 2"),
    (11, 15, "AT(PyCodeObject, _co_firsttraceable) == AT(PyCodeObject, co_extra) - 8"),
    (11, 13, "AT(PyCodeObject, co_extra) == AT(PyCodeObject, co_code_adaptive) - 8"),
    (14, 15, "AT(PyCodeObject, co_extra) == AT(PyCodeObject, co_code_adaptive) - 8 - 8 * FREE_THREADED"),
    (12, 15, "AT(PyCodeObject, co_firstlineno) < AT(PyCodeObject, co_version)"),
    (12, 15, "AT(PyCodeObject, co_version) < AT(PyCodeObject, co_linetable)"),
    (13, 15, "AT(_Py_DebugOffsets, version) == 8 && AT(_Py_DebugOffsets, free_threaded) == 16"),
]

PREAMBLE = """
#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#include <stddef.h>
#include <internal/pycore_runtime.h>
#include <internal/pycore_interp.h>
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe_structs.h>
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif
#ifdef Py_GIL_DISABLED
#define FREE_THREADED 1
#else
#define FREE_THREADED 0
#endif
#define AT offsetof
"""


def expression(field, minor):
    known = [since for since in FIELDS[field] if since <= minor]
    place = FIELDS[field][max(known)] if known else None
    if place is None:
        return ABSENT
    return f"AT(_Py_DebugOffsets, {place})" if minor >= 13 else f"AT({place})"


def table_column(minor):
    rows = re.findall(r"^PYTHON_OFFSET\((\w+),(.*)\)", TABLE.read_text(), re.MULTILINE)
    return {field: int(values.split(",")[COLUMNS.index(minor)]) for field, values in rows}


def disagreements(include, minor, compiler=("gcc",)):
    """The compiler's complaints where the headers in the folder `include` differ from what the reader assumes."""
    claims = [f"{expression(field, minor)} == {value}" for field, value in table_column(minor).items()]
    claims += [claim for first, last, claim in RELATIONS if first <= minor <= last]
    source = PREAMBLE + "".join(f'_Static_assert({claim}, "{claim}");\n' for claim in claims)
    command = [*compiler, "-w", "-fsyntax-only", f"-I{include}", f"-I{include}/internal", "-xc", "-"]
    done = subprocess.run(command, input=source, capture_output=True, text=True)
    return done.stderr if done.returncode else ""
