/* Parts of a URL, or of "host:port". */
#pragma once

#include "base/scoped.h"

#include <curl/curl.h>
#include <stdint.h>

DEFINE_SCOPED(char, curl_free)
DEFINE_SCOPED(CURLU, curl_url_cleanup)

/* For curl_free, or NULL. */
char *url_part(const char *url, CURLUPart part);

/* 0 when it is neither. */
int32_t url_port(const char *url);
