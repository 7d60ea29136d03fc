/* Tells a program's own frames from those of afterlog and the language runtimes. */
#pragma once

#include "collectord/model/stacks.h"

bool frame_is_python(const struct stack_frame *frame);
/* Python code that is in neither the standard library nor an installed package. */
bool frame_is_script(const struct stack_frame *frame);

/* afterlog's, the C++ standard library's, the Python interpreter's, or PyTorch's wrapper round each
 * collective. */
bool frame_is_hidden(const struct stack_frame *frame);
/* Of libc and its kin, of Fortran, of a shell or of the native side of Python. */
bool frame_is_c_runtime(const struct stack_frame *frame);
/* Neither hidden nor the C runtime's. */
bool frame_is_own(const struct stack_frame *frame);

/* In MPI, NCCL, a GPU's runtime or their like, where a rank waits. */
bool frame_is_transport(const struct stack_frame *frame);

/* The innermost frame of a script, else of a package, PyTorch last, else own frame outside such a
 * library, else inside one, or NULL. `thread` may be NULL. */
const struct stack_frame *thread_own_frame(const struct stack_thread *thread);
bool thread_has_function(const struct stack_thread *thread, const char *function);
