#include "heap/memo.h"

#include <string.h>

enum { HEADER_WORDS = sizeof(struct memo_entry) / sizeof(uint64_t) };

/* The checks that the search has made already. Two proofs of the same inner frames are alike but
 * for one saved frame pointer, which only some outer frames need; then the new one starts over. */
static size_t checks_made(const struct memo_miss *miss, const struct walker *walker)
{
    const struct check *failed = (const struct check *)(miss->key.where >> 8);
    if ((uint8_t)miss->key.where != MEMO_BRANCH || !failed)
        return 0;
    size_t position = miss->entry->skipped + (failed - miss->entry->checks);
    size_t index = walker->first_check + position;
    bool alike = index < CHECKS_MAX && walker->anchor + walker->checks[index].offset ==
                                           miss->entry->anchor + failed->offset;
    return alike ? position + 1 : 0;
}

void memo_add(struct memo *memo, const struct walker *walker, struct site *site, uint32_t site_id)
{
    size_t skipped = checks_made(&memo->miss, walker);
    size_t count = CHECKS_MAX - walker->first_check - skipped;
    size_t padded = (count + PROOF_STRIDE - 1) / PROOF_STRIDE * PROOF_STRIDE;
    size_t start = HEADER_WORDS + memo->used;
    if (start + HEADER_WORDS + padded > MEMO_WORDS) {
        memset(memo->places, 0, sizeof(memo->places));
        memo->used = 0;
        return;
    }
    struct memo_entry *entry = (struct memo_entry *)&memo->words[start];
    *entry = (struct memo_entry){memo->miss.key, walker->anchor, site, site_id, skipped, count};
    memcpy(entry->checks, &walker->checks[walker->first_check + skipped],
           padded * sizeof(struct check));
    memo->places[memo_place(entry->key)] = start;
    memo->used += HEADER_WORDS + padded;
}
