/* A jansson value that is released when it goes out of scope. */
#pragma once

#include "base/scoped.h"

#include <jansson.h>

DEFINE_SCOPED(json_t, json_decref)
#define scoped_json scoped(json_decref_scoped)
