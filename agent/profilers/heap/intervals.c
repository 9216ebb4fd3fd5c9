#include "profilers/heap/intervals.h"

#include <string.h>

#include "util/pages.h"

/* The place of the first that begins below an address. */
static size_t first_below(const struct intervals *intervals, uintptr_t address)
{
    size_t low = 0;
    for (size_t high = intervals->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (intervals->items[middle].start >= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool intervals_add(struct intervals *intervals, struct interval interval)
{
    if (!pages_reserve(&intervals->items, &intervals->capacity, intervals->count + 1,
                       sizeof(interval)))
        return false;
    size_t place = first_below(intervals, interval.end);
    memmove(&intervals->items[place + 1], &intervals->items[place],
            (intervals->count++ - place) * sizeof(interval));
    intervals->items[place] = interval;
    return true;
}

void intervals_remove(struct intervals *intervals, uintptr_t start, uintptr_t end,
                      interval_visitor *visit)
{
    size_t first = first_below(intervals, end), last = first;
    struct interval above = {0}, below = {0};
    for (; start < end && last < intervals->count && intervals->items[last].end > start; last++) {
        struct interval piece = intervals->items[last];
        if (piece.end > end) {
            above = (struct interval){end, piece.end, piece.site};
            piece.end = end;
        }
        if (piece.start < start) {
            below = (struct interval){piece.start, start, piece.site};
            piece.start = start;
        }
        visit(piece);
    }
    if (last == first)
        return;
    memmove(&intervals->items[first], &intervals->items[last],
            (intervals->count - last) * sizeof(above));
    intervals->count -= last - first;
    if (above.end && !intervals_add(intervals, above))
        visit(above);
    if (below.end && !intervals_add(intervals, below))
        visit(below);
}
