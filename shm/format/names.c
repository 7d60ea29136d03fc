#include "shm/format/names.h"

#include <errno.h>
#include <signal.h>
#include <strings.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "shm/base/util.h"
#include "shm/format/segment.h"

/* SplitMix64's finalizer: one to one, and it makes short prefixes of ids distinct. */
static uint64_t scramble(uint64_t value) {
    value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
    return value ^ value >> 31;
}

uint64_t random_id(void) {
    uint64_t random = 0;
    /* The time and pid keep ids apart where getrandom is denied. */
    syscall(SYS_getrandom, &random, sizeof random, GRND_NONBLOCK);
    return random ^ scramble((uint64_t)clock_ns(CLOCK_REALTIME) ^ (uint64_t)getpid() << 40);
}

void text_append_segment_prefix(struct text *text, const char *socket_path) {
    text_append(text, SEGMENT_NAME_PREFIX);
    text_append_number(text, scramble(hash_string(socket_path)) >> 32, 16, 8);
    text_append(text, "-");
}

void segment_path(char out[SEGMENT_PATH_SIZE], const char *socket_path, uint64_t segment_id) {
    struct text path = text_over(out, SEGMENT_PATH_SIZE);
    text_append(&path, SEGMENT_DIRECTORY "/");
    text_append_segment_prefix(&path, socket_path);
    text_append_number(&path, segment_id, 16, 16);
}

bool segment_name_is_valid(const char *name) {
    static const char hex[] = "0123456789abcdef";
    if (!starts_with(name, SEGMENT_NAME_PREFIX))
        return false;
    name += strlen(SEGMENT_NAME_PREFIX);
    return strspn(name, hex) == 8 && name[8] == '-' && strspn(name + 9, hex) == 16 && !name[25];
}

void incident_id(char out[INCIDENT_ID_SIZE], uint64_t segment_id, uint32_t sequence) {
    struct text id = text_over(out, INCIDENT_ID_SIZE);
    text_append_number(&id, scramble(segment_id + sequence), 16, 16);
}

bool incident_id_is_valid(const char *name) {
    return strspn(name, "0123456789abcdef") == INCIDENT_ID_SIZE - 1 && !name[INCIDENT_ID_SIZE - 1];
}

/* sigabbrev_np() would do, but clusters run glibc older than 2.32. */
static const char signal_names[][7] = {
    [SIGHUP] = "HUP",   [SIGINT] = "INT",       [SIGQUIT] = "QUIT", [SIGILL] = "ILL",
    [SIGTRAP] = "TRAP", [SIGABRT] = "ABRT",     [SIGBUS] = "BUS",   [SIGFPE] = "FPE",
    [SIGKILL] = "KILL", [SIGUSR1] = "USR1",     [SIGSEGV] = "SEGV", [SIGUSR2] = "USR2",
    [SIGPIPE] = "PIPE", [SIGALRM] = "ALRM",     [SIGTERM] = "TERM", [SIGXCPU] = "XCPU",
    [SIGXFSZ] = "XFSZ", [SIGVTALRM] = "VTALRM", [SIGPROF] = "PROF", [SIGIO] = "IO",
    [SIGPWR] = "PWR",   [SIGSTKFLT] = "STKFLT", [SIGSYS] = "SYS",
};

void text_append_signal(struct text *text, int signal) {
    text_append(text, "SIG");
    if ((size_t)signal < ARRAY_SIZE(signal_names) && signal_names[signal][0])
        text_append(text, signal_names[signal]);
    else
        text_append_number(text, (unsigned)signal, 10, 1);
}

int signal_parse(const char *name, size_t length) {
    if (length > 3 && strncasecmp(name, "SIG", 3) == 0) {
        name += 3;
        length -= 3;
    }
    for (size_t i = 1; i < ARRAY_SIZE(signal_names); i++)
        if (length && strlen(signal_names[i]) == length &&
            strncasecmp(name, signal_names[i], length) == 0)
            return (int)i;
    return -EINVAL;
}

bool signal_is_crash(int signal) {
    return signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE ||
           signal == SIGABRT || signal == SIGTRAP || signal == SIGSYS;
}

bool attachment_name_is_valid(const char *name) {
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    size_t length = name ? strspn(name, allowed) : 0;
    return length > 0 && length < ATTACHMENT_NAME_SIZE && !name[length] && name[0] != '.';
}

bool exit_code_is_termination(int code) {
    return code == 128 + SIGTERM || code == 128 + SIGINT;
}
