/* The JSON versions of frames.h and mpi_text.h, until their last callers take the typed ones. */
#pragma once

#include "collectord/model/json_values.h"

bool json_frame_is_python(const json_t *frame);
bool json_frame_is_script(const json_t *frame);
bool json_frame_is_hidden(const json_t *frame);
bool json_frame_is_c_runtime(const json_t *frame);
bool json_frame_is_own(const json_t *frame);
bool json_frame_is_transport(const json_t *frame);
const json_t *json_thread_own_frame(const json_t *thread);
const json_t *frames_own_frame(const json_t *frames);
char *json_mpi_call_text(const json_t *call);

#define JSON_OR_TYPED(name, value) \
    _Generic((value), json_t * : json_##name, const json_t * : json_##name, default : name)(value)
