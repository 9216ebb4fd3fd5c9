/* Known counts in the pools of APR and talloc, whose headers it does without. */
#include <stddef.h>

// NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp): talloc's names
int apr_initialize(void);
int apr_pool_create_ex(void **pool, void *parent, void *on_failure, void *allocator);
void *apr_palloc(void *pool, size_t size);
char *apr_pstrdup(void *pool, const char *text);
void *talloc_named_const(const void *parent, size_t size, const char *name);
void *_talloc_zero(const void *parent, size_t size, const char *name);
void *_talloc_zero_array(const void *parent, size_t size, unsigned count, const char *name);
char *talloc_strdup(const void *parent, const char *text);
// NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp)

__attribute__((noipa)) static int with_apr(void *pool)
{
    return apr_palloc(pool, 30) && apr_pstrdup(pool, "abc");
}

__attribute__((noipa)) static int with_talloc(void)
{
    void *parent = talloc_named_const(NULL, 16, "parent");
    return _talloc_zero(parent, 40, "one") && _talloc_zero_array(parent, 4, 5, "many") &&
           talloc_strdup(parent, "abc");
}

int main(void)
{
    void *pool;
    if (apr_initialize() != 0 || apr_pool_create_ex(&pool, NULL, NULL, NULL) != 0)
        return 2;
    for (int i = 0; i < 100; i++)
        if (!with_apr(pool) || !with_talloc())
            return 1;
    return 0;
}
