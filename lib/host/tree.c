#include "host/tree.h"

#include "host/task.h"

struct kin {
    int32_t pid, parent;
};

/* The kernel's own list of children is optional, and may skip some while others exit. */
bool process_add_descendants(const struct host *host, id_array *pids)
{
    scoped_array id_array all = { 0 };
    scoped_array ARRAY(struct kin) outside = { 0 };
    array_sort(pids, compare_ids);
    if (host_list(host, &all, "proc") < 0)
        return false;
    array_each (pid, &all) {
        struct task_stat stat;
        if (!array_find_id(pids, *pid) && process_read_stat(host, *pid, &stat) &&
            !array_add(&outside, (struct kin){ .pid = *pid, .parent = stat.parent }))
            return false;
    }
    for (size_t count = 0; count < pids->count;) {
        count = pids->count;
        array_each (kin, &outside)
            if (array_find_id(pids, kin->parent) && !ids_add_once(pids, kin->pid))
                return false;
    }
    return true;
}

bool process_list_children(const struct host *host, int32_t pid, id_array *children)
{
    size_t kept = 0;
    if (host_list(host, children, "proc") < 0)
        return false;
    array_each (other, children) {
        struct task_stat stat;
        if (process_read_stat(host, *other, &stat) && stat.parent == pid && stat.state != 'Z')
            children->items[kept++] = *other;
    }
    children->count = kept;
    return true;
}
