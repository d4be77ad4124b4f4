/* Parts of a URL, or of "host:port". */
#pragma once

#include <curl/curl.h>
#include <stdint.h>

/* For curl_free, or NULL. */
char *url_part(const char *url, CURLUPart part);

/* 0 when it is neither. */
int32_t url_port(const char *url);
