#include "report/assets.h"

#include <stddef.h>
#include <string.h>

const struct asset assets[] = {
#include "report/assets.inc"
    {NULL, NULL},
};

const char *asset_text(const char *name)
{
    const struct asset *asset = assets;
    while (strcmp(asset->name, name) != 0)
        asset++;
    return asset->text;
}
