#include "report/html.h"

#include <fnmatch.h>
#include <resolv.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "base/memory.h"
#include "base/progress.h"
#include "report/assets.h"
#include "report/number_list.h"
#include "write/out_file.h"

/* Past a few megabytes, the better level would take most of the command's time. */
enum { COMPRESSION_LEVEL = 4, FAST_FROM_SIZE = 8 << 20 };

static const char placeholder[] = "<!-- content -->";

static void write_base64(FILE *stream, const void *bytes, size_t count)
{
    size_t size = count / 3 * 4 + 8;
    AUTO_FREE char *text = xcalloc(size, 1);
    b64_ntop(bytes, count, text, size);
    fputs(text, stream);
}

/* An import map lets the scripts stay modules, just as they are in the source tree. */
static void write_scripts(FILE *stream)
{
    const char *separator = "";
    fputs("<script type=\"importmap\">{\"imports\": {", stream);
    for (const struct asset *asset = assets; asset->name; asset++) {
        if (fnmatch("page/*.js", asset->name, 0) != 0)
            continue;
        fprintf(stream, "%s\n\"%s\": \"data:text/javascript;base64,", separator, asset->name);
        write_base64(stream, asset->text, strlen(asset->text));
        fputc('"', stream);
        separator = ",";
    }
    fputs("\n}}</script>\n", stream);
}

/* Text on its way through deflate and base64 into the page. */
struct packer {
    FILE *stream;
    z_stream deflater;
    bool is_fast;
    unsigned char text[1 << 16], packed[3 << 14]; /* base64 takes three bytes at a time */
    size_t text_size;
};

static void write_packed(struct packer *packer)
{
    write_base64(packer->stream, packer->packed, packer->deflater.next_out - packer->packed);
    packer->deflater.next_out = packer->packed;
    packer->deflater.avail_out = sizeof(packer->packed);
}

static void deflate_text(struct packer *packer, int flush)
{
    z_stream *deflater = &packer->deflater;
    progress_update("packing the report", 0, 0);
    deflater->next_in = packer->text;
    deflater->avail_in = packer->text_size;
    packer->text_size = 0;
    for (deflate(deflater, flush); deflater->avail_out == 0; deflate(deflater, flush))
        write_packed(packer);
    if (!packer->is_fast && deflater->total_in > FAST_FROM_SIZE && flush == Z_NO_FLUSH) {
        packer->is_fast = deflateParams(deflater, Z_BEST_SPEED, Z_DEFAULT_STRATEGY) == Z_OK;
        if (deflater->avail_out == 0)
            write_packed(packer);
    }
}

static int pack(const char *text, size_t size, void *context)
{
    struct packer *packer = context;
    for (size_t taken; size > 0; text += taken, size -= taken) {
        size_t room = sizeof(packer->text) - packer->text_size;
        taken = size < room ? size : room;
        memcpy(packer->text + packer->text_size, text, taken);
        packer->text_size += taken;
        if (taken == room)
            deflate_text(packer, Z_NO_FLUSH);
    }
    return 0;
}

/* In base64, nothing that a profile holds can end the element. */
static void write_data(FILE *stream, const json_t *data)
{
    AUTO_FREE struct packer *packer = xcalloc(1, sizeof(*packer));
    packer->stream = stream;
    if (deflateInit(&packer->deflater, COMPRESSION_LEVEL) != Z_OK) {
        fail("out of memory");
        exit(EXIT_FAILURE);
    }
    packer->deflater.next_out = packer->packed;
    packer->deflater.avail_out = sizeof(packer->packed);
    fputs("<script id=\"data\" type=\"text/plain\">", stream);
    number_list_dump(data, pack, packer);
    deflate_text(packer, Z_FINISH);
    write_packed(packer);
    deflateEnd(&packer->deflater);
    progress_clear();
    fputs("</script>", stream);
}

int html_write(const char *path, const char *script, const json_t *data)
{
    FILE *stream = out_file_open(path);
    if (!stream)
        return -1;
    const char *markup = asset_text("page/page.html");
    const char *place = strstr(markup, placeholder);
    fwrite(markup, 1, place - markup, stream);
    for (const struct asset *asset = assets; asset->name; asset++)
        if (fnmatch("page/*.css", asset->name, 0) == 0)
            fprintf(stream, "<style>\n%s</style>\n", asset->text);
    write_scripts(stream);
    write_data(stream, data);
    fprintf(stream, "\n<script type=\"module\">import \"%s\";</script>", script);
    fputs(place + strlen(placeholder), stream);
    return out_file_close(stream, path);
}
