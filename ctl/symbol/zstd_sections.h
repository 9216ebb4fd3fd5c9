/* libelf reads sections that are compressed with zstd only from 0.189 on, and only if built to. */
#pragma once

/* Returns a copy in memory with those sections unpacked; or -1 if it has none, or on a failure. */
int zstd_sections_unpack(int descriptor);
