/* The benchmark's loops that are written in C++. */
#pragma once

#define CALLS 100000

#ifdef __cplusplus
extern "C" {
#endif

void number_and_std_string(void);
void number_and_string_view(void);
void stream_of_number_and_string(void);
void stream_of_three_numbers(void);
void disabled_stream(void);

#ifdef __cplusplus
}
#endif
