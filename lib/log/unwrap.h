/* Lines that a terminal, a mail or a ticket has broken within a report's heading or within a word. */
#pragma once

/* What to put between the two to make them one again: "" or " ". NULL when `next` is a line of its own. */
const char *unwrap_joint(const char *line, const char *next);
