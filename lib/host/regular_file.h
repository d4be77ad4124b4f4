/* Opening a file that the target names, as root, without trusting it. */
#pragma once

/* Opens `path` as a process whose root is `root_fd` would, or as we would when that is AT_FDCWD.
 * Only a regular file is opened: merely opening a device can act on it. Returns -1 with errno set. */
int open_regular(int root_fd, const char *path);

/* An O_PATH descriptor of whatever is there. Neither an absolute link nor ".." leaves the root. */
int resolve_in_root(int root_fd, const char *path);

/* For a saved tree, which someone else may have made: no device and no FIFO. */
int open_file_or_directory(int directory_fd, const char *path);
