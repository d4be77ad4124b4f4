/* From a symbol to the name that people and rules use. */
#pragma once

#include "base/text.h"

/* Adds the demangled, normalized name of a C, C++ or Rust symbol. */
void demangle(struct text *name, const char *symbol);
