#include "runtime/set.h"

#include "base/cleanup.h"
#include "base/system.h"
#include "ops/plan/promote.h"
#include "runtime/set_buckets.h"

#include <math.h>
#include <sys/mman.h>

enum {
    BATCH = 512,
    /* In a large table, each insert may be the first to touch a page, and wait for it. */
    INSERTS_PER_CHECK = 32,
    /* A bit for each value of the span is exact, and taken while it is no larger than a hash table.
     */
    MIN_EXACT_BITS = 1 << 16,
    EXACT_BITS_PER_MEMBER = 256,
    /* One element in so many passes the filter by chance. A large filter is held to what caches
       hold. */
    FILTER_BITS_PER_MEMBER = 128,
    LARGE_FILTER_BITS = 1 << 18,
    LARGE_FILTER_BITS_PER_MEMBER = 16,
    /* A collision is a mispredicted branch, so slots are kept sparse while caches hold them. */
    MAX_ROOMY_MEMBERS = 4096,
};
#define MAX_FILTER_BITS (UINT64_C(1) << 31)

struct set_allocation {
    struct set_allocation *next;
    _Alignas(16) char bytes[];
};

void set_space_fini(struct set_space *space)
{
    while (space->allocations) {
        struct set_allocation *next = space->allocations->next;
        budget_free(space->allocations);
        space->allocations = next;
    }
}

/* A table is searched at random, so with small pages most searches would miss the TLB too. */
static void prefer_huge_pages(char *bytes, uint64_t size)
{
    enum { HUGE_PAGE_BYTES = 2 << 20 };
    uint64_t head = -(uintptr_t)bytes % HUGE_PAGE_BYTES;
    if (size >= head + HUGE_PAGE_BYTES)
        madvise(bytes + head, (size - head) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES, MADV_HUGEPAGE);
}

/* Zeroed. */
static void *allocate(struct set_space *space, uint64_t size, struct error *err)
{
    size = round_up(size, 16);
    if (size <= sizeof space->bytes - space->n_used) {
        space->n_used += size;
        return memset(space->bytes + space->n_used - size, 0, size);
    }
    struct set_allocation *allocation = budget_allocate(
        space->budget, (int64_t)(sizeof *allocation + size), ZEROS, "a set's table", err);
    if (!allocation)
        return NULL;
    prefer_huge_pages(allocation->bytes, size);
    allocation->next = space->allocations;
    space->allocations = allocation;
    return allocation->bytes;
}

static bool hold_integer(enum dtype dtype, wide_int value, uint64_t *bits)
{
    *bits = (uint64_t)value;
    return value >= integer_min(dtype) && value <= (dtype == DTYPE_BOOL ? 1 : integer_max(dtype));
}

/* False for a member that no element can equal. */
static bool convert_member(enum dtype from, struct set_recipe recipe, uint64_t *bits)
{
    double real;
    if (dtype_is_float(from)) {
        real = float_decode(from, *bits);
        if (dtype_size(recipe.common) < dtype_size(from))
            real = float_decode(recipe.common, float_encode(recipe.common, (float)real));
    } else {
        wide_int value = from == DTYPE_BOOL ? *bits != 0 : integer_wrap(from, *bits);
        if (!dtype_is_float(recipe.common))
            return hold_integer(recipe.dtype, value, bits);
        real = integer_to_float(value, recipe.common);
    }
    if (!dtype_is_float(recipe.dtype))
        return fabs(real) < 0x1p53 && (double)(int64_t)real == real &&
               hold_integer(recipe.dtype, (int64_t)real, bits);
    *bits = real == 0 ? 0 : float_encode(recipe.dtype, real);
    return float_decode(recipe.dtype, *bits) == real;
}

/* Returns how many of `n_given` elements count. Most often they have the recipe's own dtype. Then
 * only a sign is to extend, or a NaN to drop and a -0 to make 0. */
static inline __attribute__((always_inline)) int64_t take_sized(const char *dense, int size,
                                                                int64_t n_given, enum dtype from,
                                                                struct set_recipe recipe,
                                                                uint64_t *members)
{
    bool is_own = from == recipe.dtype && from != DTYPE_BOOL, is_float = dtype_is_float(from);
    uint64_t top = UINT64_C(1) << (8 * size - 1), infinity = is_float ? float_infinity(from) : 0;
    uint64_t sign = dtypes[from].is_signed ? top : 0;
    int64_t n = 0;
    for (int64_t i = 0; i < n_given; i++) {
        uint64_t bits = 0;
        memcpy(&bits, dense + i * size, (size_t)size);
        if (!is_own) {
            members[n] = bits;
            n += convert_member(from, recipe, &members[n]);
        } else if (is_float) {
            members[n] = bits & ~top ? bits : 0;
            n += (bits & ~top) <= infinity;
        } else {
            members[n++] = (bits ^ sign) - sign;
        }
    }
    return n;
}

static int64_t take_members(const char *dense, int64_t n_given, enum dtype from,
                            struct set_recipe recipe, uint64_t *members)
{
    switch (dtype_size(from)) {
    case 1:
        return take_sized(dense, 1, n_given, from, recipe, members);
    case 2:
        return take_sized(dense, 2, n_given, from, recipe, members);
    case 4:
        return take_sized(dense, 4, n_given, from, recipe, members);
    default:
        return take_sized(dense, 8, n_given, from, recipe, members);
    }
}

/* The members that count, as `recipe.dtype`'s bits, with the sign of a signed integer extended. */
static bool read_members(const struct view *view, struct set_recipe recipe,
                         const struct launch_limits *limits, uint64_t *members, int64_t *n_members,
                         struct error *err)
{
    bool is_native = view_is_native(view);
    int64_t n = 0;
    for (int64_t begin = 0; begin < view->n_elems; begin += BATCH) {
        if (!launch_may_continue(limits, err))
            return false;
        char copy[BATCH * sizeof(uint64_t)];
        int64_t n_read = min_i64(BATCH, view->n_elems - begin);
        if (!is_native)
            view_read(view, begin, begin + n_read, copy);
        n += take_members(is_native ? view->data + begin * dtype_size(view->dtype) : copy, n_read,
                          view->dtype, recipe, members + n);
    }
    *n_members = n;
    return true;
}

/* Taken as signed, so that small integers on both sides of 0 span little. */
static bool find_span(struct set_table *table, enum dtype dtype, const uint64_t *members, int64_t n,
                      const struct launch_limits *limits, struct error *err)
{
    if (dtype_size(dtype) <= 2) {
        table->span = UINT64_MAX >> (64 - 8 * dtype_size(dtype));
        return true;
    }
    int64_t least = n ? INT64_MAX : 0, most = n ? INT64_MIN : 0;
    for (int64_t i = 0; i < n;) {
        if (!launch_may_continue(limits, err))
            return false;
        for (int64_t end = min_i64(i + BATCH, n); i < end; i++) {
            least = min_i64(least, (int64_t)members[i]);
            most = max_i64(most, (int64_t)members[i]);
        }
    }
    table->base = (uint64_t)least;
    table->span = (uint64_t)most - (uint64_t)least;
    return true;
}

static uint64_t power_of_two_from(uint64_t n)
{
    return UINT64_C(2) << (63 - __builtin_clzll((n - 1) | 1));
}

/* The factors differ from table to table, so that no set is slow for ever. Answers do not depend on
 * them. */
static uint64_t size_hashing(struct set_table *table, uint64_t n)
{
    uint64_t seed = ((uint64_t)now_ns() ^ (uintptr_t)table) * 0x9e3779b97f4a7c15;
    uint64_t n_bits = n * FILTER_BITS_PER_MEMBER;
    if (n_bits > LARGE_FILTER_BITS)
        n_bits = (uint64_t)max_i64(
            LARGE_FILTER_BITS,
            (int64_t)min_i64((int64_t)n, MAX_FILTER_BITS / LARGE_FILTER_BITS_PER_MEMBER) *
                LARGE_FILTER_BITS_PER_MEMBER);
    n_bits = power_of_two_from(n_bits);
    table->low_factor = (uint32_t)(seed >> 32) | 1;
    table->high_factor = (uint32_t)(seed * seed >> 32) | 1;
    table->filter_shift = 32 - (uint32_t)__builtin_ctzll(n_bits);
    table->slot_factor = (seed ^ seed >> 29) | 1;
    table->slot_mask = power_of_two_from((n <= MAX_ROOMY_MEMBERS ? 8 : 2) * n) - 1;
    return n_bits;
}

static uint32_t hashed_bit(const struct set_table *table, uint64_t d)
{
    return ((uint32_t)d * table->low_factor + (uint32_t)(d >> 32) * table->high_factor) >>
           table->filter_shift;
}

static void set_bit(uint32_t *filter, uint32_t bit)
{
    filter[bit / 32] |= 1U << bit % 32;
}

static void insert(const struct set_table *table, uint32_t *filter, uint64_t *slots, uint64_t d)
{
    set_bit(filter, hashed_bit(table, d));
    uint64_t slot = set_slot(table, d);
    while (slots[slot] && slots[slot] != d)
        slot = (slot + 1) & table->slot_mask;
    slots[slot] = d;
}

static bool fill_table(struct set_table *table, enum dtype dtype, const uint64_t *members,
                       int64_t n, struct set_space *space, const struct launch_limits *limits,
                       struct error *err)
{
    if (!find_span(table, dtype, members, n, limits, err))
        return false;
    table->low_factor = 1;
    bool is_exact =
        table->span < MAX_FILTER_BITS &&
        (table->span < MIN_EXACT_BITS || table->span / EXACT_BITS_PER_MEMBER < (uint64_t)n);
    uint64_t n_bits = is_exact ? table->span + 2 : size_hashing(table, (uint64_t)n);
    uint32_t *filter = allocate(space, (n_bits + 31) / 32 * sizeof *filter, err);
    uint64_t *slots =
        filter && !is_exact ? allocate(space, (table->slot_mask + 1) * sizeof *slots, err) : NULL;
    if (!filter || (!is_exact && !slots))
        return false;
    table->filter = filter;
    table->slots = slots;

    enum { N_AHEAD = 24, USUAL_PROBES = 3 }; /* a large table is seldom in a cache */
    uint64_t width = UINT64_MAX >> (64 - 8 * dtype_size(dtype)), base = table->base;
    for (int64_t i = 0; i < n;) {
        if (!launch_may_continue(limits, err))
            return false;
        int64_t end = min_i64(i + INSERTS_PER_CHECK, n);
        for (; is_exact && i < end; i++)
            set_bit(filter, (uint32_t)((members[i] - base) & width));
        for (; i < end; i++) {
            uint64_t later = (members[min_i64(i + N_AHEAD, n - 1)] - base) & width;
            uint64_t slot = set_slot(table, later);
            __builtin_prefetch(&slots[slot], 1);
            __builtin_prefetch(&slots[(slot + USUAL_PROBES) & table->slot_mask], 1);
            __builtin_prefetch(&filter[hashed_bit(table, later) / 32], 1);
            insert(table, filter, slots, (members[i] - base) & width);
        }
    }
    return true;
}

static bool fill_layers(struct set_table *table, enum dtype dtype, const uint64_t *members, int n,
                        int64_t n_lookups, struct set_space *space, struct error *err)
{
    struct buckets buckets;
    buckets_choose(&buckets, dtype_size(dtype), members, n, n_lookups);
    struct set_layer *layers = allocate(space, (uint64_t)buckets.depth * sizeof *layers, err);
    if (layers)
        buckets_fill(&buckets, dtype_size(dtype), layers);
    table->bucket_factors = buckets.factors;
    table->depth = buckets.depth;
    table->layers = layers;
    return layers != NULL;
}

const struct set_table *set_table_build(const struct view *view, struct set_recipe recipe,
                                        int64_t n_lookups, struct set_space *space,
                                        const struct launch_limits *limits, struct error *err)
{
    uint64_t few[MAX_BUCKETED_MEMBERS]; /* clearing them would take as long as reading them */
    AUTO_BUDGETED uint64_t *many =
        view->n_elems > COUNT_OF(few)
            ? budget_allocate(limits->budget, view->n_elems * (int64_t)sizeof *many, ANY_BYTES,
                              "a set's members", err)
            : NULL;
    uint64_t *members = view->n_elems > COUNT_OF(few) ? many : few;
    if (!members)
        return NULL;
    int64_t n = 0;
    struct set_table *table = allocate(space, sizeof *table, err);
    if (!table || !read_members(view, recipe, limits, members, &n, err))
        return NULL;
    table->has_members = n > 0;
    if (recipe.method == SET_TABLE)
        return fill_table(table, recipe.dtype, members, n, space, limits, err) ? table : NULL;
    if (recipe.method == SET_BUCKETS)
        return fill_layers(table, recipe.dtype, members, (int)n, n_lookups, space, err) ? table
                                                                                        : NULL;
    for (int i = 0; i < MAX_LISTED_MEMBERS && n > 0; i++)
        table->listed[i] = members[i < n ? i : 0];
    return table;
}

struct kept_table {
    struct kept_table *next;
    struct set_recipe recipe;
    const struct set_table *table;
    struct set_space space;
};

static void kept_table_free(struct kept_table *kept)
{
    set_space_fini(&kept->space);
    budget_free(kept);
}

/* Threads that race each build a table, and the losers drop theirs: none ever waits for another. */
const struct set_table *set_table_of(struct set *set, struct set_recipe recipe,
                                     const struct launch_limits *limits, struct error *err)
{
    struct kept_table *built = NULL;
    for (struct kept_table *first = set->tables;;) {
        for (const struct kept_table *kept = first; kept; kept = kept->next) {
            if (memcmp(&kept->recipe, &recipe, sizeof recipe) == 0) {
                if (built)
                    kept_table_free(built);
                return kept->table;
            }
        }
        if (!built) {
            built = budget_allocate(set->budget, sizeof *built, ANY_BYTES, "a set's table", err);
            if (!built)
                return NULL;
            built->recipe = recipe;
            set_space_init(&built->space, set->budget);
            built->table =
                set_table_build(&set->members, recipe, INT64_MAX, &built->space, limits, err);
            if (!built->table) {
                kept_table_free(built);
                return NULL;
            }
        }
        built->next = first;
        if (atomic_compare_exchange_strong(&set->tables, &first, built))
            return built->table;
    }
}

void set_init(struct set *set, const struct view *members, char *dense)
{
    struct error cannot_fail;
    view_init(&set->members, members->dtype, 1, &members->n_elems, NULL, &cannot_fail);
    set->members.data = dense;
    set->budget = NULL;
    atomic_init(&set->tables, NULL);
    atomic_init(&set->device_tables, NULL);
}

void set_fini(struct set *set)
{
    for (struct kept_table *kept = set->tables, *next; kept; kept = next) {
        next = kept->next;
        kept_table_free(kept);
    }
    for (struct device_table *table = set->device_tables, *next; table; table = next) {
        next = table->next;
        table->destroy(table);
    }
}
