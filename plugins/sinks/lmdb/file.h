/* The file of a store that is written: its name, and the disk that it is on. */
#ifndef LMDB_FILE_H
#define LMDB_FILE_H

#include <lmdb.h>
#include <stdint.h>
#include <yprof/error.h>

/* Makes an empty file at `path`, to claim the name. */
bool file_claim(const char *path, bool overwrite, yprof_error *error);

/* Opens the environment on a new file under another name, which it returns, in the folder of
 * `path`. LMDB's lock file has no name by then, so none is ever left behind. Release with free().
 */
char *file_open_beside(const char *path, MDB_env *environment, unsigned flags, yprof_error *error);

/* The bytes that may still be written to its disk. */
uint64_t file_disk_room(int fd);

/* For a file that has lost its last name, `path`: copies it to a new one, and says so. Returns
 * false. */
bool file_rescue(int fd, const char *path, uint64_t size, yprof_error *error);

#endif
