#include "report/html.h"

#include <fnmatch.h>
#include <resolv.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "base/memory.h"
#include "base/progress.h"
#include "report/assets.h"
#include "write/out_file.h"

enum { COMPRESSION_LEVEL = 4 };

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

/* In base64, nothing that a profile holds can end the element. */
static void write_data(FILE *stream, const json_t *data)
{
    progress_update("packing the report", 0, 0);
    AUTO_FREE char *text = json_dumps(data, JSON_COMPACT | JSON_REAL_PRECISION(10));
    if (!text) {
        fail("out of memory");
        exit(EXIT_FAILURE);
    }
    uLongf size = compressBound(strlen(text));
    AUTO_FREE Bytef *packed = xcalloc(size, 1);
    progress_update("packing the report", 0, 0);
    compress2(packed, &size, (const Bytef *)text, strlen(text), COMPRESSION_LEVEL);
    progress_clear();
    fputs("<script id=\"data\" type=\"text/plain\">", stream);
    write_base64(stream, packed, size);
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
