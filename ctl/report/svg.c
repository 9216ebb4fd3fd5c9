#include "report/svg.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "model/amount.h"
#include "model/names.h"
#include "report/assets.h"

/* In pixels. svg/flame.js has the same margin, padding and letter width. */
enum { MARGIN = 10, PADDING = 3, HEADER = 40, ROW = 17, NOTE_ROW = 15 };
#define LETTER 6.7
#define NARROWEST 0.1

/* Frames that are too narrow to draw are listed for the search, unless there are more than this. */
enum { UNDRAWN_MAX = 20000 };

/* As in page/theme.css: for objects in the order of their first box, and for a change. */
static const char *const object_colours[] = {"#f9bd6b", "#8ec8f2", "#7fd1b4", "#e3accd", "#efe58a"};
static const char neutral[] = "#ccd2db", more[] = "#f08a3c", less[] = "#5aa9e8";

/* Box 0 is the root, and box i + 1 is the tree's node i. */
struct box {
    const struct function *function;
    uint32_t parent, depth;
    double costs[SIDE_COUNT];
    double start, size; /* in the metric's unit */
    double next_child;
};

struct picture {
    FILE *stream;
    const struct flame *flame;
    struct box *boxes;
    size_t count;
    double scale; /* pixels for each unit of cost */
    struct id_map objects;
};

static void add_costs(struct box *boxes, struct measure measure, enum side side,
                      const uint32_t *node_of)
{
    const struct profile *profile = measure.profile;
    for (size_t i = 0; profile && i < profile->samples.count; i++)
        boxes[node_of[profile->samples.items[i].node] + 1].costs[side] +=
            measure.metric->values[i] / profile->per;
}

/* A stack is as wide as the higher of its two costs, so that what has gone still shows. */
static struct box *lay_out(const struct flame *flame, const struct call_tree *tree,
                           const struct name_list *names)
{
    static const struct function root = {.name = "all", .object = ""};
    struct box *boxes = xcalloc(tree->count + 1, sizeof(*boxes));
    boxes[0].function = &root;
    for (size_t i = 0; i < tree->count; i++) {
        const struct call_node *node = &tree->nodes[i];
        boxes[i + 1] = (struct box){.function = &names->functions.items[node->name],
                                    .parent = node->parent == NONE ? 0 : node->parent + 1,
                                    .depth = node->depth + 1};
    }
    for (enum side side = 0; side < SIDE_COUNT; side++)
        add_costs(boxes, flame->measures[side], side, tree->node_of[side]);
    for (struct box *box = boxes + 1; box <= boxes + tree->count; box++)
        box->size = fmax(0, fmax(box->costs[SIDE_NEW], box->costs[SIDE_BASELINE]));
    for (const struct box *box = boxes + tree->count; box > boxes; box--) {
        boxes[box->parent].size += box->size;
        for (enum side side = 0; side < SIDE_COUNT; side++)
            boxes[box->parent].costs[side] += box->costs[side];
    }
    for (struct box *box = boxes + 1; box <= boxes + tree->count; box++) {
        box->start = box->next_child = boxes[box->parent].next_child;
        boxes[box->parent].next_child += box->size;
    }
    return boxes;
}

/* Writes up to `letters` characters of valid UTF-8, as XML allows them. */
static void write_text(FILE *stream, const char *text, size_t letters)
{
    for (size_t left = strlen(text), length; left > 0; text += length, left -= length) {
        unsigned character;
        length = utf8_decode(text, left, &character);
        if (length == 0 || (--letters == 0 && length < left)) {
            fputs("…", stream);
            return;
        }
        if (character < ' ' || character == 0xfffe || character == 0xffff)
            fputc('?', stream);
        else if (character == '<' || character == '>' || character == '&')
            fprintf(stream, "&#%u;", character);
        else
            fwrite(text, 1, length, stream);
    }
}

static void write_fill(struct picture *picture, const struct box *box)
{
    double before = box->costs[SIDE_BASELINE];
    double after = box->costs[SIDE_NEW];
    const char *colour = neutral;
    double opacity = 0.7;
    if (picture->flame->measures[SIDE_BASELINE].metric) {
        double shift = fabs(after - before) / fmax(before, after);
        if (shift >= 0.005) {
            colour = after > before ? more : less;
            opacity = 0.2 + 0.8 * sqrt(fmin(1, shift));
        }
    } else if (box->depth > 0) {
        uint32_t *rank = id_map_slot(&picture->objects, (uintptr_t)box->function->object);
        if (*rank == NONE)
            *rank = picture->objects.count - 1;
        colour = object_colours[*rank % COUNT_OF(object_colours)];
        opacity += 0.1 * (double)(strlen(box->function->name) % 4);
    }
    fprintf(picture->stream, " fill=\"%s\" fill-opacity=\"%.2f\"", colour, opacity);
}

static void write_tooltip(const struct picture *picture, const struct box *box)
{
    FILE *stream = picture->stream;
    enum unit unit = picture->flame->measures[SIDE_NEW].metric->unit;
    double before = box->costs[SIDE_BASELINE];
    double after = box->costs[SIDE_NEW];
    fputs("<title>", stream);
    write_text(stream, box->function->name, SIZE_MAX);
    if (picture->flame->measures[SIDE_BASELINE].metric)
        fprintf(stream, "\n%s → %s (%s)", amount(before, unit).text, amount(after, unit).text,
                amount_signed(after - before, unit).text);
    else
        fprintf(stream, "\n%s (%.2f%%)", amount(after, unit).text,
                100 * box->size / picture->boxes[0].size);
    fputs("</title>", stream);
}

static void write_box(struct picture *picture, const struct box *box)
{
    FILE *stream = picture->stream;
    double whole = picture->boxes[0].size;
    double x = MARGIN + box->start * picture->scale;
    double width = box->size * picture->scale;
    unsigned y = HEADER + box->depth * ROW;
    fprintf(stream, "<g class=\"frame\" data-place=\"%u %.8f %.8f\">", box->depth,
            box->start / whole, box->size / whole);
    write_tooltip(picture, box);
    fprintf(stream, "<rect x=\"%.1f\" y=\"%u\" width=\"%.1f\" height=\"%d\" rx=\"2\"", x, y,
            width > 3 ? width - 1 : width, ROW - 1);
    write_fill(picture, box);
    fprintf(stream, "/><text x=\"%.1f\" y=\"%u\">", x + PADDING, y + ROW - 5);
    double letters = floor((width - 2 * PADDING) / LETTER);
    const char *name = box->function->name, *brief = name_collapse(name, "<>", 0);
    if (letters >= 3)
        write_text(stream, (double)strlen(name) > letters ? brief : name, (size_t)letters);
    fputs("</text>", stream);
    if (brief != name) {
        fputs("<desc>", stream);
        write_text(stream, brief, SIZE_MAX);
        fputs("</desc>", stream);
    }
    fputs("</g>\n", stream);
}

static bool is_shown(const struct picture *picture, const struct box *box)
{
    return box->size * picture->scale >= NARROWEST;
}

/* A line "START SIZE NAME" for each, or an element with no text if they are too many. */
static void write_undrawn(const struct picture *picture)
{
    const struct box *end = picture->boxes + picture->count;
    double whole = picture->boxes[0].size;
    size_t count = 0;
    for (const struct box *box = picture->boxes; box < end; box++)
        count += box->size > 0 && !is_shown(picture, box);
    fprintf(picture->stream, "<metadata id=\"undrawn\" data-count=\"%zu\">", count);
    for (const struct box *box = picture->boxes; box < end && count <= UNDRAWN_MAX; box++) {
        if (box->size > 0 && !is_shown(picture, box)) {
            fprintf(picture->stream, "\n%.8f %.3g ", box->start / whole, box->size / whole);
            write_text(picture->stream, box->function->name, SIZE_MAX);
        }
    }
    fputs("</metadata>\n", picture->stream);
}

static void write_picture(struct picture *picture)
{
    FILE *stream = picture->stream;
    const struct flame *flame = picture->flame;
    size_t rows = 0;
    for (const struct box *box = picture->boxes; box < picture->boxes + picture->count; box++)
        if (is_shown(picture, box) && box->depth >= rows)
            rows = box->depth + 1;
    size_t notes_top = HEADER + rows * ROW + MARGIN;
    size_t height = notes_top + flame->notes.count * NOTE_ROW + MARGIN;
    fprintf(stream,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%zu\" "
            "viewBox=\"0 0 %d %zu\">\n<style><![CDATA[\n%s]]></style>\n"
            "<rect width=\"100%%\" height=\"100%%\" fill=\"#ffffff\"/>\n"
            "<text id=\"title\" x=\"%d\" y=\"25\">",
            flame->width, height, flame->width, height, asset_text("svg/flame.css"), MARGIN);
    write_text(stream, flame->title, SIZE_MAX);
    fprintf(stream, "</text>\n<text id=\"search\" class=\"control\" x=\"%d\" y=\"25\"/>\n",
            flame->width - MARGIN);
    for (const struct box *box = picture->boxes; box < picture->boxes + picture->count; box++)
        if (is_shown(picture, box))
            write_box(picture, box);
    write_undrawn(picture);
    for (size_t i = 0; i < flame->notes.count; i++) {
        fprintf(stream, "<text class=\"note\" x=\"%d\" y=\"%zu\">", MARGIN,
                notes_top + (i + 1) * NOTE_ROW);
        write_text(stream, flame->notes.items[i], SIZE_MAX);
        fputs("</text>\n", stream);
    }
    /* An SVG file can't have modules, so the page's search function goes in without "export". */
    fprintf(stream, "<script><![CDATA[\n%s\n%s]]></script>\n</svg>\n",
            strstr(asset_text("page/search.js"), "function nameTest"), asset_text("svg/flame.js"));
}

void svg_write(FILE *stream, const struct flame *flame)
{
    const struct profile *profiles[SIDE_COUNT] = {flame->measures[SIDE_NEW].profile,
                                                  flame->measures[SIDE_BASELINE].profile};
    CLEANUP(name_list_free) struct name_list names = {0};
    CLEANUP(call_tree_free) struct call_tree tree;
    call_tree_build(&tree, profiles, &names);
    AUTO_FREE struct box *boxes = lay_out(flame, &tree, &names);
    struct picture picture = {
        .stream = stream,
        .flame = flame,
        .boxes = boxes,
        .count = tree.count + 1,
        .scale = boxes[0].size > 0 ? (flame->width - 2 * MARGIN) / boxes[0].size : 0,
    };
    write_picture(&picture);
    id_map_free(&picture.objects);
}
