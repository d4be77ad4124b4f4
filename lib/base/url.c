#include "base/url.h"

#include "base/number.h"

char *url_part(const char *url, CURLUPart part)
{
    scoped(curl_url_cleanup_scoped) CURLU *parts = curl_url();
    char *text = NULL;
    if (parts && curl_url_set(parts, CURLUPART_URL, url, CURLU_GUESS_SCHEME) == CURLUE_OK)
        curl_url_get(parts, part, &text, CURLU_DEFAULT_PORT);
    return text;
}

int32_t url_port(const char *url)
{
    scoped(curl_free_scoped) char *digits = url_part(url, CURLUPART_PORT);
    int32_t port = 0;
    if (digits)
        parse_id(digits, &port);
    return port;
}
