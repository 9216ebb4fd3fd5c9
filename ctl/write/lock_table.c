#include "write/lock_table.h"

#include <stdlib.h>

#include "analyze/locks.h"

void output_locks(struct output *output, const struct profile *profile)
{
    struct lock_costs locks = lock_costs(profile);
    if (locks.count == 0)
        return;
    struct table table = {.key = "locks", .title = "Locks"};
    table_column(&table, "waited", "waited", COLUMN_AMOUNT, UNIT_NANOSECONDS);
    table_column(&table, "waits", "waits", COLUMN_AMOUNT, UNIT_COUNT);
    table_column(&table, "longest", "longest", COLUMN_AMOUNT, UNIT_NANOSECONDS);
    table_column(&table, "name", "lock", COLUMN_NAME, UNIT_COUNT);
    table_column(&table, "waiter", "main waiter", COLUMN_NAME, UNIT_COUNT);
    table_column(&table, "holder", "main holder", COLUMN_NAME, UNIT_COUNT);
    for (size_t i = 0, shown = output_limit(output, &table, locks.count); i < shown; i++) {
        const struct lock_cost *lock = &locks.items[i];
        table_number(&table, lock->waited);
        table_number(&table, lock->waits);
        table_number(&table, lock->longest);
        table_text(&table, lock->name);
        table_text(&table, lock->waiter ? lock->waiter->name : "");
        table_text(&table, lock->holder ? lock->holder->name : "");
    }
    free(locks.items);
    output_table(output, &table);
}
