// The record of a swap in progress. While it exists, the swap can be undone, and is not done.
#pragma once

#include "machine/python.h"

typedef struct {
    Strings set_aside; // paths whose old files are kept, by number, in the work folder
    Strings moved_in;  // paths of new files and whole folders; empty until all are set aside
} Journal;

// In site-packages, so that every move stays on one file system.
const char *work_folder(const Python *python);
const char *kept_path(const Python *python, size_t number);
// Where the new file for `target` waits, relative to the work folder.
const char *staged_name(const Python *python, const char *target);

// Makes the work folder, with nothing in it that a rollback could take for this swap's.
bool journal_prepare(const Python *python);
bool journal_parse(Str text, const Python *python, Journal *journal);
bool journal_write(const Python *python, const Journal *journal);
bool journal_exists(const Python *python);
// The commit mark: once the journal is gone, the new files stay.
bool journal_commit(const Python *python);
// Puts back the environment as it was, if a journal exists, and clears the work folder.
// It can be stopped and repeated at any point.
bool journal_roll_back(const Python *python);
// Removes the folders above each path that are now empty.
void prune_folders(const Python *python, Strings paths);
