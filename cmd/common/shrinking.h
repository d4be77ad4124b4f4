/* libdw maps the files that it reads, and their owner may cut them short at any time. */
#pragma once

#include <stdbool.h>

/* From now on, what is gone of a mapped file reads as zeros, instead of ending us with SIGBUS. */
void survive_shrinking_files(void);

bool a_file_has_shrunk(void);
