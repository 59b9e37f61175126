// Where CPython keeps what we read, on 64-bit machines. The tests hold every number against that version's headers.
//
// Up to 3.12 a number is the member's offset in its structure. From 3.13 the interpreter lists its own offsets in
// _Py_DebugOffsets, and a number is the place in that list, in bytes. A version that lacks the member has 0.
//
// clang-format off
//                                 3.9  3.10  3.11  3.12  3.13  3.14  3.15
PYTHON_OFFSET(interpreters_head,    32,   32,   40,   40,   40,   40,   40)
PYTHON_OFFSET(threads_head,          8,    8,   16,   72,   72,   72,   72)
PYTHON_OFFSET(gil_holder,          360,  360,  368,    0,    0,    0,    0)  // the last one; whether it is locked follows
PYTHON_OFFSET(collector,           616,  616,  648,  112,   80,   88,   88)
PYTHON_OFFSET(collector_is_running, 200, 200,  200,  200,  576,  656,  760)
PYTHON_OFFSET(thread_status,         0,    0,    0,   24,  216,  240,  264)
PYTHON_OFFSET(thread_previous,       0,    0,    0,    0,  160,  184,  184)
PYTHON_OFFSET(thread_next,           8,    8,    8,    8,  168,  192,  192)
PYTHON_OFFSET(thread_interpreter,   16,   16,   16,   16,  176,  200,  200)
PYTHON_OFFSET(thread_frame,         24,   24,   56,   56,  184,  208,  208)  // in 3.11 and 3.12, a _PyCFrame that points to it
PYTHON_OFFSET(thread_id,           176,  176,  152,  136,  192,  216,  240)  // a pthread_t
PYTHON_OFFSET(thread_native_id,      0,    0,  160,  144,  200,  224,  248)
PYTHON_OFFSET(frame_previous,       24,   24,   48,    8,  232,  256,  320)
PYTHON_OFFSET(frame_code,           32,   32,   32,    0,  240,  264,  328)
PYTHON_OFFSET(frame_instruction,   104,   96,   56,   56,  248,  272,  336)  // an index up to 3.10, then an address
PYTHON_OFFSET(frame_owner,          96,   88,   69,   70,  264,  288,  352)  // up to 3.10, the generator or null
PYTHON_OFFSET(frame_copy_index,      0,    0,    0,    0,    0,  304,  368)  // which of code_copies the frame runs
PYTHON_OFFSET(code_file,           104,  104,  112,  112,  280,  320,  384)
PYTHON_OFFSET(code_name,           112,  112,  120,  120,  288,  328,  392)
PYTHON_OFFSET(code_line_table,     120,  120,  136,  136,  304,  344,  408)
PYTHON_OFFSET(code_first_line,      40,   40,   72,   68,  312,  352,  416)
PYTHON_OFFSET(code_instructions,     0,    0,  184,  192,  344,  384,  448)
PYTHON_OFFSET(code_copies,           0,    0,    0,    0,    0,  392,  456)  // free-threaded: each thread's copy of the instructions
PYTHON_OFFSET(object_type,           8,    8,    8,    8,  360,  408,  472)
PYTHON_OFFSET(object_size,          16,   16,   16,   16,  520,  600,  696)
PYTHON_OFFSET(type_name,            24,   24,   24,   24,  376,  424,  488)
PYTHON_OFFSET(bytes_data,           32,   32,   32,   32,  528,  608,  704)
PYTHON_OFFSET(string_state,         32,   32,   32,   32,  544,  624,  720)
PYTHON_OFFSET(string_length,        16,   16,   16,   16,  552,  632,  728)
PYTHON_OFFSET(string_ascii_data,    48,   48,   48,   40,  560,  640,  736)
// clang-format on
