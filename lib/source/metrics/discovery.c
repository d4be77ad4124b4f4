#include "source/metrics/discovery.h"

#include "base/number.h"
#include "base/url.h"
#include "host/sockets.h"
#include "host/unix_sockets.h"
#include "host/yaml_setting.h"
#include "source/metrics/http.h"

struct finder {
    const sk_target *target;
    const char *scheme; /* NULL when the ports are the adapter's */
    struct pool *strings;
    candidate_array *places;
};

static int add_url(struct finder *finder, const char *url, sk_error *error)
{
    scoped_free char *name = http_public_url(url);
    if (!name)
        return fail(error, SK_BAD_INPUT,
                    "--metrics takes an HTTP or HTTPS URL such as http://127.0.0.1:9180/metrics, %sor 'none'",
                    finder->target->runtime->adapter ? "a socket's path, " : "");
    const struct candidate place = { .address = url,
                                     .name = pool_string(finder->strings, name),
                                     .unfiltered = strchr(url, '?') };
    return array_add(finder->places, place) ? 0 : fail_memory(error);
}

static int add_paths(struct finder *finder, const char *server, sk_error *error)
{
    const string_array *paths = &finder->target->runtime->paths;
    array_each (path, paths)
        if (add_url(finder, pool_format(finder->strings, "%s%s", server, *path), error) < 0)
            return -1;
    return paths->count ? 0 : add_url(finder, pool_format(finder->strings, "%s/metrics", server), error);
}

static int add_socket(struct finder *finder, const char *path, sk_error *error)
{
    return array_add(finder->places, (struct candidate){ .address = path, .name = path, .is_socket = true })
               ? 0
               : fail_memory(error);
}

/* Takes a URL such as redis://HOST:PORT too. */
static int add_tcp(struct finder *finder, const char *address, sk_error *error)
{
    const char *start = strstr(address, "://") ? strstr(address, "://") + 3 : address;
    const char *name = pool_substring(finder->strings, start, strcspn(start, "/"));
    int32_t port;
    if (strpbrk(start, "@?=,") || !strchr(name, ':') || !parse_id(strrchr(name, ':') + 1, &port))
        return fail(error, SK_BAD_INPUT,
                    "--metrics takes HOST:PORT, a socket's path or 'none'; a password goes in --credentials FILE");
    return array_add(finder->places,
                     (struct candidate){ .address = name, .name = name, .is_socket = true, .is_tcp = true })
               ? 0
               : fail_memory(error);
}

/* The path in "/PATH", "./PATH", "unix:PATH" or "unix://PATH"; else NULL. */
static const char *socket_path(const char *choice)
{
    const char *path =
        after_prefix(choice, "unix://") ? after_prefix(choice, "unix://") : after_prefix(choice, "unix:");
    return path ? path : *choice == '/' || *choice == '.' ? choice : NULL;
}

/* Takes "host:port" as well. */
static int add_given(struct finder *finder, const char *choice, sk_error *error)
{
    const bool is_file = !strchr(choice, ':') && access(choice, F_OK) == 0;
    const char *path = is_file ? choice : socket_path(choice);
    if (path && finder->target->runtime->adapter)
        return add_socket(finder, pool_string(finder->strings, path), error);
    if (!finder->scheme)
        return add_tcp(finder, choice, error);
    if (socket_path(choice) || !*choice)
        return add_url(finder, "", error);
    const char *scheme_end = strstr(choice, "://");
    const char *url = pool_format(finder->strings, "%s%s", scheme_end ? "" : finder->scheme, choice);
    return strpbrk(scheme_end ? scheme_end + 3 : choice, "/?") ? add_url(finder, url, error)
                                                               : add_paths(finder, url, error);
}

static bool add_configured_ports(const struct finder *finder, id_array *ports)
{
    const sk_target *target = finder->target;
    scoped_array string_array values = { 0 };
    const char *path = NULL;
    array_each (flag, &target->runtime->settings_flags)
        path = path ? path : arguments_find(&target->arguments, *flag);
    char directory[PATH_MAX];
    if (path && *path != '/' && host_read_link(target->host, directory, sizeof directory, "proc/%d/cwd", target->pid))
        path = pool_format(finder->strings, "%s/%s", directory, path);
    array_each (setting, &target->runtime->port_settings)
        yaml_setting_read(target, *setting, path, finder->strings, &values);
    int32_t port;
    array_each (value, &values)
        if (parse_id(*value, &port) && port && !ids_add_once(ports, port))
            return false;
    return true;
}

/* A server that shows its address in place of its arguments, as in "server *:6379". */
static bool add_title_port(const sk_target *target, id_array *ports)
{
    const char *colon = strrchr(text_string(&target->arguments), ':');
    const char *digits = colon ? colon + 1 : "";
    uint64_t port;
    return !scan_decimal(&digits, &port) || port > UINT16_MAX || ids_add_once(ports, (int32_t)port);
}

/* `tried` gets what was looked for. */
static int add_listeners(struct finder *finder, struct text *tried, sk_error *error)
{
    const sk_target *target = finder->target;
    scoped_array id_array ports = { 0 };
    scoped_array listener_array listeners = { 0 };
    array_each (flag, &target->runtime->port_flags) {
        const char *value = arguments_find(&target->arguments, *flag);
        int32_t port;
        if (!value || !parse_id(value, &port))
            continue;
        if (!port && !target->runtime->adapter)
            return fail(error, SK_NOT_FOUND, "%s was started with %s 0, and needs a port to have its own figures",
                        target->name, *flag);
        if (!array_add(&ports, port))
            return fail_memory(error);
    }
    /* The file may have changed since it started, so the usual ports are tried too. */
    const bool given = ports.count;
    if (!given && (!add_configured_ports(finder, &ports) || (!finder->scheme && !add_title_port(target, &ports))))
        return fail_memory(error);
    array_each (port, &target->runtime->ports)
        if (!given && !ids_add_once(&ports, *port))
            return fail_memory(error);
    array_each (port, &ports)
        text_join(tried, " or ", "port %d", *port);
    if (sockets_find_listeners(target->host, target->pid, &ports, &listeners, error) < 0)
        return -1;
    array_each (listener, &listeners) {
        const char *server = pool_format(finder->strings, "%s%s:%u", finder->scheme ? finder->scheme : "",
                                         listener->address, listener->port);
        if ((finder->scheme ? add_paths : add_tcp)(finder, server, error) < 0)
            return -1;
    }
    return 0;
}

static int add_sockets(struct finder *finder, struct text *tried, sk_error *error)
{
    const sk_target *target = finder->target;
    scoped_array string_array given = { 0 };
    scoped_array string_array paths = { 0 };
    array_each (flag, &target->runtime->socket_flags)
        if (arguments_find(&target->arguments, *flag) && !array_add(&given, arguments_find(&target->arguments, *flag)))
            return fail_memory(error);
    const string_array *patterns = given.count ? &given : &target->runtime->sockets;
    array_each (pattern, patterns)
        text_join(tried, " or ", "a socket %s", *pattern);
    if (unix_sockets_find(target->host, target->pid, patterns, finder->strings, &paths, error) < 0)
        return -1;
    array_each (path, &paths)
        if (add_socket(finder, *path, error) < 0)
            return -1;
    return 0;
}

int discover_endpoints(const sk_target *target, const sk_profile_options *access, bool adapter_speaks_tcp,
                       struct pool *strings, candidate_array *places, sk_error *error)
{
    struct finder finder = { .target = target,
                             .scheme = adapter_speaks_tcp ? NULL : http_scheme(access),
                             .strings = strings,
                             .places = places };
    if (access->metrics)
        return add_given(&finder, access->metrics, error);
    scoped_text struct text tried = { 0 };
    sk_error cause;
    if (add_listeners(&finder, &tried, &cause) < 0 ||
        (target->runtime->adapter && add_sockets(&finder, &tried, &cause) < 0))
        return fail(error, cause.status, "no metrics: %s; %spass --metrics URL", cause.message,
                    cause.status == SK_DENIED ? "run as root, or " : "");
    return places->count
               ? 0
               : fail(error, SK_NOT_FOUND, "no metrics: %s does not listen on %s; pass --metrics %s, or --metrics none",
                      target->name, tried.length ? text_string(&tried) : "a port that its flags name",
                      target->runtime->adapter ? "SOCKET" : "URL");
}

bool is_own_endpoint(const sk_target *target, const char *choice)
{
    scoped(pool_free) struct pool strings = { 0 };
    scoped_array string_array wanted = { 0 };
    scoped_array string_array paths = { 0 };
    if (socket_path(choice))
        return array_add(&wanted, socket_path(choice)) &&
               unix_sockets_find(target->host, target->pid, &wanted, &strings, &paths, NULL) == 0 && paths.count;
    scoped_array id_array ports = { 0 };
    scoped_array listener_array listeners = { 0 };
    return array_add(&ports, url_port(choice)) &&
           sockets_find_listeners(target->host, target->pid, &ports, &listeners, NULL) == 0 && listeners.count;
}
