/*
 * Reads a CPython's stacks from its memory, running none of its code. Neither the memory nor the
 * layout is trusted. Async-signal-safe.
 */
#pragma once

#include "shm/base/elf_image.h"
#include "shm/python/python_frames.h"

#define PYTHON_LAYOUT_VERSION 1
#define PYTHON_THREADS_MAX 4096
/* The low bits of a frame's reference to its code may be a tag. */
#define PYTHON_TAG_MASK UINT64_C(3)

/* Before each object that the garbage collector tracks lie its links to a newer and an older. */
#define PYTHON_LINK_SIZE 16

/* The forms of a str. */
enum {
    PYTHON_ASCII,
    PYTHON_LATIN1,
    PYTHON_UCS2,
    PYTHON_UCS4,
    PYTHON_STR_FORMS
};

/* Where this interpreter keeps things, as it was measured when it started. Members are offsets. */
struct python_layout {
    uint32_t version; /* 0: the interpreter could not be measured */
    uint32_t minor;   /* of Python 3 */
    uint64_t first_thread_address;
    uint64_t code_type_address;
    uint64_t shim_address;  /* the code of the frames that stand for a call from C, or 0 */
    int64_t pthread_offset; /* of a pthread_t from the thread pointer */

    int32_t thread_next;
    int32_t thread_pthread;
    int32_t thread_frame;
    int32_t holder_frame; /* -1 if `thread_frame` is the frame, and not what holds it */

    int32_t frame_code;
    int32_t frame_previous;
    int32_t frame_instruction;
    int32_t frame_called_by_c; /* -1 if there is no such flag */

    int32_t object_type;
    int32_t code_file;
    int32_t code_name;
    int32_t code_first_line;
    int32_t code_lines;
    int32_t code_instructions; /* -1 if a frame has an index, and not a pointer */

    int32_t bytes_size;
    int32_t bytes_data;
    int32_t str_length;
    int32_t str_form;
    int32_t str_data[PYTHON_STR_FORMS];
    uint8_t str_forms[PYTHON_STR_FORMS];
    uint32_t str_form_mask;

    uint64_t youngest_list_address; /* the garbage collector's; 0: coroutines cannot be found */
    uint64_t coroutine_type_addresses[2];
    int32_t coroutine_frame; /* before 3.11, of a pointer to it */
    int32_t coroutine_state;
    uint8_t suspended_state;
};

struct python_reader {
    const struct python_layout *layout;
    memory_reader *read;
    void *context;
};

struct python_thread {
    uint64_t state; /* its PyThreadState */
    uint64_t thread_pointer;
    uint64_t frame; /* the innermost, or 0 */
};

/* Zero `thread` to start. The list may be damaged, so stop after PYTHON_THREADS_MAX. */
bool python_next_thread(const struct python_reader *reader, struct python_thread *thread);

/* Writes `frame` and its callers to PYTHON_FRAMES_SIZE_MAX bytes, and returns those used. */
size_t python_stack_write(const struct python_reader *reader, uint64_t frame, char *out);

struct python_place {
    char file[512];
    char function[128];
    uint32_t line;
};

void python_place_of(const struct python_reader *reader, uint64_t frame,
                     struct python_place *place);

/* In one of the garbage collector's circular lists. 0 if `link` is in none. */
uint64_t python_older_link(const struct python_reader *reader, uint64_t link);
/* 0 unless the object is a coroutine that waits. */
uint64_t python_suspended_frame(const struct python_reader *reader, uint64_t object);
