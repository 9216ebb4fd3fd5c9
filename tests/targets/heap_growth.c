/* A server whose memory grows in four ways. It does a round of work for each line of input. With an
 * argument, it maps and unmaps in every way instead. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define KEPT __attribute__((noipa)) static

enum { KIB = 1 << 10, MIB = 1 << 20 };

struct entry {
    struct entry *next;
    char value[1016];
};

static struct entry *route_cache;

KEPT void *use(void *block)
{
    return block;
}

#define MAP(address, size, flags) \
    mmap(address, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | (flags), -1, 0)

KEPT void parse_header(void)
{
    for (int i = 0; i < 2 * KIB; i++)
        memset(use(malloc(KIB)), 1, KIB);
}

KEPT void remember_route(void)
{
    for (int i = 0; i < 4 * KIB; i++) {
        struct entry *entry = memset(use(malloc(sizeof(*entry))), 1, sizeof(*entry));
        entry->next = route_cache;
        route_cache = entry;
    }
}

KEPT void open_segment(void)
{
    use(memset(MAP(NULL, 8 * MIB, 0), 1, 8 * MIB));
}

/* A few small survivors pin the holes, and the next round's blocks are too large for them. */
KEPT void render_pages(void)
{
    static void *survivors[64][256];
    static size_t round;
    void *pages[256];
    size_t size = (24 + 4 * round) * KIB;
    for (int i = 0; i < 256; i++) {
        pages[i] = memset(use(malloc(size)), 1, size);
        survivors[round][i] = malloc(size);
        survivors[round][i] = realloc(use(survivors[round][i]), 16);
    }
    for (int i = 0; i < 256; i++)
        free(pages[i]);
    use(survivors[round++]);
}

KEPT void with_holes(void)
{
    char *start = MAP(NULL, 10 * MIB, 0);
    munmap(start + MIB, 2 * MIB);
    munmap(start + 9 * MIB, MIB - 1);
    munmap(start + 1, MIB);
    use(start);
}

KEPT char *replaced(void)
{
    return use(MAP(NULL, 4 * MIB, 0));
}

KEPT void replacing(char *start)
{
    use(MAP(start + MIB, MIB, MAP_FIXED));
}

KEPT char *before_remap(void)
{
    return use(MAP(NULL, MIB, 0));
}

KEPT void remapped(char *start)
{
    use(mremap(start, MIB, 5 * MIB, MREMAP_MAYMOVE));
}

KEPT void by_break(void)
{
    use(sbrk(3 * MIB));
    use(sbrk(-MIB));
}

KEPT void by_malloc(void)
{
    use(malloc(50 * MIB));
} // NOLINT(clang-analyzer-unix.Malloc): it is meant to stay

static void *end_at_once(void *detaches)
{
    if (detaches)
        pthread_detach(pthread_self());
    return NULL;
}

static pthread_t start_thread_of(size_t size, void *detaches)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, size);
    pthread_create(&thread, &attributes, end_at_once, detaches);
    return thread;
}

KEPT void never_joins(void)
{
    for (int i = 0; i < 3; i++)
        start_thread_of(MIB, NULL);
}

KEPT void lets_threads_go(void)
{
    for (int i = 0; i < 100; i++) {
        pthread_join(start_thread_of(MIB, NULL), NULL);
        pthread_detach(start_thread_of(MIB, NULL));
        start_thread_of(MIB, &route_cache);
    }
}

int main(int argc, char **argv)
{
    char line;
    (void)argv;
    if (argc > 1) {
        with_holes();
        replacing(replaced());
        remapped(before_remap());
        by_malloc();
        never_joins();
        lets_threads_go();
        by_break();
    }
    while (write(1, "\n", 1) == 1 && read(0, &line, 1) == 1) {
        parse_header();
        remember_route();
        open_segment();
        render_pages();
    }
    return 0;
}
