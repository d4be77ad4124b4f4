#include "host/topology.h"

#include "host/regular_file.h"

#include <fcntl.h>

#include <limits.h>

/* Where a saved tree keeps its machine's topology. hwloc reads another root's sysfs only by way of the environment,
 * which is not a library's to change. */
#define SAVED_TOPOLOGY "topology.xml"
/* 384 CPUs take a third of a megabyte. */
#define XML_LIMIT_BYTES (16 << 20)

int topology_load(const struct host *host, const char *xml_path, hwloc_topology_t *topology, sk_error *error)
{
    *topology = NULL;
    char saved[PATH_MAX];
    if (!xml_path && !host->live) {
        snprintf(saved, sizeof saved, "%s/" SAVED_TOPOLOGY, host->root);
        if (access(saved, F_OK) < 0)
            return 0;
        xml_path = saved;
    }
    scoped_fd const int fd = xml_path ? open_regular(AT_FDCWD, xml_path) : -1;
    if (xml_path && fd < 0)
        return fail_errno(error, "--topology needs a file written by 'lstopo FILE.xml', and %s cannot be read",
                          xml_path);
    if (xml_path && lseek(fd, 0, SEEK_END) > XML_LIMIT_BYTES)
        return fail(error, SK_BAD_INPUT, "%s is larger than the limit of %d MiB; write it with 'lstopo FILE.xml'",
                    xml_path, XML_LIMIT_BYTES >> 20);
    scoped_topology hwloc_topology_t loaded = NULL;
    if (hwloc_topology_init(&loaded) < 0)
        return fail_memory(error);
    /* We may be confined to other CPUs than the target, and must not hop onto its CPUs to probe them. */
    hwloc_topology_set_flags(loaded, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED | HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING);
    if ((xml_path && hwloc_topology_set_xml(loaded, xml_path) < 0) || hwloc_topology_load(loaded) < 0)
        return xml_path ? fail(error, SK_BAD_INPUT, "%s is not an hwloc topology; write one with 'lstopo FILE.xml'",
                               xml_path)
                        : fail_errno(error, "hwloc cannot read this machine's topology; pass --topology FILE.xml");
    if (!xml_path && !hwloc_topology_is_thissystem(loaded))
        return fail(
            error, SK_BAD_INPUT,
            "the environment gives hwloc another machine; unset HWLOC_XMLFILE, HWLOC_SYNTHETIC and HWLOC_FSROOT");
    *topology = take(loaded);
    return 0;
}

void topology_keep(const struct host *host, hwloc_topology_t topology)
{
    char *xml;
    int length;
    if (!host->transcript || !topology || hwloc_topology_export_xmlbuffer(topology, &xml, &length, 0) < 0)
        return;
    /* These lines hold the host's name and its serial numbers. */
    scoped_text struct text kept = { 0 };
    for (char *rest = xml; rest;) {
        const char *line = strsep(&rest, "\n");
        if (*line && (!strstr(line, "<info ") || strstr(line, "\"CoreType\"") || strstr(line, "\"Frequency")))
            text_add(&kept, "%s\n", line);
    }
    host_keep(host, SAVED_TOPOLOGY, "%s", text_string(&kept));
    hwloc_free_xmlbuffer(topology, xml);
}

/* A CPU can have several nodes, such as DRAM and HBM; hwloc lists the ordinary memory first. */
static hwloc_obj_t first_holding(hwloc_topology_t topology, hwloc_obj_type_t type, hwloc_const_bitmap_t cpus)
{
    for (hwloc_obj_t object = NULL; (object = hwloc_get_next_obj_by_type(topology, type, object));)
        if (hwloc_bitmap_isincluded(cpus, object->cpuset))
            return object;
    return NULL;
}

static int32_t number_of(const struct hwloc_obj *object)
{
    return object && object->os_index != HWLOC_UNKNOWN_INDEX ? (int32_t)object->os_index : -1;
}

struct place topology_place(hwloc_topology_t topology, hwloc_const_bitmap_t cpus)
{
    if (!topology || hwloc_bitmap_iszero(cpus))
        return (struct place){ .core = -1, .package = -1, .node = -1 };
    const struct hwloc_obj *core = first_holding(topology, HWLOC_OBJ_CORE, cpus);
    return (struct place){
        .core = number_of(core),
        .package = number_of(first_holding(topology, HWLOC_OBJ_PACKAGE, cpus)),
        .node = number_of(first_holding(topology, HWLOC_OBJ_NUMANODE, cpus)),
        .siblings = core ? core->cpuset : NULL,
    };
}
