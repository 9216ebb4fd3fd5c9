/* Counts the different words on standard input. The tutorial profiles it. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BUCKETS = 1 << 16, LONGEST = 63 };

struct entry {
    struct entry *next;
    char word[];
};

static struct entry *table[BUCKETS];
static long different;

static unsigned hash(const char *word)
{
    unsigned value = 0;
    for (; *word; word++)
        value = value * 31 + (unsigned char)*word;
    return value % BUCKETS;
}

static void remember(const char *word)
{
    struct entry **bucket = &table[hash(word)];
    for (struct entry *entry = *bucket; entry; entry = entry->next)
        if (strcmp(entry->word, word) == 0)
            return;
    size_t size = strlen(word) + 1;
    struct entry *entry = malloc(sizeof(*entry) + size);
    if (!entry)
        abort();
    memcpy(entry->word, word, size);
    entry->next = *bucket;
    *bucket = entry;
    different++;
}

static void count_word(const char *word)
{
    remember(word);
}

int main(void)
{
    char word[LONGEST + 1];
    while (scanf("%63s", word) == 1)
        count_word(word);
    printf("%ld different words\n", different);
    return 0;
}
