#include "heap/memo.h"

#include <string.h>

enum { HEADER_WORDS = sizeof(struct memo_entry) / sizeof(uint64_t) };

void memo_clear(struct memo *memo)
{
    memset(memo->places, 0, sizeof(memo->places));
    memo->used = 0;
}

/* The checks that the search has made already. Two proofs of the same inner frames are alike but
 * for one saved frame pointer, which only some outer frames need; then the new one starts over. */
static size_t checks_made(const struct memo_miss *miss, const struct walker *walker)
{
    if (!miss->entry)
        return 0;
    size_t position = miss->entry->skipped + (miss->failed - miss->entry->checks);
    size_t index = walker->first_check + position;
    bool alike = index < CHECKS_MAX && walker->anchor + walker->checks[index].offset ==
                                           miss->entry->anchor + miss->failed->offset;
    return alike ? position + 1 : 0;
}

void memo_add(struct memo *memo, const struct memo_miss *miss, const struct walker *walker,
              struct caller caller, struct site *site, uint32_t site_id)
{
    size_t skipped = checks_made(miss, walker);
    size_t count = CHECKS_MAX - walker->first_check - skipped;
    size_t start = HEADER_WORDS + memo->used, words = HEADER_WORDS + count + 1;
    if (start + words > MEMO_WORDS) {
        memo_clear(memo);
        return;
    }
    struct memo_entry *entry = (struct memo_entry *)&memo->words[start];
    *entry = (struct memo_entry){miss->key, walker->anchor, site, site_id, skipped, count};
    memcpy(entry->checks, &walker->checks[walker->first_check + skipped],
           count * sizeof(struct check));
    entry->checks[count] = check_last(caller, walker->anchor);
    memo->places[memo_place(miss->key)] = start;
    memo->used += words;
}
