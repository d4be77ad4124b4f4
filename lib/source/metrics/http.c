#include "source/metrics/http.h"

#include "base/clock.h"
#include "base/url.h"
#include "host/sockets.h"

#include <curl/curl.h>
#include <fcntl.h>

/* The portable build has Debian's libcurl, which does not look there. */
#define RED_HAT_AUTHORITIES "/etc/pki/tls/certs/ca-bundle.crt"
#define REFUSAL_LIMIT_BYTES 4096

struct http {
    CURL *request;
    CURLM *loop;
    const struct host *host;
    int32_t pid;
    int socket_errno;
    char *tls_name;      /* or NULL */
    struct text refusal; /* the start of a reply with another status than 200 */

    http_sink *sink;
    void *context;
    sk_error *error;
    bool sink_failed;
    uint64_t heard_ns;
    char fault[CURL_ERROR_SIZE];
};

static curl_socket_t open_socket(void *context, curlsocktype purpose, struct curl_sockaddr *address)
{
    (void)purpose;
    struct http *http = context;
    const int fd = sockets_open_beside(http->host, http->pid, address->family, SOCK_STREAM, 0);
    http->socket_errno = fd < 0 ? errno : 0;
    return fd;
}

static long status_code(const struct http *http)
{
    long code = 0;
    curl_easy_getinfo(http->request, CURLINFO_RESPONSE_CODE, &code);
    return code;
}

static size_t on_body(char *bytes, size_t size, size_t count, void *context)
{
    struct http *http = context;
    http->heard_ns = now_ns();
    if (status_code(http) != 200) {
        text_add_bytes(&http->refusal, bytes, size * count);
        return http->refusal.length < REFUSAL_LIMIT_BYTES ? size * count : 0;
    }
    http->sink_failed = http->sink(http->context, bytes, size * count, http->error) < 0;
    return http->sink_failed ? 0 : size * count;
}

/* libcurl copies the strings. */
static void secure(CURL *request, const sk_profile_options *access, const struct credentials *credentials)
{
    if (access->ca_file) {
        curl_easy_setopt(request, CURLOPT_CAINFO, access->ca_file);
        curl_easy_setopt(request, CURLOPT_CAPATH, NULL);
    } else if (faccessat(AT_FDCWD, RED_HAT_AUTHORITIES, R_OK, 0) == 0) {
        curl_easy_setopt(request, CURLOPT_CAINFO, RED_HAT_AUTHORITIES);
    }
    curl_easy_setopt(request, CURLOPT_SSLCERT, access->certificate_file);
    curl_easy_setopt(request, CURLOPT_SSLKEY, access->key_file);
    /* Or OpenSSL would ask for one on the terminal, and wait. */
    curl_easy_setopt(request, CURLOPT_KEYPASSWD, "");
    if (credentials->user) {
        curl_easy_setopt(request, CURLOPT_USERNAME, credentials->user);
        curl_easy_setopt(request, CURLOPT_PASSWORD, credentials->secret);
    } else if (credentials->secret) {
        curl_easy_setopt(request, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        curl_easy_setopt(request, CURLOPT_XOAUTH2_BEARER, credentials->secret);
    }
}

struct http *http_new(const struct host *host, int32_t pid, const sk_profile_options *access, sk_error *error)
{
    struct credentials credentials;
    struct http *http = access_read(access, &credentials, error) < 0 ? NULL : allocated(calloc(1, sizeof *http), error);
    if (!http)
        return NULL;
    *http = (struct http){ .request = curl_easy_init(),
                           .loop = curl_multi_init(),
                           .host = host,
                           .pid = pid,
                           .tls_name = access->tls_name ? strdup(access->tls_name) : NULL };
    if (!http->request || !http->loop) {
        http_free(http);
        return fail_null(error, SK_SYSTEM, "libcurl cannot start; check the limits on memory and open files");
    }
    curl_easy_setopt(http->request, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(http->request, CURLOPT_ERRORBUFFER, http->fault);
    secure(http->request, access, &credentials);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    /* Or giving up would wait for a slow look-up of the name. */
    curl_easy_setopt(http->request, CURLOPT_QUICK_EXIT, 1L);
#endif
    curl_easy_setopt(http->request, CURLOPT_USERAGENT, "shardkit/" SHARDKIT_VERSION);
    curl_easy_setopt(http->request, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(http->request, CURLOPT_WRITEDATA, http);
    /* A fresh connection each time, so that "it connects and then hangs" means just that. */
    curl_easy_setopt(http->request, CURLOPT_FORBID_REUSE, 1L);
    if (pid) {
        curl_easy_setopt(http->request, CURLOPT_OPENSOCKETFUNCTION, open_socket);
        curl_easy_setopt(http->request, CURLOPT_OPENSOCKETDATA, http);
    }
    return http;
}

void http_free(struct http *http)
{
    if (!http)
        return;
    curl_multi_cleanup(http->loop);
    curl_easy_cleanup(http->request);
    free(http->tls_name);
    text_free(&http->refusal);
    free(http);
}

static const char *remedy_for(CURLcode result)
{
    switch (result) {
    case CURLE_PEER_FAILED_VERIFICATION:
        return " (give its authority with --cacert FILE, and its name with --tls-name NAME)";
    case CURLE_SSL_CERTPROBLEM:
        return " (--cert and --key take PEM files, and the key must not be encrypted)";
    case CURLE_GOT_NOTHING:
    case CURLE_RECV_ERROR:
    case CURLE_SEND_ERROR:
        return " (it may want HTTPS, or a client certificate: see --cacert and --cert)";
    default:
        return "";
    }
}

static int judge(const struct http *http, CURLcode result, sk_error *error)
{
    const long code = status_code(http);
    if (http->sink_failed)
        return -1;
    if (code >= 300 && code < 400)
        return fail(error, SK_BAD_INPUT, "it redirects (HTTP %ld), and redirects are not followed", code);
    if (code == 401 || code == 403)
        return fail(error, SK_DENIED, "it answers HTTP %ld (give --credentials a file with those that it takes)", code);
    if (code && code != 200)
        return fail(error, SK_NOT_FOUND, "it answers HTTP %ld", code);
    if (result == CURLE_OK)
        return 0;
    long cause = http->socket_errno;
    if (!cause)
        curl_easy_getinfo(http->request, CURLINFO_OS_ERRNO, &cause);
    if (result != CURLE_COULDNT_CONNECT || !cause)
        return fail(error, SK_SYSTEM, "%s%s", *http->fault ? http->fault : curl_easy_strerror(result),
                    remedy_for(result));
    errno = (int)cause;
    return fail_errno(error, http->socket_errno ? "entering the target's network namespace needs CAP_SYS_ADMIN"
                                                : "cannot connect");
}

static int run(struct http *http, bool is_local, const struct deadline *deadline, sk_error *error)
{
    for (;;) {
        int running = 0;
        const CURLMcode state = curl_multi_perform(http->loop, &running);
        const CURLMsg *message = curl_multi_info_read(http->loop, &(int){ 0 });
        if (message)
            return judge(http, message->data.result, error);
        if (state != CURLM_OK || !running)
            return fail(error, SK_SYSTEM, "%s", curl_multi_strerror(state));
        /* A stuck reactor neither shakes hands nor accepts. On this machine, only its full backlog leaves a connection
         * unanswered. */
        curl_off_t connected_us = 0;
        long sent_bytes = 0;
        curl_easy_getinfo(http->request, CURLINFO_CONNECT_TIME_T, &connected_us);
        curl_easy_getinfo(http->request, CURLINFO_REQUEST_SIZE, &sent_bytes);
        if (deadline_check(deadline, is_local || connected_us || sent_bytes, http->heard_ns, error) < 0)
            return -1;
        curl_multi_wait(http->loop, NULL, 0, DEADLINE_STEP_MS, NULL);
    }
}

static bool is_loopback(const char *url)
{
    scoped(curl_free_scoped) char *host = url_part(url, CURLUPART_HOST);
    return host && (after_prefix(host, "127.") || equal(host, "localhost") || equal(host, "[::1]"));
}

/* Asks for the certificate's name, at the URL's own address. Returns the list that says so, to be freed. */
static struct curl_slist *use_tls_name(struct http *http, const char *url)
{
    scoped(curl_url_cleanup_scoped) CURLU *parts = curl_url();
    scoped(curl_free_scoped) char *address = url_part(url, CURLUPART_HOST);
    scoped(curl_free_scoped) char *renamed = NULL;
    scoped_text struct text route = { 0 };
    text_add(&route, "::%s:", address ? address : "");
    if (parts && curl_url_set(parts, CURLUPART_URL, url, 0) == CURLUE_OK &&
        curl_url_set(parts, CURLUPART_HOST, http->tls_name, 0) == CURLUE_OK &&
        curl_url_get(parts, CURLUPART_URL, &renamed, 0) == CURLUE_OK)
        curl_easy_setopt(http->request, CURLOPT_URL, renamed);
    struct curl_slist *routes = curl_slist_append(NULL, text_string(&route));
    curl_easy_setopt(http->request, CURLOPT_CONNECT_TO, routes);
    return routes;
}

const char *http_refusal(const struct http *http)
{
    return text_string(&http->refusal);
}

int http_get(struct http *http, const char *url, const struct deadline *deadline, http_sink *sink, void *context,
             sk_error *error)
{
    http->sink = sink;
    http->context = context;
    http->error = error;
    http->sink_failed = false;
    http->heard_ns = now_ns();
    text_cut(&http->refusal, 0);
    const bool is_local = http->pid || is_loopback(url);
    curl_easy_setopt(http->request, CURLOPT_PROXY, is_local ? "" : NULL);
    if (curl_easy_setopt(http->request, CURLOPT_URL, url) != CURLE_OK)
        return fail_memory(error);
    struct curl_slist *routes = http->tls_name ? use_tls_name(http, url) : NULL;
    const int result = curl_multi_add_handle(http->loop, http->request) == CURLM_OK
                           ? run(http, is_local, deadline, error)
                           : fail_memory(error);
    curl_multi_remove_handle(http->loop, http->request);
    curl_slist_free_all(routes);
    return result;
}

char *http_public_url(const char *url)
{
    scoped(curl_url_cleanup_scoped) CURLU *parts = curl_url();
    scoped(curl_free_scoped) char *whole = NULL;
    if (parts && curl_url_set(parts, CURLUPART_URL, url, 0) == CURLUE_OK) {
        curl_url_set(parts, CURLUPART_USER, NULL, 0);
        curl_url_set(parts, CURLUPART_PASSWORD, NULL, 0);
        curl_url_set(parts, CURLUPART_QUERY, NULL, 0);
        curl_url_get(parts, CURLUPART_URL, &whole, 0);
    }
    return whole && (after_prefix(whole, "http://") || after_prefix(whole, "https://")) ? strdup(whole) : NULL;
}

const char *http_scheme(const sk_profile_options *access)
{
    return access->ca_file || access->tls_name || access->certificate_file ? "https://" : "http://";
}
