/* The files of ctl/report/page and ctl/report/svg, which the build puts into the program. */
#pragma once

struct asset {
    const char *name; /* such as "page/main.js"; NULL ends the list */
    const char *text;
};

extern const struct asset assets[];

/* The asset must exist. */
const char *asset_text(const char *name);
