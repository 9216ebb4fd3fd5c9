#include "base/gunzip.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/inflate.h"
#include "crc.h"

enum { INPUT_SIZE = 64 << 10, METHOD_DEFLATE = 8 };
enum { HAS_HEADER_CRC = 2, HAS_EXTRA = 4, HAS_NAME = 8, HAS_COMMENT = 16, RESERVED_FLAGS = 0xe0 };

_Static_assert((int)GUNZIP_OVERRUN >= (int)INFLATE_OVERRUN, "the inflater's must fit");

/* A file may have several members. Whatever else follows one is ignored, as gzip does. */
enum stage { AT_START, IN_PLAIN_FILE, IN_MEMBER, AFTER_MEMBER, AT_END };

struct gunzip {
    int descriptor, error;
    const char *name;
    enum stage stage;
    bool has_read_all, is_cut_off;
    size_t read_size;    /* from the descriptor */
    size_t member_start; /* in the output */
    uint32_t crc;
    uint8_t *end; /* of the input; once all is read, zeros follow. The inflater has its start. */
    struct inflater inflater;
    struct crc_scratch scratch;
    uint8_t input[INPUT_SIZE + INFLATE_LOOKAHEAD];
};

struct gunzip *gunzip_new(int descriptor, const char *name)
{
    struct gunzip *gunzip = xreallocarray(NULL, 1, sizeof(*gunzip));
    memset(gunzip, 0, offsetof(struct gunzip, inflater.lengths));
    gunzip->descriptor = descriptor;
    gunzip->name = name;
    gunzip->inflater.at = gunzip->end = gunzip->input;
    return gunzip;
}

static size_t available(const struct gunzip *gunzip)
{
    return gunzip->end - gunzip->inflater.at;
}

size_t gunzip_offset(const struct gunzip *gunzip)
{
    return gunzip->read_size - available(gunzip);
}

static size_t read_some(struct gunzip *gunzip, void *to, size_t size)
{
    ssize_t count =
        gunzip->has_read_all ? 0 : TEMP_FAILURE_RETRY(read(gunzip->descriptor, to, size));
    if (count < 0)
        gunzip->error = errno;
    gunzip->has_read_all = count <= 0;
    count = count > 0 ? count : 0;
    gunzip->read_size += count;
    return count;
}

/* Makes sure of more input than the inflater looks ahead, unless the file ends first. */
static void fill(struct gunzip *gunzip)
{
    size_t left = available(gunzip);
    if (left > INFLATE_LOOKAHEAD || gunzip->has_read_all)
        return;
    gunzip->inflater.at = memmove(gunzip->input, gunzip->inflater.at, left);
    while (left <= INFLATE_LOOKAHEAD && !gunzip->has_read_all)
        left += read_some(gunzip, gunzip->input + left, INPUT_SIZE - left);
    gunzip->end = memset(gunzip->input + left, 0, INFLATE_LOOKAHEAD);
}

static uint32_t take_number(struct gunzip *gunzip, size_t size)
{
    uint32_t number = 0;
    fill(gunzip);
    gunzip->is_cut_off |= size > available(gunzip);
    for (size_t i = 0; i < size && available(gunzip) > 0; i++)
        number |= (uint32_t)*gunzip->inflater.at++ << 8 * i;
    return number;
}

static bool begins_member(struct gunzip *gunzip)
{
    fill(gunzip);
    return available(gunzip) >= 2 && memcmp(gunzip->inflater.at, "\x1f\x8b", 2) == 0;
}

static void read_header(struct gunzip *gunzip, size_t output_size)
{
    take_number(gunzip, 2);
    uint32_t method = take_number(gunzip, 1), flags = take_number(gunzip, 1);
    take_number(gunzip, 4); /* the time */
    take_number(gunzip, 2); /* the level and the system */
    for (size_t left = flags & HAS_EXTRA ? take_number(gunzip, 2) : 0; left > 0; left--)
        take_number(gunzip, 1);
    for (int texts = !!(flags & HAS_NAME) + !!(flags & HAS_COMMENT); texts > 0;)
        texts -= take_number(gunzip, 1) == 0;
    take_number(gunzip, flags & HAS_HEADER_CRC ? 2 : 0);
    gunzip->inflater.state =
        method != METHOD_DEFLATE || (flags & RESERVED_FLAGS) ? INFLATE_DAMAGED : INFLATE_HEADER;
    gunzip->member_start = output_size;
    gunzip->crc = 0;
    gunzip->stage = IN_MEMBER;
}

static size_t read_member(struct gunzip *gunzip, uint8_t *data, size_t size, size_t wanted)
{
    struct inflater *inflater = &gunzip->inflater;
    fill(gunzip);
    uint8_t *start = data + gunzip->member_start, *out = data + size;
    uint8_t *end =
        inflate_some(inflater, gunzip->end - (gunzip->has_read_all ? 0 : INFLATE_LOOKAHEAD), start,
                     out, out + wanted);
    if (inflater->at + (inflater->bit > 0) > gunzip->end) {
        inflater->at = gunzip->end;
        gunzip->is_cut_off = true;
    }
    gunzip->crc = crc_update(gunzip->crc, out, end - out, &gunzip->scratch);
    if (inflater->state == INFLATE_DONE) {
        uint32_t crc = take_number(gunzip, 4), member_size = take_number(gunzip, 4);
        if (crc != gunzip->crc || member_size != (uint32_t)(end - start))
            inflater->state = INFLATE_DAMAGED;
        gunzip->stage = AFTER_MEMBER;
    }
    return end - out;
}

static size_t read_plain(struct gunzip *gunzip, char *to, size_t wanted)
{
    size_t count = available(gunzip) < wanted ? available(gunzip) : wanted;
    memcpy(to, gunzip->inflater.at, count);
    gunzip->inflater.at += count;
    count = count ?: read_some(gunzip, to, wanted);
    gunzip->stage = count ? IN_PLAIN_FILE : AT_END;
    return count;
}

ssize_t gunzip_read(struct gunzip *gunzip, char *data, size_t size, size_t wanted)
{
    size_t count = 0;
    while (count < wanted && gunzip->stage != AT_END) {
        if (gunzip->stage == IN_MEMBER)
            count += read_member(gunzip, (uint8_t *)data, size + count, wanted - count);
        else if (gunzip->stage == IN_PLAIN_FILE)
            count += read_plain(gunzip, data + size + count, wanted - count);
        else if (begins_member(gunzip))
            read_header(gunzip, size + count);
        else
            gunzip->stage = gunzip->stage == AT_START ? IN_PLAIN_FILE : AT_END;
        if (gunzip->error)
            return fail("%s: %s", gunzip->name, strerror(gunzip->error));
        if (gunzip->is_cut_off || gunzip->inflater.state == INFLATE_DAMAGED)
            return fail("%s: offset %zu: the gzip stream is %s", gunzip->name,
                        gunzip_offset(gunzip), gunzip->is_cut_off ? "cut off" : "damaged");
    }
    return (ssize_t)count;
}
