#include "shardmap/tree.h"

#include "host/activity.h"

#define WINDOW_SECONDS 0.25

struct drawing {
    const struct view *views;
    size_t view_count;
    struct activity activity;
};

struct slot {
    struct place place;
    int32_t cpu;
};

static int compare_slots(const void *left, const void *right)
{
    const struct slot *a = left;
    const struct slot *b = right;
    const int32_t keys[][2] = { { a->place.package, b->place.package },
                                { a->place.node, b->place.node },
                                { a->place.siblings ? hwloc_bitmap_first(a->place.siblings) : a->cpu,
                                  b->place.siblings ? hwloc_bitmap_first(b->place.siblings) : b->cpu },
                                { a->cpu, b->cpu } };
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (keys[i][0] != keys[i][1])
            return COMPARE(keys[i][0], keys[i][1]);
    return 0;
}

static void describe_cpu(const struct drawing *drawing, int32_t cpu, struct text *line)
{
    scoped_text struct text load = { 0 };
    for (const struct view *view = drawing->views; view < drawing->views + drawing->view_count; view++)
        view_each (thread, view) {
            if (cpus_only(thread->cpus) != cpu)
                continue;
            text_join(&load, ", ", "shard %d", thread->shard);
            if (drawing->view_count > 1)
                text_add(&load, " of pid %d", view->target->pid);
        }
    array_each (rate, &drawing->activity.interrupts)
        if (rate->cpu == cpu && rate->per_second >= BUSY_INTERRUPTS_PER_SECOND)
            text_join(&load, ", ", "IRQ %d %s %.0f/s", rate->irq, rate->name, rate->per_second);
    text_join(line, "   ", "cpu %d: %s", cpu, load.length ? text_string(&load) : "-");
}

static void print_level(const char *indent, const char *kind, int32_t number)
{
    if (number < 0)
        printf("%sno %s\n", indent, kind);
    else
        printf("%s%s %d\n", indent, kind, number);
}

static void print_slots(const struct drawing *drawing, const struct slot *slots, size_t count)
{
    scoped_text struct text line = { 0 };
    for (size_t i = 0; i < count; i++) {
        const struct place *place = &slots[i].place;
        const bool new_package = i == 0 || place->package != slots[i - 1].place.package;
        if (new_package)
            print_level("", "package", place->package);
        if (new_package || place->node != slots[i - 1].place.node)
            print_level("  ", "node", place->node);
        describe_cpu(drawing, slots[i].cpu, &line);
        if (i + 1 < count && place->siblings && place->siblings == slots[i + 1].place.siblings)
            continue;
        print_line("    core %-3d %s", place->core, text_string(&line));
        text_cut(&line, 0);
    }
}

int print_tree(const struct view *views, size_t count)
{
    hwloc_topology_t topology = views->topology;
    if (!topology)
        return trouble("the saved tree has no topology.xml; pass --topology FILE.xml");
    struct drawing drawing = { .views = views, .view_count = count };
    scoped_array ARRAY(struct slot) slots = { 0 };
    sk_error error;
    for (hwloc_obj_t unit = NULL; (unit = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_PU, unit));)
        if (!array_add(&slots, (struct slot){ .place = topology_place(topology, unit->cpuset),
                                              .cpu = (int32_t)unit->os_index }))
            return trouble("out of memory");
    array_sort(&slots, compare_slots);
    if (activity_measure(views->target->host, WINDOW_SECONDS, NULL, &drawing.activity, &error) < 0)
        remark("%s", error.message);
    print_slots(&drawing, slots.items, slots.count);
    activity_free(&drawing.activity);
    for (const struct view *view = views; view < views + count; view++)
        view_each (thread, view)
            if (cpus_only(thread->cpus) < 0 ||
                !hwloc_bitmap_isincluded(thread->cpus, hwloc_topology_get_topology_cpuset(topology)))
                printf("shard %d of pid %d is on no one of these: it may run on %s\n", thread->shard, view->target->pid,
                       thread->cpu_list);
    return EXIT_DONE;
}
