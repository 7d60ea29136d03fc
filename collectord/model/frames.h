/* Tells a program's own frames from those of afterlog and the language runtimes. */
#pragma once

#include "collectord/model/json_values.h"

bool frame_is_python(const json_t *frame);
/* Python code that is in neither the standard library nor an installed package. */
bool frame_is_script(const json_t *frame);

/* afterlog's, the C++ standard library's, or the Python interpreter's. */
bool frame_is_hidden(const json_t *frame);
bool frame_is_c_runtime(const json_t *frame);
/* Neither hidden nor the C runtime's. */
bool frame_is_own(const json_t *frame);

/* In MPI, NCCL, a GPU's runtime or their like, where a rank waits. */
bool frame_is_transport(const json_t *frame);

/* The innermost frame of a script, else of any Python code, else own frame outside such a library,
 * else inside one, or NULL. */
const json_t *frames_own_frame(const json_t *frames);
const json_t *thread_own_frame(const json_t *thread);
