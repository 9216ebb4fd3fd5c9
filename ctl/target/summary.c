#include "target/summary.h"

#include <stdio.h>

#include "target/folder.h"

void summary_conclude(const struct launch *launch, const char *folder, int wait_status)
{
    (void)launch, (void)wait_status;
    folder_save_symbols(folder);
    fprintf(stderr, "profctl: the recording is in %s\n", folder);
}
