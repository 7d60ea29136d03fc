#include "collectord/analysis/members.h"

#include "collectord/base/memory.h"

static uint64_t key_of(const struct member *member) {
    return GROUP_KEY(member->count->library, member->count->id);
}

static int compare_members(const void *left, const void *right) {
    const struct member *a = left;
    const struct member *b = right;
    return COMPARE(key_of(a), key_of(b)) ?: COMPARE(a->count->rank, b->count->rank)
                                            ?: COMPARE(a->rank, b->rank);
}

void memberships_add(struct memberships *all, int32_t rank, const struct call_facts *calls) {
    for (size_t i = 0; calls && i < calls->group_count; i++)
        *array_push(all->members, all->member_count) = (struct member){rank, &calls->groups[i]};
}

void memberships_sort(struct memberships *all) {
    if (all->member_count)
        qsort(all->members, all->member_count, sizeof *all->members, compare_members);
    for (size_t start = 0, end; start < all->member_count; start = end) {
        const struct member *first = &all->members[start];
        const struct member *last = first;
        for (end = start; end < all->member_count && key_of(&all->members[end]) == key_of(first);
             end++)
            last = all->members[end].count->sequence < last->count->sequence ? &all->members[end]
                                                                             : last;
        if ((int64_t)(end - start) <= first->count->size)
            *array_push(all->items, all->count) =
                (struct membership){key_of(first), first, end - start, last};
    }
}

void memberships_done(struct memberships *all) {
    free(all->members);
    free(all->items);
}

static int compare_with_key(const void *key, const void *membership) {
    return COMPARE(*(const uint64_t *)key, ((const struct membership *)membership)->key);
}

const struct membership *memberships_find(const struct memberships *all, uint64_t key) {
    return all->count ? bsearch(&key, all->items, all->count, sizeof *all->items, compare_with_key)
                      : NULL;
}

static int compare_with_rank(const void *rank, const void *member) {
    return COMPARE(*(const int32_t *)rank, ((const struct member *)member)->count->rank);
}

int32_t membership_rank(const struct membership *membership, int32_t rank_in_group) {
    const struct member *found = bsearch(&rank_in_group, membership->members, membership->count,
                                         sizeof *found, compare_with_rank);
    return found ? found->rank : -1;
}
