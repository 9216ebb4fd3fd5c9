/* Holds many blocks at once, then frees them. Usage: live BLOCKS SMALLEST LARGEST */
#include <stdlib.h>

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    size_t count = strtoul(argv[1], NULL, 10), smallest = strtoul(argv[2], NULL, 10);
    size_t choices = strtoul(argv[3], NULL, 10) - smallest + 1;
    void *list = NULL;
    for (size_t i = 0; i < count; i++) {
        void **block = malloc(smallest + i * 7 % choices);
        if (!block)
            abort();
        *block = list;
        list = block;
    }
    while (list) {
        void *next = *(void *volatile *)list;
        free(list);
        list = next;
    }
    return 0;
}
