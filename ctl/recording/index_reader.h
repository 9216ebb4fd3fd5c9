/* The steps by which open.c opens a recording. For this folder alone. */
#pragma once

#include "base/lines.h"
#include "recording/index.h"

/* A "child" line: a parent's word that a process was made. */
struct birth {
    uint32_t parent;
    json_t *details;
    bool was_dead;
};

struct index_reader {
    struct recording *recording;
    uint32_t index;  /* the one being read: a position in the recording's */
    json_t *offsets; /* how far each has been read */
    struct id_map process_ids, span_ids, part_ids;
    struct id_map latest_by_key; /* the last process line for each recorded_process_key() */
    VECTOR(struct birth) births;
};

/* index.c */

/* Enters the current line. Returns -1, with a message, if the format is too new. */
int reader_line(struct index_reader *reader, const struct lines *lines);

/* A name that differs from the same one in another machine's recording. */
const char *reader_unique_id(const struct index_reader *reader, const char *id);

/* A process's span, which is made if there is none. */
uint32_t reader_span(struct index_reader *reader, uint32_t process, int64_t number, int64_t start);

/* The position of the process that a line of the current index is about, or NONE. */
uint32_t reader_process(struct index_reader *reader, const json_t *line);

/* Fills in a part from its line, and makes its span. False if the line is damaged. */
bool reader_part(struct index_reader *reader, json_t *line, struct recorded_part *part);

/* fates.c. A process may write its last line and end between a read and a look at it. So the
 * indexes are read, then this finds the processes that are dead, and then their new lines are read.
 */
void fates_find_dead(struct index_reader *reader);

/* Links the images of each process, and gives each one that was killed its last span. */
void fates_settle(struct index_reader *reader);

/* checkpoints.c: adds the checkpoints of the spans that were cut short, as parts. */
void checkpoints_read(struct index_reader *reader);

/* phases.c: fills in the phases, gives each span and part its own, and removes the discarded parts.
 * It also finds the gaps. */
void recording_assign_phases(struct recording *recording);

void recorded_part_free(struct recorded_part *part);
