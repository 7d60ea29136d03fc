/* The expression becomes a program of steps, all of whose paths are followed at once. */
#include "libclient/adapters/preload/matcher.h"

#include <regex.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "shm/base/util.h"

/* A search keeps three bits for each on the stack, which may be a small signal stack. */
#define STEPS_MAX 8192
#define UNBOUNDED (-1)

enum step_kind {
    STEP_BYTE,   /* takes one of `bytes` */
    STEP_FORK,   /* goes on both at the next step and `argument` steps away */
    STEP_JUMP,   /* only at the latter */
    STEP_ANCHOR, /* `argument` is its character, such as '^' or the 'b' of \b */
};

struct step {
    enum step_kind kind;
    int argument;
    uint64_t bytes[4];
};

struct matcher {
    int count; /* a path that gets past the last step is a match */
    bool is_unusable;
    uint64_t first_bytes[4]; /* that a match may start with */
    struct step steps[STEPS_MAX];
};

static bool has_bit(const uint64_t *set, int bit) {
    return set[bit / 64] >> (bit % 64) & 1;
}

static void set_bit(uint64_t *set, int bit) {
    set[bit / 64] |= UINT64_C(1) << (bit % 64);
}

/* Distances are relative, so a part of the program can be moved or copied. */
static void insert(struct matcher *matcher, int at, struct step step) {
    matcher->is_unusable |= matcher->count == STEPS_MAX;
    if (matcher->is_unusable)
        return;
    memmove(&matcher->steps[at + 1], &matcher->steps[at],
            (size_t)(matcher->count++ - at) * sizeof step);
    matcher->steps[at] = step;
}

static void append(struct matcher *matcher, struct step step) {
    insert(matcher, matcher->count, step);
}

/* libc says which bytes a class such as "[^[:digit:]]" or "\w" stands for. */
static void append_class(struct matcher *matcher, const char *start, const char *end) {
    struct step step = {.kind = STEP_BYTE};
    char *source = strndup(start, (size_t)(end - start));
    regex_t class;
    matcher->is_unusable |= !source || regcomp(&class, source, REG_EXTENDED | REG_NOSUB) != 0;
    free(source);
    if (matcher->is_unusable)
        return;
    for (int byte = 0; byte < 256; byte++)
        if (regexec(&class, (char[]){(char)byte, 0}, 1, &(regmatch_t){0, 1}, REG_STARTEND) == 0)
            set_bit(step.bytes, byte);
    regfree(&class);
    append(matcher, step);
}

/* `at` follows the opening bracket. A closing one that comes first is a member. */
static const char *end_of_brackets(const char *at) {
    at += *at == '^';
    do {
        bool is_named = at[0] == '[' && strchr(":.=", at[1]);
        at = is_named ? strstr(at + 2, (char[]){at[1], ']', 0}) + 2 : at + 1;
    } while (*at != ']');
    return at + 1;
}

static const char *parse_atom(struct matcher *matcher, const char *start) {
    bool is_escaped = *start == '\\';
    unsigned char character = (unsigned char)start[is_escaped];
    const char *end = *start == '[' ? end_of_brackets(start + 1) : start + 1 + is_escaped;
    struct step literal = {.kind = STEP_BYTE};
    set_bit(literal.bytes, character);
    if (strchr(is_escaped ? "wWsS" : ".[", character))
        append_class(matcher, start, end);
    else if (strchr(is_escaped ? "bB<>`'" : "^$", character))
        append(matcher, (struct step){.kind = STEP_ANCHOR, .argument = character});
    else if (is_escaped && character >= '1' && character <= '9')
        matcher->is_unusable = true;
    else
        append(matcher, literal);
    return end;
}

/* Of the steps from `start` on. */
static void repeat(struct matcher *matcher, int start, int least, int most) {
    int size = matcher->count - start;
    int copies = most == UNBOUNDED ? (least ? least : 1) : most;
    if (!copies)
        matcher->count = start;
    for (int i = 0; i < (copies - 1) * size && !matcher->is_unusable; i++)
        append(matcher, matcher->steps[start + i]);
    if (most == UNBOUNDED)
        append(matcher, (struct step){.kind = STEP_FORK, .argument = -size});
    for (int copy = copies - 1; copy >= least && !matcher->is_unusable; copy--) {
        int at = start + copy * size;
        insert(matcher, at, (struct step){.kind = STEP_FORK, .argument = matcher->count - at + 1});
    }
}

static const char *parse_repetition(struct matcher *matcher, int start, const char *at) {
    if (*at != '{') {
        repeat(matcher, start, *at == '+', *at == '?' ? 1 : UNBOUNDED);
        return at + 1;
    }
    char *end;
    int least = (int)strtol(at + 1, &end, 10);
    end += *end == '\\'; /* glibc takes "\," for the comma */
    int most = *end != ',' ? least : end[1] == '}' ? UNBOUNDED : (int)strtol(end + 1, NULL, 10);
    repeat(matcher, start, least, most);
    return strchr(at, '}') + 1;
}

/* regcomp() has accepted the text. Returns the end of the text, or of the group. */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as the groups */
static const char *parse(struct matcher *matcher, const char *at, bool is_group) {
    int start = matcher->count;
    while (*at && !(is_group && *at == ')') && !matcher->is_unusable) {
        int atom = matcher->count;
        if (*at == '|') {
            insert(matcher, start, (struct step){.kind = STEP_FORK, .argument = atom - start + 2});
            append(matcher, (struct step){.kind = STEP_JUMP});
            int jump = matcher->count - 1;
            at = parse(matcher, at + 1, is_group);
            matcher->steps[jump].argument = matcher->count - jump;
            return at;
        }
        at = *at == '(' ? parse(matcher, at + 1, true) : parse_atom(matcher, at);
        while (*at && strchr("*+?{", *at) && !matcher->is_unusable)
            at = parse_repetition(matcher, atom, at);
    }
    return at + (is_group && *at == ')');
}

static bool is_word_byte(int byte) {
    return byte == '_' || (byte >= '0' && byte <= '9') ||
           ((byte | 32) >= 'a' && (byte | 32) <= 'z');
}

/* The bytes on both sides of a place in the text, or -1 at its ends. */
struct place {
    int before;
    int after;
};

static bool anchor_holds(int anchor, struct place place) {
    bool follows_word = is_word_byte(place.before);
    bool precedes_word = is_word_byte(place.after);
    switch (anchor) {
    case '^':
    case '`':
        return place.before < 0;
    case '$':
    case '\'':
        return place.after < 0;
    case '<':
        return !follows_word && precedes_word;
    case '>':
        return follows_word && !precedes_word;
    default:
        return (follows_word != precedes_word) == (anchor == 'b');
    }
}

/*
 * Follows the paths in `todo`, which it empties, and sets in `next` those that take the byte after
 * `place`. With no place, every anchor holds. True at a match.
 */
static bool follow(const struct matcher *matcher, const struct place *place, uint64_t *todo,
                   uint64_t *done, uint64_t *next) {
    int words = matcher->count / 64 + 1;
    memset(done, 0, (size_t)words * sizeof *done);
    for (int word = 0; word < words;) {
        todo[word] &= ~done[word];
        if (!todo[word]) {
            word++;
            continue;
        }
        int at = word * 64 + __builtin_ctzll(todo[word]);
        if (at == matcher->count)
            return true;
        set_bit(done, at);
        const struct step *step = &matcher->steps[at];
        if (step->kind == STEP_FORK ||
            (step->kind == STEP_ANCHOR && (!place || anchor_holds(step->argument, *place))))
            set_bit(todo, at + 1);
        if (step->kind == STEP_FORK || step->kind == STEP_JUMP) {
            set_bit(todo, at + step->argument);
            word = step->argument < 0 ? (at + step->argument) / 64 : word;
        }
        if (step->kind == STEP_BYTE && place && place->after >= 0 &&
            has_bit(step->bytes, place->after))
            set_bit(next, at + 1);
    }
    return false;
}

static void find_first_bytes(struct matcher *matcher) {
    uint64_t todo[STEPS_MAX / 64 + 1] = {1};
    uint64_t done[STEPS_MAX / 64 + 1];
    bool may_be_empty = follow(matcher, NULL, todo, done, NULL);
    for (size_t i = 0; i < ARRAY_SIZE(matcher->first_bytes); i++) {
        matcher->first_bytes[i] = may_be_empty ? UINT64_MAX : 0;
        for (int at = 0; at < matcher->count; at++)
            matcher->first_bytes[i] |= has_bit(done, at) ? matcher->steps[at].bytes[i] : 0;
    }
}

struct matcher *matcher_new(const char *source) {
    regex_t checked;
    if (regcomp(&checked, source, REG_EXTENDED | REG_NOSUB) != 0)
        return NULL;
    regfree(&checked);
    /* Off the heap, which may be corrupt by the time of the last lines. */
    struct matcher *matcher =
        mmap(NULL, sizeof *matcher, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (matcher == MAP_FAILED)
        return NULL;
    parse(matcher, source, false);
    if (matcher->is_unusable) {
        matcher_free(matcher);
        return NULL;
    }
    find_first_bytes(matcher);
    return matcher;
}

void matcher_free(struct matcher *matcher) {
    if (matcher)
        munmap(matcher, sizeof *matcher);
}

bool matcher_search(const struct matcher *matcher, const char *text, size_t length) {
    const unsigned char *bytes = (const unsigned char *)text;
    size_t words = (size_t)matcher->count / 64 + 1;
    uint64_t sets[3][words];
    memset(sets, 0, sizeof sets);
    uint64_t *todo = sets[0];
    uint64_t *next = sets[1];
    for (size_t at = 0; at <= length; at++) {
        uint64_t under_way = 0;
        for (size_t i = 0; i < words; i++)
            under_way |= todo[i];
        while (!under_way && at < length && !has_bit(matcher->first_bytes, bytes[at]))
            at++;
        set_bit(todo, 0);
        const struct place place = {at ? bytes[at - 1] : -1, at < length ? bytes[at] : -1};
        if (follow(matcher, &place, todo, sets[2], next))
            return true;
        uint64_t *emptied = todo;
        todo = next;
        next = emptied;
    }
    return false;
}
